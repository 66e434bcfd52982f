package main

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/queue/adaptive"
	"github.com/sluice/sluice/queue/fair"
	"github.com/sluice/sluice/queue/fifo"
	"github.com/sluice/sluice/queue/lifo"
	"github.com/sluice/sluice/queue/priority"
)

const (
	workers  = 8
	room     = 1000
	taskTime = 2 * time.Millisecond
	deadline = 50 * time.Millisecond // the client's: the pool is not told of it
)

type taskQueue = queue.Queue[pool.Task]

// A strategy is a queue and a policy.
type strategy struct {
	name     string
	overflow policy.Action
	newQueue func() taskQueue
}

var strategies = []strategy{
	{"fifo", policy.Reject, func() taskQueue { return fifo.New[pool.Task]() }},
	{"lifo", policy.Reject, func() taskQueue { return lifo.New[pool.Task]() }},
	{"priority", policy.Evict, func() taskQueue { return priority.New(pool.Task.Priority) }},
	{"fair", policy.Evict, func() taskQueue { return fair.New(pool.Task.Key, fair.Config{}) }},
	{"adaptive", policy.Reject, func() taskQueue { return adaptive.New[pool.Task](adaptive.Config{}) }},
}

// A result is what one strategy made of one load.
type result struct {
	goodput  float64       // tasks a second that ended within the deadline
	capacity float64       // tasks a second that the workers could do, by how long tasks took
	p50, p99 time.Duration // wait of the tasks that ran
	lost     int           // tasks refused, evicted or shed
}

// compare offers one load to all strategies at once.
func compare(load []request, length time.Duration) ([]result, error) {
	return atOnce(strategies, func(s strategy) (result, error) { return s.try(load, length) })
}

// atOnce tries strategies side by side. Their tasks only sleep, so they do not
// compete for the processor, and all meet the same noise.
func atOnce[R any](all []strategy, try func(strategy) (R, error)) ([]R, error) {
	results, errs := make([]R, len(all)), make([]error, len(all))
	var trials sync.WaitGroup
	for i, s := range all {
		trials.Go(func() { results[i], errs[i] = try(s) })
	}
	trials.Wait()
	return results, errors.Join(errs...)
}

// newPool returns a pool that calls onDone for one task at a time.
func (s strategy) newPool(onDone func(pool.Report)) (*pool.Pool, error) {
	var mu sync.Mutex
	return pool.New(pool.Config{
		MaxWorkers: workers,
		Queue:      s.newQueue(),
		Capacity:   room,
		Overflow:   s.overflow,
		OnError:    func(pool.Task, error) {}, // drops are expected, and onDone counts them
		OnDone: func(r pool.Report) {
			mu.Lock()
			defer mu.Unlock()
			onDone(r)
		},
	})
}

// offer submits each request at its time, and returns those that p refused. Like
// real clients, it does not slow down when the pool falls behind.
func offer(p *pool.Pool, load []request, work func(request) time.Duration) (refused []request) {
	start := time.Now()
	for _, r := range load {
		time.Sleep(r.at - time.Since(start))
		task := func(ctx context.Context) error { time.Sleep(work(r)); return ctx.Err() }
		if p.Submit(context.Background(), task, pool.Key(r.tenant), pool.Priority(r.priority), pool.Value(r)) != nil {
			refused = append(refused, r)
		}
	}
	return refused
}

// try offers the load to a new pool. Tasks that are unfinished at the end count
// for nothing.
func (s strategy) try(load []request, length time.Duration) (result, error) {
	var (
		waits        []time.Duration
		busy         time.Duration
		inTime, shed int
	)
	p, err := s.newPool(func(r pool.Report) {
		switch {
		case errors.Is(r.Err, pool.ErrEvicted):
			shed++
		case r.Err == nil:
			waits = append(waits, r.Waited)
			busy += r.Ran
			if r.Waited+r.Ran <= deadline {
				inTime++
			}
		}
	})
	if err != nil {
		return result{}, err
	}

	start := time.Now()
	refused := offer(p, load, func(request) time.Duration { return taskTime })
	time.Sleep(length - time.Since(start))
	p.Abort()
	elapsed := time.Since(start)
	if err := p.Close(); err != nil {
		return result{}, err
	}
	if len(waits) == 0 {
		return result{}, errors.New("no task ended within a trial: make -length longer")
	}

	slices.Sort(waits)
	return result{
		goodput:  float64(inTime) / elapsed.Seconds(),
		capacity: workers * float64(len(waits)) / busy.Seconds(),
		p50:      waits[len(waits)/2],
		p99:      waits[len(waits)*99/100],
		lost:     len(refused) + shed,
	}, nil
}
