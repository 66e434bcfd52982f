// Package adaptive provides a queue that is first-in, first-out in good times,
// and under overload serves the newest items and sheds the stale ones.
//
// An overloaded FIFO makes every item wait behind the whole backlog, until all
// of them are answered too late. Serving the newest first answers as many in
// time as the workers can manage. The price is that the others are dropped, so
// this is a queue for work that loses its value by waiting.
//
// The queue tells overload from a burst by how long the delay lasts. Delay is
// standing once the oldest item's wait has been above [Config.Target] for a whole
// [Config.Interval], and it is gone as soon as no item has waited longer than
// Target.
package adaptive

import (
	"cmp"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/ring"
)

// Config tunes an adaptive queue. The zero value suits requests that take a few
// milliseconds.
type Config struct {
	// Target is the wait that is acceptable for any length of time. The default
	// is 5 ms. Keep it well above the usual wait at the highest healthy load:
	// with few workers, requests that bunch by chance can look like overload.
	Target time.Duration

	// Interval is how long the wait may stay above Target before the delay is
	// standing. Items older than Interval are then stale, so a burst that clears
	// within it loses nothing. The default is 100 ms.
	Interval time.Duration
}

type entry[T any] struct {
	arrival time.Duration
	item    T
}

// A Queue pops the oldest item first, or the newest while delay is standing.
// Only Shed gives stale items up: an owner that never calls it loses nothing.
//
// A Queue is unbounded, and not safe for concurrent use. Push, Pop, Shed and
// Evict take amortized O(1) time and read the clock at most once.
type Queue[T any] struct {
	entries          ring.Ring[entry[T]]
	target, interval time.Duration
	epoch            time.Time // all other times count from here

	// The oldest item's wait is above target from onset+target on, without a
	// break. A wait only falls when the oldest item leaves, so this is kept exact
	// without a timer.
	onset time.Duration
}

// New returns an empty queue. It panics if a field of config is negative.
func New[T any](config Config) *Queue[T] {
	return &Queue[T]{
		target:   setting("Target", config.Target, 5*time.Millisecond),
		interval: setting("Interval", config.Interval, 100*time.Millisecond),
		epoch:    time.Now(),
	}
}

func setting(field string, value, preset time.Duration) time.Duration {
	if value < 0 {
		panic(fmt.Sprintf("adaptive: Config.%s is negative (%v)", field, value))
	}
	return cmp.Or(value, preset)
}

// Push adds item and returns true.
func (q *Queue[T]) Push(item T) bool {
	now := q.now()
	if q.Len() == 0 {
		q.onset = now
	}
	q.entries.PushBack(entry[T]{now, item})
	return true
}

// Pop removes and returns the oldest item, or the newest while delay is standing.
func (q *Queue[T]) Pop() (T, bool) {
	// With a single item there is no choice to make, and no need for the clock.
	if q.Len() > 1 {
		if now := q.now(); !q.standing(now) {
			return q.popOldest(now)
		}
	}
	e, ok := q.entries.PopBack()
	return e.item, ok
}

// Len returns the number of items, the stale ones included.
func (q *Queue[T]) Len() int { return q.entries.Len() }

// Shed removes and returns the oldest item, if delay is standing and the item is
// stale.
func (q *Queue[T]) Shed() (item T, ok bool) {
	if q.Len() > 0 {
		if now := q.now(); q.standing(now) && now-q.entries.At(0).arrival > q.interval {
			return q.popOldest(now)
		}
	}
	return item, false
}

// Evict removes and returns the oldest item, whatever the newcomer.
func (q *Queue[T]) Evict(T) (victim T, ok bool) { return q.popOldest(q.now()) }

// RemoveFunc removes the items for which remove returns true, in O(n) time.
func (q *Queue[T]) RemoveFunc(remove func(T) bool) {
	q.entries.RemoveFunc(func(e entry[T]) bool { return remove(e.item) })
	q.reassess(q.now())
}

// now reads only the monotonic clock, where time.Now reads the wall clock too.
func (q *Queue[T]) now() time.Duration { return time.Since(q.epoch) }

// standing subtracts because the sum of two long settings could overflow.
func (q *Queue[T]) standing(now time.Duration) bool { return now-q.onset-q.target >= q.interval }

func (q *Queue[T]) popOldest(now time.Duration) (T, bool) {
	e, ok := q.entries.PopFront()
	q.reassess(now)
	return e.item, ok
}

// reassess is called when the oldest item may have left.
func (q *Queue[T]) reassess(now time.Duration) {
	if q.Len() == 0 {
		return
	}
	if arrival := q.entries.At(0).arrival; now-arrival <= q.target {
		q.onset = arrival
	}
}

// Unbounded returns true: Push never refuses an item.
func (q *Queue[T]) Unbounded() bool { return true }
