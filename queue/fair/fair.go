// Package fair provides queues that share workers between keys, so that one tenant
// cannot starve the rest, and that can limit each key.
//
// The next item is of the key with the fewest running for its weight. Keys that tie
// take turns: they stand in a line, which a new key joins at the back, and the key
// at the front gives up its items until it has used its weight and goes to the back.
// A cancelled item uses no turn. A key with nothing stored or running is forgotten,
// once its rate has recovered.
//
// Each queue here has the methods of [queue.Queue], [queue.Scheduler], [queue.Keyer],
// [queue.Offerer] and [queue.Rememberer], and Unbounded. None is safe for concurrent
// use. A call takes amortized O(log keys) time, but RemoveFunc visits every item, and
// a Push for a key at its bound may look through that key's items for cancelled ones.
//
// Running items are counted once Attach has been called, as a pool does. An owner
// that does not call it gets plain turns, and needs Finish only for a serial queue, a
// Running limit or an inner [queue.Finisher].
package fair

import (
	"golang.org/x/time/rate"

	"github.com/sluice/sluice/internal/lanes"
	"github.com/sluice/sluice/queue"
)

// Config tunes a fair queue. The zero value gives every key the same share, and no
// limits.
type Config struct {
	// Weight returns the key's share of the workers, and the number of pops in one of
	// its turns. It is asked when a turn begins, or when a new key's first item starts
	// without being stored. An answer below 1 counts as 1, as does a nil Weight.
	Weight func(key string) int

	// Limits returns the limits of key. It is asked when the key appears, and the
	// answer holds until the key is forgotten. Terms asks too, about a key that is not
	// there. If Limits is nil, there are none.
	Limits func(key string) Limits
}

// Limits are the limits of one key. A field that is zero or negative sets no limit.
type Limits struct {
	// Running is the most items that run at once. On a serial queue it is always 1.
	Running int

	// Queued is the most items that wait. Push refuses any more.
	Queued int

	// Rate is the most starts a second, on average.
	Rate rate.Limit

	// Burst is the most starts that Rate allows at one time. The default is 1.
	Burst int
}

type set[T any] = lanes.Set[T]

// A Queue shares workers between keys, and pops each key's items oldest first.
type Queue[T any] struct{ set[T] }

// New returns an empty queue whose items are grouped by key, which must give the same
// answer for an item from its Push to its Finish. New panics if key is nil.
func New[T any](key func(T) string, config Config) *Queue[T] {
	q := new(Queue[T])
	lanes.Init(&q.set, describe(key, config))
	return q
}

// Evict removes and returns the newest item of the key that holds most, even if that
// is the newcomer's own key. Of several such keys it takes the newcomer's, so that no
// key gets ahead at the cost of an equal, and otherwise the one whose number of items
// changed last. A key at its Queued limit always loses its own item.
func (q *Queue[T]) Evict(newcomer T) (victim T, ok bool) { return lanes.Evict(&q.set, newcomer) }

// A Serial is a fair queue that lets out one item of a key at a time: in a pool,
// each key's tasks run strictly in order, and different keys run in parallel.
//
// A key stands aside from the start of its item until the Finish. It then returns
// to the front of the line if its turn has pops left, and otherwise to the back.
// Finish panics if the key has no unfinished item. A Serial has no victim to evict.
type Serial[T any] struct{ set[T] }

// NewSerial is like [New], but returns a serial queue.
func NewSerial[T any](key func(T) string, config Config) *Serial[T] {
	q, c := new(Serial[T]), describe(key, config)
	c.Serial = true
	lanes.Init(&q.set, c)
	return q
}

// A Nested is a fair queue in which each key has an inner queue of its own.
//
// While a key is held back by a budget, as in package weighted, each Pop that finds
// nothing else asks that key again, in case its next item has been cancelled.
type Nested[T any] struct{ set[T] }

// Over is like [New], but keeps each key's items in the queue that inner returns. That
// queue orders, limits, evicts and sheds them as it would alone.
//
// inner must return a new, empty queue. It is called whenever a key appears or is asked
// about in Terms, since a key that is forgotten loses its queue. Over panics if key or
// inner is nil.
func Over[T any](key func(T) string, config Config, inner func(key string) queue.Queue[T]) *Nested[T] {
	q, c := new(Nested[T]), describe(key, config)
	if inner == nil {
		panic("fair: inner function is nil")
	}
	c.Inner = func(key string, _ int) queue.Queue[T] { return inner(key) }
	lanes.Init(&q.set, c)
	return q
}

// Evict chooses a key as [Queue.Evict] does, and lets its inner queue name the victim.
// If that has none, up to 15 more keys that hold more than the newcomer's are asked,
// and then the newcomer's own.
func (q *Nested[T]) Evict(newcomer T) (victim T, ok bool) { return lanes.Evict(&q.set, newcomer) }

// Shed removes and returns an item that an inner queue has given up on. It always asks
// the key that goes next and one that has just refused an item. It asks the others in
// rotation, up to 256 in a millisecond.
func (q *Nested[T]) Shed() (T, bool) { return lanes.Shed(&q.set) }

func describe[T any](key func(T) string, config Config) lanes.Config[T] {
	if key == nil {
		panic("fair: key function is nil")
	}
	c := lanes.Config[T]{Key: key, Weight: config.Weight, NewBucket: func() lanes.Bucket { return new(bucket) }}
	if config.Limits != nil {
		c.Limits = func(key string) lanes.Limits {
			limits := config.Limits(key)
			if limits.Rate >= rate.Inf {
				limits.Rate = 0
			}
			return lanes.Limits{Running: limits.Running, Queued: limits.Queued, Rate: float64(limits.Rate), Burst: limits.Burst}
		}
	}
	return c
}
