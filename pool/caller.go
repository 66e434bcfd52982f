package pool

import (
	"cmp"
	"context"
	"iter"
	"reflect"

	"github.com/sluice/sluice/internal/callers"
	"github.com/sluice/sluice/internal/taskctx"
)

// A caller is what a context tells of who is calling. The zero value is an outsider.
type caller struct {
	mark  taskctx.Mark // the innermost task of this pool
	other taskctx.Mark // the innermost task of all, if that is another pool's
}

func runOf(mark taskctx.Mark) *run { return mark.Runner().Holder.(*run) }

// live reports whether c names a running task of the pool whose lock is held.
func (c caller) live() bool { return c.mark != nil && c.mark.Live() }

// identify needs no lock.
func (p *Pool) identify(ctx context.Context) caller {
	mark := taskctx.Innermost(ctx)
	if mark == nil || mark.Runner().Domain == &p.domain {
		return caller{mark: mark}
	}
	return caller{p.domain.Find(ctx), mark}
}

// parentFor returns the task on whose behalf c calls, or nil for an outsider.
func (p *Pool) parentFor(c caller) *parent {
	named, lender := p.lenderFor(c)
	return cmp.Or(lender, named)
}

// lenderFor returns the running task that c names, and the task whose slot the calling
// goroutine may pass on. Either may be nil. A task of another pool may use the slot of the
// task that made it only while that one waits for the other pool.
func (p *Pool) lenderFor(c caller) (named, lender *parent) {
	if c.mark == nil {
		return nil, nil
	}
	if c.mark.Live() {
		if named = p.parentOf(runOf(c.mark)); !named.away && (c.other == nil || named.visits > 0) {
			return named, named
		}
		if swapped := named.swappedWith(); swapped != nil && c.other == nil {
			return named, swapped
		}
	}
	return named, p.standIn(c)
}

// lendsFor records on whose behalf pa is about to pass its slot on. named may be nil.
func (pa *parent) lendsFor(named *parent, c caller) {
	pa.visited, pa.proxyOf = c.other != nil, nil
	if named != nil && named != pa {
		pa.proxyOf, named.proxy = named, pa
	}
}

// swappedWith returns the task for which pa stood in, if pa's slot is still away and that task's
// is back. The caller may have been that task itself, and then the two have merely swapped slots.
func (pa *parent) swappedWith() *parent {
	if other := pa.proxyOf; pa.away && other != nil && !other.away && !other.ended && other.waits == 0 {
		return other
	}
	return nil
}

var (
	performName = reflect.TypeFor[Pool]().PkgPath() + ".(*Pool).perform"
	workName    = reflect.TypeFor[Pool]().PkgPath() + ".(*worker).work"
)

// standIn is for a call with the context of a task that has no slot to pass on. The caller
// may be a goroutine beside that task, which has no slot either. Or it may be a child that
// uses its parent's context, as errgroup has taught people to, and has a slot of its own.
//
// The stack tells whether a task's goroutine is calling, though not whose. Any descendant
// whose stack would look the same will do, since slots are all alike.
func (p *Pool) standIn(c caller) *parent {
	tasks, workers := 0, 0
	if c.other == nil {
		if tasks, workers = callers.Count(performName, workName); tasks == 0 {
			return nil
		}
	}
	depth := tasks - workers
	for r := range p.suspects(c.mark) {
		switch {
		case !r.busy || r.parent != nil && r.parent.away:
		case c.other != nil: // a child may have made that task with its parent's context
			if r.parent != nil && r.parent.visits > 0 && p.descends(r, c.mark) {
				return r.parent
			}
		case (r.depth == depth || r.depth == unknownDepth && depth > 0) && p.descends(r, c.mark):
			r.depth = depth
			return p.parentOf(r)
		}
	}
	return nil
}

// suspects yields all runs, but first the few for which the task of mark waits, however deep.
func (p *Pool) suspects(mark taskctx.Mark) iter.Seq[*run] {
	return func(yield func(*run) bool) {
		if !mark.Live() || awaited(runOf(mark), yield) {
			p.runs.All(yield)
		}
	}
}

// awaited yields the run whose heir r is, those below it and its fellow members. It reports
// whether yield wants more.
func awaited(r *run, yield func(*run) bool) bool {
	if r.parent == nil || r.parent.heirOf == nil {
		return true
	}
	j := r.parent.heirOf
	if j.run != nil && (!yield(j.run) || j.parent == r.parent && !awaited(j.run, yield)) {
		return false
	}
	if j.member != nil {
		for m := range j.member.started.All {
			if m.run != nil && !yield(m.run) {
				return false
			}
		}
	}
	return true
}

// above returns the running task that submitted r's task, or nil, and the context that it used.
func (p *Pool) above(r *run) (*run, caller) {
	ctx, _ := r.task.context()
	from := p.identify(ctx)
	if j := r.task.job(); j != nil && j.parent != nil && !j.parent.ended {
		return j.parent.run, from
	} else if from.live() {
		return runOf(from.mark), from
	}
	return nil, from
}

// descends reports whether the task of mark has submitted r's task or waits for it, or else
// one from which r's descends.
func (p *Pool) descends(r *run, mark taskctx.Mark) bool {
	is := func(r *run) bool { return r == runOf(mark) && mark.Live() }
	for r != nil {
		j := r.task.job()
		var from caller
		if r, from = p.above(r); from.mark == mark || is(r) || j != nil && j.heir != nil && is(j.heir.run) {
			return true
		}
	}
	return false
}
