package pool

import (
	"context"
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
	switch {
	case c.mark == nil:
		return nil
	case c.mark.Live():
		return p.parentOf(runOf(c.mark))
	}
	return p.standIn(c)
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
	}
	return named, p.standIn(c)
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
	tasks, workers := callers.Count(performName, workName)
	depth := tasks - workers
	for r := range p.runs.All {
		if !r.busy || r.parent != nil && r.parent.away {
			continue
		}
		alike := tasks > 0 && (r.depth == depth || r.depth == unknownDepth && depth > 0)
		switch {
		case c.other != nil && r.parent != nil && r.parent.visits > 0 && p.descends(r, c.mark):
			return r.parent
		case c.other == nil && alike && p.descends(r, c.mark),
			// The other pool's task is not the caller if it is waiting for a task of this one.
			c.other != nil && alike && r.task.job().awaited() && p.descends(r, c.other):
			r.depth = depth
			return p.parentOf(r)
		}
	}
	return nil
}

// awaited reports whether a goroutine waits for j, which may be nil.
func (j *job) awaited() bool {
	return j == nil || j.inCaller || j.heir != nil || j.waiters.Len() > 0 || j.member != nil && j.member.waiters.Len() > 0
}

// descends reports whether r's task was submitted by the task of mark or with its context, or
// else by a running task that descends from that.
func (p *Pool) descends(r *run, mark taskctx.Mark) bool {
	for {
		ctx, _ := r.task.context()
		from := p.identify(ctx)
		switch j := r.task.job(); {
		case from.mark == mark || from.other == mark:
			return true
		case j != nil && j.parent != nil && !j.parent.ended:
			r = j.parent.run
		case from.live():
			r = runOf(from.mark)
		default:
			return false
		}
		if r == runOf(mark) && mark.Live() {
			return true
		}
	}
}

// visit is for a call that may wait. If a task of another pool is calling, it tells that pool
// so, until the result is called. Neither may be called with a lock.
func (c caller) visit() (leave func()) {
	if c.other == nil {
		return func() {}
	}
	return runOf(c.other).pool.host(c.other)
}

// host lets the task of mark lend its slot to the tasks that it waits for in another pool.
func (p *Pool) host(mark taskctx.Mark) (leave func()) {
	p.lock()
	defer p.unlock()
	named, pa := p.lenderFor(caller{mark: mark})
	if pa = first(pa, named); pa == nil {
		return func() {}
	}
	pa.visits++
	pa.waits++
	p.offerSlot(pa)
	if named != nil && named != pa {
		p.wakeAll(&named.sharers, nil)
	}
	return func() {
		p.lock()
		defer p.unlock()
		if pa.visits--; pa.visits == 0 && pa.away && pa.visited && !pa.ended {
			p.dismissPasser(pa) // the borrower keeps the slot, and the task gets the next free one
			p.awaitSlot(pa)
		}
		pa.waits--
	}
}
