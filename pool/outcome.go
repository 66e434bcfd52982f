package pool

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/internal/list"
)

// An outcome is where the result of one task is awaited: by Do, a future or Map.
type outcome struct {
	settled atomic.Bool // set under Pool.mu; from then on err needs no lock
	err     error

	// Guarded by Pool.mu.
	job     *job // until it is settled, so that a kept future keeps no closure
	waiters list.List[waiter]
	done    chan struct{} // made on demand
}

func (o *outcome) own(j *job) { o.job, j.outcome = j, o }

func (p *Pool) settleOutcomeLocked(o *outcome, err error) {
	o.err, o.job = err, nil
	o.settled.Store(true)
	if o.done != nil {
		close(o.done)
	}
	p.wakeAllLocked(&o.waiters)
}

// await blocks until o is settled, and returns nil. An impatient wait returns an
// error if ctx ends first. A patient one, whose ctx governs the job, then waits for
// the job to be dropped or to return.
func (p *Pool) await(ctx context.Context, o *outcome, patient bool) error {
	if o.settled.Load() {
		return nil
	}
	ctx.Done() // see signalOf
	lender := p.scopeOf(ctx)
	p.lock()
	defer p.unlock()
	if lender != nil && p.backlog.finisher != nil && o.job != nil {
		return errOrdered
	}
	for j := o.job; j != nil; j = o.job {
		if ctx.Err() == nil {
			p.lendOrSleepLocked(lender, borrower(j), &o.waiters, ctx)
			continue
		}
		// If the job's own context has ended too, the caller must find it dropped
		// and its place free, however late the cohort's watch is.
		err := j.obstacle()
		switch {
		case err != nil && j.state.waiting():
			p.cancelLocked(j, err)
		case patient || err != nil && j.state == jobDropped:
			p.sleepLocked(p.newWaiterLocked(&o.waiters, nil), patience{})
		default:
			return contextError(ctx)
		}
	}
	return nil
}

// borrower returns the job that a wait for j can lend its slot to, or nil.
func borrower(j *job) *job {
	switch {
	case j.state.waiting():
		return j
	case j.group != nil:
		return j.group.cohort.jobs.Front()
	}
	return nil
}

// lendOrSleepLocked is one step of a wait, and releases the lock meanwhile. A nested
// wait, which has a lender, runs the borrower on the lender's slot if it can. Any
// other sleeps until waiters are woken or ctx, which may be nil, ends.
func (p *Pool) lendOrSleepLocked(lender *scope, borrower *job, waiters *list.List[waiter], ctx context.Context) {
	switch {
	case lender == nil || borrower == nil:
		p.sleepLocked(p.newWaiterLocked(waiters, nil), patience{ctx: ctx})
	case p.pausedLocked() || lender.lending:
		p.sleepLocked(p.newWaiterLocked(waiters, &p.lenders), patience{ctx: ctx})
	default:
		p.lendLocked(lender, borrower)
	}
}

// lendLocked runs a waiting job on the lender's slot. The job gets a goroutine of
// its own, or its Goexit would end the lender too.
func (p *Pool) lendLocked(lender *scope, j *job) {
	p.withdrawLocked(j, jobStarted)
	p.aside++
	lender.lending = true
	p.unlock()

	var borrower sync.WaitGroup
	borrower.Go(func() { p.runAside(j.task()) })
	borrower.Wait()

	p.lock()
	lender.lending = false
	p.wakeAllLocked(&p.lenders)
}
