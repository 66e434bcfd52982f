// Package inner gives one set of methods to any queue that stands inside another,
// whichever optional capabilities it has.
package inner

import (
	"math"
	"time"

	"github.com/sluice/sluice/internal/ring"
	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/queue/bounded"
)

// A Queue is a user's queue as a [queue.Scheduler] with every other capability.
// Where the user's queue has no victim or nothing to shed, neither has this one.
//
// Any call but Len, Terms and Key may discard cancelled items, and so change Len.
type Queue[T any] struct {
	queue    queue.Queue[T]
	capacity int

	// Each capability is nil if the queue lacks it.
	evicter    queue.Evicter[T]
	remover    queue.Remover[T]
	shedder    queue.Shedder[T]
	finisher   queue.Finisher[T]
	scheduler  queue.Scheduler[T]
	keyer      queue.Keyer[T]
	offerer    queue.Offerer[T]
	rememberer queue.Rememberer

	cancelled func(T) bool // nil before Attach
	purges    bool         // the queue's own Push discards cancelled items

	// The next item, if it was popped and then declined.
	next    T
	hasNext bool

	// Items that RemoveFunc took out and the queue would not take back.
	spilled ring.Ring[T]
}

// New adapts q, which is empty.
func New[T any](q queue.Queue[T]) *Queue[T] {
	capacity := math.MaxInt
	for wrapper, ok := q.(*bounded.Queue[T]); ok; wrapper, ok = q.(*bounded.Queue[T]) {
		q, capacity = wrapper.Unwrap(), min(capacity, wrapper.Cap())
	}
	a := &Queue[T]{queue: q, capacity: capacity}
	a.evicter, _ = queue.As[queue.Evicter[T]](q)
	a.remover, _ = queue.As[queue.Remover[T]](q)
	a.shedder, _ = queue.As[queue.Shedder[T]](q)
	a.finisher, _ = queue.As[queue.Finisher[T]](q)
	a.scheduler, _ = a.finisher.(queue.Scheduler[T])
	a.keyer, _ = queue.As[queue.Keyer[T]](q)
	a.rememberer, _ = queue.As[queue.Rememberer](q)
	// These two are not looked for inside a wrapper, whose Pop and Push must be used.
	a.offerer, _ = q.(queue.Offerer[T])
	_, a.purges = q.(queue.Scheduler[T])
	return a
}

// Cap returns the capacity of the queue's bounded wrappers, or [math.MaxInt].
func (q *Queue[T]) Cap() int { return q.capacity }

// Evicts reports whether the queue may ever name a victim.
func (q *Queue[T]) Evicts() bool { return q.evicter != nil || q.keyer != nil }

// Sheds reports whether the queue may ever shed an item.
func (q *Queue[T]) Sheds() bool { return q.shedder != nil }

// Finishes reports whether the queue needs to hear of Finish.
func (q *Queue[T]) Finishes() bool { return q.finisher != nil }

// Schedules reports whether the queue is a Scheduler itself.
func (q *Queue[T]) Schedules() bool { return q.scheduler != nil }

// Len returns the number of items.
func (q *Queue[T]) Len() int {
	n := q.queue.Len() + q.spilled.Len()
	if q.hasNext {
		n++
	}
	return n
}

// Push adds item if there is room, or if discarding cancelled items makes some.
func (q *Queue[T]) Push(item T) bool {
	if q.hasRoom() {
		if ok := q.queue.Push(item); ok || q.purges {
			return ok
		}
	}
	return q.Purge() && q.hasRoom() && q.queue.Push(item)
}

func (q *Queue[T]) hasRoom() bool {
	return q.spilled.Len() == 0 && (q.capacity == math.MaxInt || q.Len() < q.capacity)
}

// Purge discards the cancelled items, and reports whether there were any.
func (q *Queue[T]) Purge() bool {
	// Without a Remover every item is pushed anew, and a Shedder would lose their ages.
	if q.cancelled == nil || q.remover == nil && q.shedder != nil {
		return false
	}
	before := q.Len()
	q.RemoveFunc(q.cancelled)
	return q.Len() < before
}

// PopIf is [queue.Offerer.PopIf]. It returns no cancelled item.
func (q *Queue[T]) PopIf(accept func(T) bool) (item T, ok, declined bool) {
	for {
		ask := q.cancelled != nil
		switch {
		case q.hasNext:
			item = q.takeNext()
		case q.offerer != nil && q.scheduler != nil:
			return q.offerer.PopIf(accept)
		default:
			if item, ok = q.queue.Pop(); !ok {
				if item, ok = q.spilled.PopFront(); !ok {
					return item, false, false
				}
			}
			ask = ask && q.scheduler == nil
		}
		if ask && q.cancelled(item) {
			q.Finish(item)
			continue
		}
		if accept == nil {
			return item, true, false
		}
		q.next, q.hasNext = item, true // first, so that a panic in accept loses nothing
		if accept(item) {
			return q.takeNext(), true, false
		}
		var none T
		return none, false, true
	}
}

func (q *Queue[T]) takeNext() (item T) {
	item, q.next, q.hasNext = q.next, item, false
	return item
}

// RemoveFunc removes the items for which remove returns true.
func (q *Queue[T]) RemoveFunc(remove func(T) bool) {
	if q.hasNext && remove(q.next) {
		q.Finish(q.takeNext())
	}
	if q.remover != nil {
		q.remover.RemoveFunc(remove)
		return
	}
	// Popping and pushing all items keeps a FIFO's order and reverses a stack's.
	// Doing so twice keeps both.
	q.refill(remove)
	q.refill(func(T) bool { return false })
}

// refill pops every item, and pushes those back for which remove returns false.
func (q *Queue[T]) refill(remove func(T) bool) {
	waiting := q.spilled.Len()
	for item, ok := q.queue.Pop(); ok; item, ok = q.queue.Pop() {
		q.spilled.PushBack(item)
	}
	for range waiting { // these were to leave last
		item, _ := q.spilled.PopFront()
		q.spilled.PushBack(item)
	}
	q.spilled.RemoveFunc(remove)
	for q.spilled.Len() > 0 && q.queue.Push(*q.spilled.At(0)) {
		q.spilled.PopFront()
	}
	if q.spilled.Len() == 0 {
		q.spilled = ring.Ring[T]{}
	}
}

// Evict is [queue.Evicter.Evict].
func (q *Queue[T]) Evict(newcomer T) (victim T, ok bool) {
	if q.evicter == nil {
		return victim, false
	}
	return q.evict(q.evicter.Evict, newcomer)
}

// EvictOwn is [queue.Keyer.EvictOwn].
func (q *Queue[T]) EvictOwn(newcomer T) (victim T, ok bool) {
	if q.keyer == nil {
		return victim, false
	}
	return q.evict(q.keyer.EvictOwn, newcomer)
}

// evict lets the queue judge a declined item too, if there is no other.
func (q *Queue[T]) evict(choose func(T) (T, bool), newcomer T) (victim T, ok bool) {
	if !q.hasNext || q.finisher != nil || q.queue.Len() > 0 || !q.queue.Push(q.next) {
		return choose(newcomer)
	}
	q.takeNext()
	if victim, ok = choose(newcomer); !ok {
		q.next, q.hasNext = q.queue.Pop()
	}
	return victim, ok
}

// Shed is [queue.Shedder.Shed].
func (q *Queue[T]) Shed() (item T, ok bool) {
	if q.shedder == nil {
		return item, false
	}
	return q.shedder.Shed()
}

// Key is [queue.Keyer.Key].
func (q *Queue[T]) Key(item T) (key string, ok bool) {
	if q.keyer == nil {
		return "", false
	}
	return q.keyer.Key(item)
}

// Attach is [queue.Scheduler.Attach].
func (q *Queue[T]) Attach(cancelled func(T) bool) {
	q.cancelled = cancelled
	if q.scheduler != nil {
		q.scheduler.Attach(cancelled)
	}
}

// Start is [queue.Scheduler.Start]. A bare Finisher must see every item in Push.
func (q *Queue[T]) Start(item T) bool {
	if q.scheduler != nil {
		return q.scheduler.Start(item)
	}
	return q.finisher == nil
}

// Finish is [queue.Finisher.Finish].
func (q *Queue[T]) Finish(item T) {
	if q.finisher != nil {
		q.finisher.Finish(item)
	}
}

// Requeue is [queue.Scheduler.Requeue].
func (q *Queue[T]) Requeue(item T) {
	if q.scheduler == nil {
		panic("queue: Requeue of an item whose Terms are not Ordered")
	}
	q.scheduler.Requeue(item)
}

// Due is [queue.Scheduler.Due].
func (q *Queue[T]) Due() time.Time {
	if q.scheduler == nil {
		return time.Time{}
	}
	return q.scheduler.Due()
}

// Terms is [queue.Scheduler.Terms]. A bare Finisher may hold any item for any other.
func (q *Queue[T]) Terms(item T) queue.Terms {
	if q.scheduler != nil {
		return q.scheduler.Terms(item)
	}
	holds := q.finisher != nil
	return queue.Terms{Limited: holds, Capped: holds, Shared: holds}
}

// RememberUntil is [queue.Rememberer.RememberUntil].
func (q *Queue[T]) RememberUntil() time.Time {
	if q.rememberer == nil {
		return time.Time{}
	}
	return q.rememberer.RememberUntil()
}
