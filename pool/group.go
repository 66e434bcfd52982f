package pool

import (
	"context"
	"sync/atomic"

	"github.com/sluice/sluice/internal/list"
)

// A Group is a set of tasks on one pool that succeed or fail together. The first
// failure drops the members that wait, cancels those that run, and is what Wait
// returns. A failure is a member's error or panic, a refusal or a drop, or the end
// of the group's context. A Group's methods are safe for concurrent use.
type Group struct {
	pool     *Pool
	ctx      context.Context
	lender   *scope // set if the group was made by a nested call
	tolerant bool   // a member's failure is not the group's, as Map needs

	failed atomic.Pointer[error] // set under Pool.mu
	_      cacheLinePad          // starting members read the fields above

	// Guarded by Pool.mu.
	pending int  // calls of Go whose task has neither ended nor been refused
	limit   int  // on those of them that are not in line
	waited  bool // Wait has returned, and nothing has been added since
	line    line
	cohort  cohort
	blocked list.List[waiter] // calls of Go, in the group's line or the pool's
	waiters list.List[waiter] // calls of Wait
	started list.List[job]
	node    list.Node[Group] // in Pool.started
}

// Group returns an empty group. Its members take their values and cancellation
// from ctx. If ctx is a task's, every call on the group is nested.
func (p *Pool) Group(ctx context.Context) *Group {
	if ctx == nil {
		g := p.Group(context.Background())
		g.fail(errNilContext)
		return g
	}
	g := &Group{pool: p, ctx: ctx, lender: p.scopeOf(ctx)}
	if ctx.Done() != nil {
		g.cohort.ctx = ctx
	}
	return g
}

// Go adds fn to the group. ctx bounds only the wait for room and for the group's
// limit, and a member that adds another passes its own. Go returns an error if the
// task is refused, which fails the group, or if the group has failed already.
func (g *Group) Go(ctx context.Context, fn Func, opts ...Option) error {
	if err := checkArguments(ctx, fn == nil); err != nil {
		g.fail(err)
		return err
	}
	if g.lender != nil {
		ctx = g.ctx // Wait could not lend its slot to a blocked call
	}
	return g.pool.admitOwned(ctx, g.ctx, &job{group: g}, fn, opts)
}

// SetLimit makes Go wait while n members are unfinished. Below 1 there is no
// limit, as at first. It may be called at any time, and interrupts nothing.
func (g *Group) SetLimit(n int) {
	g.pool.lock()
	defer g.pool.unlock()
	g.limit = n
	g.releaseLocked()
}

// Wait blocks until every member has ended, and returns the first failure, however
// often it is called. A group that has not failed may be given more members.
func (g *Group) Wait() error {
	p := g.pool
	p.lock()
	defer p.unlock()
	for g.pending > 0 {
		p.unlockAndLend(g.lender, g.cohort.jobs.Front(), &g.waiters, patience{})
		p.lock()
	}
	if !g.waited {
		g.failLocked(contextError(g.ctx))
	}
	g.waited = true
	return g.failure()
}

// failure returns the first failure of g, which may be nil. It needs no lock.
func (g *Group) failure() error {
	if g != nil {
		if err := g.failed.Load(); err != nil {
			return *err
		}
	}
	return nil
}

// enterMayUnlock counts t as a member and applies the limit, which may release the
// lock. Unless that has decided t's fate, t goes on to look for room.
func (g *Group) enterMayUnlock(ctx context.Context, t Task) (decided bool, err error) {
	full := g.fullLocked()
	g.pending++
	g.waited = false
	if !full {
		return false, nil
	}
	if err := g.pool.vetLocked(ctx, t); err != nil {
		return true, err
	}
	nested, err := g.pool.lineUpMayUnlock(ctx, t, &g.line, jobHeld)
	return nested || err != nil, err
}

func (g *Group) fullLocked() bool { return g.limit > 0 && g.pending-g.line.live >= g.limit }

// releaseLocked lets members out of the group's line as far as the limit allows.
func (g *Group) releaseLocked() {
	p := g.pool
	for g.line.live > 0 && !g.fullLocked() {
		first := g.line.first()
		g.line.removeFirst()
		if first.waiter != nil {
			p.callUpLocked(first.waiter, nil)
		} else { // accepted already, so no policy may refuse it now
			p.advanceLocked(first.task, jobLined)
			p.line.join(first)
		}
	}
}

func (g *Group) memberEndedLocked(err error) {
	g.pending--
	if err != nil && !g.tolerant {
		// If the context has ended, that came first and the member only saw it.
		g.failLocked(contextError(g.ctx))
		g.failLocked(err)
	}
	g.releaseLocked()
	if g.pending == 0 {
		g.pool.wakeAllLocked(&g.waiters)
	}
}

func (g *Group) fail(err error) {
	g.pool.lock()
	defer g.pool.unlockAndReport()
	g.failLocked(err)
}

// failLocked fails the group if err is not nil, and is the first.
func (g *Group) failLocked(err error) {
	if err == nil || g.failure() != nil {
		return
	}
	first := err // a copy, so that only a failure allocates
	g.failed.Store(&first)
	if g.ctx.Err() == nil { // else the context is about to tell them, and its Err
		interruptAll(&g.started, err)
	}
	g.pool.turnAwayLocked(&g.blocked, notRun(err))
	g.pool.cancelAllLocked(g.cohort.members(), notRun(err))
}
