package queue

import "time"

// The interfaces in this file matter only to a [Scheduler] that stands inside
// another queue. A pool never looks for them.

// A Rememberer has state that outlasts its items, such as the starts that count
// against a rate. fair.Over and priority.Over discard an inner queue that is idle,
// and ask a Rememberer first.
type Rememberer interface {
	// RememberUntil is asked when no item is stored or running. It returns the time
	// from which a new queue would behave the same, or the zero time for now.
	RememberUntil() time.Time
}

// An Offerer shows its next item before it counts the item as running. weighted.New
// must see an item's cost before the item starts. From any other queue it pops the
// item and keeps it, and that queue's limits count the item from then on.
type Offerer[T any] interface {
	// PopIf is Pop, if accept is nil or returns true for the item that Pop would
	// return. Otherwise ok is false, declined is true, nothing is spent on the item,
	// and it stays next in order for as long as it is stored and may start.
	PopIf(accept func(T) bool) (item T, ok, declined bool)
}
