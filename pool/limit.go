package pool

import (
	"cmp"
	"context"
)

// overLimit reports whether a member that has just been counted must wait for the limit.
func (c *cohort) overLimit() bool { return c.limit > 0 && c.pending-c.line.Len() > c.limit }

// applyLimit lets members out of c's line as far as the limit allows.
func (p *Pool) applyLimit(c *cohort) {
	for c.err == nil && c.line.Len() > 0 && (c.limit <= 0 || c.pending-c.line.Len() < c.limit) {
		k, _ := c.line.First()
		if k.waiter != nil {
			p.wake(k.waiter, errAdmitted)
			continue
		}
		j := k.task.job() // accepted already, so no policy may refuse it now
		if p.withdraw(j); j.early() {
			p.readmit(j.task())
		} else {
			p.spill()
			p.lineUp(&ticket{task: j.task()}, nil)
		}
	}
}

// meetLimit is for a member that finds its cohort at the limit. Unless it is accepted or
// refused here, it returns once the member may go on to look for room.
func (p *Pool) meetLimit(r *request, c *cohort) (taken bool, err error) {
	if err := p.vet(r); err != nil {
		return false, err
	}
	switch {
	case r.try:
		return false, errLater
	case !p.nested(r):
		return false, p.block(r, c)
	case r.caller == c.creator && !c.creatorIn && c.closing == 0:
		if err := p.holdCreator(r, c); err != nil {
			return false, cmp.Or(p.vet(r), notRun(err))
		}
		if j := r.task.job(); j.early() && p.timers.Now() >= j.plan.due {
			j.plan.due = 0
		}
		if err := p.vet(r); err != nil || !c.overLimit() {
			return false, err
		}
	}
	p.counts.accepted++
	p.overflowInto(c, r)
	return true, nil
}

// holdCreator makes the task that made c wait at the limit, as with errgroup. A member that uses
// the creator's context looks the same and would wait for itself, so awaitMembers ends the wait.
func (p *Pool) holdCreator(r *request, c *cohort) (err error) {
	c.creatorIn = true
	c.pending-- // not a member yet
	defer func() {
		c.creatorIn = false
		c.pending++
		p.wakeAll(&c.waiters, nil)
		p.wakeAll(&c.idlers, nil)
	}()
	defer p.visit(r.caller)()
	w := wait{ctx: r.ctx, caller: r.caller, cohort: c, eager: true}
	if startBy := r.task.StartBy(); !startBy.IsZero() {
		var cancel func()
		w.ctx, cancel = context.WithDeadline(r.ctx, startBy)
		defer cancel()
	}
	for err == nil && c.err == nil && c.closing == 0 && c.limit > 0 && c.pending-c.line.Len() >= c.limit {
		err = p.await(&w)
	}
	return err
}
