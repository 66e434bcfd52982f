package list_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/list"
)

type item struct{ node list.Node[item] }

// Items move between two lists, so a link that Remove leaves behind would show.
func TestListsMatchSlices(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			items  [6]item
			lists  [2]list.List[item]
			models [2][]*item
		)
		for range 40 {
			it, to := &items[rapid.IntRange(0, len(items)-1).Draw(t, "item")], rapid.IntRange(0, 1).Draw(t, "list")
			it.node.Remove()
			for i := range models {
				models[i] = slices.DeleteFunc(models[i], func(other *item) bool { return other == it })
			}
			where := rapid.SampledFrom([]string{"back", "front", "nowhere"}).Draw(t, "where")
			switch where {
			case "back":
				lists[to].PushBack(&it.node, it)
				models[to] = append(models[to], it)
			case "front":
				lists[to].PushFront(&it.node, it)
				models[to] = slices.Insert(models[to], 0, it)
			}
			require.Equal(t, where != "nowhere", it.node.Listed())
			for i, model := range models {
				l := &lists[i]
				var front, back *item
				if len(model) > 0 {
					front, back = model[0], model[len(model)-1]
				}
				require.Equal(t, len(model), l.Len())
				require.True(t, l.Front() == front && l.Back() == back, "ends")
				require.True(t, slices.Equal(model, l.Values()), "Values")
				require.True(t, slices.Equal(model, slices.Collect(l.All)), "All")
			}
		}
	})
}

func TestALoopMayRemoveItsValueOrBreak(t *testing.T) {
	var (
		items [4]item
		l     list.List[item]
	)
	for i := range items {
		l.PushBack(&items[i].node, &items[i])
	}
	for it := range l.All {
		if it.node.Remove(); it == &items[2] {
			break
		}
	}
	assert.Equal(t, 1, l.Len())
	assert.Same(t, &items[3], l.Front())
}
