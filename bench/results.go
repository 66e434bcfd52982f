package main

import (
	"context"

	"github.com/alitto/pond/v2"
	conc "github.com/sourcegraph/conc/pool"
	"github.com/sourcegraph/conc/stream"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/pool"
)

func resultSection() section {
	sec := section{
		name: "Results", unit: nsPerTask,
		about: "Empty tasks through the calls that return a result, each beside the libraries that have such a call. " +
			"Every context can be cancelled.",
	}
	for _, workers := range []int{2, 64} {
		for _, w := range []workload{
			{name: "Async, 1,000 at a time", contenders: futures(workers, 1000)},
			{name: "Async, one at a time", contenders: futures(workers, 1)},
			{name: "Group", contenders: groups(workers)},
			{name: "Map", contenders: streams(workers)},
			{name: "Do, 1 caller", contenders: calls(shape{1, workers})},
			{name: "Do, 100 callers", contenders: calls(shape{100, workers})},
		} {
			w.name, w.tasks, w.target = w.name+", "+count(workers, "worker"), 100_000, target{library: 2}
			sec.workloads = append(sec.workloads, w)
		}
	}
	return sec
}

// cancellable makes a contender whose run gets a context as a server's would be.
func cancellable(name string, role role, run func(context.Context, *trial) (stop func())) contender {
	return contender{name, role, func(t *trial) func() {
		ctx, cancel := context.WithCancel(background)
		stop := run(ctx, t)
		return func() { stop(); cancel() }
	}}
}

func sluiceCall(name string, workers int, run func(context.Context, *trial, *pool.Pool)) contender {
	return cancellable(name, roleSluice, func(ctx context.Context, t *trial) func() {
		p := byDefault.newPool(workers, t)
		run(ctx, t, p)
		return closer(p)
	})
}

// inBatches starts tasks a batch at a time, and waits for each batch.
func inBatches[F any](tasks, batch int, start func() F, wait func(F) (int, error)) {
	started := make([]F, 0, batch)
	for i := range tasks {
		if started = append(started, start()); len(started) == batch || i == tasks-1 {
			for _, f := range started {
				_, err := wait(f)
				check(err)
			}
			started = started[:0]
		}
	}
}

func futures(workers, batch int) []contender {
	return []contender{
		sluiceCall("Async", workers, func(ctx context.Context, t *trial, p *pool.Pool) {
			task := func(context.Context) (int, error) { t.tick(); return 1, nil }
			inBatches(t.tasks, batch,
				func() *pool.Future[int] { return pool.Async(ctx, p, task) },
				func(f *pool.Future[int]) (int, error) { return f.Wait(ctx) })
		}),
		cancellable("pond", roleLibrary, func(ctx context.Context, t *trial) func() {
			p := pond.NewResultPool[int](workers, pond.WithContext(ctx))
			task := func() (int, error) { t.tick(); return 1, nil }
			inBatches(t.tasks, batch, func() pond.ResultTask[int] { return p.SubmitErr(task) }, pond.ResultTask[int].Wait)
			return p.StopAndWait
		}),
	}
}

func groups(workers int) []contender {
	return []contender{
		sluiceCall("Group", workers, func(ctx context.Context, t *trial, p *pool.Pool) {
			g, task := p.Group(ctx), func(context.Context) error { t.tick(); return nil }
			for range t.tasks {
				check(g.Go(ctx, task))
			}
			check(g.Wait())
		}),
		cancellable("pond", roleLibrary, func(ctx context.Context, t *trial) func() {
			p := pond.NewPool(workers)
			g, task := p.NewGroupContext(ctx), func() error { t.tick(); return nil }
			for range t.tasks {
				g.SubmitErr(task)
			}
			check(g.Wait())
			return p.StopAndWait
		}),
		cancellable("conc", roleLibrary, func(ctx context.Context, t *trial) func() {
			g := conc.New().WithMaxGoroutines(workers).WithContext(ctx).WithCancelOnError()
			task := func(context.Context) error { t.tick(); return nil }
			for range t.tasks {
				g.Go(task)
			}
			check(g.Wait())
			return func() {}
		}),
		cancellable("errgroup", roleLibrary, func(ctx context.Context, t *trial) func() {
			g, _ := errgroup.WithContext(ctx)
			g.SetLimit(workers)
			task := func() error { t.tick(); return nil }
			for range t.tasks {
				g.Go(task)
			}
			check(g.Wait())
			return func() {}
		}),
	}
}

func streams(workers int) []contender {
	// inOrder returns a consumer that ticks only for the result that is due.
	inOrder := func(t *trial) func(int) {
		next := 0
		return func(i int) {
			if i != next {
				panic("bench: a stream is out of order")
			}
			next++
			t.tick()
		}
	}
	return []contender{
		sluiceCall("Map", workers, func(ctx context.Context, t *trial, p *pool.Pool) {
			consume := inOrder(t)
			input := func(yield func(int) bool) {
				for i := 0; i < t.tasks && yield(i); i++ {
				}
			}
			for i, err := range pool.Map(ctx, p, input, func(_ context.Context, i int) (int, error) { return i, nil }) {
				check(err)
				consume(i)
			}
		}),
		{"conc", roleLibrary, func(t *trial) func() {
			s, consume := stream.New().WithMaxGoroutines(workers), inOrder(t)
			for i := range t.tasks {
				s.Go(func() stream.Callback { return func() { consume(i) } })
			}
			s.Wait()
			return func() {}
		}},
	}
}

func calls(s shape) []contender {
	return []contender{
		sluiceCall("Do", s.workers, func(ctx context.Context, t *trial, p *pool.Pool) {
			task := func(context.Context) error { t.tick(); return nil }
			t.share(s.submitters, func(n int) {
				for range n {
					check(p.Do(ctx, task))
				}
			})
		}),
		cancellable("pond", roleLibrary, func(ctx context.Context, t *trial) func() {
			p, task := pond.NewPool(s.workers, pond.WithContext(ctx)), func() error { t.tick(); return nil }
			t.share(s.submitters, func(n int) {
				for range n {
					check(p.SubmitErr(task).Wait())
				}
			})
			return p.StopAndWait
		}),
	}
}
