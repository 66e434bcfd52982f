package priority

import "math/bits"

// An entry is an item with what is needed to order it.
type entry[T any] struct {
	rank int    // higher leaves first
	seq  uint64 // order of arrival, which breaks ties
	item T
}

// A heap is a min-max heap, which reaches both ends of the order in O(log n)
// time: Pop needs the first entry and Evict the last.
//
// It is a binary tree with the root at index 1, and the children of i at 2i and
// 2i+1. An entry at an even depth comes before all its descendants, and one at an
// odd depth comes after them.
//
// gods' heap and container/heap box each item, and reach only one end.
type heap[T any] struct {
	n       int
	entries blocks[entry[T]]
	cmp     func(a, b T) int // orders the items in place of their ranks, if set
	seq     uint64
}

const root = 1

// before reports whether a leaves before b. No two entries tie.
func (h *heap[T]) before(a, b *entry[T]) bool {
	if h.cmp != nil {
		if c := h.cmp(a.item, b.item); c != 0 {
			return c < 0
		}
	}
	return outranks(a.rank, a.seq, b.rank, b.seq) == 1
}

// outranks returns 1 if the first rank and seq leave before the second, and else 0.
// It is one 128-bit subtraction, with no branch to mispredict.
func outranks(rankA int, seqA uint64, rankB int, seqB uint64) int {
	const sign = 1 << 63
	_, borrow := bits.Sub64(seqA, seqB, 0)
	_, borrow = bits.Sub64(uint64(rankB)^sign, uint64(rankA)^sign, borrow)
	return int(borrow)
}

// early reports whether the entry at i comes before its descendants.
func early(i int) bool { return bits.Len(uint(i))%2 == 1 }

func (h *heap[T]) at(i int) *entry[T] { return h.entries.at(i) }

func (h *heap[T]) push(rank int, item T) {
	h.seq++
	h.n++
	h.entries.reach(h.n)
	*h.at(h.n) = entry[T]{rank, h.seq, item}
	h.up(h.n)
}

// last returns the index of the entry that leaves last. The heap is not empty.
func (h *heap[T]) last() int {
	if h.n >= 3 && h.before(h.at(2), h.at(3)) {
		return 3
	}
	return min(2, h.n)
}

// take removes the item at i, which is either root or h.last().
func (h *heap[T]) take(i int) T {
	item := h.at(i).item
	h.fill(i)
	h.down(i)
	return item
}

// fill overwrites the entry at i with the last leaf.
func (h *heap[T]) fill(i int) {
	leaf := h.at(h.n)
	*h.at(i) = *leaf
	*leaf = entry[T]{}
	h.n--
	h.entries.trim(h.n)
}

func (h *heap[T]) removeFunc(remove func(T) bool) {
	for i := h.n; i >= root; i-- {
		if remove(h.at(i).item) {
			h.fill(i)
		}
	}
	for i := h.n / 2; i >= root; i-- {
		h.down(i)
	}
}

// order swaps the entries at upper and lower if lower belongs on top, where first
// says whether upper's depth is even. It reports whether it did.
func (h *heap[T]) order(upper, lower int, first bool) bool {
	a, b := h.at(upper), h.at(lower)
	if h.before(b, a) != first {
		return false
	}
	*a, *b = *b, *a
	return true
}

// up moves a new leaf to its place. One comparison with its parent settles
// whether it belongs to the even depths or the odd ones, and it climbs those.
func (h *heap[T]) up(i int) {
	first := early(i)
	if i > root && h.order(i/2, i, !first) {
		i, first = i/2, !first
	}
	for i/4 >= root && h.order(i/4, i, first) {
		i /= 4
	}
}

// down moves the entry at i to its place, given that both its subtrees are heaps.
func (h *heap[T]) down(i int) {
	first := early(i)
	for 2*i <= h.n {
		next := h.extreme(i, first)
		if !h.order(i, next, first) {
			return
		}
		if next/2 != i {
			h.order(next/2, next, !first)
		}
		i = next
	}
}

// extreme returns the first or the last descendant of i, which has some.
func (h *heap[T]) extreme(i int, first bool) int {
	if 4*i+3 <= h.n {
		return 4*i + h.extremeOf(h.entries.four(4*i), first)
	}
	// Near the leaves it is a grandchild, or a child that has no children.
	best := 0
	for _, j := range [...]int{2 * i, 2*i + 1, 4 * i, 4*i + 1, 4*i + 2} {
		candidate := j <= h.n && 2*j > h.n
		if candidate && (best == 0 || h.before(h.at(j), h.at(best)) == first) {
			best = j
		}
	}
	return best
}

// extremeOf returns the index of the first or the last of four grandchildren.
func (h *heap[T]) extremeOf(g *[4]entry[T], first bool) (best int) {
	if first && h.cmp == nil { // most of the time of a Pop, so without branches
		a := outranks(g[1].rank, g[1].seq, g[0].rank, g[0].seq) & 1
		b := 2 + outranks(g[3].rank, g[3].seq, g[2].rank, g[2].seq)&1
		return a + (b-a)*outranks(g[b].rank, g[b].seq, g[a].rank, g[a].seq)
	}
	for j := 1; j < len(g); j++ {
		if h.before(&g[j], &g[best]) == first {
			best = j
		}
	}
	return best
}
