package priority

import (
	"math/bits"
	"slices"

	"github.com/sluice/sluice/internal/ring"
)

const (
	maxLevels     = 16
	idleAllowance = 2 * ring.Keep             // places for items, in all the empty levels
	smallRing     = idleAllowance / maxLevels // a ring of this size has nothing to release
)

// levels keeps a FIFO ring for each of a few ranks. Most programs use only a
// handful of priorities, and for those no operation needs the heap.
type levels[T any] struct {
	ranks    []int          // ascending
	rings    []ring.Ring[T] // rings[i] holds the items of ranks[i]
	occupied uint           // bit i is set if rings[i] holds items

	// hints[uint8(rank)] is where the level of rank was last found.
	hints [256]uint8
}

// highest and lowest return the index of the outermost occupied level.
func (l *levels[T]) highest() int { return bits.Len(l.occupied) - 1 }
func (l *levels[T]) lowest() int  { return bits.TrailingZeros(l.occupied) }

// guess returns the index of the level of rank, if that is known without a search.
func (l *levels[T]) guess(rank int) (i int, ok bool) {
	i = int(l.hints[uint8(rank)])
	return i, i < len(l.ranks) && l.ranks[i] == rank
}

// search returns the index of the level of rank, which it makes if need be. It returns
// -1 if all the levels are occupied by other ranks.
func (l *levels[T]) search(rank int) int {
	// Counting compiles without a branch, which random ranks would mispredict.
	i := 0
	for _, r := range l.ranks {
		if r < rank {
			i++
		}
	}
	if i == len(l.ranks) || l.ranks[i] != rank {
		if l.occupied == 1<<maxLevels-1 {
			return -1
		}
		i = l.insert(i, rank)
	}
	l.hints[uint8(rank)] = uint8(i)
	return i
}

// insert makes a level for rank, which sorts at i, and returns its index. At the
// limit, an empty level gives up its place and its ring.
func (l *levels[T]) insert(i, rank int) int {
	var spare ring.Ring[T]
	if len(l.ranks) == maxLevels {
		empty := bits.TrailingZeros(^l.occupied)
		spare = l.rings[empty]
		l.ranks = slices.Delete(l.ranks, empty, empty+1)
		l.rings = slices.Delete(l.rings, empty, empty+1)
		l.occupied = l.occupied&(1<<empty-1) | l.occupied>>(empty+1)<<empty
		if empty < i {
			i--
		}
	}
	l.ranks = slices.Insert(l.ranks, i, rank)
	l.rings = slices.Insert(l.rings, i, spare)
	l.occupied = l.occupied&(1<<i-1) | l.occupied>>i<<(i+1)
	return i
}

// removed is called after items have left level i.
func (l *levels[T]) removed(i int) {
	l.vacate(i, &l.rings[i])
	l.release(&l.rings[i])
}

// vacate marks level i, whose ring is r, if it has become empty. It
// compiles without a branch, which short levels would mispredict.
func (l *levels[T]) vacate(i int, r *ring.Ring[T]) {
	var empty uint
	if r.Len() == 0 {
		empty = 1
	}
	l.occupied &^= empty << (i & (maxLevels - 1))
}

// release gives back memory that r no longer needs. The levels share an allowance.
func (l *levels[T]) release(r *ring.Ring[T]) {
	if r.Len() == 0 && r.Cap()*len(l.rings) > idleAllowance {
		*r = ring.Ring[T]{}
	}
	r.Shrink()
}
