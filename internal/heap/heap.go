// Package heap provides a priority heap from which any value can be removed, or
// moved, in O(log n) time. Unlike in container/heap the keys lie side by side, so
// a comparison follows no pointer and calls no method.
package heap

// A Key orders a value: by First, then Second, then Third, the lowest first.
type Key struct{ First, Second, Third int64 }

func (k *Key) before(o *Key) bool {
	switch {
	case k.First != o.First:
		return k.First < o.First
	case k.Second != o.Second:
		return k.Second < o.Second
	}
	return k.Third < o.Third
}

// A Node is a value's place in at most one heap.
type Node[T any] struct {
	Value T
	place int // its index plus one, or 0
}

// Listed reports whether n is in a heap.
func (n *Node[T]) Listed() bool { return n.place != 0 }

type entry[T any] struct {
	key  Key
	node *Node[T]
}

const (
	fanOut = 4  // half as deep as a binary heap, for fewer cache misses
	keep   = 64 // entries for which memory is not given back
)

// A Heap holds nodes in the order of their keys. The zero value is empty.
type Heap[T any] struct{ entries []entry[T] }

// Len returns the number of nodes.
func (h *Heap[T]) Len() int { return len(h.entries) }

// Min returns the first node and its key. The heap must not be empty.
func (h *Heap[T]) Min() (*Node[T], Key) { return h.entries[0].node, h.entries[0].key }

// Set adds n with the given key, or moves it if it is in the heap already.
func (h *Heap[T]) Set(n *Node[T], key Key) {
	if n.place == 0 {
		if len(h.entries) == cap(h.entries) {
			h.resize(max(4, 2*len(h.entries)))
		}
		h.entries = h.entries[:len(h.entries)+1]
		n.place = len(h.entries)
	}
	h.settle(n.place-1, entry[T]{key, n})
}

// Remove takes n out, if it is in the heap.
func (h *Heap[T]) Remove(n *Node[T]) {
	if n.place == 0 {
		return
	}
	hole, end := n.place-1, len(h.entries)-1
	last := h.entries[end]
	n.place, h.entries[end] = 0, entry[T]{}
	h.entries = h.entries[:end]
	if hole < end {
		h.settle(hole, last)
	}
	if cap(h.entries) > max(keep, 4*end) {
		h.resize(cap(h.entries) / 2)
	}
}

func (h *Heap[T]) resize(size int) { h.entries = append(make([]entry[T], 0, size), h.entries...) }

// settle moves the hole at i up or down to where e belongs, and puts e there.
func (h *Heap[T]) settle(i int, e entry[T]) {
	entries := h.entries
	for i > 0 && e.key.before(&entries[(i-1)/fanOut].key) {
		i = h.fill(i, (i-1)/fanOut)
	}
	for first := fanOut*i + 1; first < len(entries); first = fanOut*i + 1 {
		least := first
		for c := first + 1; c < min(first+fanOut, len(entries)); c++ {
			if entries[c].key.before(&entries[least].key) {
				least = c
			}
		}
		if !entries[least].key.before(&e.key) {
			break
		}
		i = h.fill(i, least)
	}
	entries[i], e.node.place = e, i+1
}

// fill moves the entry at from into the hole, and returns the new hole.
func (h *Heap[T]) fill(hole, from int) int {
	h.entries[hole] = h.entries[from]
	h.entries[hole].node.place = hole + 1
	return from
}
