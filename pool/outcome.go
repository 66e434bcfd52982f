package pool

import (
	"context"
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
	if o.done != nil {
		close(o.done) // first, or Wait could return while Done is open
	}
	o.settled.Store(true)
	p.wakeAllLocked(&o.waiters)
}

// await blocks until o is settled, and returns nil. An impatient wait returns an
// error if ctx ends first. A patient one, whose ctx governs the job, then waits for
// the job to be dropped or to return.
func (p *Pool) await(ctx context.Context, o *outcome, patient bool) error {
	if o.settled.Load() {
		return nil
	}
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
		case !p.unlockAndSeeOff(j):
			return contextError(ctx)
		}
	}
	return nil
}

// unlockAndSeeOff is for a wait whose context has ended. If the job's own has too,
// the caller must find it dropped and its place free, however late the cohort's
// watch is. It reports whether that is so, and the wait should go on.
func (p *Pool) unlockAndSeeOff(j *job) bool {
	err := j.obstacle()
	switch {
	case err == nil || j.state == jobStarted:
		p.unlock()
		return false
	case j.state == jobDropped: // its hooks are running
		p.unlockAndNap(&j.outcome.waiters, nil, patience{})
	default:
		p.cancelLocked(j, err)
		p.unlockAndReport()
	}
	return true
}
