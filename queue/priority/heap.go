package priority

import (
	"math/bits"
	"slices"

	"github.com/sluice/sluice/internal/ring"
)

// An entry is an item with what is needed to order it.
type entry[T any] struct {
	rank int    // higher leaves first
	seq  uint64 // order of arrival, which breaks ties
	item T
}

// A heap is a min-max heap, which reaches both ends of the order in O(log n)
// time: Pop needs the first entry and Evict the last.
//
// It is a binary tree laid out in a slice. An entry at an even depth comes
// before all its descendants, and one at an odd depth comes after them.
//
// gods' heap and container/heap box each item, and reach only one end.
type heap[T any] struct {
	entries []entry[T]
	cmp     func(a, b T) int // orders entries of equal rank; may be nil
	seq     uint64
}

// before reports whether a leaves before b. No two entries tie.
func (h *heap[T]) before(a, b *entry[T]) bool {
	if a.rank != b.rank {
		return a.rank > b.rank
	}
	if h.cmp != nil {
		if c := h.cmp(a.item, b.item); c != 0 {
			return c < 0
		}
	}
	return a.seq < b.seq
}

// early reports whether the entry at i comes before its descendants.
func early(i int) bool { return bits.Len(uint(i+1))%2 == 1 }

func (h *heap[T]) push(rank int, item T) {
	h.seq++
	h.entries = append(h.entries, entry[T]{rank, h.seq, item})
	h.up(len(h.entries) - 1)
}

// last returns the index of the entry that leaves last. The heap is not empty.
func (h *heap[T]) last() int {
	if len(h.entries) > 2 && h.before(&h.entries[1], &h.entries[2]) {
		return 2
	}
	return min(1, len(h.entries)-1)
}

// take removes the item at i, which is either 0 or h.last().
func (h *heap[T]) take(i int) T {
	n := len(h.entries) - 1
	item := h.entries[i].item
	h.entries[i] = h.entries[n]
	h.entries[n] = entry[T]{}
	h.entries = h.entries[:n]
	h.down(i)
	h.shrink()
	return item
}

func (h *heap[T]) removeFunc(remove func(T) bool) {
	h.entries = slices.DeleteFunc(h.entries, func(e entry[T]) bool { return remove(e.item) })
	for i := len(h.entries)/2 - 1; i >= 0; i-- {
		h.down(i)
	}
	h.shrink()
}

// shrink gives back the memory of a burst.
func (h *heap[T]) shrink() {
	if cap(h.entries) > max(2*ring.Keep, 4*len(h.entries)) {
		h.entries = slices.Clone(h.entries)
	}
}

// up moves a new leaf to its place. One comparison with its parent settles
// whether it belongs to the even depths or the odd ones, and it climbs those.
func (h *heap[T]) up(i int) {
	if i == 0 {
		return
	}
	e, first := h.entries, early(i)
	if parent := (i - 1) / 2; h.before(&e[parent], &e[i]) == first {
		e[i], e[parent] = e[parent], e[i]
		i, first = parent, !first
	}
	for i > 2 {
		grandparent := (i - 3) / 4
		if h.before(&e[i], &e[grandparent]) != first {
			return
		}
		e[i], e[grandparent] = e[grandparent], e[i]
		i = grandparent
	}
}

// down moves the entry at i to its place, given that both its subtrees are heaps.
func (h *heap[T]) down(i int) {
	e, first := h.entries, early(i)
	for 2*i+1 < len(e) {
		// The most extreme descendant is a grandchild, or a child that has no
		// children: those are the indexes from len(e)/2 on.
		best := i
		for c := max(2*i+1, len(e)/2); c < min(2*i+3, len(e)); c++ {
			if h.before(&e[c], &e[best]) == first {
				best = c
			}
		}
		for g := 4*i + 3; g < min(4*i+7, len(e)); g++ {
			if h.before(&e[g], &e[best]) == first {
				best = g
			}
		}
		if best == i {
			return
		}
		e[i], e[best] = e[best], e[i]
		if parent := (best - 1) / 2; parent != i && h.before(&e[parent], &e[best]) == first {
			e[best], e[parent] = e[parent], e[best]
		}
		i = best
	}
}
