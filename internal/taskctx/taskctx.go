// Package taskctx makes the contexts that tasks run with. Each carries a mark, by
// which a call that is given the context, or one derived from it, finds the task.
//
// The same thing built from the standard wrappers costs 138 ns and four allocations
// a task.
package taskctx

import (
	"context"
	"runtime/pprof"
)

// A Domain is a set of tasks whose marks are looked for together, such as a pool's.
type Domain struct {
	// Life ends the contexts of the tasks that no other context governs.
	Life context.Context
}

// A Runner runs tasks of one domain, one after another. Its owner serializes the
// calls of Next, Skip and [Mark.Live]. Only the goroutine that runs the task calls the rest.
type Runner struct {
	Domain *Domain
	Holder any    // whatever the owner knows the runner by
	turn   uint64 // the task whose mark is live
	at     uint64 // the task that the goroutine is at
	cache  cache
}

// Next ends the mark of the task that has just run.
func (r *Runner) Next() {
	r.turn++
	r.at = r.turn
}

// Advance is for a goroutine that goes on to another task before its owner knows. The marks end when
// the owner has caught up by Skip.
func (r *Runner) Advance() { r.at++ }

// Skip is Next for n tasks that the goroutine has left behind by Advance.
func (r *Runner) Skip(n int) { r.turn += uint64(n) }

// A Mark is the context of one task. Marks can be compared.
type Mark interface {
	context.Context

	// Runner returns the runner that the task was given to.
	Runner() *Runner

	// Live reports whether the task has not ended.
	Live() bool
}

// Find returns the mark of the innermost task of d that ctx belongs to, or nil. The
// search passes a task of another domain only if the context that the task was given
// governs it, since its caller then waits for it.
func (d *Domain) Find(ctx context.Context) Mark {
	switch m := ctx.Value(d).(type) {
	case *cell:
		return m
	case *Own:
		return m
	}
	return nil
}

// Innermost returns the mark of the innermost task of any domain, or nil.
func Innermost(ctx context.Context) Mark { return (*Domain)(nil).Find(ctx) }

// A base is what all kinds of mark have.
type base struct {
	parent context.Context
	runner *Runner

	// labels are parent's pprof labels. Asking parent each time would walk the whole
	// chain of a task that wraps its context and submits itself again.
	labels any
}

func (b *base) value(self Mark, governed bool, key any) any {
	if d, ok := key.(*Domain); ok {
		switch {
		case d == nil || d == b.runner.Domain:
			return self
		case !governed:
			return nil
		}
	} else if key == labelKey {
		return b.labels
	}
	return b.parent.Value(key)
}

// labelsOf is a context for [pprof.SetGoroutineLabels], which asks for one value.
type labelsOf struct {
	context.Context
	labels any
}

func (l *labelsOf) Value(any) any { return l.labels }

// The standard library keeps a context's labels, and the context that cancels it,
// under keys of its own. It shows them to any context that it asks.
var (
	labelKey  = keyAskedBy(func(ctx context.Context) { pprof.Label(ctx, "") })
	cancelKey = keyAskedBy(func(ctx context.Context) { _ = context.Cause(ctx) })
)

type listener struct {
	context.Context
	key any
}

func (l *listener) Err() error { return context.Canceled }

func (l *listener) Value(key any) any {
	l.key = key
	return nil
}

func keyAskedBy(ask func(context.Context)) any {
	l := &listener{Context: context.Background()}
	ask(l)
	return l.key
}

// Canceller returns a context that ends just as ctx does, with as few of the values
// of ctx as it can.
func Canceller(ctx context.Context) context.Context {
	if inner, ok := ctx.Value(cancelKey).(context.Context); ok && inner.Done() == ctx.Done() {
		return inner
	}
	return ctx
}

// Detach returns ctx without its marks.
func Detach(ctx context.Context) context.Context {
	if Innermost(ctx) == nil {
		return ctx
	}
	return detached{ctx}
}

type detached struct{ context.Context }

func (d detached) Value(key any) any {
	if _, ok := key.(*Domain); ok {
		return nil
	}
	return d.Context.Value(key)
}

// Values strips this package's wrappers from ctx, so that a task which submits itself
// for ever does not build an endless chain. Only the result's values mean anything.
func Values(ctx context.Context) context.Context {
	for {
		switch c := ctx.(type) {
		case *cell:
			ctx = c.scope().parent
		case *Own:
			ctx = c.parent
		case detached:
			ctx = c.Context
		default:
			return ctx
		}
	}
}
