package bounded

import (
	"fmt"
	"time"

	"github.com/sluice/sluice/queue"
)

// dispatchLocked serves every blocked call that can be served. It runs on behalf of
// others, so a panic of the inner queue becomes the error of the call concerned.
func (b *Blocking[T]) dispatchLocked() {
	b.refillLocked()
	for b.takers.Len() > 0 && b.serveTakerLocked(b.takers.Front()) {
		b.refillLocked()
	}
	if b.takers.Len() == 0 && b.timer != nil {
		b.timer.Stop()
	}
}

// refillLocked moves blocked putters' items into whatever room there is.
func (b *Blocking[T]) refillLocked() {
	if b.putters.empty() || b.queue.Len() >= b.queue.capacity {
		return
	}
	b.putters.serve(func(w *waiter[T]) outcome {
		if b.queue.Len() >= b.queue.capacity {
			return allWait
		}
		return b.offerLocked(w, b.queue.Push)
	})
}

// offerLocked serves a blocked Put if accept takes its item.
func (b *Blocking[T]) offerLocked(w *waiter[T], accept func(T) bool) (result outcome) {
	defer w.containLocked() // which leaves result at served
	var key string
	keyed := false
	if b.keyer != nil && !w.aside {
		key, keyed = b.keyer.Key(w.item)
	}
	behind := keyed && b.putters.holds(key)
	switch {
	case !behind && accept(w.item):
		w.serveLocked(nil)
		return served
	case w.aside:
		return keyFull
	case keyed:
		if terms := b.scheduler.Terms(w.item); behind || terms.Limited || terms.Queued > 0 {
			w.key = key
			return keyFull
		}
	}
	return allWait
}

// containLocked is deferred around calls of the inner queue that are made for w.
func (w *waiter[T]) containLocked() {
	switch value := recover().(type) {
	case nil:
	case error:
		w.serveLocked(fmt.Errorf("bounded: inner queue panicked: %w", value))
	default:
		w.serveLocked(fmt.Errorf("bounded: inner queue panicked: %v", value))
	}
}

// serveTakerLocked answers a blocked Take, or sets the timer for it and returns false.
func (b *Blocking[T]) serveTakerLocked(w *waiter[T]) (answered bool) {
	defer func() { answered = w.served }()
	defer w.containLocked()
	switch item, ok := b.nextLocked(); {
	case ok:
		w.giveLocked(item)
	case b.closed && b.queue.Len() == 0:
		w.serveLocked(ErrClosed)
	case b.due.IsZero():
	case b.timer == nil:
		b.timer = time.AfterFunc(time.Until(b.due), b.wake)
	default:
		b.timer.Reset(time.Until(b.due))
	}
	return
}

func (b *Blocking[T]) wake() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.dispatchLocked()
}

// nextLocked takes the next item out of the queue, or from a blocked Put if the queue
// has no room even when it is empty. If there is none, it sets b.due.
func (b *Blocking[T]) nextLocked() (item T, ok bool) {
	b.due = time.Time{}
	if item, ok = b.popLocked(); ok || b.putters.empty() || b.queue.Len() > 0 {
		return item, ok
	}
	b.putters.serve(func(w *waiter[T]) outcome {
		if ok {
			return allWait
		}
		return b.offerLocked(w, func(offered T) bool {
			if ok = b.passLocked(offered); ok {
				item = offered
			}
			return ok
		})
	})
	return item, ok
}

func (b *Blocking[T]) popLocked() (T, bool) {
	item, ok := b.queue.Pop()
	switch {
	case ok && b.finisher != nil:
		b.finisher.Finish(item)
	case !ok && b.scheduler != nil:
		b.expectLocked(b.scheduler.Due())
	}
	return item, ok
}

// passLocked reports whether the empty queue's limits let item go straight to a taker,
// and counts it against them if so.
func (b *Blocking[T]) passLocked(item T) bool {
	if b.scheduler == nil {
		return true
	}
	if b.scheduler.Start(item) {
		b.scheduler.Finish(item)
		return true
	}
	// Only for a stored item does the queue say exactly when to ask again.
	if b.queue.inner.Push(item) {
		defer b.scheduler.RemoveFunc(func(T) bool { return true })
		_, ok := b.popLocked()
		return ok
	}
	var until time.Time
	if rememberer, ok := queue.As[queue.Rememberer](b.queue.inner); ok {
		until = rememberer.RememberUntil()
	}
	b.expectLocked(until)
	return !until.After(time.Now()) // with nothing to wait for, the call must not hang
}

// expectLocked notes that an item may leave at due, unless that is zero.
func (b *Blocking[T]) expectLocked(due time.Time) {
	if !due.IsZero() && (b.due.IsZero() || due.Before(b.due)) {
		b.due = due
	}
}
