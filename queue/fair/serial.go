package fair

import "fmt"

// A Serial is a fair queue that lets out one item of a key at a time: in a pool,
// each key's tasks run strictly in order, and different keys run in parallel.
//
// A key stands aside from the Pop of its item until the Finish. It then returns
// to the front of the line if its turn has pops left, and otherwise to the back.
//
// A Serial is unbounded, has no victim to evict, and is not safe for concurrent
// use. Push, Pop and Finish take amortized O(1) time, however many keys there
// are.
type Serial[T any] struct {
	turns turns[T]
	aside list[T] // the lanes that are busy, empty or not
}

// NewSerial returns an empty queue whose items are grouped by key, which must
// give the same answer for an item from its Push to its Finish. NewSerial panics
// if key is nil.
func NewSerial[T any](key func(T) string, config Config) *Serial[T] {
	return &Serial[T]{turns: newTurns(key, config)}
}

// Push adds item and returns true.
func (q *Serial[T]) Push(item T) bool {
	q.turns.push(item)
	return true
}

// Pop removes and returns the oldest item of the key whose turn it is. It
// returns false if every key that has items is waiting for a Finish.
func (q *Serial[T]) Pop() (T, bool) {
	item, l := q.turns.pop()
	if l == nil {
		return item, false
	}
	l.busy = true
	q.aside.pushBack(&l.inLine)
	return item, true
}

// Finish reports that item, which Pop returned, has ended, so that the next one
// of its key may start. It panics if the key has no unfinished item: the key
// that was meant would otherwise be stuck for ever.
func (q *Serial[T]) Finish(item T) {
	key := q.turns.key(item)
	l := q.turns.lanes.find(key)
	if l == nil || !l.busy {
		panic(fmt.Sprintf("fair: Finish for key %q, which has no unfinished item", key))
	}
	l.busy = false
	q.aside.remove(&l.inLine)
	q.turns.rejoin(l)
}

// Len returns the number of items stored, whether or not they may start.
func (q *Serial[T]) Len() int { return q.turns.n }

// RemoveFunc removes the items for which remove returns true, in time linear in
// the stored and the unfinished items. It goes along the line and then through
// the keys that stand aside, and meets each key's items oldest first.
func (q *Serial[T]) RemoveFunc(remove func(T) bool) {
	for l := range q.turns.line.all {
		q.turns.removeFrom(l, remove)
		q.turns.dropIfEmpty(l)
	}
	for l := range q.aside.all {
		q.turns.removeFrom(l, remove)
	}
}
