package priority

import "github.com/sluice/sluice/internal/ring"

const blockSize = 512

// blocks is an array that grows and shrinks a block at a time. A slice would have
// to choose: doubling wastes up to half its memory, and append's gentler growth
// copies each element five times, which was a third of a deep queue's cost.
type blocks[E any] [][]E

func (b blocks[E]) at(i int) *E { return &b[uint(i)/blockSize][uint(i)%blockSize] }

// four returns the elements from i on, which is a multiple of four.
func (b blocks[E]) four(i int) *[4]E { return (*[4]E)(b[uint(i)/blockSize][uint(i)%blockSize:]) }

// reach makes the index i valid, given that i-1 is or i is 1. The first block
// starts small.
func (b *blocks[E]) reach(i int) {
	switch {
	case len(*b) == 0:
		*b = append(*b, make([]E, 4))
	case i/blockSize == len(*b):
		*b = append(*b, make([]E, blockSize))
	case i < blockSize && i == len((*b)[0]):
		(*b)[0] = append((*b)[0], make([]E, i)...)
	}
}

// trim gives back the last block if it lies far beyond the index i.
func (b *blocks[E]) trim(i int) {
	if last := len(*b) - 1; last*blockSize > i+ring.Keep {
		(*b)[last] = nil
		*b = (*b)[:last]
	}
}
