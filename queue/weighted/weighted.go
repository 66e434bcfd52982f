// Package weighted limits the total cost of the items that run at once, such as the
// bytes in flight.
package weighted

import (
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/argument"
	adapter "github.com/sluice/sluice/internal/inner"
	"github.com/sluice/sluice/queue"
)

// A Queue starts items in an inner queue's order, while their costs add up to no more
// than a budget. Once an item is next, nothing passes it, so light items cannot starve a
// heavy one. An item that costs more than the whole budget runs alone.
//
// The inner queue limits, evicts and sheds as it would alone, except that the item which
// waits for the budget is not shed, and is the last to be evicted. A Queue is a
// [queue.Scheduler], so its owner must call Finish. It is not safe for concurrent use,
// and adds O(1) time to a call of the inner queue.
type Queue[T any] struct {
	inner     *adapter.Queue[T]
	unbounded bool
	cost      func(T) int64

	budget, used int64
	running      int

	// The state of one look at the inner queue's next item. A closure would allocate.
	look    func(T) bool
	accept  func(T) bool
	price   int64
	blocked bool // the item does not fit
}

// New returns inner, limited to budget. inner must be empty, and belongs to the Queue
// from then on. cost must give the same answer for an item from its Push to its Finish,
// and a negative answer counts as 0.
//
// New panics if inner or cost is nil, inner is not empty, or budget is not positive.
func New[T any](inner queue.Queue[T], cost func(T) int64, budget int64) *Queue[T] {
	switch {
	case argument.IsNil(inner):
		panic("weighted: inner is nil")
	case inner.Len() != 0:
		panic(fmt.Sprintf("weighted: inner is not empty (length %d)", inner.Len()))
	case cost == nil:
		panic("weighted: cost function is nil")
	case budget <= 0:
		panic(fmt.Sprintf("weighted: budget is not positive (%d)", budget))
	}
	q := &Queue[T]{inner: adapter.New(inner), cost: cost, budget: budget}
	if known, ok := inner.(interface{ Unbounded() bool }); ok {
		q.unbounded = known.Unbounded()
	}
	q.look = func(item T) bool {
		q.price = q.costOf(item)
		q.blocked = !q.fits(q.price)
		return !q.blocked && (q.accept == nil || q.accept(item))
	}
	return q
}

func (q *Queue[T]) costOf(item T) int64 { return max(0, q.cost(item)) }

// fits subtracts because a sum could overflow. While an item above the budget runs,
// the difference is negative, so not even a free item joins it.
func (q *Queue[T]) fits(cost int64) bool { return q.running == 0 || cost <= q.budget-q.used }

func (q *Queue[T]) spend(cost int64) {
	q.used += cost
	q.running++
}

// refund keeps a cost that has changed from spoiling the budget for good.
func (q *Queue[T]) refund(item T) {
	if q.running == 0 {
		panic("weighted: Finish with no unfinished item")
	}
	q.used = max(0, q.used-q.costOf(item))
	if q.running--; q.running == 0 {
		q.used = 0
	}
}

// Push adds item, unless the inner queue refuses it.
func (q *Queue[T]) Push(item T) bool { return q.inner.Push(item) }

// Pop removes and returns the inner queue's next item, if the budget allows.
func (q *Queue[T]) Pop() (T, bool) {
	item, ok, _ := q.PopIf(nil)
	return item, ok
}

// PopIf is [queue.Offerer.PopIf].
func (q *Queue[T]) PopIf(accept func(T) bool) (item T, ok, declined bool) {
	q.accept, q.blocked = accept, false
	item, ok, declined = q.inner.PopIf(q.look)
	q.accept = nil
	if ok {
		q.spend(q.price)
	}
	return item, ok, declined && !q.blocked
}

// Start counts item as running, if the inner queue agrees and the budget has room both
// for item and for the stored item that is next.
func (q *Queue[T]) Start(item T) bool {
	cost := q.costOf(item)
	if !q.fits(cost) {
		return false
	}
	if q.inner.Len() > 0 {
		_, _, waits := q.PopIf(func(T) bool { return false })
		if q.blocked || waits && cost > q.budget-q.used-q.price {
			return false
		}
	}
	if !q.inner.Start(item) {
		return false
	}
	q.spend(cost)
	return true
}

// Finish returns the item's cost to the budget. It panics if no item is running.
func (q *Queue[T]) Finish(item T) {
	q.refund(item)
	q.inner.Finish(item)
}

// Requeue is [queue.Scheduler.Requeue].
func (q *Queue[T]) Requeue(item T) {
	q.refund(item)
	q.inner.Requeue(item)
}

// Due is the inner queue's, unless the next item waits for the budget.
func (q *Queue[T]) Due() time.Time {
	if q.blocked {
		return time.Time{}
	}
	return q.inner.Due()
}

// Terms are the inner queue's, and Shared.
func (q *Queue[T]) Terms(item T) queue.Terms {
	terms := q.inner.Terms(item)
	terms.Shared = true
	return terms
}

// Attach is [queue.Scheduler.Attach].
func (q *Queue[T]) Attach(cancelled func(T) bool) { q.inner.Attach(cancelled) }

// Len returns the number of items stored, whether or not they may start.
func (q *Queue[T]) Len() int { return q.inner.Len() }

// Unbounded reports whether the inner queue is known never to refuse an item.
func (q *Queue[T]) Unbounded() bool { return q.unbounded }

// RemoveFunc removes the items for which remove returns true.
func (q *Queue[T]) RemoveFunc(remove func(T) bool) { q.inner.RemoveFunc(remove) }

// Evict removes and returns the inner queue's victim, if it names one.
func (q *Queue[T]) Evict(newcomer T) (victim T, ok bool) { return q.inner.Evict(newcomer) }

// Shed removes and returns an item that the inner queue has given up on, if any.
func (q *Queue[T]) Shed() (T, bool) { return q.inner.Shed() }

// Key returns the item's key, if the inner queue is a [queue.Keyer].
func (q *Queue[T]) Key(item T) (key string, ok bool) { return q.inner.Key(item) }

// EvictOwn is [queue.Keyer.EvictOwn].
func (q *Queue[T]) EvictOwn(newcomer T) (victim T, ok bool) { return q.inner.EvictOwn(newcomer) }

// RememberUntil is [queue.Rememberer.RememberUntil].
func (q *Queue[T]) RememberUntil() time.Time { return q.inner.RememberUntil() }
