package main

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"strconv"
	"time"

	"github.com/emirpasic/gods/queues/linkedlistqueue"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/queue/adaptive"
	"github.com/sluice/sluice/queue/bounded"
	"github.com/sluice/sluice/queue/fair"
	"github.com/sluice/sluice/queue/fifo"
	"github.com/sluice/sluice/queue/godsqueue"
	"github.com/sluice/sluice/queue/lifo"
	"github.com/sluice/sluice/queue/priority"
)

var background = context.Background()

// A setup is one way of using Sluice.
type setup struct {
	name     string
	queue    func() queue.Queue[pool.Task] // nil for the default
	capacity int                           // for queue; channelCapacity if 0
	overflow policy.Policy
	onDone   bool
	option   func(n int) pool.Option // for a random n
}

func (s setup) newPool(workers int, t *trial) *pool.Pool {
	cfg := pool.Config{MaxWorkers: workers, Overflow: s.overflow}
	if s.queue != nil {
		cfg.Queue = bounded.New(s.queue(), cmp.Or(s.capacity, channelCapacity))
	}
	if s.overflow == policy.Evict {
		cfg.OnError = func(pool.Task, error) { t.tick() } // being evicted is this task's end
	}
	if s.onDone {
		cfg.OnDone = func(pool.Report) {}
	}
	p, err := pool.New(cfg)
	check(err)
	return p
}

func closer(p *pool.Pool) func() { return func() { check(p.Close()) } }

func (s setup) maker() maker {
	var options [][]pool.Option
	for i := 0; s.option != nil && i < 512; i++ {
		options = append(options, []pool.Option{s.option(rand.Int())})
	}
	return maker{s.name, roleSluice, func(workers int, t *trial, body func()) runner {
		p := s.newPool(workers, t)
		task := func(context.Context) error {
			if body != nil {
				body()
			}
			t.tick()
			return nil
		}
		return runner{
			repeat: func(n int) {
				var opts []pool.Option
				for i := range n {
					if options != nil {
						opts = options[i%512]
					}
					for err := p.Submit(background, task, opts...); err != nil; err = p.Submit(background, task, opts...) {
						if !errors.Is(err, pool.ErrFull) {
							panic(err)
						}
						runtime.Gosched() // under Reject, try again
					}
				}
			},
			fresh: func(ctx context.Context, body func(context.Context)) {
				check(p.Submit(ctx, func(ctx context.Context) error { body(ctx); return nil }))
			},
			stop: closer(p),
		}
	}}
}

func makers(setups ...setup) (all []maker) {
	for _, s := range setups {
		all = append(all, s.maker())
	}
	return all
}

type taskQueue = queue.Queue[pool.Task]

func newFIFO() taskQueue     { return fifo.New[pool.Task]() }
func newLIFO() taskQueue     { return lifo.New[pool.Task]() }
func newPriority() taskQueue { return priority.New(pool.Task.Priority) }

func eightLevels(n int) pool.Option { return pool.Priority(n % 8 * 10) }
func someKey(n int) pool.Option     { return pool.Key("tenant " + strconv.Itoa(n%64)) }

var (
	byDefault   = setup{name: "default"}
	boundedFIFO = setup{name: "bounded FIFO", queue: newFIFO}

	mainStrategies = []setup{
		{name: "LIFO", queue: newLIFO},
		{name: "priority, 8 levels", queue: newPriority, option: eightLevels},
		{name: "custom", queue: func() taskQueue { return new(sliceStack) }},
	}
	otherStrategies = []setup{
		{name: "default, 8 levels", option: eightLevels},
		{name: "priority by comparison", option: eightLevels, queue: func() taskQueue {
			return priority.NewFunc(func(a, b pool.Task) int { return cmp.Compare(b.Priority(), a.Priority()) })
		}},
		{name: "fair, 64 keys", option: someKey, queue: func() taskQueue { return fair.New(pool.Task.Key, fair.Config{}) }},
		{name: "serial, 64 keys", option: someKey, queue: func() taskQueue { return fair.NewSerial(pool.Task.Key, fair.Config{}) }},
		{name: "adaptive", queue: func() taskQueue {
			return adaptive.New[pool.Task](adaptive.Config{Interval: time.Minute}) // every task must run
		}},
		{name: "gods list queue", queue: func() taskQueue { return godsqueue.FromQueue[pool.Task](linkedlistqueue.New()) }},
	}
	extras = []setup{
		{name: "Key", option: someKey},
		{name: "Value", option: func(n int) pool.Option { return pool.Value(n) }},
		{name: "Timeout", option: func(int) pool.Option { return pool.Timeout(time.Hour) }},
		{name: "StartBy", option: func(int) pool.Option { return pool.StartBy(time.Now().Add(24 * time.Hour)) }},
		{name: "OnDone", onDone: true},
	}
)

// policies returns a setup for each policy, on a FIFO of the given capacity.
func policies(capacity int) (setups []setup) {
	for _, action := range []policy.Action{policy.Reject, policy.CallerRuns, policy.Evict} {
		setups = append(setups, setup{name: action.String(), queue: newFIFO, capacity: capacity, overflow: action})
	}
	return append(setups, setup{
		name: "custom policy", queue: newFIFO, capacity: capacity,
		overflow: policy.Func(func(policy.Overflow) policy.Action { return policy.Block }),
	})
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
