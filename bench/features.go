package main

import (
	"context"
	"math"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/util/workqueue"

	"github.com/sluice/sluice/contrib/poolprom"
	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue/fair"
)

// onPond returns a contender that adds a feature to pond by hand.
func onPond(run func(t *trial, submit func(func()))) contender {
	return contender{name: "pond", team: libraries, run: func(t *trial) {
		submit, stop := openPond(t.workers)
		run(t, submit)
		stop()
	}}
}

var observed = append(floods(setup{name: "poolprom", newPool: func(cfg pool.Config) (*pool.Pool, error) {
	collector, err := poolprom.New(poolprom.Config{})
	check(err)
	return collector.NewPool("bench", cfg)
}}), onPond(func(t *trial, submit func(func())) {
	options := prometheus.HistogramOpts{Name: "seconds", Buckets: []float64{.0001, .0005, .001, .005, .01, .05, .1, .5, 1, 5, 10, 60}}
	waited, ran := prometheus.NewHistogram(options), prometheus.NewHistogram(options)
	t.repeat(func() {
		submitted := time.Now()
		submit(func() {
			wait := time.Since(submitted)
			t.work()
			waited.Observe(wait.Seconds())
			ran.Observe((time.Since(submitted) - wait).Seconds())
		})
	})
}))

var timeLimits = append(floods(
	setup{name: "Timeout", option: func(int) pool.Option { return pool.Timeout(time.Hour) }},
	setup{name: "StartBy", option: func(n int) pool.Option { return pool.StartBy(time.Now().Add(24*time.Hour + time.Duration(n%1e9))) }},
), onPond(func(t *trial, submit func(func())) {
	work := asTask(t.work)
	task := func() {
		ctx, cancel := context.WithTimeout(background, time.Hour)
		defer cancel()
		check(work(ctx))
	}
	t.repeat(func() { submit(task) })
}))

// postpone has add schedule each task. The first is due late enough for all to be
// pending, and the idle time until then is not counted.
// They come due in a scattered order, faster than any pool can run them.
func (t *trial) postpone(add func(due time.Time)) {
	first := time.Now().Add(time.Duration(t.tasks) * 700)
	t.share(func(from, to int) {
		for i := from; i < to; i++ {
			add(first.Add(time.Duration(int64(i) * 7919 % int64(t.tasks) * 10)))
		}
	})
	t.excluded[wall] += float64(max(0, time.Until(first)))
}

var delays = []contender{
	{name: "StartAt", team: sluice, run: func(t *trial) {
		p, task := setup{capacity: math.MaxInt}.open(t.workers), asTask(t.work)
		t.postpone(func(due time.Time) { check(p.Submit(background, task, pool.StartAt(due))) })
		check(p.Close())
	}},
	onPond(func(t *trial, submit func(func())) {
		var pending sync.WaitGroup
		pending.Add(t.tasks)
		fire := func() { submit(t.work); pending.Done() }
		t.postpone(func(due time.Time) { time.AfterFunc(time.Until(due), fire) })
		pending.Wait()
	}),
}

// changeKeys reports a change for each task, to one of so many keys in turn.
func (t *trial) changeKeys(keys int, changed func(key string)) {
	names := make([]string, min(keys, t.tasks))
	t.untimed(func() {
		for i := range names {
			names[i] = "object " + strconv.Itoa(i)
		}
	})
	t.fewest = len(names)
	t.share(func(from, to int) {
		for i := from; i < to; i++ {
			changed(names[i%len(names)])
		}
	})
}

func controllers(keys int) []contender {
	return []contender{
		{name: "Unique", team: sluice, run: func(t *trial) {
			p, task := setup{queue: newSerial(fair.Config{})}.open(t.workers), asTask(t.work)
			t.changeKeys(keys, func(key string) { check(p.Submit(background, task, pool.Key(key), pool.Unique("sync"))) })
			check(p.Close())
		}},
		{name: "client-go", team: libraries, run: func(t *trial) {
			q := workqueue.NewTyped[string]()
			var workers sync.WaitGroup
			for range t.workers {
				workers.Go(func() {
					for key, over := q.Get(); !over; key, over = q.Get() {
						t.work()
						q.Done(key)
					}
				})
			}
			t.changeKeys(keys, q.Add)
			q.ShutDown() // Get still hands out what is queued
			workers.Wait()
		}},
	}
}
