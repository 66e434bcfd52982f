package pool

import (
	"context"
	"errors"
	"iter"

	"github.com/sluice/sluice/internal/ring"
)

// Map returns the results of fn for each item of in, in input order. The items
// run on p, each as a task with the given options, and ctx governs them.
//
// Map is lazy, and keeps at most 2 x MaxWorkers + 64 items between the input and
// the consumer. It reads the input in the consumer's goroutine, so a database
// cursor is safe to use, and an input that blocks delays the results.
//
// An item's error, which may be its refusal, is yielded and the loop goes on. If
// ctx ends or the pool closes, Map yields that error and stops. However the loop
// ends, Map cancels the remaining items and waits for those that are running.
func Map[In, Out any](ctx context.Context, p *Pool, in iter.Seq[In],
	fn func(context.Context, In) (Out, error), opts ...Option,
) iter.Seq2[Out, error] {
	return func(yield func(Out, error) bool) {
		m := mapping[In, Out]{fn: fn, yield: yield}
		if err := m.run(ctx, p, in, opts); err != nil {
			var zero Out
			yield(zero, err)
		}
	}
}

// A mapping is one loop over the result of Map.
type mapping[In, Out any] struct {
	fn     func(context.Context, In) (Out, error)
	yield  func(Out, error) bool
	group  *Group
	window ring.Ring[*mapItem[In, Out]] // submitted and not yet yielded
}

// run returns the error that ends the loop early, once no item is running.
func (m *mapping[In, Out]) run(ctx context.Context, p *Pool, in iter.Seq[In], opts []Option) error {
	switch err := checkArguments(ctx, m.fn == nil); {
	case err != nil:
		return err
	case p == nil:
		return errNilPool
	case in == nil:
		return errNilInput
	case ctx.Err() != nil:
		return notRun(contextError(ctx))
	}
	m.group = p.Group(ctx)
	m.group.tolerant = true
	defer func() {
		m.group.fail(context.Canceled)
		_ = m.group.Wait() // that same error
	}()

	for input := range in {
		item := &mapItem[In, Out]{fn: m.fn, in: input}
		item.job.producer, item.job.group = item, m.group
		item.outcome.own(&item.job)
		m.window.PushBack(item)
		if err := p.admitOwned(ctx, ctx, &item.job, nil, opts); endsMap(err) {
			break
		}
		if more, err := m.deliver(2*int(min(p.maxWorkers.Load(), unlimited/2)) + 63); !more {
			return err
		}
	}
	_, err := m.deliver(0)
	return err
}

// deliver yields the results that are ready, and waits for more until at most keep
// items are left. It reports whether the loop goes on.
func (m *mapping[In, Out]) deliver(keep int) (more bool, err error) {
	g := m.group
	for m.window.Len() > 0 {
		item := *m.window.At(0)
		if m.window.Len() <= keep && !item.outcome.settled.Load() && g.ctx.Err() == nil {
			break
		}
		if err := g.pool.await(g.ctx, &item.outcome, false); err != nil {
			return false, err
		}
		if err := contextError(g.ctx); err != nil {
			return false, err
		}
		if !item.ran && endsMap(item.outcome.err) {
			return false, item.outcome.err
		}
		m.window.PopFront()
		if !m.yield(item.out, item.outcome.err) {
			return false, nil
		}
	}
	return true, nil
}

// endsMap reports whether err, the reason why an item did not run, will hold for
// all later items too.
func endsMap(err error) bool {
	return err != nil && (errors.Is(err, ErrClosed) || errors.Is(err, ErrAborted) || errors.Is(err, errOrdered))
}

type mapItem[In, Out any] struct {
	job     job
	outcome outcome
	fn      func(context.Context, In) (Out, error)
	ran     bool
	in      In
	out     Out
}

func (i *mapItem[In, Out]) produce(ctx context.Context) (err error) {
	i.ran = true
	i.out, err = i.fn(ctx, i.in)
	return err
}

func (i *mapItem[In, Out]) discarding() Func {
	return func(ctx context.Context) error {
		_, err := i.fn(ctx, i.in)
		return err
	}
}
