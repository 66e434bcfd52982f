package taskctx

import (
	"context"
	"runtime/pprof"
	"sync/atomic"
	"time"
)

// An Own is the context of a task that can be cancelled by itself, and that ends when
// the task returns. The real context behind it is made only when the task asks for
// Done or is interrupted, so most tasks pay nothing for that.
//
// No method takes a lock of the owner's, since a user's context may lead here from
// under one.
type Own struct {
	base
	turn   uint64
	limit  *limit // nil without a timeout
	signal atomic.Pointer[signal]
}

type limit struct {
	deadline time.Time
	governed bool
}

type signal struct {
	context.Context
	cancel context.CancelCauseFunc
}

// returned is the signal of every task that ended before anyone listened.
var returned = func() *signal {
	ctx, cancel := context.WithCancelCause(context.Background())
	cancel(nil)
	return &signal{ctx, cancel}
}()

// Governed returns a context for the runner's task that ends with parent. It calls
// no method of parent. Enter must follow.
func (r *Runner) Governed(parent context.Context) *Own {
	return &Own{base: base{parent: parent, runner: r}, turn: r.turn}
}

// Timed is like Governed for a context that also ends after d. If parent does not
// govern the task, it gives only its values.
func (r *Runner) Timed(parent context.Context, governed bool, d time.Duration) *Own {
	if !governed {
		parent = Values(parent)
	}
	both := &struct {
		Own
		limit limit
	}{Own{base: base{parent: parent, runner: r}, turn: r.turn}, limit{time.Now().Add(d), governed}}
	both.Own.limit = &both.limit
	return &both.Own
}

// Enter readies c for its task, and gives the goroutine its labels. With keep, a
// goroutine keeps the labels that it has if c has none.
func (c *Own) Enter(keep bool) {
	c.runner.Rest()
	if c.labels = c.parent.Value(labelKey); c.labels != nil || !keep {
		pprof.SetGoroutineLabels(c)
	}
	if c.limit != nil && c.life().Done() != nil {
		c.listen() // a late look could not tell which of the two ended first
	}
}

// Interrupt ends c with the given cause, unless it has ended.
func (c *Own) Interrupt(cause error) { c.listen().cancel(cause) }

// Exit ends c, whose task has returned.
func (c *Own) Exit() {
	if c.due() || !c.signal.CompareAndSwap(nil, returned) {
		c.Interrupt(nil)
	}
}

func (c *Own) governed() bool { return c.limit == nil || c.limit.governed }

func (c *Own) life() context.Context {
	if c.governed() {
		return c.parent
	}
	return context.Background()
}

// due reports whether c has ended by its parent or its deadline.
func (c *Own) due() bool {
	return c.life().Err() != nil || c.limit != nil && time.Until(c.limit.deadline) <= 0
}

func (c *Own) listen() *signal {
	if s := c.signal.Load(); s != nil {
		return s
	}
	s := new(signal)
	if c.limit == nil {
		s.Context, s.cancel = context.WithCancelCause(c.parent)
	} else {
		// The runtime may keep a stopped timer for a while, so that must not lead to values.
		inner, cancel := context.WithCancelCause(Canceller(c.life()))
		timed, stop := context.WithDeadline(inner, c.limit.deadline)
		s.Context, s.cancel = timed, func(cause error) { cancel(cause); stop() }
	}
	if !c.signal.CompareAndSwap(nil, s) { // another listener was faster, or Exit was
		s.cancel(nil)
	}
	return c.signal.Load()
}

// Runner implements [Mark].
func (c *Own) Runner() *Runner { return c.runner }

// Live implements [Mark].
func (c *Own) Live() bool { return c.turn == c.runner.turn }

// Deadline implements [context.Context].
func (c *Own) Deadline() (time.Time, bool) {
	deadline, ok := c.life().Deadline()
	if c.limit != nil && (!ok || c.limit.deadline.Before(deadline)) {
		return c.limit.deadline, true
	}
	return deadline, ok
}

// Done implements [context.Context].
func (c *Own) Done() <-chan struct{} { return c.listen().Done() }

// Err implements [context.Context].
func (c *Own) Err() error {
	if c.signal.Load() == nil && !c.due() {
		return nil
	}
	return c.listen().Err()
}

// Value implements [context.Context].
func (c *Own) Value(key any) any {
	if key != cancelKey {
		return c.value(c, c.governed(), key)
	}
	if s := c.signal.Load(); s != nil { // must lead to the context behind Done
		return s.Value(key)
	}
	return nil
}

// String keeps fmt from reading the pool's fields when a task prints its context.
func (*Own) String() string { return "pool.Task context" }
