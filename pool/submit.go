package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/sluice/sluice/policy"
)

// Submit runs fn in the background. A nil error means that the task was accepted.
// If it then fails or is dropped, the reason goes to [Config].OnError.
//
// The pool gives the task a worker if it can, else a place in the queue, and else
// asks its policy. Submit consults ctx only while it waits for room. The task
// keeps the values of ctx and outlives it: only [Pool.Abort] and [Timeout] cancel
// the context that it runs with.
func (p *Pool) Submit(ctx context.Context, fn Func, opts ...Option) error {
	return p.submit(ctx, fn, opts, false)
}

// TrySubmit is [Pool.Submit] under [policy.Reject]. It never waits: if there is no
// room it returns [ErrFull].
func (p *Pool) TrySubmit(ctx context.Context, fn Func, opts ...Option) error {
	return p.submit(ctx, fn, opts, true)
}

// submit takes the lock, unless the task gets in through the lane's inbox.
func (p *Pool) submit(ctx context.Context, fn Func, opts []Option, try bool) error {
	if err := checkArguments(ctx, p, fn == nil); err != nil {
		return err
	}
	kinds, priority := survey(opts)
	t := Task{fn, priority, ctx}
	if kinds&^optionPriority != 0 || p.hooked {
		if err := kinds.check(submitOptions, "Submit"); err != nil {
			return err
		}
		t = p.newTask(ctx, fn, kinds, priority, opts)
	}
	fits := p.fitsLane(t)
	if fits && p.lane.Offer(t, nil) {
		return nil
	}
	p.lock()
	if p.state == open && t.job() == nil { // nothing to vet
		if !p.calm || p.lane.Len() > 0 || fits && p.streak > 0 || t.extras() != nil {
			if p.accept(t) {
				p.unlockAndReport()
				return nil
			}
		} else if p.acceptCalmly(t, fits) {
			return nil
		}
	}
	defer p.unlockAndReport()
	return p.admit(&request{ctx: ctx, task: t, try: try})
}

// A request is a task on its way in.
type request struct {
	task     Task
	ctx      context.Context // bounds the wait for room
	overflow policy.Policy   // if it is not the pool's
	caller   caller          // if it is zero, ctx tells

	// A timid request would sooner try again later than be refused or evict. It gets
	// errLater, and counts for nothing. An eager one also gives up its wait for room in
	// that way when a member of its cohort ends.
	timid, eager bool
	try          bool // it never waits

	parent *parent // the task that is calling, or nil for an outsider
	looked bool    // for parent
}

var errLater = errors.New("pool: try again later")

// admit decides the fate of a task, and tells its owner of a refusal. It may release
// the lock on the way.
func (p *Pool) admit(r *request) error {
	c, err := r.task.cohort(), errAbandoned
	if c != nil {
		c.pending++
	}
	defer func() { // also if a policy calls Goexit, or a context panics
		switch err {
		case nil:
		case errLater:
			p.membersEnded(c, 1, nil, false)
		default:
			p.counts.rejected++
			p.resolve(r.task, err, false)
		}
	}()
	var callerRuns bool
	if callerRuns, err = p.decide(r); callerRuns {
		p.runInSubmitter(r)
	} else if err == nil && r.parent != nil {
		p.holdProducer(r)
	}
	return err
}

func (p *Pool) decide(r *request) (callerRuns bool, err error) {
	if j := r.task.job(); j != nil && j.governed && p.nested(r) {
		if err := p.adoptChild(r.parent, j); err != nil {
			return false, cmp.Or(p.vet(r), notRun(err))
		}
	}
	if c := r.task.cohort(); c != nil && c.overLimit() {
		if taken, err := p.meetLimit(r, c); taken || err != nil {
			return false, err
		}
	}
	if decided, err := p.vetAndAccept(r); decided {
		return false, err
	}
	if r.try {
		r.overflow = policy.Reject
	} else if r.overflow == nil {
		r.overflow = p.overflow
	}
	action, fixed := r.overflow.(policy.Action)
	if !fixed {
		if action, err = p.ask(r); err != nil {
			return false, err
		}
		if decided, err := p.vetAndAccept(r); decided {
			return false, err
		}
	}
	switch {
	case r.timid && (action == policy.Reject || action == policy.Evict):
		return false, errLater
	case action == policy.Reject:
		return false, ErrFull
	case action == policy.Evict:
		return false, p.evictFor(r)
	case action == policy.CallerRuns && p.mayRunInSubmitter(r):
		return true, nil
	case p.nested(r):
		p.counts.accepted++
		p.overflowInto(nil, r)
		return false, nil
	}
	return false, p.block(r, nil)
}

// nested reports whether a task of this pool is making the request.
func (p *Pool) nested(r *request) bool {
	if !r.looked {
		if r.caller == (caller{}) {
			r.caller = p.identify(r.ctx)
		}
		r.parent, r.looked = p.parentFor(r.caller), true
	}
	return r.parent != nil && !r.parent.ended
}

// vetAndAccept accepts the task if there is room, or refuses it if it may not come in at all.
func (p *Pool) vetAndAccept(r *request) (decided bool, err error) {
	for {
		if err := p.vet(r); err != nil {
			return true, err
		}
		if p.accept(r.task) {
			return true, nil
		}
		if !p.shed() && p.backlog.Fault() == nil {
			return false, nil
		}
		p.dispatch()
	}
}

// vet returns the reason to refuse the task whatever the room, if there is one.
func (p *Pool) vet(r *request) error {
	j := r.task.job()
	if p.state != open && (p.state == closed || !p.nested(r) || p.state == draining && j.early()) {
		return p.ending.refusal
	}
	if c := r.task.cohort(); c != nil && c.err != nil {
		return c.err
	} else if j != nil {
		return p.obstacle(j)
	} else if c != nil && c.ctx.Err() != nil {
		return notRun(contextError(c.ctx))
	}
	return nil
}

// accept accepts t if it can have a slot or room, and is not behind others in line.
func (p *Pool) accept(t Task) bool {
	if p.lines.tickets > 0 && !p.leads(t) || !p.place(t, newcomer) {
		return false
	}
	p.counts.accepted++
	if p.streak >= streamLength {
		p.openInbox(t.cohort())
	}
	return true
}

// ask releases the lock to ask a custom policy.
func (p *Pool) ask(r *request) (action policy.Action, err error) {
	stats := p.stats()
	p.unlock()
	defer p.lock()
	defer func() {
		if value := recover(); value != nil {
			err = notRun(fmt.Errorf("Config.Overflow failed: %w", newPanicError(value)))
		}
	}()
	action = r.overflow.Decide(policy.Overflow{
		Priority: r.task.priority, Key: r.task.Key(), Queued: stats.Queued, Blocked: stats.Blocked,
	})
	if !known(action) {
		err = notRun(fmt.Errorf("Config.Overflow answered with the unknown %v", action))
	}
	return action, err
}

// evictFor drops at most one task, and gives its room to the newcomer.
func (p *Pool) evictFor(r *request) error {
	p.spill()
	a, apart := p.accountOf(r.task)
	own := apart && (p.room() > 0 || p.need(a, r.task) == never)
	victim, evicted := p.takeOut(func() (Task, bool) { return p.backlog.Evict(r.task, own) })
	if evicted {
		p.drop(victim, ErrEvicted)
	}
	if p.backlog.Fault() != nil {
		p.breakDown()
	}
	// The victim may have failed the newcomer's own group.
	if err := p.vet(r); err != nil {
		return err
	}
	// Even with no victim there may be room now: tombstones were given up.
	s := newcomer
	if evicted {
		s = entitled
	}
	if !p.place(r.task, s) {
		return ErrFull
	}
	p.counts.accepted++
	return nil
}

// mayRunInSubmitter reports whether CallerRuns applies. If so, the queue counts the
// task as running.
func (p *Pool) mayRunInSubmitter(r *request) bool {
	recursive := p.nested(r) && r.parent.extra
	return !recursive && !p.paused && !r.task.job().early() &&
		!p.backlog.Terms(r.task).Ordered && p.backlog.Start(r.task)
}

// runInSubmitter runs the task on a slot that exists only for its sake.
func (p *Pool) runInSubmitter(r *request) {
	p.counts.accepted++
	if j := r.task.job(); j != nil {
		j.extra, j.counted = true, j
	}
	p.started(r.task)
	here := p.begin(p.spareRun(), r.task, false)
	here.extra, here.tops, here.labels = true, true, r.ctx
	defer p.visit(r.caller)()
	_ = p.runHere(here, nil)
}
