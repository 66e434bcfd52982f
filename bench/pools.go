package main

import (
	"runtime"
	"sync"
	"time"

	"github.com/alitto/pond/v2"
	"github.com/bytedance/gopkg/util/gopool"
	"github.com/gammazero/workerpool"
	"github.com/panjf2000/ants/v2"
	conc "github.com/sourcegraph/conc/pool"
	"golang.org/x/sync/errgroup"
)

// A maker makes a kind of pool. submit hands it work once for each number in a
// range, and stop waits for the tasks and ends the pool.
type maker struct {
	name string
	team team
	open func(workers int, work func()) (submit func(from, to int), stop func())
}

// each returns a contender for each maker.
func each(makers []maker, use func(maker) contender) (all []contender) {
	for _, m := range makers {
		all = append(all, use(m))
	}
	return all
}

func (m maker) contender(run func(*trial)) contender {
	return contender{name: m.name, team: m.team, run: run}
}

// flood submits the same task as fast as the pool takes it.
func (m maker) flood() contender {
	return m.contender(func(t *trial) {
		submit, stop := m.open(t.workers, t.work)
		t.share(submit)
		stop()
	})
}

func rivalFloods(makers ...maker) []contender { return each(makers, maker.flood) }

func (m maker) oneAtATime() contender {
	return m.contender(func(t *trial) {
		ran := make(chan struct{}, 1)
		submit, stop := m.open(t.workers, func() { t.work(); ran <- struct{}{} })
		for i := range t.tasks {
			submit(i, i+1)
			<-ran
		}
		stop()
	})
}

func (m maker) shortLived() contender {
	return m.contender(func(t *trial) {
		for left := t.tasks; left > 0; left -= 10 {
			var ran sync.WaitGroup // gopool's fastest way to wait for so few
			ran.Add(min(left, 10))
			submit, stop := m.open(t.workers, func() { t.work(); ran.Done() })
			submit(0, min(left, 10))
			ran.Wait()
			stop()
		}
	})
}

// plain makes a maker of a pool that takes a func().
func plain(name string, team team, open func(workers int) (submit func(func()), stop func())) maker {
	return maker{name, team, func(workers int, work func()) (func(int, int), func()) {
		submit, stop := open(workers)
		return func(from, to int) {
			for range to - from {
				submit(work)
			}
		}, stop
	}}
}

// openChannel starts goroutines that range over a channel of tasks.
func openChannel(workers, capacity int) (submit func(func()), stop func()) {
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
}

func channelPool(capacity int) maker {
	return plain("channel", channels, func(workers int) (func(func()), func()) { return openChannel(workers, capacity) })
}

// channelCalls is the channel pool's form of Do.
func channelCalls(capacity int) contender {
	return contender{name: "channel", team: channels, run: func(t *trial) {
		submit, stop := openChannel(t.workers, capacity)
		t.share(func(from, to int) {
			ran := make(chan struct{}, 1)
			task := func() { t.work(); ran <- struct{}{} }
			for range to - from {
				submit(task)
				<-ran
			}
		})
		stop()
	}}
}

func openPond(workers int) (submit func(func()), stop func()) {
	p := pond.NewPool(workers)
	return func(task func()) { check(p.Go(task)) }, p.StopAndWait
}

var libraryPools = []maker{
	plain("pond", libraries, openPond),
	plain("gopool", libraries, func(workers int) (func(func()), func()) {
		p := gopool.NewPool("bench", int32(workers), gopool.NewConfig())
		// gopool has no call that waits, but its workers exit when its queue is empty.
		return p.Go, func() {
			if p.WorkerCount() > 0 {
				last := make(chan struct{})
				p.Go(func() { close(last) })
				<-last
			}
			for p.WorkerCount() > 0 {
				runtime.Gosched()
			}
		}
	}),
	plain("ants", libraries, func(workers int) (func(func()), func()) {
		p, err := ants.NewPool(workers)
		check(err)
		return func(task func()) { check(p.Submit(task)) }, func() { check(p.ReleaseTimeout(time.Minute)) }
	}),
	plain("conc", libraries, func(workers int) (func(func()), func()) {
		p := conc.New().WithMaxGoroutines(workers)
		return p.Go, p.Wait
	}),
	plain("workerpool", libraries, func(workers int) (func(func()), func()) {
		p := workerpool.New(workers)
		return p.Submit, p.StopWait
	}),
	{"errgroup", libraries, func(workers int, work func()) (func(int, int), func()) {
		g, task := new(errgroup.Group), func() error { work(); return nil }
		g.SetLimit(workers)
		return func(from, to int) {
			for range to - from {
				g.Go(task)
			}
		}, func() { check(g.Wait()) }
	}},
}

func (p plan) plainFIFO() []contender {
	return append(rivalFloods(libraryPools...), channelPool(p.capacity).flood())
}
