// Package ring provides the double-ended queue under the built-in strategies.
//
// It stands in for gods' containers, which box every item: their list queue
// costs about 50 ns and two allocations for a push and a pop, more than the
// pool's whole budget for a task, and their array queue pops in linear time.
package ring

// Keep is the capacity below which a ring does not shrink, so that a queue of
// the pool's default size can fill and drain without allocating.
const Keep = 4096

// A Ring is a double-ended queue. The zero value is empty and ready to use.
// Operations at either end take amortized O(1) time.
type Ring[T any] struct {
	// The items are buf[head], buf[head+1], ... modulo len(buf), which is zero
	// or a power of two. Every other element is the zero value.
	buf  []T
	head int
	n    int
}

// Len returns the number of items.
func (r *Ring[T]) Len() int { return r.n }

// Cap returns the number of items that fit before the ring grows.
func (r *Ring[T]) Cap() int { return len(r.buf) }

// At returns the place of the item i steps from the front. It is valid until
// the ring next changes.
func (r *Ring[T]) At(i int) *T { return &r.buf[(r.head+i)&(len(r.buf)-1)] }

// PushBack adds item at the back.
func (r *Ring[T]) PushBack(item T) {
	if r.n == len(r.buf) {
		r.resize(max(1, 2*r.n))
	}
	r.buf[(r.head+r.n)&(len(r.buf)-1)] = item // with At, PushBack would not be inlined
	r.n++
}

// PushFront adds item at the front.
func (r *Ring[T]) PushFront(item T) {
	if r.n == len(r.buf) {
		r.resize(max(1, 2*r.n))
	}
	r.head = (r.head - 1) & (len(r.buf) - 1)
	r.buf[r.head] = item
	r.n++
}

// PopFront removes and returns the oldest item, if there is one.
func (r *Ring[T]) PopFront() (item T, ok bool) {
	if r.n == 0 {
		return item, false
	}
	item = r.TakeFront()
	r.Shrink()
	return item, true
}

// TakeFront is PopFront for a ring that is not empty, and small enough to be inlined.
// The caller must call Shrink afterwards.
func (r *Ring[T]) TakeFront() (item T) {
	item, r.buf[r.head] = r.buf[r.head], item
	r.head = (r.head + 1) & (len(r.buf) - 1)
	r.n--
	return item
}

// PopBack removes and returns the newest item, if there is one.
func (r *Ring[T]) PopBack() (item T, ok bool) {
	if r.n == 0 {
		return item, false
	}
	r.n--
	place := r.At(r.n)
	item, *place = *place, item
	r.Shrink()
	return item, true
}

// RemoveFunc removes the items for which remove returns true, in O(n) time. It
// asks once about each, oldest first, and moves nothing if there are none.
func (r *Ring[T]) RemoveFunc(remove func(T) bool) {
	first := 0
	for first < r.n && !remove(*r.At(first)) {
		first++
	}
	if first == r.n {
		return
	}
	for i := range r.n {
		if item, _ := r.PopFront(); i < first || i > first && !remove(item) {
			r.PushBack(item)
		}
	}
}

// Shrink gives back the memory of a burst. Waiting until three quarters are
// unused keeps the cost of resizing amortized.
func (r *Ring[T]) Shrink() {
	if len(r.buf) > max(Keep, 4*r.n) {
		r.resize(len(r.buf) / 2)
	}
}

func (r *Ring[T]) resize(size int) {
	buf := make([]T, size)
	copied := copy(buf[:r.n], r.buf[r.head:])
	copy(buf[copied:r.n], r.buf)
	r.buf, r.head = buf, 0
}
