package priority

import (
	"math/bits"
	"slices"

	"github.com/sluice/sluice/internal/ring"
)

const maxLevels = 16

// levels keeps a FIFO ring for each of a few ranks. Most programs use only a
// handful of priorities, and for those no operation needs the heap.
type levels[T any] struct {
	ranks    []int          // ascending
	rings    []ring.Ring[T] // rings[i] holds the items of ranks[i]
	occupied uint           // bit i is set if rings[i] holds items
}

// highest and lowest return the index of the outermost occupied level.
func (l *levels[T]) highest() int { return bits.Len(l.occupied) - 1 }
func (l *levels[T]) lowest() int  { return bits.TrailingZeros(l.occupied) }

// push adds item, unless all the levels are occupied by other ranks.
func (l *levels[T]) push(rank int, item T) bool {
	// Counting compiles without a branch, which random ranks would mispredict.
	i := 0
	for _, r := range l.ranks {
		if r < rank {
			i++
		}
	}
	if i == len(l.ranks) || l.ranks[i] != rank {
		if l.occupied == 1<<maxLevels-1 {
			return false
		}
		i = l.insert(i, rank)
	}
	l.rings[i].PushBack(item)
	l.occupied |= 1 << i
	return true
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
	if r := &l.rings[i]; r.Len() == 0 {
		l.occupied &^= 1 << i
		// The levels share an allowance for idle memory.
		if r.Cap()*len(l.rings) > 2*ring.Keep {
			*r = ring.Ring[T]{}
		}
	}
}
