package queue

import "time"

// A Scheduler is a [Finisher] that hears of every start, may hold items until a
// time, and tells its owner why it holds them. An item is running from the Pop that
// returns it, or the Start that allows it, until its Finish or Requeue.
//
// An owner uses a Scheduler only if it is the outermost Finisher that [As] finds.
type Scheduler[T any] interface {
	Finisher[T]

	// Attach is called once, on an empty queue, by an owner that will report the
	// end of every running item. A queue that only prefers some items while others
	// run, and so works without Finish too, counts running items from here on.
	//
	// cancelled reports whether a stored item is no longer wanted. The queue may
	// ask at any time, and must then discard the item if the answer is true. It
	// asks before it spends anything on an item, such as a turn or a budget, and
	// before it lets one keep another from starting or from being stored.
	Attach(cancelled func(T) bool)

	// Start counts item, which is not stored, as running, if the queue's limits let
	// it start now. An owner asks when it has a free worker and Pop has nothing, and
	// before it runs an item in its submitter. If Start returns false, nothing has
	// changed. It returns false if item would pass a stored item that a limit is
	// holding back from the same resource.
	Start(item T) bool

	// Requeue is Finish and Push in one step, for a running item whose [Terms] are
	// Ordered. The item goes ahead of the others of its key, and always has room.
	Requeue(item T)

	// Due is asked after Pop has returned false. It returns the earliest time at
	// which Pop may succeed with no other call in between, or the zero time if only
	// a Finish or a Push can change the answer.
	Due() time.Time

	// Terms returns the limits that apply to item, whether or not it is stored or
	// running. It changes nothing.
	Terms(item T) Terms
}

// Terms describe how a [Scheduler] limits one item. A pool uses them to tell which
// waits between tasks are safe. The zero value means that nothing holds the item
// back, and that it holds back no other.
//
// In a queue made of others, a limit may cover only part of a key. In a priority queue
// over serial ones, for example, a key's items are Ordered within each priority.
type Terms struct {
	// Limited is true if the queue limits keys, so the item may be held back on
	// account of its key, if the queue has any limit for that key.
	Limited bool

	// Capped is true if items of the same key may have to wait for this one to end.
	Capped bool

	// Ordered is true if the key's items must run one after another in order of
	// arrival. It implies Limited and Capped.
	Ordered bool

	// Shared is true if items of any key may have to wait for this one to end, as
	// under a common budget.
	Shared bool

	// Timed is true if the item may be held back until a time, as under a rate.
	Timed bool

	// Queued is the most items that Push stores for the item's key, or 0 if the key
	// has no bound of its own.
	Queued int
}

// A Keyer tells whose item it is. A pool then keeps one key from taking all the
// room, and lets a key that is at its bound meet the overflow policy alone.
type Keyer[T any] interface {
	// Key returns the key of item, which must not change. It returns false if the
	// queue does not keep such an item apart by key.
	Key(item T) (key string, ok bool)

	// EvictOwn is like [Evicter.Evict], but the victim has the key of newcomer.
	EvictOwn(newcomer T) (victim T, ok bool)
}
