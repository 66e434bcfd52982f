package main

import (
	"context"
	"math"
	"runtime"

	"github.com/sluice/sluice/pool"
)

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func memorySection() section {
	distinct := func(n int) pool.Option { return pool.Priority(n) }
	unbounded := append(makers(
		setup{name: "FIFO", queue: newFIFO, capacity: math.MaxInt},
		setup{name: "LIFO", queue: newLIFO, capacity: math.MaxInt},
		setup{name: "priority, 8 levels", queue: newPriority, capacity: math.MaxInt, option: eightLevels},
		setup{name: "priority, 512 levels", queue: newPriority, capacity: math.MaxInt, option: distinct},
	), pondPool(), goPool, workerPool)
	return section{
		name: "Memory", about: "Live heap, after a collection.", unit: "bytes",
		workloads: []workload{
			{name: "each of 300,000 queued tasks", tasks: 300_000, target: target{most: 64},
				contenders: contenders(unbounded, func(m maker, t *trial) func() {
					gate := make(chan struct{})
					r, before := m.open(1, t, func() { <-gate }), liveHeap()
					r.repeat(t.tasks)
					t.figure = max(0, liveHeap()-before) / float64(t.tasks)
					close(gate)
					return r.stop
				})},
			{name: "a new pool", tasks: 1000, target: target{most: 2048},
				contenders: contenders([]maker{byDefault.maker(), pondPool(), channelPool(channelCapacity)}, func(m maker, t *trial) func() {
					runners := make([]runner, t.tasks)
					before := liveHeap()
					for i := range runners {
						runners[i] = m.open(2, t, nil)
					}
					t.figure = max(0, liveHeap()-before) / float64(t.tasks)
					for _, r := range runners {
						r.repeat(1)
						r.stop()
					}
					return func() {}
				})},
		},
	}
}

// cancelAndReplace fills a queue with futures, and replaces each with a new one.
func cancelAndReplace(t *trial) func() {
	p := setup{queue: newPriority, capacity: t.tasks}.newPool(2, t)
	p.Pause()
	task := func(context.Context) (int, error) { t.tick(); return 0, nil }
	cancels := make([]context.CancelFunc, t.tasks)
	queued := make([]*pool.Future[int], t.tasks)
	for i := range queued {
		ctx, cancel := context.WithCancel(background)
		queued[i], cancels[i] = pool.Async(ctx, p, task), cancel
	}
	for i, f := range queued {
		cancels[i]()
		<-f.Done()
		pool.Async(background, p, task)
	}
	p.Resume()
	return closer(p)
}

func scaleSection() section {
	sec := section{name: "Scale", about: "Where the cost is linear, a row's figure equals that of the row before.", unit: nsPerTask}
	queueAll := func(t *trial) func() {
		p := setup{queue: newFIFO, capacity: math.MaxInt}.newPool(2, t)
		task := func(context.Context) error { t.tick(); return nil }
		p.Pause()
		for range t.tasks {
			check(p.Submit(background, task))
		}
		p.Resume()
		return closer(p)
	}
	add := func(name string, tasks int, run func(*trial) func()) {
		for _, n := range []int{tasks / 10, tasks} {
			sec.workloads = append(sec.workloads,
				workload{name: name + ", " + count(n, "task"), tasks: n, contenders: []contender{{"Sluice", roleSluice, run}}})
		}
	}
	add("queue all, then run", 10_000_000, queueAll)
	add("cancel and replace all", 100_000, cancelAndReplace)
	return sec
}
