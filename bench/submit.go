package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/alitto/pond/v2"

	"github.com/sluice/sluice/pool"
)

const nsPerTask = "ns a task"

func sections() []section {
	return []section{
		submitSection(), sizeSection(), strategySection(), featureSection(), fullSection(), deepSection(), resultSection(),
		workSection(), smallSection(), latencySection(), idleSection(), memorySection(), scaleSection(),
		procsSection(), blockingSection(),
	}
}

// A shape is how many goroutines stand on each side of the pool.
type shape struct{ submitters, workers int }

func (s shape) String() string {
	return count(s.submitters, "submitter") + ", " + count(s.workers, "worker")
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

var twoShapes = []shape{{1, 2}, {100, 64}}

// contenders returns a contender for each maker, which all do as run says.
func contenders(makers []maker, run func(m maker, t *trial) (stop func())) (all []contender) {
	for _, m := range makers {
		all = append(all, contender{m.name, m.role, func(t *trial) func() { return run(m, t) }})
	}
	return all
}

// flood submits the same task as fast as the pool takes it.
func flood(s shape, tasks int, body func(), goal target, makers []maker) workload {
	return workload{name: s.String(), tasks: tasks, target: goal, contenders: contenders(makers, func(m maker, t *trial) func() {
		r := m.open(s.workers, t, body)
		t.share(s.submitters, r.repeat)
		return r.stop
	})}
}

func floods(shapes []shape, goal target, makers []maker) (workloads []workload) {
	for _, s := range shapes {
		workloads = append(workloads, flood(s, 400_000, nil, goal, makers))
	}
	return workloads
}

func (w workload) named(prefix string) workload {
	w.name = prefix + ", " + w.name
	return w
}

func submitSection() section {
	var grid []shape
	for _, submitters := range []int{1, 10, 100} {
		for _, workers := range []int{2, 64, 1000} {
			grid = append(grid, shape{submitters, workers})
		}
	}
	return section{
		name: "Submit", about: "Empty tasks, with room for 4,096.", unit: nsPerTask, charted: true,
		mean:      target{library: 3, channel: 2},
		workloads: floods(grid, target{library: 2, channel: 1.2}, withPeers(makers(byDefault, boundedFIFO)...)),
	}
}

func sizeSection() section {
	sec := section{
		name: "Other sizes", unit: nsPerTask,
		about: "Empty tasks on a bounded FIFO, beside a channel of the same capacity and the two unbounded libraries that are fastest.",
	}
	for _, capacity := range []int{100, 1000, 50_000} {
		all := []maker{setup{name: "bounded FIFO", queue: newFIFO, capacity: capacity}.maker(), pondPool(), goPool, channelPool(capacity)}
		for _, w := range floods([]shape{{1, 5}, {3, 8}, {30, 300}}, target{library: 2, channel: 1.2}, all) {
			sec.workloads = append(sec.workloads, w.named(fmt.Sprint("room for ", capacity)))
		}
	}
	return sec
}

func strategySection() section {
	return section{
		name: "Strategies", about: "Empty tasks, with room for 4,096. The peers run their plain FIFO.", unit: nsPerTask,
		mean:      target{library: 2},
		workloads: floods([]shape{{1, 2}, {1, 1000}, {10, 64}, {100, 64}}, target{}, withPeers(makers(mainStrategies...)...)),
	}
}

func featureSection() section {
	return section{
		name: "Other strategies, options and hooks", unit: nsPerTask,
		about:     "Empty tasks, with room for 4,096. The peers have no such features, and run their plain FIFO.",
		workloads: floods(twoShapes, target{}, withPeers(append(makers(otherStrategies...), makers(extras...)...)...)),
	}
}

func fullSection() section {
	const capacity = 16
	all := append(makers(setup{name: "Block", queue: newFIFO, capacity: capacity}), makers(policies(capacity)...)...)
	return section{
		name: "A full queue", unit: nsPerTask,
		about: "Empty tasks, with room for 16, beside the libraries that also hold submitters back. " +
			"A rejected task is offered again, and an evicted one counts as done.",
		workloads: floods(twoShapes, target{},
			append(all, pondPool(pond.WithQueueSize(capacity)), antsPool, concPool, errGroup, channelPool(capacity))),
	}
}

// deep holds both workers while it queues all the tasks, with priorities below levels.
func deep(name string, tasks, levels int, goal target) workload {
	const workers = 2
	fill := func(t *trial, submit func(hold func(), priority int)) {
		var held, gate sync.WaitGroup
		held.Add(workers)
		gate.Add(1)
		for range workers {
			submit(func() { held.Done(); gate.Wait() }, 0)
		}
		held.Wait()
		random := rand.NewPCG(1, 2)
		for range t.tasks {
			submit(nil, int(random.Uint64()%uint64(levels)))
		}
		gate.Done()
	}
	return workload{name: name, tasks: tasks, target: goal, contenders: []contender{
		{"priority", roleSluice, func(t *trial) func() {
			p := setup{queue: newPriority, capacity: t.tasks}.newPool(workers, t)
			task := func(context.Context) error { t.tick(); return nil }
			fill(t, func(hold func(), priority int) {
				if hold != nil {
					check(p.Submit(background, func(context.Context) error { hold(); return nil }))
				} else {
					check(p.Submit(background, task, pool.Priority(priority)))
				}
			})
			return closer(p)
		}},
		{"heap pool", roleLibrary, func(t *trial) func() {
			p, task := newHeapPool(workers), t.tick
			fill(t, func(hold func(), priority int) {
				if hold != nil {
					p.submit(hold, 0)
				} else {
					p.submit(task, priority)
				}
			})
			return p.stop
		}},
	}}
}

func deepSection() section {
	return section{
		name: "A deep priority queue", unit: nsPerTask,
		about: "100,000 tasks are queued and then run by 2 workers, beside a pool made of a mutex, sync.Cond and container/heap.",
		workloads: []workload{
			deep("8 levels", 100_000, 8, target{library: 2}),
			deep("all distinct", 100_000, 1<<30, target{library: 2}),
		},
	}
}

// busy returns a function that computes for about d.
func busy(d time.Duration) func() {
	steps := int(float64(d) * stepsPerNanosecond())
	return func() { compute(steps) }
}

func compute(steps int) {
	x := uint64(steps) | 1
	for range steps {
		x = x*x + 2
	}
	if x == 0 { // keeps the compiler from dropping the loop
		panic("bench: an odd number is even")
	}
}

var stepsPerNanosecond = sync.OnceValue(func() (best float64) {
	const steps = 1_000_000
	for range 10 {
		start := time.Now()
		compute(steps)
		best = max(best, steps/float64(time.Since(start)+1))
	}
	return best
})

type requestKey struct{}

func workSection() section {
	all, level := withPeers(makers(byDefault, mainStrategies[1])...), target{library: 1, cpu: true}
	var workloads []workload
	for _, s := range twoShapes {
		workloads = append(workloads,
			flood(s, 200_000, busy(100*time.Nanosecond), level, all).named("100 ns"),
			flood(s, 100_000, busy(time.Microsecond), level, all).named("1 µs"),
			flood(s, 2_000, busy(100*time.Microsecond), level, all).named("100 µs"),
			workload{name: s.String(), tasks: 200_000, target: level, contenders: contenders(all, func(m maker, t *trial) func() {
				r, body := m.open(s.workers, t, nil), func(context.Context) { t.tick() }
				t.share(s.submitters, func(n int) {
					for range n {
						r.fresh(context.WithValue(background, requestKey{}, t), body)
					}
				})
				return r.stop
			})}.named("fresh closure and context"),
		)
	}
	sleep := flood(shape{1, 10_000}, 200_000, func() { time.Sleep(time.Millisecond) }, level, all).named("sleep 1 ms")
	return section{
		name: "Real work", about: "Tasks that compute, sleep or carry their own context.", unit: nsPerTask,
		workloads: append(workloads, sleep),
	}
}

func smallSection() section {
	all, level := withPeers(byDefault.maker()), target{library: 0.9}
	return section{
		name: "Small jobs", about: "2 workers. A short-lived pool's time includes making and closing it.", unit: nsPerTask,
		workloads: []workload{
			{name: "one task at a time", tasks: 50_000, target: level, contenders: contenders(all, func(m maker, t *trial) func() {
				ran := make(chan struct{}, 1)
				r := m.open(2, t, func() { ran <- struct{}{} })
				for range t.tasks {
					r.repeat(1)
					<-ran
				}
				return r.stop
			})},
			{name: "a pool for every 10 tasks", tasks: 50_000, target: level, contenders: contenders(all, func(m maker, t *trial) func() {
				for left := t.tasks; left > 0; left -= 10 {
					var ran sync.WaitGroup // gopool has no way to wait
					ran.Add(min(left, 10))
					r := m.open(2, t, ran.Done)
					r.repeat(min(left, 10))
					ran.Wait()
					r.stop()
				}
				return func() {}
			})},
		},
	}
}

func procsSection() section {
	sec := section{name: "GOMAXPROCS", about: "Empty tasks, with room for 4,096.", unit: nsPerTask}
	for _, procs := range []int{1, 8} {
		for _, w := range floods(twoShapes, target{library: 1}, withPeers(makers(byDefault, mainStrategies[1])...)) {
			w.procs = procs
			sec.workloads = append(sec.workloads, w.named(fmt.Sprint("GOMAXPROCS=", procs)))
		}
	}
	return sec
}
