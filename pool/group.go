package pool

import (
	"context"
	"runtime"
	"sync/atomic"
)

// A Group is a set of tasks on one pool that succeed or fail together. The first failure
// drops the members that wait, and ends the group's context. A failure is a member's error
// or panic, a refusal or a drop. A Group's methods are safe for concurrent use.
type Group struct {
	pool  *Pool
	round atomic.Pointer[round] // replaced under the pool's lock
}

// A round is a group's members up to a Wait, and their verdict.
type round struct {
	cohort
	pool    *Pool
	watched bool // the end of each member is of interest
	over    bool // Wait has returned nil, so the next member starts a new round

	first  error                 // the first failure of any kind
	real   atomic.Pointer[error] // the first that does not just repeat the end of the context
	unseen *runtime.Cleanup      // logs real, if that is a panic
}

func newRound(ctx context.Context, p *Pool) *round {
	r := &round{pool: p}
	r.open(p, ctx, r)
	return r
}

// Group returns an empty group, whose context is derived from ctx. If ctx is a task's, every
// call on the group is nested. Call [Group.Wait] in the end, to release the context.
func (p *Pool) Group(ctx context.Context) *Group {
	if ctx == nil {
		g := p.Group(context.Background())
		g.fail(errNilContext)
		return g
	}
	g := &Group{pool: p}
	g.round.Store(newRound(ctx, p))
	return g
}

// Context returns the group's context. As with errgroup, it ends at the first failure, which
// is its cause, or when Wait returns. Each member is given a context that ends with it.
// Members that are added after a successful Wait get a new one.
func (g *Group) Context() context.Context { return g.round.Load().ctx }

// Go adds fn to the group. ctx bounds only the wait for room and for the group's
// limit, and a member that adds another passes its own. Go returns an error if the
// task is refused, which fails the group, or if the group has failed already.
func (g *Group) Go(ctx context.Context, fn Func, opts ...Option) error {
	return g.add(ctx, fn, opts, false)
}

// TryGo is [Group.Go] without the waiting. At the group's limit, or if there is no room, it
// returns [ErrFull], and the group goes on.
func (g *Group) TryGo(ctx context.Context, fn Func, opts ...Option) error {
	return g.add(ctx, fn, opts, true)
}

func (g *Group) add(ctx context.Context, fn Func, opts []Option, try bool) error {
	p := g.pool
	kinds, priority := survey(opts)
	err := checkArguments(ctx, p, fn == nil)
	if err == nil {
		err = kinds.check(taskOptions, "a group")
	}
	if err != nil {
		g.fail(err)
		return err
	}
	r := g.round.Load()
	t := r.member(fn, kinds, priority, opts)
	if p.fitsLane(t) && r.ctx.Err() == nil && p.lane.Offer(t, &r.cohort) {
		return nil
	}
	p.lock()
	defer p.unlockAndReport()
	if r.over {
		r = g.renew()
		t = r.member(fn, kinds, priority, opts)
	}
	req := request{ctx: ctx, task: t, try: try, timid: try}
	if r.creator.mark != nil {
		// Wait could not pass its slot to a blocked call, so no call may be an outsider's.
		if req.caller = p.identify(ctx); req.caller.mark == nil {
			req.caller = r.creator
		}
	}
	if err = p.admit(&req); err == errLater {
		p.counts.rejected++
		return ErrFull
	}
	return err
}

// member returns a task for the round. A member has a job only if the pool must be able to
// find it by itself. It needs no lock.
func (r *round) member(fn Func, kinds optionKind, priority int, opts []Option) Task {
	if p := r.pool; kinds&^optionPriority != 0 || r.creator.mark != nil || r.watched || p.hooked || p.backlog.Keyed() {
		j := &job{fn: fn, member: &r.cohort}
		p.prepare(j, r.ctx, kinds, priority, opts)
		return j.task()
	}
	return Task{fn, priority, &r.cohort}
}

// renew returns the round that takes members now. It needs the lock.
func (g *Group) renew() *round {
	r := g.round.Load()
	if r.over {
		limit := r.limit
		r = newRound(r.parent, g.pool)
		r.limit = limit
		g.round.Store(r)
	}
	return r
}

// SetLimit makes Go wait while n members are unfinished. Below 1 there is no
// limit, as at first. It may be called at any time, and interrupts nothing.
func (g *Group) SetLimit(n int) {
	p := g.pool
	p.lock()
	defer p.unlock()
	r := g.round.Load()
	r.limit = n
	p.applyLimit(&r.cohort)
	p.wakeAll(&r.waiters, nil)
}

// Wait blocks until every member has ended, and tells what happened to them. It returns nil if
// all succeeded, whatever became of the context, and else the first failure. An error that only
// repeats the end of the context never hides a real one. Any other panic goes to [Config].OnError.
//
// Wait may be called again, and a group that has not failed may be given more members.
func (g *Group) Wait() error {
	defer g.round.Load().creator.visit()()
	g.pool.lock()
	defer g.pool.unlock()
	return g.round.Load().wait()
}

func (g *Group) fail(err error) {
	g.pool.lock()
	defer g.pool.unlockAndReport()
	g.renew().ended(err, false)
}

// wait needs the lock.
func (r *round) wait() error {
	r.pool.awaitMembers(&r.cohort)
	r.close(nil)
	r.over = r.first == nil
	if r.unseen != nil {
		r.unseen.Stop()
	}
	if real := r.real.Load(); real != nil {
		return *real
	}
	return r.first
}

func (r *round) claim(err error) bool {
	panicked := hasPanic(err) && !matches(err, context.Cause(r.ctx))
	if !panicked && r.ctx.Err() != nil && (matches(err, r.ctx.Err()) || matches(err, context.Cause(r.ctx))) {
		return true
	}
	if !r.real.CompareAndSwap(nil, &err) {
		return !panicked || matches(err, *r.real.Load())
	}
	if panicked {
		r.unseen = logIfCollected(r, err)
	}
	return true
}

func (r *round) ended(err error, ran bool) {
	if !ran && r.ctx.Err() == nil {
		r.real.CompareAndSwap(nil, new(err))
	}
	if r.first == nil {
		r.first = err
	}
	if real := r.real.Load(); real != nil {
		err = *real
	}
	if ran || r.pool.state != stopping { // Stop lets running tasks end uncancelled
		r.close(err)
	}
	r.pool.cancelCohort(&r.cohort, notRun(err))
}
