package pool

import (
	"context"
	"fmt"
	"runtime/pprof"
	"time"

	"github.com/sluice/sluice/internal/list"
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
	return p.submit(ctx, fn, opts, p.overflow)
}

// TrySubmit is [Pool.Submit] under [policy.Reject]. It never waits: if there is no
// room it returns [ErrFull].
func (p *Pool) TrySubmit(ctx context.Context, fn Func, opts ...Option) error {
	return p.submit(ctx, fn, opts, policy.Reject)
}

func (p *Pool) submit(ctx context.Context, fn Func, opts []Option, overflow policy.Policy) error {
	if err := checkArguments(ctx, fn == nil); err != nil {
		return err
	}
	t := Task{fn: fn, origin: ctx}
	if len(opts) > 0 || p.onDone != nil {
		var timed *timing
		if t, timed = applyOptions(valuesOf(ctx), fn, opts); timed != nil || p.onDone != nil {
			t = p.record(new(job), t, timed)
		}
	}
	if p.fitsLane(t) && p.lane.offer(t) {
		return nil
	}
	return p.admit(ctx, t, overflow)
}

// record makes j the record of t.
func (p *Pool) record(j *job, t Task, timed *timing) Task {
	if p.onDone != nil {
		j.submitted = time.Since(p.epoch)
	}
	return j.init(t, timed)
}

// admitOwned submits a job that has an owner. governor governs the task, and ctx
// the wait for room.
func (p *Pool) admitOwned(ctx, governor context.Context, j *job, fn Func, opts []Option) error {
	t, timed := applyOptions(governor, fn, opts)
	return p.admit(ctx, p.record(j, t, timed), p.overflow)
}

// admit is the way into the pool for every task but those that the lane's inbox
// has room for. A refusal goes to the task's owner too.
func (p *Pool) admit(ctx context.Context, t Task, overflow policy.Policy) error {
	p.lock()
	if t.job() == nil && p.state == open && p.acceptLocked(t) { // nothing to vet
		p.unlockAndReport()
		return nil
	}
	callerRuns, err := p.admitMayUnlock(ctx, t, overflow)
	if callerRuns {
		p.unlock()
		defer pprof.SetGoroutineLabels(ctx)
		p.runAside(t)
		return nil
	}
	if err != nil {
		p.counts.rejected++
		p.resolveLocked(t, err)
	}
	p.unlockAndReport()
	return err
}

// admitMayUnlock decides t's fate. Like the other functions with this suffix, it is
// called and returns with the lock held, but may release it on the way.
func (p *Pool) admitMayUnlock(ctx context.Context, t Task, overflow policy.Policy) (callerRuns bool, err error) {
	if g := t.group(); g != nil {
		if decided, err := g.enterMayUnlock(ctx, t); decided {
			return false, err
		}
	}
	if decided, err := p.tryLocked(ctx, t); decided {
		return false, err
	}
	action, fixed := overflow.(policy.Action)
	if !fixed {
		if action, err = p.askMayUnlock(overflow, t); err != nil {
			return false, err
		}
		if decided, err := p.tryLocked(ctx, t); decided {
			return false, err
		}
	}
	switch {
	case action == policy.Reject:
		return false, ErrFull
	case action == policy.Evict:
		return false, p.evictForLocked(ctx, t)
	case action == policy.CallerRuns && !p.pausedLocked() && p.backlog.finisher == nil:
		p.counts.accepted++
		p.aside++
		p.advanceLocked(t, jobStarted)
		return true, nil
	}
	_, err = p.lineUpMayUnlock(ctx, t, &p.line, jobLined)
	return false, err
}

// tryLocked accepts t if there is room, or refuses it if it may not come in at all.
func (p *Pool) tryLocked(ctx context.Context, t Task) (decided bool, err error) {
	for {
		if err := p.vetLocked(ctx, t); err != nil {
			return true, err
		}
		if p.acceptLocked(t) {
			return true, nil
		}
		if !p.shedLocked() && p.backlog.fault == nil {
			return false, nil
		}
		p.dispatchLocked()
	}
}

// acceptLocked accepts t if there is room. Room that the line's first task could
// not use is not for a newcomer.
func (p *Pool) acceptLocked(t Task) bool {
	if p.line.live > 0 || !p.placeLocked(t) {
		return false
	}
	p.counts.accepted++
	return true
}

// vetLocked returns the reason to refuse t whatever the room, if there is one.
func (p *Pool) vetLocked(ctx context.Context, t Task) error {
	if p.state != open && (p.state == closed || p.scopeOf(ctx) == nil) {
		return p.refusal
	}
	j := t.job()
	if j == nil {
		return nil
	}
	if p.backlog.finisher != nil && j.owned() && p.scopeOf(ctx) != nil {
		return notRun(errOrdered)
	}
	return j.obstacle()
}

// askMayUnlock releases the lock to ask a custom policy.
func (p *Pool) askMayUnlock(overflow policy.Policy, t Task) (action policy.Action, err error) {
	stats := p.statsLocked()
	p.unlock()
	returned := false
	defer func() {
		value := recover()
		if value != nil {
			err = notRun(fmt.Errorf("Config.Overflow failed: %w", newPanicError(value)))
		}
		p.lock()
		if !returned && value == nil { // Goexit: no caller is left to refuse t
			p.counts.rejected++
			p.resolveLocked(t, notRun(errGoexit))
			p.unlock()
		}
	}()
	action = overflow.Decide(policy.Overflow{
		Priority: t.priority, Key: t.Key(), Queued: stats.Queued, Blocked: stats.Blocked,
	})
	returned = true
	if !known(action) {
		err = notRun(fmt.Errorf("Config.Overflow answered with the unknown %v", action))
	}
	return action, err
}

// evictForLocked drops victims until t has room. That takes one, unless the queue
// has a bound of its own.
func (p *Pool) evictForLocked(ctx context.Context, t Task) error {
	p.spillLocked()
	for {
		victim, evicted := p.backlog.evict(t)
		if evicted {
			p.dropLocked(victim, ErrEvicted)
		}
		if p.backlog.fault != nil {
			p.dispatchLocked()
		}
		// The victim may have failed t's own group.
		if err := p.vetLocked(ctx, t); err != nil {
			return err
		}
		// Even with no victim there may be room now: tombstones were given up.
		if p.placeLocked(t) {
			p.counts.accepted++
			return nil
		}
		if !evicted && p.backlog.fault == nil {
			return ErrFull
		}
	}
}

// lineUpMayUnlock puts t in l. A nested task is accepted on the spot, in the given
// state. An outsider blocks until its turn comes, or it is refused.
func (p *Pool) lineUpMayUnlock(ctx context.Context, t Task, l *line, state jobState) (nested bool, err error) {
	if p.scopeOf(ctx) != nil {
		p.counts.accepted++
		p.lined++
		p.advanceLocked(t, state)
		l.join(ticket{task: t})
		return true, nil
	}

	var w *waiter
	limit := patience{ctx: ctx, until: t.StartBy()}
	if g := t.group(); g != nil {
		w, limit.group = p.enlistLocked(&p.blocked, &g.blocked), g.ctx
	} else {
		w = p.enlistLocked(&p.blocked, nil)
	}
	w.line, w.reusable = l, false
	l.join(ticket{t, w})
	defer p.lock()
	if woken, answer := p.unlockAndSleep(w, limit); woken {
		return false, answer
	}
	if err = contextError(ctx); err == nil && limit.group != nil {
		err = contextError(limit.group)
	}
	if err == nil {
		return false, ErrExpired
	}
	return false, notRun(err)
}

// turnAwayLocked refuses a list of blocked submitters.
func (p *Pool) turnAwayLocked(blocked *list.List[waiter], err error) {
	for blocked.Len() > 0 {
		w := blocked.Front()
		p.wakeLocked(w, err)
		w.line.forget()
	}
}
