// Package priority provides a stable priority queue, ordered by an integer or by
// a comparison. While urgent items keep coming, the others may wait for ever.
package priority

// A Queue pops its most urgent item first, and the oldest among equals. It is
// unbounded, and not safe for concurrent use.
//
// Push, Pop and Evict take amortized O(log n) time, and O(1) on a queue from
// [New] that holds no more than 16 different priorities.
type Queue[T any] struct {
	// An item goes to the heap only if its rank has no level, and a level stays
	// while it holds items. So of two equal items, the one in the heap is older.
	levels levels[T]
	n      int
	rank   func(T) int // nil if the heap's comparison decides
	heap   heap[T]
}

// New returns an empty queue that pops the highest priority first. It asks for
// an item's priority when the item is pushed. It panics if priority is nil.
func New[T any](priority func(T) int) *Queue[T] {
	if priority == nil {
		panic("priority: priority function is nil")
	}
	return &Queue[T]{rank: priority}
}

// NewFunc returns an empty queue that pops the smallest item first. As for
// [slices.SortFunc], cmp is negative if a is smaller than b, positive if it is
// larger, and a strict weak ordering. Its answer for two items must not change
// while they are queued. NewFunc panics if cmp is nil.
func NewFunc[T any](cmp func(a, b T) int) *Queue[T] {
	if cmp == nil {
		panic("priority: cmp function is nil")
	}
	return &Queue[T]{heap: heap[T]{cmp: cmp}}
}

// Push adds item and returns true.
func (q *Queue[T]) Push(item T) bool {
	if q.rank == nil {
		q.heap.push(0, item)
		q.n++
		return true
	}
	rank := q.rank(item)
	i, ok := q.levels.guess(rank)
	if !ok {
		i = q.levels.search(rank)
	}
	if i >= 0 {
		q.levels.rings[i].PushBack(item)
		q.levels.occupied |= 1 << (i & (maxLevels - 1))
	} else {
		q.heap.push(rank, item)
	}
	q.n++
	return true
}

// Pop removes and returns the first item in order.
func (q *Queue[T]) Pop() (item T, ok bool) {
	if q.n == 0 {
		return item, false
	}
	q.n--
	if q.heapLeads() {
		return q.heap.take(root), true
	}
	i := q.levels.highest()
	r := &q.levels.rings[i]
	item = r.TakeFront()
	q.levels.vacate(i, r)
	if r.Cap() > smallRing {
		q.levels.release(r)
	}
	return item, true
}

// Peek returns the item that Pop would, and leaves it queued.
func (q *Queue[T]) Peek() (item T, ok bool) {
	switch {
	case q.n == 0:
		return item, false
	case q.heapLeads():
		return q.heap.at(root).item, true
	}
	return *q.levels.rings[q.levels.highest()].At(0), true
}

// heapLeads reports whether the first item in order is in the heap.
func (q *Queue[T]) heapLeads() bool {
	l := &q.levels
	return q.heap.n > 0 && (l.occupied == 0 || q.heap.at(root).rank >= l.ranks[l.highest()])
}

// Len returns the number of items.
func (q *Queue[T]) Len() int { return q.n }

// Evict removes and returns the last item in order, which is the newest of the
// least urgent, if newcomer is strictly more urgent.
func (q *Queue[T]) Evict(newcomer T) (victim T, ok bool) {
	if q.n == 0 {
		return victim, false
	}
	arrival := entry[T]{seq: q.heap.seq + 1, item: newcomer}
	if q.rank != nil {
		arrival.rank = q.rank(newcomer)
	}
	l, i, last := &q.levels, q.levels.lowest(), q.heap.last()
	if q.heap.n > 0 && (l.occupied == 0 || q.heap.at(last).rank < l.ranks[i]) {
		if ok = q.heap.before(&arrival, q.heap.at(last)); ok {
			victim = q.heap.take(last)
		}
	} else if arrival.rank > l.ranks[i] {
		victim, ok = l.rings[i].PopBack()
		l.removed(i)
	}
	if ok {
		q.n--
	}
	return victim, ok
}

// RemoveFunc removes the items for which remove returns true, in O(n) time.
func (q *Queue[T]) RemoveFunc(remove func(T) bool) {
	q.heap.removeFunc(remove)
	q.n = q.heap.n
	for i := range q.levels.rings {
		q.levels.rings[i].RemoveFunc(remove)
		q.levels.removed(i)
		q.n += q.levels.rings[i].Len()
	}
}

// Unbounded returns true: Push never refuses an item.
func (q *Queue[T]) Unbounded() bool { return true }
