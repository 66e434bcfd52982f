package lanes

import "slices"

// A rank orders the values in a heap: by major, and then by minor.
type rank struct {
	major float64
	minor int64
}

func (a rank) before(b rank) bool {
	return a.major < b.major || a.major == b.major && a.minor < b.minor
}

// A seat is a value's place in at most one heap.
type seat[V any] struct {
	heap  *heap[V]
	index int
}

type entry[V any] struct {
	rank
	seat  *seat[V]
	value *V
}

// A heap is a binary min-heap from which any value can leave in O(log n) time.
// With container/heap each comparison and swap would be a call through an interface.
type heap[V any] struct{ entries []entry[V] }

func (h *heap[V]) len() int { return len(h.entries) }

// first returns the least entry of a heap that is not empty.
func (h *heap[V]) first() *entry[V] { return &h.entries[0] }

// push adds value through its seat, which is in no heap.
func (h *heap[V]) push(s *seat[V], value *V, r rank) {
	s.heap = h
	h.entries = append(h.entries, entry[V]{r, s, value})
	if s.index = len(h.entries) - 1; s.index > 0 {
		h.place(s.index, entry[V]{r, s, value})
	}
}

// leave takes the seat out of its heap, if it is in one.
func (s *seat[V]) leave() {
	if s.heap != nil {
		s.heap.remove(s)
	}
}

func (h *heap[V]) remove(s *seat[V]) {
	s.heap = nil
	n := len(h.entries) - 1
	last := h.entries[n]
	h.entries[n] = entry[V]{}
	h.entries = h.entries[:n]
	if s.index < n {
		h.place(s.index, last)
	}
	if cap(h.entries) > max(keepLanes, 4*n) {
		h.entries = slices.Clone(h.entries)
	}
}

// place puts e where it belongs, given that the index i is free.
func (h *heap[V]) place(i int, e entry[V]) {
	entries := h.entries
	fill := func(from int) {
		entries[i] = entries[from]
		entries[i].seat.index = i
		i = from
	}
	for i > 0 && e.before(entries[(i-1)/2].rank) {
		fill((i - 1) / 2)
	}
	for child := 2*i + 1; child < len(entries); child = 2*i + 1 {
		if child+1 < len(entries) && entries[child+1].before(entries[child].rank) {
			child++
		}
		if !entries[child].before(e.rank) {
			break
		}
		fill(child)
	}
	entries[i] = e
	e.seat.index = i
}
