package main

import (
	"context"
	"sync"
	"time"

	"github.com/alitto/pond/v2"
	"github.com/bytedance/gopkg/util/gopool"
	"github.com/gammazero/workerpool"
	"github.com/panjf2000/ants/v2"
	conc "github.com/sourcegraph/conc/pool"
	"golang.org/x/sync/errgroup"
)

// channelCapacity is the capacity of Sluice's default queue.
const channelCapacity = 4096

// A runner is a running pool, reduced to what the workloads need. Each form of
// task goes to the pool in the pool's own type, so none is wrapped.
type runner struct {
	repeat func(n int)                                           // submits the same task n times
	fresh  func(ctx context.Context, body func(context.Context)) // submits a new closure over both
	stop   func()                                                // waits for the tasks, and ends the pool
}

// A maker makes a kind of pool. body is what the repeated task does before it
// ticks, and is nil for an empty task.
type maker struct {
	name string
	role role
	open func(workers int, t *trial, body func()) runner
}

// plain makes a maker of a pool that takes a func().
func plain(name string, role role, open func(workers int) (submit func(func()), stop func())) maker {
	return maker{name, role, func(workers int, t *trial, body func()) runner {
		submit, stop := open(workers)
		task := func() {
			if body != nil {
				body()
			}
			t.tick()
		}
		return runner{
			repeat: func(n int) {
				for range n {
					submit(task)
				}
			},
			fresh: func(ctx context.Context, body func(context.Context)) { submit(func() { body(ctx) }) },
			stop:  stop,
		}
	}}
}

func channelPool(capacity int) maker {
	return plain("channel", roleChannel, func(workers int) (func(func()), func()) {
		tasks := make(chan func(), capacity)
		var wg sync.WaitGroup
		for range workers {
			wg.Go(func() {
				for task := range tasks {
					task()
				}
			})
		}
		return func(task func()) { tasks <- task }, func() { close(tasks); wg.Wait() }
	})
}

func pondPool(options ...pond.Option) maker {
	return plain("pond", roleLibrary, func(workers int) (func(func()), func()) {
		p := pond.NewPool(workers, options...)
		return func(task func()) { check(p.Go(task)) }, p.StopAndWait
	})
}

var antsPool = plain("ants", roleLibrary, func(workers int) (func(func()), func()) {
	p, err := ants.NewPool(workers)
	check(err)
	return func(task func()) { check(p.Submit(task)) }, func() { check(p.ReleaseTimeout(time.Minute)) }
})

var concPool = plain("conc", roleLibrary, func(workers int) (func(func()), func()) {
	p := conc.New().WithMaxGoroutines(workers)
	return p.Go, p.Wait
})

var workerPool = plain("workerpool", roleLibrary, func(workers int) (func(func()), func()) {
	p := workerpool.New(workers)
	return p.Submit, p.StopWait
})

var goPool = plain("gopool", roleLibrary, func(workers int) (func(func()), func()) {
	p := gopool.NewPool("bench", int32(workers), gopool.NewConfig())
	return p.Go, func() {} // its workers exit when its queue is empty
})

var errGroup = maker{"errgroup", roleLibrary, func(workers int, t *trial, body func()) runner {
	g := new(errgroup.Group)
	g.SetLimit(workers)
	task := func() error {
		if body != nil {
			body()
		}
		t.tick()
		return nil
	}
	return runner{
		repeat: func(n int) {
			for range n {
				g.Go(task)
			}
		},
		fresh: func(ctx context.Context, body func(context.Context)) { g.Go(func() error { body(ctx); return nil }) },
		stop:  func() { check(g.Wait()) },
	}
}}

// withPeers returns makers followed by the libraries and the channel pool.
func withPeers(makers ...maker) []maker {
	return append(makers, pondPool(), goPool, antsPool, concPool, workerPool, errGroup, channelPool(channelCapacity))
}
