package pool

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/list"
)

// A waiter is a sleeping goroutine. It is woken in two steps: marked under the
// pool's lock, which decides every race with a timeout, and signalled after the
// unlock, which keeps the scheduler's work out of the critical section.
type waiter struct {
	signal chan struct{} // has room for the one signal

	// Guarded by Pool.mu, until the waiter is woken.
	woken    bool
	reusable bool                 // it may be recycled: no ticket points to it
	err      error                // the answer, for a blocked submitter
	line     *line                // where a blocked submitter's ticket is
	nodes    [2]list.Node[waiter] // it may wait for two things
	next     *waiter              // in Pool.woken
}

func newWaiter() *waiter { return &waiter{signal: make(chan struct{}, 1)} }

// enlistLocked returns a recycled waiter that is on one list, or on two.
func (p *Pool) enlistLocked(first, second *list.List[waiter]) *waiter {
	w, ok := p.spareWaiters.Get().(*waiter)
	if !ok {
		w = newWaiter()
	}
	w.reusable = true
	first.PushBack(&w.nodes[0], w)
	if second != nil {
		second.PushBack(&w.nodes[1], w)
	}
	return w
}

// markLocked takes w off its lists for good.
func (w *waiter) markLocked() {
	w.woken = true
	w.nodes[0].Remove()
	w.nodes[1].Remove()
}

func (p *Pool) wakeLocked(w *waiter, answer error) {
	w.markLocked()
	w.err = answer
	w.next, p.woken = p.woken, w
}

// callUpLocked wakes a blocked submitter whose ticket has been removed.
func (p *Pool) callUpLocked(w *waiter, answer error) {
	w.line, w.reusable = nil, true
	p.wakeLocked(w, answer)
}

func (p *Pool) wakeAllLocked(waiters *list.List[waiter]) {
	for waiters.Len() > 0 {
		p.wakeLocked(waiters.Front(), nil)
	}
}

// signalAll signals a chain of woken waiters.
func signalAll(w *waiter) {
	for w != nil {
		next := w.next // once signalled, w may be reused
		w.signal <- struct{}{}
		w = next
	}
}

// unlockAndNap is unlockAndSleep for a caller that looks for itself why it woke.
func (p *Pool) unlockAndNap(first, second *list.List[waiter], limit patience) {
	_, _ = p.unlockAndSleep(p.enlistLocked(first, second), limit)
}

// patience says how long a waiter will sleep. The zero value is for ever.
type patience struct {
	ctx, group context.Context
	until      time.Time
}

// unlockAndSleep unlocks the pool, and returns when w is woken or its patience
// ends. It reports whether w was woken, and with what answer. A waker that gets the
// lock first wins, even if the patience has ended by then.
func (p *Pool) unlockAndSleep(w *waiter, limit patience) (woken bool, answer error) {
	p.unlock()
	if w.sleep(limit) {
		answer = w.err
		if w.reusable {
			w.woken, w.err, w.next = false, nil, nil
			p.spareWaiters.Put(w)
		}
		return true, answer
	}
	p.lock()
	defer p.unlock()
	if w.woken {
		return true, w.err
	}
	w.markLocked()
	if w.line != nil {
		w.line.forget()
	}
	return false, nil
}

func (w *waiter) sleep(limit patience) (signalled bool) {
	var (
		done, groupDone <-chan struct{}
		expired         <-chan time.Time
	)
	if limit.ctx != nil {
		done = limit.ctx.Done()
	}
	if limit.group != nil {
		groupDone = limit.group.Done()
	}
	if !limit.until.IsZero() {
		timer := time.NewTimer(time.Until(limit.until))
		defer timer.Stop()
		expired = timer.C
	}
	if done == nil && groupDone == nil && expired == nil {
		<-w.signal // much cheaper than a select
		return true
	}
	select {
	case <-w.signal:
		return true
	case <-done:
	case <-groupDone:
	case <-expired:
	}
	return false
}
