package ring

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestRingMatchesASlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			r     Ring[int]
			model []int
			last  int // items are above 0
		)
		pop := func(pop func() (int, bool), i int) {
			item, ok := pop()
			if require.Equal(t, len(model) > 0, ok); ok {
				require.Equal(t, model[i], item)
				model = slices.Delete(model, i, i+1)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"PushBack": func(t *rapid.T) {
				for range rapid.IntRange(1, 5).Draw(t, "n") {
					last++
					r.PushBack(last)
					model = append(model, last)
				}
			},
			"PushFront": func(*rapid.T) {
				last++
				r.PushFront(last)
				model = slices.Insert(model, 0, last)
			},
			"PopFront": func(*rapid.T) { pop(r.PopFront, 0) },
			"PopBack":  func(*rapid.T) { pop(r.PopBack, len(model)-1) },
			"RemoveFunc": func(t *rapid.T) {
				divisor := rapid.IntRange(1, 9).Draw(t, "divisor")
				var asked []int
				r.RemoveFunc(func(item int) bool {
					asked = append(asked, item)
					return item%divisor == 0
				})
				require.True(t, slices.Equal(model, asked), "asked about %v of %v", asked, model)
				model = slices.DeleteFunc(model, func(item int) bool { return item%divisor == 0 })
			},
			"": func(t *rapid.T) {
				require.Equal(t, len(model), r.Len())
				got, want := make([]int, r.Cap()), make([]int, r.Cap()) // the rest must be cleared
				for i := range got {
					got[i] = *r.At(i)
				}
				copy(want, model)
				require.Equal(t, want, got)
			},
		})
	})
}

func TestRingShrinksAfterABurstAndKeepsItsOrder(t *testing.T) {
	const n = 8 * Keep
	var r Ring[int]
	for i := range n / 2 {
		r.PushBack(n/2 + i)
		r.PushFront(n/2 - i - 1)
	}
	for i := range n / 2 {
		front, _ := r.PopFront()
		if back, _ := r.PopBack(); front != i || back != n-1-i {
			t.Fatalf("pair %d is %d and %d", i, front, back)
		}
	}
	assert.Equal(t, Keep, r.Cap())
}
