package heap

import (
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func compare(a, b Key) int {
	return slices.Compare([]int64{a.First, a.Second, a.Third}, []int64{b.First, b.Second, b.Third})
}

func TestHeapMatchesAMap(t *testing.T) {
	part := rapid.SampledFrom([]int64{math.MinInt64, -1, 0, 1, math.MaxInt64})
	rapid.Check(t, func(t *rapid.T) {
		var (
			h     Heap[int]
			nodes [60]Node[int] // four levels
		)
		model := make(map[*Node[int]]Key)
		set := func(n *Node[int]) {
			model[n] = Key{part.Draw(t, "first"), part.Draw(t, "second"), part.Draw(t, "third")}
			h.Set(n, model[n])
		}
		remove := func(n *Node[int]) {
			h.Remove(n)
			delete(model, n)
		}
		for i := range rapid.IntRange(0, len(nodes)).Draw(t, "size") {
			set(&nodes[i])
		}
		for _, i := range rapid.SliceOfN(rapid.IntRange(0, len(nodes)-1), 30, 30).Draw(t, "nodes") {
			n := &nodes[i]
			if rapid.Bool().Draw(t, "set") {
				set(n)
			} else {
				remove(n)
			}
			_, listed := model[n]
			require.Equal(t, listed, n.Listed())
			require.Equal(t, len(model), h.Len())
		}
		for _, want := range slices.SortedFunc(maps.Values(model), compare) {
			n, key := h.Min()
			require.True(t, key == want && model[n] == want, "got %v, want %v", key, want)
			remove(n)
		}
		require.Zero(t, h.Len())
	})
}

func TestHeapLetsGoOfABurst(t *testing.T) {
	var h Heap[int]
	nodes := make([]Node[int], 100*keep)
	for i := range nodes {
		h.Set(&nodes[i], Key{First: int64(i)})
	}
	for i := range nodes {
		h.Remove(&nodes[i])
	}
	assert.LessOrEqual(t, cap(h.entries), keep)
	assert.Equal(t, make([]entry[int], cap(h.entries)), h.entries[:cap(h.entries)])
}
