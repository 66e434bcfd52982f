package pool_test

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/sluice/sluice/pool"
)

// A call is one way to hand a pool a task. A governed call also waits for the
// task, and returns its error.
type call struct {
	name     string
	governed bool
	do       func(*pool.Pool, context.Context, pool.Func, ...pool.Option) error
}

type calls []call

var (
	submitCall    = call{"Submit", false, (*pool.Pool).Submit}
	governedCalls = calls{
		{"Do", true, (*pool.Pool).Do},
		{"Async", true, viaFuture},
		{"Group", true, viaGroup},
		{"Map", true, viaMap},
		{"MapChan", true, viaMapChan},
		{"MapSlice", true, viaMapSlice},
	}
	// policyCalls are those that the pool's policy applies to.
	policyCalls = append(calls{submitCall}, governedCalls...)
	everyCall   = append(calls{{"TrySubmit", false, (*pool.Pool).TrySubmit}}, policyCalls...)
)

func async(ctx context.Context, p *pool.Pool, fn pool.Func, opts ...pool.Option) *pool.Future[struct{}] {
	if fn == nil {
		return pool.Async[struct{}](ctx, p, nil, opts...)
	}
	return pool.Async(ctx, p, func(ctx context.Context) (struct{}, error) { return struct{}{}, fn(ctx) }, opts...)
}

func await[T any](ctx context.Context, f *pool.Future[T]) error {
	_, err := f.Wait(ctx)
	return err
}

func viaFuture(p *pool.Pool, ctx context.Context, fn pool.Func, opts ...pool.Option) error {
	f := async(ctx, p, fn, opts...)
	if ctx == nil {
		return await(bg, f)
	}
	return await(context.WithoutCancel(ctx), f) // as nested as ctx, but it waits for the task
}

func viaGroup(p *pool.Pool, ctx context.Context, fn pool.Func, opts ...pool.Option) error {
	g := p.Group(ctx)
	refusal := g.Go(ctx, fn, opts...)
	return cmp.Or(refusal, g.Wait())
}

func viaMap(p *pool.Pool, ctx context.Context, fn pool.Func, opts ...pool.Option) error {
	_, errs := gather(pool.Map(ctx, p, count(1), forEachItem(fn), opts...))
	return cmp.Or(errs...)
}

func viaMapChan(p *pool.Pool, ctx context.Context, fn pool.Func, opts ...pool.Option) error {
	_, errs := gather(pool.MapChan(ctx, p, filled(1), forEachItem(fn), opts...))
	return cmp.Or(errs...)
}

func viaMapSlice(p *pool.Pool, ctx context.Context, fn pool.Func, opts ...pool.Option) error {
	_, err := pool.MapSlice(ctx, p, upTo(1), forEachItem(fn), opts...)
	return err
}

// An itemFunc is what the maps call.
type itemFunc = func(context.Context, int) (int, error)

// forEachItem returns a function that calls fn, and gives the item as its result.
func forEachItem(fn pool.Func) itemFunc {
	if fn == nil {
		return nil
	}
	return func(ctx context.Context, i int) (int, error) { return i, fn(ctx) }
}

// filled returns a closed channel that holds 0, 1, ... n-1.
func filled(n int) <-chan int {
	items := make(chan int, n)
	for i := range n {
		items <- i
	}
	close(items)
	return items
}

func (cs calls) named(names ...string) calls {
	return slices.DeleteFunc(slices.Clone(cs), func(c call) bool { return !slices.Contains(names, c.name) })
}

func (cs calls) except(names ...string) calls {
	return slices.DeleteFunc(slices.Clone(cs), func(c call) bool { return slices.Contains(names, c.name) })
}

// run runs test on each call, in a bubble.
func (cs calls) run(t *testing.T, test func(*testing.T, call)) {
	for _, c := range cs {
		inBubble(t, c.name, func(t *testing.T) { test(t, c) })
	}
}

// runOn runs test on each call with each setup, in a bubble.
func (cs calls) runOn(t *testing.T, ss setups, test func(*testing.T, call, setup)) {
	for _, c := range cs {
		t.Run(c.name, func(t *testing.T) {
			ss.run(t, func(t *testing.T, s setup) { test(t, c, s) })
		})
	}
}

func inBubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// outcome runs fn through c, and returns the task's error from whoever owns it.
func (r *rig) outcome(c call, ctx context.Context, fn pool.Func, opts ...pool.Option) error {
	r.t.Helper()
	err := c.do(r.Pool, ctx, fn, opts...)
	if c.governed || err != nil {
		return err
	}
	r.drain()
	return errors.Join(r.errs.all()...)
}
