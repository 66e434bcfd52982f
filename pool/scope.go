package pool

import (
	"context"
	"time"
	"unsafe"
	"weak"
)

// A scope is the context that a task runs with. It stands for the task's slot:
// a call whose context leads to a scope of the same pool is nested.
//
// The same thing built from the standard wrappers costs 138 ns and four
// allocations a task.
type scope struct {
	pool   *Pool
	values context.Context // asked for values only
	job    *job            // nil if only Abort can end the context

	loan *loan // made by the first nested wait that lends; guarded by Pool.mu
}

// A timedScope is a scope under a Timeout.
type timedScope struct {
	context.Context // derived from scope
	scope           *scope
}

// scopeKey is the context key under which a scope answers with itself.
type scopeKey struct{}

// scopeOf returns the scope that makes a call with ctx nested, or nil for an
// outsider. Only the innermost scope counts, so a task of another pool is an
// outsider wherever it came from.
func (p *Pool) scopeOf(ctx context.Context) *scope {
	if s, _ := ctx.Value(scopeKey{}).(*scope); s != nil && s.pool == p {
		return s
	}
	return nil
}

func (s *scope) Deadline() (time.Time, bool) {
	if s.job == nil {
		return time.Time{}, false
	}
	return s.job.parent().Deadline()
}

func (s *scope) Done() <-chan struct{} {
	if s.job == nil {
		return s.pool.aborted.Done()
	}
	return s.job.listen().Done()
}

func (s *scope) Err() error {
	if s.job == nil {
		return s.pool.aborted.Err()
	}
	return s.job.contextErr()
}

func (s *scope) Value(key any) any {
	if key == (scopeKey{}) {
		return s
	}
	// The context package finds causes, and parents to register with, through a
	// private key. That is the only key which Pool.aborted answers, and it must
	// lead to the context behind Done rather than to the submitter's.
	aborted := s.pool.aborted.Value(key)
	switch {
	case aborted == nil:
		return s.values.Value(key)
	case s.job == nil:
		return aborted
	}
	if signal := s.job.signal.Load(); signal != nil {
		return signal.Value(key)
	}
	return nil
}

// String keeps fmt from reading the pool's fields when a task prints its context.
func (*scope) String() string { return "pool.Task context" }

// Detach returns a context with the values, deadline and cancellation of ctx, for
// which no call to a pool is nested. Give it to a goroutine that runs beside its
// task or outlives it: that goroutine has no slot to lend, and should feel
// back-pressure like any outsider.
func Detach(ctx context.Context) context.Context {
	if ctx == nil || ctx.Value(scopeKey{}) == nil {
		return ctx
	}
	return detached{ctx}
}

type detached struct{ context.Context }

func (d detached) Value(key any) any {
	if key == (scopeKey{}) {
		return nil
	}
	return d.Context.Value(key)
}

// valuesOf strips this package's own wrappers from ctx, so that a task which
// resubmits itself for ever does not build an endless chain.
func valuesOf(ctx context.Context) context.Context {
	if d, ok := ctx.(detached); ok {
		ctx = d.Context
	}
	switch s := ctx.(type) {
	case *scope:
		return s.values
	case *timedScope:
		return s.scope.values
	}
	return ctx
}

// An identity is the two words of a context. Comparing contexts with == would
// panic on one whose type is not comparable.
type identity struct{ kind, data uintptr }

func identify(ctx *context.Context) identity { return *(*identity)(unsafe.Pointer(ctx)) }

// A scopeCache lets one worker reuse a scope while the submitter's context
// repeats, without keeping that context alive once the worker turns away.
type scopeCache struct {
	current  *scope
	id       identity            // the identity of the last scope's values
	repeated bool                // id has come back after a rest
	resting  weak.Pointer[scope] // the last scope, if repeated
}

// get returns a scope for t, which only Abort can cancel.
func (c *scopeCache) get(p *Pool, t *Task) *scope {
	if c.current == nil || identify(&t.origin) != c.id {
		c.load(p, t)
	}
	return c.current
}

func (c *scopeCache) load(p *Pool, t *Task) {
	values := valuesOf(t.submitter())
	id := identify(&values)
	if id != c.id {
		*c = scopeCache{id: id}
	} else if c.current == nil {
		// The address may have been reused, but then the old scope has gone too,
		// since it kept the old context alive.
		c.current, c.repeated = c.resting.Value(), true
	}
	if c.current == nil {
		c.current, c.resting = &scope{pool: p, values: values}, weak.Pointer[scope]{}
	}
}

// rest lets go of the scope. A weak pointer is dear to make, so only a context
// that has come back before gets one.
func (c *scopeCache) rest() {
	if c.current == nil {
		return
	}
	if c.repeated && c.resting == (weak.Pointer[scope]{}) {
		c.resting = weak.Make(c.current)
	}
	c.current = nil
}
