package pool

import (
	"sync"

	"github.com/sluice/sluice/internal/list"
)

// A loan is the state of a slot that nested waits lend out. There is more than one
// of those only if a task waits in several goroutines.
type loan struct {
	out     bool
	waiters list.List[waiter] // those that would lend the slot next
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
	if p.pausedLocked() {
		p.unlockAndNap(waiters, &p.lenders, limit)
		return
	}
	if lender.loan == nil {
		lender.loan = new(loan)
	}
	l := lender.loan
	if l.out {
		p.unlockAndNap(waiters, &l.waiters, limit)
		p.lock()
	} else {
		l.out = true
		p.lendMayUnlock(borrower)
		l.out = false
	}
	// A waiter that is woken may no longer want the slot, so each wakes the next
	// until one has taken it.
	if next := l.waiters.Front(); next != nil && !l.out {
		p.wakeLocked(next, nil)
	}
	p.unlock()
}

// lendMayUnlock runs a waiting job, and returns when that has ended. The job gets a
// goroutine of its own, or its Goexit would end the lender too.
func (p *Pool) lendMayUnlock(j *job) {
	p.withdrawLocked(j, jobStarted)
	p.aside++
	p.unlock()
	var borrower sync.WaitGroup
	borrower.Go(func() { p.runAside(j.task()) })
	borrower.Wait()
	p.lock()
}
