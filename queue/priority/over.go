package priority

import (
	"github.com/sluice/sluice/internal/lanes"
	"github.com/sluice/sluice/queue"
)

type set[T any] = lanes.Set[T]

// A Nested is a priority queue in which each priority has an inner queue of its own.
// It pops from the highest priority that has an item which may start, so lower ones
// run while a higher one is held back.
//
// It has the methods of [queue.Queue], [queue.Scheduler], [queue.Offerer] and
// [queue.Rememberer], and those of [queue.Keyer], which the inner queues answer. If
// they are Finishers, its owner must call Finish. It is not safe for concurrent use,
// and adds amortized O(log priorities) time to a call of an inner queue.
type Nested[T any] struct{ set[T] }

// Over returns an empty queue that keeps the items of each priority in the queue that
// inner returns. That queue orders, limits, evicts and sheds them as it would alone: a
// key's limits in a fair queue count its items of that priority only.
//
// priority must give the same answer for an item from its Push to its Finish. inner
// must return a new, empty queue. It may be called again for a priority that has been
// idle, since only 16 idle queues are kept. Over panics if priority or inner is nil.
func Over[T any](priority func(T) int, inner func(priority int) queue.Queue[T]) *Nested[T] {
	if priority == nil {
		panic("priority: priority function is nil")
	}
	if inner == nil {
		panic("priority: inner function is nil")
	}
	q := new(Nested[T])
	lanes.Init(&q.set, lanes.Config[T]{
		Level: priority,
		Inner: func(_ string, level int) queue.Queue[T] { return inner(level) },
	})
	return q
}

// Evict removes and returns the victim that an inner queue names. It asks up to 16
// priorities below the newcomer's, lowest first, and then the newcomer's own. If that
// one is full, it asks no other.
func (q *Nested[T]) Evict(newcomer T) (victim T, ok bool) { return lanes.Evict(&q.set, newcomer) }

// Shed removes and returns an item that an inner queue has given up on. It always asks
// the priority that goes next and one that has just refused an item. It asks the others
// in rotation, up to 256 in a millisecond.
func (q *Nested[T]) Shed() (T, bool) { return lanes.Shed(&q.set) }
