package pool

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/list"
)

const maxSpareWaiters = 1024

// A waiter is a sleeping goroutine. It is woken in two steps: marked under the
// pool's lock, which decides every race with a timeout, and signalled after the
// unlock, which keeps the scheduler's work out of the critical section.
type waiter struct {
	signal chan struct{} // has room for the one signal

	// Guarded by Pool.mu, until the waiter is woken.
	woken bool
	err   error                // the answer, for a blocked submitter or an idle worker
	line  *line                // where a blocked submitter's ticket is
	nodes [2]list.Node[waiter] // it may wait for two things
	next  *waiter              // in Pool.woken or Pool.spareWaiters
}

// newWaiterLocked returns a waiter that is on the given lists, which may be nil.
// Waiters are recycled by pool, since a channel must stay in its synctest bubble.
func (p *Pool) newWaiterLocked(first, second *list.List[waiter]) *waiter {
	w := p.spareWaiters
	if w == nil {
		w = &waiter{signal: make(chan struct{}, 1)}
	} else {
		p.spareWaiters, w.next = w.next, nil
		p.spares--
	}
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

// patience says how long a waiter will sleep. The zero value is for ever.
type patience struct {
	ctx, group context.Context
	until      time.Time
}

// sleepLocked releases the lock until w is woken or its patience ends. It reports
// whether w was woken, and with what answer. A waker that got the lock first wins,
// even if the patience had ended by then.
func (p *Pool) sleepLocked(w *waiter, limit patience) (woken bool, answer error) {
	p.unlock()
	signalled := w.sleep(limit)
	p.lock()
	woken, answer = w.woken, w.err
	switch {
	case !woken:
		w.markLocked()
	case signalled && w.line == nil && p.spares < maxSpareWaiters:
		// No signal is on its way, and no ticket points to w.
		w.woken, w.err, w.next = false, nil, p.spareWaiters
		p.spareWaiters = w
		p.spares++
	}
	return woken, answer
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
