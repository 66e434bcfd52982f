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
	for !o.settled.Load() {
		p.lock()
		j := o.job
		switch {
		case j == nil:
			p.unlock()
		case lender != nil && p.backlog.finisher != nil:
			p.unlock()
			return errOrdered
		case patient && !j.state.waiting():
			p.unlockAndNap(&o.waiters, nil, patience{})
		case ctx.Err() == nil:
			p.unlockAndLend(lender, borrower(j), &o.waiters, patience{ctx: ctx})
		// If the job's own context has ended too, the caller must find it dropped
		// and its place free, however late the cohort's watch is.
		case j.state.waiting() && j.obstacle() != nil:
			p.cancelLocked(j, j.obstacle())
			p.unlockAndReport()
		case j.state == jobDropped && j.obstacle() != nil:
			p.unlockAndNap(&o.waiters, nil, patience{})
		default:
			p.unlock()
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

// unlockAndLend is one step of a wait. A nested wait, which has a lender, runs the
// borrower on the lender's slot if it can. Any other sleeps among waiters.
func (p *Pool) unlockAndLend(lender *scope, borrower *job, waiters *list.List[waiter], limit patience) {
	if lender == nil || borrower == nil {
		p.unlockAndNap(waiters, nil, limit)
		return
	}
	if p.pausedLocked() || lender.lending {
		p.unlockAndNap(waiters, &p.lenders, limit)
		return
	}
	p.withdrawLocked(borrower, jobStarted)
	p.aside++
	lender.lending = true
	p.unlock()

	// The borrower gets a goroutine of its own, or its Goexit would end the lender.
	var loan sync.WaitGroup
	loan.Go(func() { p.runAside(borrower.task()) })
	loan.Wait()

	p.lock()
	lender.lending = false
	p.wakeAllLocked(&p.lenders)
	p.unlock()
}
