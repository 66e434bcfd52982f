package taskctx

import (
	"context"
	"runtime/pprof"
	"time"
	"unsafe"
	"weak"
)

// A scope is what consecutive tasks of one runner share, if they came with the same context. Each
// gets a cell of it as its identity, so a task costs one byte and no allocation.
type scope struct {
	base
	life     context.Context // parent if that governs, and else the domain's
	governed bool
	pprof    labelsOf
	first    uint64 // the turn that cells[0] is for
	cells    []cell // they follow the scope in its slab
}

// A slab is a scope with its cells: few, until the context has proved to repeat.
type slab[Cells any] struct {
	scope scope
	cells Cells
}

const fewCells, manyCells = 8, 256

// A cell is the context of a task that cannot be cancelled apart from others. It holds its index
// rather than a pointer to its scope, which would make a stream of tasks six times the work for
// the collector.
type cell struct{ index uint8 }

func (c *cell) scope() *scope {
	return (*scope)(unsafe.Add(unsafe.Pointer(c), -int(c.index)-int(unsafe.Sizeof(scope{}))))
}

// An identity is the two words of a context. Comparing contexts with == would panic
// on one whose type is not comparable.
type identity struct{ kind, data uintptr }

func identify(ctx *context.Context) identity { return *(*identity)(unsafe.Pointer(ctx)) }

// A cache holds a runner's latest scope.
type cache struct {
	scope   *scope
	parent  identity
	repeats bool // parent is that of the scope before, too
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
	c.index = uint8(r.at - s.first)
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
	c := &r.cache
	var old *scope
	if identify(&parent) == c.parent {
		// If the address has been reused, the old scope has gone too, since it kept the old
		// context alive.
		if old = c.scope; old == nil {
			old = c.resting.Value()
		}
		if old != nil && old.serves(governed) {
			c.scope = old
			return old
		}
	}
	var s *scope
	if old == nil {
		few := new(slab[[fewCells]cell])
		s, few.scope.cells = &few.scope, few.cells[:]
	} else {
		many := new(slab[[manyCells]cell])
		s, many.scope.cells = &many.scope, many.cells[:]
	}
	s.pprof.labels = parent.Value(labelKey)
	s.base, s.life, s.governed, s.first = base{parent, r, s.pprof.labels}, life, governed, r.at
	*c = cache{scope: s, parent: identify(&parent), repeats: identify(&parent) == c.parent}
	return s
}

// Rest lets go of the last task's context. If that context has been repeating, a weak
// pointer saves a runner that sleeps between tasks from allocating for each.
func (r *Runner) Rest() {
	c := &r.cache
	if c.scope != nil && c.repeats && c.resting == (weak.Pointer[scope]{}) {
		c.resting = weak.Make(c.scope)
	}
	c.scope = nil
}

func (c *cell) Runner() *Runner { return c.scope().runner }

func (c *cell) Live() bool {
	s := c.scope()
	i := s.runner.turn - s.first
	return i < uint64(len(s.cells)) && c == &s.cells[i]
}

func (c *cell) Deadline() (time.Time, bool) { return c.scope().life.Deadline() }
func (c *cell) Done() <-chan struct{}       { return c.scope().life.Done() }
func (c *cell) Err() error                  { return c.scope().life.Err() }

func (c *cell) Value(key any) any {
	if key == cancelKey { // must lead to the context behind Done
		return c.scope().life.Value(key)
	}
	return c.scope().value(c, c.scope().governed, key)
}

// String keeps fmt from reading the pool's fields when a task prints its context.
func (*cell) String() string { return "pool.Task context" }
