package recipes

import (
	"math/rand/v2"
	"slices"
)

// A Lottery pops its items in random order.
type Lottery[T any] struct{ items []T }

// Push adds item. There is always room.
func (q *Lottery[T]) Push(item T) bool {
	q.items = append(q.items, item)
	return true
}

// Pop removes and returns any item.
func (q *Lottery[T]) Pop() (item T, ok bool) {
	n := len(q.items)
	if n == 0 {
		return item, false
	}
	i := rand.IntN(n)
	item, q.items[i] = q.items[i], q.items[n-1]
	q.items = slices.Delete(q.items, n-1, n) // clears the slot, so nothing is kept alive
	return item, true
}

// Len returns the number of items.
func (q *Lottery[T]) Len() int { return len(q.items) }

// Evict gives up any item, whatever the newcomer.
func (q *Lottery[T]) Evict(T) (victim T, ok bool) { return q.Pop() }

// RemoveFunc removes the items for which remove returns true.
func (q *Lottery[T]) RemoveFunc(remove func(T) bool) {
	q.items = slices.DeleteFunc(q.items, remove)
}
