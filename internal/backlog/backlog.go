// Package backlog is the only caller of a user's queue. It counts the items in it,
// hides those that have been cancelled, and turns the queue's panics into a fault.
package backlog

import (
	"errors"
	"time"

	"github.com/sluice/sluice/queue"
)

var errStuck = errors.New("it holds tasks and will not pop them")

// A Backlog guards one queue. Its owner serializes the calls.
//
// A cancelled item stays in the queue as a tombstone, which is skipped when it comes
// up and swept when tombstones outnumber the rest. So cancelling takes amortized O(1)
// time, unless the queue has a bound of its own: see Push.
type Backlog[T any] struct {
	live  int // items that are still wanted
	dead  int // tombstones
	out   int // items that a Finisher counts as running
	queue queue.Queue[T]
	fault error

	refused []T // the item whose Push panicked, which the queue may have stored

	finisher  queue.Finisher[T]
	scheduler queue.Scheduler[T]
	keyer     queue.Keyer[T]
	shedder   queue.Shedder[T]
	remover   queue.Remover[T]
	evicter   queue.Evicter[T]
	prunes    bool // the scheduler has no wrapper, which might have a bound of its own

	isDead   func(T) bool
	panicked func(value any) error
}

// Adopt makes b the guard of the empty queue q. isDead recognizes a tombstone, and
// panicked makes a fault of a panic's value, while its frames are on the stack.
func (b *Backlog[T]) Adopt(q queue.Queue[T], isDead func(T) bool, panicked func(any) error) {
	b.queue, b.isDead, b.panicked = q, isDead, panicked
	b.remover, _ = queue.As[queue.Remover[T]](q)
	b.shedder, _ = queue.As[queue.Shedder[T]](q)
	b.evicter, _ = queue.As[queue.Evicter[T]](q)
	b.finisher, _ = queue.As[queue.Finisher[T]](q)
	b.keyer, _ = queue.As[queue.Keyer[T]](q)
	if b.scheduler, _ = b.finisher.(queue.Scheduler[T]); b.scheduler != nil {
		b.scheduler.Attach(b.discard)
		_, b.prunes = q.(queue.Scheduler[T])
	}
}

// Len returns the number of items that are still wanted.
func (b *Backlog[T]) Len() int { return b.live }

// Clutter returns the number of tombstones that cannot be swept, and so take room.
func (b *Backlog[T]) Clutter() int {
	if b.remover != nil {
		return 0
	}
	return b.dead
}

// Idle reports whether nothing is stored, and nothing is still to be finished.
func (b *Backlog[T]) Idle() bool { return b.live+b.out == 0 }

// Finishes reports whether the queue is a [queue.Finisher].
func (b *Backlog[T]) Finishes() bool { return b.finisher != nil }

// Opaque reports whether the queue holds items back and does not say why.
func (b *Backlog[T]) Opaque() bool { return b.finisher != nil && b.scheduler == nil }

// Keyed reports whether the queue is a [queue.Keyer].
func (b *Backlog[T]) Keyed() bool { return b.keyer != nil }

// Sheds reports whether the queue is a [queue.Shedder].
func (b *Backlog[T]) Sheds() bool { return b.shedder != nil }

// Fault returns why the queue is broken, or nil. A broken queue takes no more items.
func (b *Backlog[T]) Fault() error { return b.fault }

// Fail declares the queue broken, unless it is already.
func (b *Backlog[T]) Fail(err error) {
	if b.fault == nil {
		b.fault = err
	}
}

// contain is deferred around calls of the queue.
func (b *Backlog[T]) contain() {
	if value := recover(); value != nil {
		b.Fail(b.panicked(value))
	}
}

// Push stores item, and reports whether the queue has it.
func (b *Backlog[T]) Push(item T) (pushed bool) {
	if b.fault != nil {
		return false
	}
	defer func() {
		if pushed {
			b.live++
		} else if value := recover(); value != nil {
			b.Fail(b.panicked(value))
			b.refused = append(b.refused, item)
		}
	}()
	for !b.queue.Push(item) {
		// The queue has a bound of its own, and tombstones count against that. A
		// Scheduler has looked for those that matter.
		if b.dead == 0 || b.remover == nil || b.prunes || b.fault != nil {
			return false
		}
		b.sweep()
	}
	return true
}

// Pop returns the next item, if one may start.
func (b *Backlog[T]) Pop() (item T, ok bool) {
	defer b.contain()
	for b.live > 0 {
		next, ok := b.queue.Pop()
		if !ok {
			break
		}
		if b.dead == 0 || !b.discard(next) {
			if b.finisher != nil {
				b.out++
			}
			b.live--
			b.tidy()
			return next, true
		}
		if b.finisher != nil {
			b.finisher.Finish(next)
		}
	}
	return item, false
}

// Due is for when Pop has failed though items are stored. It returns the time at which
// to try again, or the zero time if a Finish must come first. If neither can help,
// the queue is broken.
func (b *Backlog[T]) Due() (due time.Time) {
	defer b.contain()
	if b.scheduler != nil {
		due = b.scheduler.Due()
	}
	if due.IsZero() && b.out == 0 {
		b.Fail(errStuck)
	}
	return due
}

// Shed returns an item that the queue has given up on.
func (b *Backlog[T]) Shed() (item T, ok bool) {
	if b.shedder == nil {
		return item, false
	}
	return b.giveUp(b.shedder.Shed)
}

// Evict returns the item that the queue would sooner lose than newcomer. With own,
// that is one of the newcomer's key.
func (b *Backlog[T]) Evict(newcomer T, own bool) (victim T, ok bool) {
	switch {
	case own:
		return b.giveUp(func() (T, bool) { return b.keyer.EvictOwn(newcomer) })
	case b.evicter != nil:
		return b.giveUp(func() (T, bool) { return b.evicter.Evict(newcomer) })
	}
	return victim, false
}

// giveUp calls next until it yields an item that is still wanted.
func (b *Backlog[T]) giveUp(next func() (T, bool)) (item T, ok bool) {
	defer b.contain()
	for b.live > 0 {
		given, ok := next()
		if !ok {
			break
		}
		if !b.discard(given) {
			b.live--
			b.tidy()
			return given, true
		}
	}
	return item, false
}

// discard reports whether item is a tombstone, and if so counts it as gone.
func (b *Backlog[T]) discard(item T) bool {
	if b.dead == 0 || !b.isDead(item) {
		return false
	}
	b.dead--
	return true
}

// Bury records that n stored items have become tombstones.
func (b *Backlog[T]) Bury(n int) {
	b.live -= n
	b.dead += n
	b.tidy()
}

// tidy sweeps if the tombstones outnumber the rest.
func (b *Backlog[T]) tidy() {
	if b.dead > b.live {
		b.sweep()
	}
}

// sweep removes the tombstones, if the queue offers a way.
func (b *Backlog[T]) sweep() {
	defer b.contain()
	switch {
	case b.fault != nil:
	case b.remover != nil:
		b.remover.RemoveFunc(b.isDead)
		b.dead = 0
	case b.live == 0:
		for ; b.dead > 0; b.dead-- {
			b.queue.Pop()
		}
	}
}
