// Package bounded gives any queue a capacity: as a plain wrapper for a pool, or
// as a blocking queue that goroutines share.
package bounded

import (
	"fmt"

	"github.com/sluice/sluice/internal/argument"
	"github.com/sluice/sluice/queue"
)

// A Queue is an inner queue that refuses items beyond a capacity. Its order and
// its optional capabilities, which [queue.As] finds, are the inner queue's. It
// is not safe for concurrent use.
type Queue[T any] struct {
	inner    queue.Queue[T]
	capacity int
}

// New returns inner, bounded at capacity items. Nothing is allocated ahead. In a
// pool, capacity 0 means direct hand-off: a task is accepted only if a worker
// can start it.
//
// New panics if inner is nil or capacity is negative.
func New[T any](inner queue.Queue[T], capacity int) *Queue[T] {
	if argument.IsNil(inner) {
		panic("bounded: inner is nil")
	}
	if capacity < 0 {
		panic(fmt.Sprintf("bounded: capacity is negative (%d)", capacity))
	}
	return &Queue[T]{inner, capacity}
}

// Push adds item, unless the queue is at its capacity or the inner one refuses.
func (q *Queue[T]) Push(item T) bool { return q.inner.Len() < q.capacity && q.inner.Push(item) }

// Pop removes and returns the inner queue's next item.
func (q *Queue[T]) Pop() (T, bool) { return q.inner.Pop() }

// Len returns the number of items.
func (q *Queue[T]) Len() int { return q.inner.Len() }

// Cap returns the capacity.
func (q *Queue[T]) Cap() int { return q.capacity }

// Unwrap returns the inner queue.
func (q *Queue[T]) Unwrap() queue.Queue[T] { return q.inner }
