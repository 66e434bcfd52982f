package taskctx

import (
	"context"
	"runtime/pprof"
	"time"
	"unsafe"
	"weak"
)

// maxCells is the most tasks that share a scope.
const maxCells = 256

// A scope is what consecutive tasks of one runner share, if they came with the same
// context. Each gets a cell of it as its identity, so a task costs one word and no
// allocation.
type scope struct {
	base
	life     context.Context // parent if that governs, and else the domain's
	governed bool
	pprof    labelsOf
	first    uint64 // the turn that cells[0] is for
	cells    []cell
	only     [1]cell // cells, until the context has repeated
}

// A cell is the context of a task that cannot be cancelled apart from others.
type cell struct{ scope *scope }

// An identity is the two words of a context. Comparing contexts with == would panic
// on one whose type is not comparable.
type identity struct{ kind, data uintptr }

func identify(ctx *context.Context) identity { return *(*identity)(unsafe.Pointer(ctx)) }

// A cache holds a runner's latest scope.
type cache struct {
	scope   *scope
	parent  identity
	resting weak.Pointer[scope]
}

// Shared returns the context for the runner's task, and gives the goroutine its
// labels. The context has the values of parent. It ends with parent if that governs
// the task, and else with the domain's Life.
func (r *Runner) Shared(parent context.Context, governed bool) Mark {
	s := r.cache.scope
	if s == nil || identify(&parent) != r.cache.parent || !s.serves(governed) {
		s = r.load(parent, governed)
	}
	pprof.SetGoroutineLabels(&s.pprof)
	c := &s.cells[r.at-s.first]
	c.scope = s
	return c
}

func (s *scope) serves(governed bool) bool {
	return s.governed == governed && s.runner.at-s.first < uint64(len(s.cells))
}

func (r *Runner) load(parent context.Context, governed bool) *scope {
	life := parent
	if !governed {
		parent, life = Values(parent), r.Domain.Life
	}
	c, size := &r.cache, 1
	if identify(&parent) == c.parent {
		// If the address has been reused, the old scope has gone too, since it kept
		// the old context alive.
		if c.scope == nil {
			c.scope = c.resting.Value()
		}
		if size = 8; c.scope != nil {
			if c.scope.serves(governed) {
				return c.scope
			}
			size = min(8*len(c.scope.cells), maxCells)
		}
	}
	labels := parent.Value(labelKey)
	s := &scope{base: base{parent, r, labels}, life: life, governed: governed, first: r.at}
	if s.pprof.labels, s.cells = labels, s.only[:]; size > 1 {
		s.cells = make([]cell, size)
	}
	*c = cache{scope: s, parent: identify(&parent)}
	return s
}

// Rest lets go of the last task's context. If that context has been repeating, a weak
// pointer saves a runner that sleeps between tasks from allocating for each.
func (r *Runner) Rest() {
	c := &r.cache
	if c.scope != nil && len(c.scope.cells) > 1 && c.resting == (weak.Pointer[scope]{}) {
		c.resting = weak.Make(c.scope)
	}
	c.scope = nil
}

func (c *cell) Runner() *Runner { return c.scope.runner }

func (c *cell) Live() bool {
	s := c.scope
	i := s.runner.turn - s.first
	return i < uint64(len(s.cells)) && c == &s.cells[i]
}

func (c *cell) Deadline() (time.Time, bool) { return c.scope.life.Deadline() }
func (c *cell) Done() <-chan struct{}       { return c.scope.life.Done() }
func (c *cell) Err() error                  { return c.scope.life.Err() }

func (c *cell) Value(key any) any {
	if key == cancelKey { // must lead to the context behind Done
		return c.scope.life.Value(key)
	}
	return c.scope.value(c, c.scope.governed, key)
}

// String keeps fmt from reading the pool's fields when a task prints its context.
func (*cell) String() string { return "pool.Task context" }
