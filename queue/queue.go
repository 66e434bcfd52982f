// Package queue defines what a pool needs from a queue: three methods, and a
// few optional capabilities.
//
// A queue is plain storage. It belongs to one owner, such as a pool, which
// serializes the calls and does all the waiting, so an implementation needs no
// locks. The owner may hold a lock during a call: a queue must not block, call
// back into its owner or call [runtime.Goexit].
//
// The subpackages hold the built-in strategies, and queuetest checks any
// implementation against the rules written here.
package queue

// A Queue stores items and decides the order in which they leave.
//
// Each item that Push accepts leaves exactly once: through Pop or through one of
// the optional capabilities. The queue keeps no reference to an item that has
// left.
type Queue[T any] interface {
	// Push adds item. It returns false if there is no room, and then nothing
	// has changed.
	Push(item T) bool

	// Pop removes and returns the next item. It returns false only if the queue
	// is empty or, for a [Finisher], if nothing may start yet.
	Pop() (T, bool)

	// Len returns the number of items stored.
	Len() int
}

// An Evicter can give up an item to make room for another.
type Evicter[T any] interface {
	// Evict removes and returns the item that the queue would sooner lose than
	// newcomer. It does not add newcomer. If it returns false, nothing has
	// changed.
	Evict(newcomer T) (victim T, ok bool)
}

// A Remover can take out items wherever they stand. A pool uses it to clear
// away cancelled tasks, many at a time, so a call may take linear time.
type Remover[T any] interface {
	// RemoveFunc removes every item for which remove returns true, and leaves
	// the order of the others as it was.
	RemoveFunc(remove func(T) bool)
}

// A Shedder gives up on items of its own accord, for example when they have
// waited too long. A pool asks before each Pop and before it calls the queue
// full.
type Shedder[T any] interface {
	// Shed removes and returns one item that the queue has given up on, or
	// returns false if there is none. Until then the item counts in Len, and Pop
	// may still return it.
	Shed() (T, bool)
}

// A Finisher may hold items back while others run. When every item that Pop
// returned has been finished, Pop must succeed unless the queue is empty, or is
// a [Scheduler] that names a time in Due.
//
// A pool knows nothing of why a bare Finisher holds an item back, so every task
// goes through the queue and no task may wait for another. A [Scheduler] lifts
// both restrictions.
type Finisher[T any] interface {
	Remover[T]

	// Finish is called once for each item that Pop returned, when that item has
	// ended. It is not called for items that left in another way.
	Finish(item T)
}

// As looks for the capability C in q, and then in the queues that q wraps. A
// wrapper exposes its inner queue with the method
//
//	Unwrap() Queue[T]
//
// The outermost queue that implements C wins. Calls on an inner queue go around
// its wrappers, so a wrapper that keeps a count of its own must implement the
// capabilities itself.
func As[C, T any](q Queue[T]) (capability C, ok bool) {
	for {
		if capability, ok = q.(C); ok {
			return capability, true
		}
		wrapper, ok := q.(interface{ Unwrap() Queue[T] })
		if !ok {
			return capability, false
		}
		q = wrapper.Unwrap()
	}
}
