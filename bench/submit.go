package main

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/queue/bounded"
	"github.com/sluice/sluice/queue/fair"
	"github.com/sluice/sluice/queue/fifo"
	"github.com/sluice/sluice/queue/lifo"
	"github.com/sluice/sluice/queue/priority"
)

var background = context.Background()

type taskQueue = queue.Queue[pool.Task]

// A setup is one way of using Submit.
type setup struct {
	name     string
	queue    func() taskQueue // nil for the default
	capacity int
	option   func(n int) pool.Option // for a random n; nil for none
	newPool  func(pool.Config) (*pool.Pool, error)
}

// open returns a pool on which a failed or dropped task stops the benchmark.
func (s setup) open(workers int) *pool.Pool {
	cfg := pool.Config{MaxWorkers: workers, Capacity: s.capacity, OnError: func(_ pool.Task, err error) { fail(err) }}
	if s.queue != nil {
		cfg.Queue = s.queue()
	}
	if s.newPool == nil {
		s.newPool = pool.New
	}
	p, err := s.newPool(cfg)
	check(err)
	return p
}

// fail panics in a goroutine of its own, since the pool recovers a hook's panic.
func fail(err error) { go check(err) }

func asTask(work func()) pool.Func { return func(context.Context) error { work(); return nil } }

// submitter returns a function that submits a range of tasks, with s's options.
func (s setup) submitter() func(p *pool.Pool, task pool.Func, from, to int) {
	const variety = 1024
	var options []pool.Option
	for random := rand.New(rand.NewPCG(1, 2)); s.option != nil && len(options) < variety; {
		options = append(options, s.option(random.Int()))
	}
	return func(p *pool.Pool, task pool.Func, from, to int) {
		var one []pool.Option
		for i := from; i < to; i++ {
			if options != nil {
				one = options[i%variety:][:1]
			}
			check(p.Submit(background, task, one...))
		}
	}
}

func (s setup) maker() maker {
	submit := s.submitter()
	return maker{s.name, sluice, func(workers int, work func()) (func(int, int), func()) {
		p, task := s.open(workers), asTask(work)
		return func(from, to int) { submit(p, task, from, to) }, func() { check(p.Close()) }
	}}
}

func floods(setups ...setup) (all []contender) {
	for _, s := range setups {
		all = append(all, s.maker().flood())
	}
	return all
}

var byDefault = setup{name: "Submit"}

func (p plan) boundedFIFO() setup {
	return setup{name: "bounded FIFO", queue: func() taskQueue { return bounded.New(fifo.New[pool.Task](), p.capacity) }}
}

func (p plan) prioritized() setup {
	return setup{name: "priorities", option: func(n int) pool.Option { return pool.Priority(n % p.priorities * 10) }}
}

func (p plan) orders() []setup {
	return []setup{
		p.prioritized(),
		{name: "priority.New", option: p.prioritized().option,
			queue: func() taskQueue { return bounded.New(priority.New(pool.Task.Priority), 1000) }}, // as in the README
		{name: "LIFO", capacity: p.capacity, queue: func() taskQueue { return lifo.New[pool.Task]() }},
		{name: "custom queue", capacity: p.capacity, queue: func() taskQueue { return new(sliceStack) }},
	}
}

func limited(limits fair.Limits) fair.Config {
	return fair.Config{Limits: func(string) fair.Limits { return limits }}
}

func newFair(cfg fair.Config) func() taskQueue {
	return func() taskQueue { return fair.New(pool.Task.Key, cfg) }
}

func newSerial(cfg fair.Config) func() taskQueue {
	return func() taskQueue { return fair.NewSerial(pool.Task.Key, cfg) }
}

func (p plan) withKeys(name string, queue func() taskQueue) setup {
	return setup{name: name, queue: queue, capacity: p.capacity,
		option: func(n int) pool.Option { return pool.Key("tenant " + strconv.Itoa(n%p.keys)) }}
}

func (p plan) fairLimits() setup {
	return p.withKeys("fair Limits", newFair(limited(fair.Limits{Running: 4, Queued: 256})))
}

func (p plan) keyed() []setup {
	return []setup{
		p.withKeys("fair", newFair(fair.Config{})),
		p.fairLimits(),
		p.withKeys("fair Rate", newFair(limited(fair.Limits{Rate: 1e8, Burst: 1000}))), // never reached
		p.withKeys("serial", newSerial(fair.Config{})),
		p.withKeys("serial Limits", newSerial(limited(fair.Limits{Queued: 256}))),
	}
}

// queueAll queues all the tasks before any runs, and weighs them.
func (s setup) queueAll(t *trial) {
	var submit func(*pool.Pool, pool.Func, int, int)
	var before float64
	p := s.open(t.workers)
	p.Pause()
	t.untimed(func() { submit = s.submitter(); before = liveBytes() })
	submit(p, asTask(t.work), 0, t.tasks)
	t.untimed(func() { t.bytes = max(1, (liveBytes()-before)/float64(t.tasks)) })
	check(p.Close())
}

// cancelAll times the cancellation of calls that all wait in Do.
func cancelAll(t *trial) {
	p := setup{capacity: math.MaxInt}.open(t.workers)
	p.Pause()
	ctx, cancel := context.WithCancel(t.ctx)
	var callers sync.WaitGroup
	t.untimed(func() {
		for range t.tasks {
			callers.Go(func() {
				if errors.Is(p.Do(ctx, asTask(func() {})), context.Canceled) {
					t.work()
				}
			})
		}
		for p.Stats().Queued < t.tasks {
			time.Sleep(time.Millisecond)
		}
	})
	cancel()
	callers.Wait()
	check(p.Close())
}

// deepHeaps queue all the tasks, each with a priority of its own, before any runs.
var deepHeaps = []contender{
	{name: "Submit", team: sluice, run: func(t *trial) {
		p, task, random := setup{capacity: t.tasks}.open(t.workers), asTask(t.work), rand.New(rand.NewPCG(1, 2))
		p.Pause()
		for range t.tasks {
			check(p.Submit(background, task, pool.Priority(random.IntN(1<<30))))
		}
		check(p.Close())
	}},
	{name: "container/heap", team: libraries, run: func(t *trial) {
		p, random := new(heapPool), rand.New(rand.NewPCG(1, 2))
		for range t.tasks {
			p.submit(t.work, random.IntN(1<<30))
		}
		p.drain(t.workers)
	}},
}

// A sliceStack is a custom queue as a user would write it: three methods.
type sliceStack []pool.Task

func (s *sliceStack) Len() int { return len(*s) }

func (s *sliceStack) Push(t pool.Task) bool {
	*s = append(*s, t)
	return true
}

func (s *sliceStack) Pop() (t pool.Task, ok bool) {
	if last := len(*s) - 1; last >= 0 {
		t, (*s)[last], *s = (*s)[last], t, (*s)[:last]
		return t, true
	}
	return t, false
}
