// Package godsqueue makes a strategy of any queue or stack from
// github.com/emirpasic/gods.
//
// Order and cost are the container's. Most items cost an allocation or two,
// gods' array queue pops in linear time, and its priority queue does not keep
// ties in order. The containers can only give up their next item, so there is no
// victim to evict, and in a pool a cancelled task holds its place until its turn.
package godsqueue

import (
	"fmt"
	"reflect"

	"github.com/emirpasic/gods/containers"
	"github.com/emirpasic/gods/queues"
	"github.com/emirpasic/gods/stacks"

	"github.com/sluice/sluice/internal/argument"
)

// limited is implemented by a container with a capacity of its own.
type limited interface{ Full() bool }

// A Queue keeps items of type T in a gods container. It is not safe for
// concurrent use.
//
// The Queue owns the container, which nothing else may use. Values that are
// already in it become its first items, and must have type T.
type Queue[T any] struct {
	container containers.Container
	put       func(any)
	take      func() (any, bool)
}

// FromQueue returns a Queue that stores its items in q. A comparator of q is
// given values of type T. FromQueue panics if q is nil.
func FromQueue[T any](q queues.Queue) *Queue[T] {
	if argument.IsNil(q) {
		panic("godsqueue: queue q is nil")
	}
	g := newGuard(q)
	return &Queue[T]{q, g.enqueue, g.dequeue}
}

// FromStack returns a Queue that stores its items in s. It panics if s is nil.
func FromStack[T any](s stacks.Stack) *Queue[T] {
	if argument.IsNil(s) {
		panic("godsqueue: stack s is nil")
	}
	return &Queue[T]{s, s.Push, s.Pop}
}

// Push adds item, unless the container has a method Full that returns true. So
// a circular buffer refuses a new item, and never overwrites an old one.
func (q *Queue[T]) Push(item T) bool {
	if c, ok := q.container.(limited); ok && c.Full() {
		return false
	}
	q.put(item)
	return true
}

// Pop removes and returns the container's next item. It panics if that is not a
// T, which only a value that did not come through Push can cause.
func (q *Queue[T]) Pop() (item T, ok bool) {
	value, ok := q.take()
	// If T is an interface type, nil is a good item that no assertion matches.
	if !ok || value == nil && any(item) == nil {
		return item, ok
	}
	if item, ok = value.(T); !ok {
		panic(fmt.Sprintf("godsqueue: the container holds a value of type %T, not %v", value, reflect.TypeFor[T]()))
	}
	return item, true
}

// Len returns the number of items.
func (q *Queue[T]) Len() int { return q.container.Size() }

// Unbounded reports whether Push never refuses an item, which is so unless the
// container has a method Full.
func (q *Queue[T]) Unbounded() bool {
	_, fills := q.container.(limited)
	return !fills
}
