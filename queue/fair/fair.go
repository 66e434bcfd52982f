// Package fair provides queues in which keys take turns, so that one tenant
// cannot starve the rest.
//
// The keys that have items stand in a line, which a new key joins at the back.
// The key at the front gives up its items, oldest first, until it has used its
// weight and goes to the back, or has none left and is forgotten. Turns count
// items, not the time that they take.
package fair

// Config tunes a fair queue. The zero value gives every key the same share.
type Config struct {
	// Weight returns the number of pops in one turn of key. It is asked at the
	// first pop of each turn, and an answer below 1 counts as 1. If Weight is
	// nil, every turn is one pop.
	Weight func(key string) int
}

// A Queue pops from its keys in turn. It is unbounded, and not safe for
// concurrent use. Push, Pop and Evict take amortized O(1) time, however many
// keys there are.
type Queue[T any] struct {
	turns turns[T]
	sizes sizes[T]
}

// New returns an empty queue whose items are grouped by key. It panics if key is
// nil.
func New[T any](key func(T) string, config Config) *Queue[T] {
	return &Queue[T]{turns: newTurns(key, config)}
}

// Push adds item and returns true.
func (q *Queue[T]) Push(item T) bool {
	l := q.turns.push(item)
	q.sizes.move(l, l.items.Len()-1)
	return true
}

// Pop removes and returns the oldest item of the key whose turn it is.
func (q *Queue[T]) Pop() (T, bool) {
	item, l := q.turns.pop()
	if l == nil {
		return item, false
	}
	q.sizes.move(l, l.items.Len()+1)
	q.turns.rejoin(l)
	return item, true
}

// Len returns the number of items.
func (q *Queue[T]) Len() int { return q.turns.n }

// Evict removes and returns the newest item of the key that holds most, even if
// that is the newcomer's own key. Of several such keys it takes the newcomer's,
// so that no key gets ahead at the cost of an equal, and otherwise the one whose
// number of items changed last.
func (q *Queue[T]) Evict(newcomer T) (victim T, ok bool) {
	l := q.sizes.largest()
	if l == nil {
		return victim, false
	}
	size := l.items.Len()
	if own := q.turns.lanes.find(q.turns.key(newcomer)); own != nil && own.items.Len() == size {
		l = own
	}
	victim, ok = l.items.PopBack()
	q.turns.n--
	q.sizes.move(l, size)
	q.turns.dropIfEmpty(l)
	return victim, ok
}

// RemoveFunc removes the items for which remove returns true, in O(n) time. It
// goes along the line, and a key that still has items keeps its place.
func (q *Queue[T]) RemoveFunc(remove func(T) bool) {
	for l := range q.turns.line.all {
		size := l.items.Len()
		q.turns.removeFrom(l, remove)
		q.sizes.move(l, size)
		q.turns.dropIfEmpty(l)
	}
}
