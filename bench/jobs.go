package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue/fair"
)

const (
	jobWorkers = 16
	perHost    = 4
)

// A courier delivers messages on jobWorkers workers, perHost at a time to a host,
// and repeats a call that fails. Once ctx has ended, stop gives up what is left.
type courier struct {
	name string
	team team
	open func(ctx context.Context, hosts int, again backoff) (send func(host int, call pool.Func), stop func())
}

type backoff = func(attempt int, err error) (time.Duration, bool)

var bySluice = courier{"fair Limits", sluice, func(_ context.Context, hosts int, again backoff) (func(int, pool.Func), func()) {
	p, err := pool.New(pool.Config{
		MaxWorkers: jobWorkers,
		Queue:      newFair(limited(fair.Limits{Running: perHost}))(),
		OnError:    func(pool.Task, error) {}, // calls fail for good only when the job is over
	})
	check(err)
	keys, retry := make([]string, hosts), pool.Retry(again)
	for i := range keys {
		keys[i] = "host " + strconv.Itoa(i)
	}
	return func(host int, call pool.Func) { check(p.Submit(background, call, pool.Key(keys[host]), retry)) },
		func() { p.Abort(); check(p.Close()) }
}}

// byHand returns a courier whose tasks take a semaphore for their host, and sleep
// between attempts. With shared, they then take one for all hosts too.
func byHand(name string, shared bool, open func() (start func(func()), wait func())) courier {
	return courier{name, libraries, func(ctx context.Context, hosts int, again backoff) (func(int, pool.Func), func()) {
		start, wait := open()
		all, slots := make(chan struct{}, jobWorkers), make([]chan struct{}, hosts)
		for i := range slots {
			slots[i] = make(chan struct{}, perHost)
		}
		try := func(host int, call pool.Func) error {
			slots[host] <- struct{}{}
			if shared {
				all <- struct{}{}
			}
			err := call(ctx)
			if shared {
				<-all
			}
			<-slots[host]
			return err
		}
		return func(host int, call pool.Func) {
			start(func() {
				for attempt := 1; ; attempt++ {
					err := try(host, call)
					if err == nil || ctx.Err() != nil {
						return
					}
					delay, _ := again(attempt, err)
					time.Sleep(delay)
				}
			})
		}, wait
	}}
}

var (
	byPond     = byHand("pond", false, func() (func(func()), func()) { return openPond(jobWorkers) })
	byErrgroup = byHand("errgroup", false, func() (func(func()), func()) {
		g := new(errgroup.Group)
		g.SetLimit(jobWorkers)
		return func(task func()) { g.Go(func() error { task(); return nil }) }, func() { check(g.Wait()) }
	})
	byGoroutines = byHand("goroutines", true, func() (func(func()), func()) {
		wg := new(sync.WaitGroup)
		return wg.Go, wg.Wait
	})
)

func couriers(job func(*trial, courier), all ...courier) (contenders []contender) {
	for _, c := range all {
		contenders = append(contenders, contender{name: c.name, team: c.team, run: func(t *trial) { job(t, c) }})
	}
	return contenders
}

// sleep stands for a call over the network.
func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

var errUnavailable = errors.New("the host is unavailable")

// A delivery sends the trial's tasks to hosts in turn. Host 0 is slow, and a tenth
// of all calls fail. The result is the time until the other hosts have everything.
type delivery struct {
	hosts       int
	quick, slow time.Duration // a call's time, beyond the trial's work
	backoff     time.Duration
	backlog     bool // no call ends until all the messages are queued and weighed
}

func (d delivery) run(t *trial, c courier) {
	ctx, cancel := context.WithCancel(t.ctx)
	var healthy, gate sync.WaitGroup
	t.fewest = t.tasks - (t.tasks+d.hosts-1)/d.hosts
	t.most = t.fewest
	healthy.Add(t.fewest)
	call := func(ctx context.Context, host int) error {
		gate.Wait()
		if host == 0 {
			sleep(ctx, d.slow)
		} else if d.quick > 0 {
			sleep(ctx, d.quick)
		}
		if rand.IntN(10) == 0 {
			return errUnavailable
		}
		if host != 0 {
			t.work()
			healthy.Done()
		}
		return nil
	}

	var before float64
	if d.backlog {
		gate.Add(1)
		t.untimed(func() { before = liveBytes() })
	}
	start := time.Now().Add(-time.Duration(t.excluded[wall]))
	send, stop := c.open(ctx, d.hosts, pool.Backoff(100, d.backoff, 8*d.backoff))
	for i := range t.tasks {
		send(i%d.hosts, func(ctx context.Context) error { return call(ctx, i%d.hosts) })
	}
	if d.backlog {
		t.untimed(func() { t.bytes = max(1, (liveBytes()-before)/float64(t.tasks)) })
		gate.Done()
	}
	healthy.Wait()
	t.result = time.Since(start) - time.Duration(t.excluded[wall])
	t.untimed(func() { cancel(); stop() })
}

func (p plan) hostsSection() section {
	d := delivery{hosts: p.hosts, quick: time.Millisecond, slow: 100 * time.Millisecond, backoff: 5 * time.Millisecond}
	return section{"hosts", "the time until the healthy hosts are done, when calls take 1 ms, and 100 ms on one host",
		[]target{{rival: libraries, mean: 5}},
		[]workload{{name: fmt.Sprint(p.hosts, " hosts"), tasks: 50 * p.hosts, maxRounds: 3, contenders: couriers(d.run, bySluice, byPond, byErrgroup)}}}
}

// Calls of 1 ms would make this job last over a minute, so the healthy hosts compute.
func (p plan) backlogSection() section {
	d := delivery{hosts: p.hosts, slow: 100 * time.Microsecond, backoff: time.Millisecond, backlog: true}
	return section{"backlog", "the same with 1,000,000 messages queued, and calls of 1 µs and 100 µs; beside a goroutine for each",
		[]target{{rival: libraries, mean: 1}, {rival: libraries, metric: bytes, mean: 10}},
		[]workload{{name: fmt.Sprint(p.hosts, " hosts"), tasks: 1_000_000, size: time.Microsecond, maxRounds: 1,
			contenders: couriers(d.run, bySluice, byGoroutines)}}}
}

// beside returns a job in which a quiet tenant sends a call of 1 ms every 2 ms. For
// each of those a noisy tenant sends a burst of calls that take d. The result is the
// quiet tenant's p99 wait.
func beside(burst int, d time.Duration) func(*trial, courier) {
	return func(t *trial, c courier) {
		const quiet, noisy, gap = 0, 1, 2 * time.Millisecond
		ctx, cancel := context.WithCancel(t.ctx)
		defer time.AfterFunc(time.Duration(t.tasks)*2*gap, cancel).Stop() // the noisy tenant recovers
		send, stop := c.open(ctx, 2, pool.Backoff(1, time.Second, time.Second))
		var senders, served sync.WaitGroup
		waits := make([]float64, t.tasks)
		served.Add(t.tasks)
		for i := range waits {
			// Requests go on arriving while errgroup's Go blocks, so each has a goroutine.
			senders.Go(func() {
				for range burst {
					send(noisy, func(context.Context) error { sleep(ctx, d); return nil })
				}
			})
			sent := time.Now()
			senders.Go(func() {
				send(quiet, func(context.Context) error {
					waits[i] = float64(time.Since(sent))
					t.work()
					time.Sleep(time.Millisecond)
					served.Done()
					return nil
				})
			})
			time.Sleep(gap)
		}
		served.Wait()
		t.result = time.Duration(quantile(waits, 0.99))
		cancel()
		senders.Wait()
		stop()
	}
}

func (p plan) tenantSection() section {
	job := func(name string, burst int, d time.Duration) workload {
		return workload{name: name, tasks: 100, maxRounds: 3, contenders: couriers(beside(burst, d), bySluice, byPond, byErrgroup)}
	}
	return section{"tenant", "a quiet tenant's p99 wait, beside one that floods or hangs for 0.4 s",
		[]target{{rival: libraries, each: 10}},
		[]workload{job("floods", 20, time.Millisecond), job("hangs", 1, time.Hour)}}
}
