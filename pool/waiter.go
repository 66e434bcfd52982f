package pool

import (
	"errors"

	"github.com/sluice/sluice/internal/list"
	"github.com/sluice/sluice/internal/park"
)

// maxSpares is how many waiters, and how many runs, are kept to be used again.
const maxSpares = 128

// A waiter is a sleeping goroutine.
type waiter struct {
	park.Sleeper
	nodes  [2]list.Node[waiter] // it may wait for two things
	woken  bool
	answer error

	ticket ticket  // of a blocked submitter
	parent *parent // whose slot it has passed on, and must have again to go on
	nested bool    // it is a task's
	eager  bool    // the end of any member of its cohort wakes it
	keeps  *parent // whose slot it has found nobody to pass on to; any change wakes it
}

// Answers that no user sees.
var (
	errAdmitted = errors.New("pool: the submitter's turn has come")
	errGaveUp   = errors.New("pool: the waiter gave up")
)

func (p *Pool) newWaiter() *waiter {
	n := len(p.spareWaiters)
	if n == 0 {
		return &waiter{Sleeper: park.New()}
	}
	w := p.spareWaiters[n-1]
	p.spareWaiters = p.spareWaiters[:n-1]
	return w
}

// sleep releases the lock until w is woken, and returns the answer. block must sleep on
// w, and may give up: the answer is then errGaveUp, and j, which may be nil, is dropped
// at once if it has an obstacle. A waker that gets the lock first wins, even if w has
// given up by then. Afterwards w must not be used.
func (p *Pool) sleep(w *waiter, block func() bool, j *job) error {
	p.unlock()
	if !block() {
		p.giveUp(w, j)
		w.Sleep(nil, nil)
	}
	p.lock()
	answer := w.answer
	if len(p.spareWaiters) < maxSpares {
		*w = waiter{Sleeper: w.Sleeper}
		p.spareWaiters = append(p.spareWaiters, w)
	}
	return answer
}

// giveUp takes the lock.
func (p *Pool) giveUp(w *waiter, j *job) {
	var obstacle error
	if j != nil {
		obstacle = p.obstacle(j)
	}
	p.lock()
	defer p.unlock()
	p.wake(w, errGaveUp)
	if obstacle != nil {
		p.cancel(j, obstacle)
	}
}

// wake ends w's wait, unless that has ended. If w has passed its slot on, it sleeps on
// until it has one again.
func (p *Pool) wake(w *waiter, answer error) {
	if w.woken {
		return
	}
	w.woken, w.answer = true, answer
	w.nodes[0].Remove()
	w.nodes[1].Remove()
	if k := &w.ticket; k.line != nil {
		if j := k.task.job(); j != nil && j.plan != nil && j.state == jobFresh {
			p.timers.Remove(&j.plan.alarm)
		}
		p.removeTicket(k)
	}
	if w.parent != nil {
		p.reclaim(w.parent, answer == nil)
	} else {
		p.woken.Add(&w.Sleeper)
	}
}

func (p *Pool) wakeAll(waiters *list.List[waiter], answer error) {
	for waiters.Len() > 0 {
		p.wake(waiters.Front(), answer)
	}
}

// nudge wakes those among waiters that may now have somebody to pass their slot to.
func (p *Pool) nudge(waiters *list.List[waiter]) {
	for w := range waiters.All {
		if w.keeps != nil {
			p.wake(w, nil)
		}
	}
}
