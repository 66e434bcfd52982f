package main

import (
	"context"
	"errors"
	"runtime"
	"slices"

	"github.com/alitto/pond/v2"
	"github.com/sourcegraph/conc/iter"
	conc "github.com/sourcegraph/conc/pool"
	"github.com/sourcegraph/conc/stream"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/sluice/sluice/pool"
)

// onPool returns a contender that uses a pool with the default queue.
func onPool(name string, run func(*trial, *pool.Pool)) contender {
	return contender{name: name, team: sluice, run: func(t *trial) {
		p := byDefault.open(t.workers)
		run(t, p)
		check(p.Close())
	}}
}

// repeat has the submitters call fn once for each task.
func (t *trial) repeat(fn func()) {
	t.share(func(from, to int) {
		for range to - from {
			fn()
		}
	})
}

func (t *trial) workErr() error { t.work(); return nil }

var groups = []contender{
	onPool("Group", func(t *trial, p *pool.Pool) {
		g, task := p.Group(t.ctx), asTask(t.work)
		t.repeat(func() { check(g.Go(t.ctx, task)) })
		check(g.Wait())
	}),
	{name: "pond", team: libraries, run: func(t *trial) {
		p := pond.NewPool(t.workers)
		g, task := p.NewGroupContext(t.ctx), []func() error{t.workErr}
		t.repeat(func() { g.SubmitErr(task...) })
		check(g.Wait())
		p.StopAndWait()
	}},
	{name: "conc", team: libraries, run: func(t *trial) {
		g, task := conc.New().WithMaxGoroutines(t.workers).WithContext(t.ctx).WithCancelOnError(), asTask(t.work)
		t.repeat(func() { g.Go(task) })
		check(g.Wait())
	}},
	{name: "errgroup", team: libraries, run: func(t *trial) {
		g, _ := errgroup.WithContext(t.ctx)
		g.SetLimit(t.workers)
		task := t.workErr
		t.repeat(func() { g.Go(task) })
		check(g.Wait())
	}},
}

var (
	do = onPool("Do", func(t *trial, p *pool.Pool) {
		task := asTask(t.work)
		t.repeat(func() { check(p.Do(t.ctx, task)) })
	})
	calls = []contender{
		do,
		{name: "semaphore", team: baseline, run: func(t *trial) {
			slots := semaphore.NewWeighted(int64(t.workers))
			t.repeat(func() {
				check(slots.Acquire(t.ctx, 1))
				t.work()
				slots.Release(1)
			})
		}},
		{name: "pond", team: libraries, run: func(t *trial) {
			p, task := pond.NewPool(t.workers, pond.WithContext(t.ctx)), t.workErr
			t.repeat(func() { check(p.SubmitErr(task).Wait()) })
			p.StopAndWait()
		}},
	}
)

// inBatches has each submitter start a batch of futures, and then wait for them.
func inBatches[F any](t *trial, batch int, start func() F, wait func(F) (int, error)) {
	t.share(func(from, to int) {
		started := make([]F, 0, min(batch, to-from))
		for i := from; i < to; i++ {
			if started = append(started, start()); len(started) == batch || i == to-1 {
				for _, f := range started {
					_, err := wait(f)
					check(err)
				}
				started = started[:0]
			}
		}
	})
}

func futures(batch int) []contender {
	return []contender{
		onPool("Async", func(t *trial, p *pool.Pool) {
			task := func(context.Context) (int, error) { t.work(); return 1, nil }
			inBatches(t, batch,
				func() *pool.Future[int] { return pool.Async(t.ctx, p, task) },
				func(f *pool.Future[int]) (int, error) { return f.Wait(t.ctx) })
		}),
		{name: "pond", team: libraries, run: func(t *trial) {
			p := pond.NewResultPool[int](t.workers, pond.WithContext(t.ctx))
			task := func() (int, error) { t.work(); return 1, nil }
			inBatches(t, batch, func() pond.ResultTask[int] { return p.SubmitErr(task) }, pond.ResultTask[int].Wait)
			p.StopAndWait()
		}},
	}
}

// inOrder returns a consumer that accepts only 0, 1, 2 and so on.
func inOrder() func(int, error) bool {
	next := 0
	return func(i int, err error) bool {
		check(err)
		if i != next {
			panic("bench: a result is out of order")
		}
		next++
		return true
	}
}

func (t *trial) echo(_ context.Context, i int) (int, error) { t.work(); return i, nil }

func (t *trial) numbers(yield func(int) bool) {
	for i := 0; i < t.tasks && yield(i); i++ {
	}
}

// filled returns a closed channel that holds the trial's numbers.
func (t *trial) filled() (in chan int) {
	t.untimed(func() {
		in = make(chan int, t.tasks)
		for i := range t.tasks {
			in <- i
		}
		close(in)
	})
	return in
}

// concStream returns conc's ordered stream, as a function to call for each item.
func (t *trial) concStream() (add func(int), wait func()) {
	s, consume := stream.New().WithMaxGoroutines(t.workers), inOrder()
	return func(i int) {
		s.Go(func() stream.Callback {
			t.work()
			return func() { consume(i, nil) }
		})
	}, s.Wait
}

var maps = []contender{
	onPool("Map", func(t *trial, p *pool.Pool) { pool.Map(t.ctx, p, t.numbers, t.echo)(inOrder()) }),
	{name: "conc stream", team: libraries, run: func(t *trial) {
		add, wait := t.concStream()
		for i := range t.tasks {
			add(i)
		}
		wait()
	}},
	concMapErr(baseline, 0),
}

var chanMaps = []contender{
	onPool("MapChan", func(t *trial, p *pool.Pool) { pool.MapChan(t.ctx, p, t.filled(), t.echo)(inOrder()) }),
	{name: "conc stream", team: libraries, run: func(t *trial) {
		add, wait := t.concStream()
		for i := range t.filled() {
			add(i)
		}
		wait()
	}},
}

// mapSlice has apply map a slice of numbers, and checks the results. The first
// items, as many as empty, are to do no work, and are not counted as tasks.
func (t *trial) mapSlice(empty int, apply func(in []int) ([]int, error)) {
	var in []int
	t.untimed(func() {
		in = make([]int, empty+t.tasks)
		for i := range in {
			in[i] = i
		}
	})
	out, err := apply(in)
	t.untimed(func() {
		if check(err); !slices.Equal(in, out) {
			panic("bench: a slice has the wrong results")
		}
	})
}

func concMapErr(team team, empty int) contender {
	return contender{name: "conc MapErr", team: team, run: func(t *trial) {
		t.mapSlice(empty, func(in []int) ([]int, error) {
			return iter.Mapper[int, int]{MaxGoroutines: t.workers}.MapErr(in, func(i *int) (int, error) {
				if *i >= empty {
					t.work()
				}
				return *i, nil
			})
		})
	}}
}

func sliceMaps(empty int) []contender {
	return []contender{concMapErr(libraries, empty), onPool("MapSlice", func(t *trial, p *pool.Pool) {
		t.mapSlice(empty, func(in []int) ([]int, error) {
			return pool.MapSlice(t.ctx, p, in, func(_ context.Context, i int) (int, error) {
				if i >= empty {
					t.work()
				}
				return i, nil
			})
		})
	})}
}

// recursion splits the tasks between two futures, unevenly as Fibonacci's does.
var recursion = onPool("recursion", func(t *trial, p *pool.Pool) {
	var split func(ctx context.Context, tasks int) *pool.Future[int]
	split = func(ctx context.Context, tasks int) *pool.Future[int] {
		return pool.Async(ctx, p, func(ctx context.Context) (int, error) {
			if tasks == 1 {
				t.work()
				return 1, nil
			}
			left, right := split(ctx, tasks*5/8), split(ctx, tasks-tasks*5/8)
			a, errA := left.Wait(ctx)
			b, errB := right.Wait(ctx)
			return a + b, errors.Join(errA, errB)
		})
	}
	_, err := split(t.ctx, t.tasks).Wait(t.ctx)
	check(err)
})

// evenSplit has all the speed-up that the cores allow.
var evenSplit = contender{name: "even split", team: baseline, run: func(t *trial) {
	t.submitters = min(t.workers, runtime.GOMAXPROCS(0))
	t.repeat(t.work)
}}
