// Package fifo provides the first-in, first-out queue.
package fifo

import "github.com/sluice/sluice/internal/ring"

// A Queue pops the oldest item first. It is unbounded, and not safe for
// concurrent use. Push, Pop and Evict take amortized O(1) time.
type Queue[T any] struct{ items ring.Ring[T] }

// New returns an empty queue.
func New[T any]() *Queue[T] { return new(Queue[T]) }

// Push adds item and returns true.
func (q *Queue[T]) Push(item T) bool {
	q.items.PushBack(item)
	return true
}

// Pop removes and returns the oldest item.
func (q *Queue[T]) Pop() (T, bool) { return q.items.PopFront() }

// Len returns the number of items.
func (q *Queue[T]) Len() int { return q.items.Len() }

// Evict removes and returns the oldest item, whatever the newcomer.
func (q *Queue[T]) Evict(T) (victim T, ok bool) { return q.items.PopFront() }

// RemoveFunc removes the items for which remove returns true, in O(n) time.
func (q *Queue[T]) RemoveFunc(remove func(T) bool) { q.items.RemoveFunc(remove) }

// Unbounded returns true: Push never refuses an item.
func (q *Queue[T]) Unbounded() bool { return true }
