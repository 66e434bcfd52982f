package godsqueue

import (
	"slices"

	"github.com/emirpasic/gods/queues"
	"github.com/emirpasic/gods/queues/arrayqueue"
)

// A guard works around two faults of gods v1.18.1, by storing a box in place of
// a value:
//
//   - The circular buffer does not move past a nil value. It returns that nil for
//     every later value, and those are lost. The buffer is recognized by its Full
//     method, which a type that embeds it has too.
//   - The array queue leaves copies of values beyond its end, which keeps them
//     alive after they have left. A box is emptied when its value leaves.
//
// Everything else is stored as it is, because a comparator may look at it.
type guard struct {
	queue          queues.Queue
	boxNil, boxAll bool
}

type box struct{ value any }

func newGuard(q queues.Queue) guard {
	g := guard{queue: q}
	_, g.boxNil = q.(limited)
	_, g.boxAll = q.(*arrayqueue.Queue)
	if !g.boxNil && !g.boxAll {
		return g
	}
	if values := q.Values(); slices.ContainsFunc(values, g.needsBox) {
		q.Clear()
		for _, value := range values {
			g.enqueue(value)
		}
	}
	return g
}

func (g guard) needsBox(value any) bool {
	_, boxed := value.(*box)
	return g.boxAll && !boxed || g.boxNil && value == nil
}

func (g guard) enqueue(value any) {
	if g.needsBox(value) {
		value = &box{value}
	}
	g.queue.Enqueue(value)
}

func (g guard) dequeue() (any, bool) {
	value, ok := g.queue.Dequeue()
	if b, boxed := value.(*box); boxed {
		value, b.value = b.value, nil
	}
	return value, ok
}
