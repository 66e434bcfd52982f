package keys

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/timers"
)

func TestAccountsKnowTheirItemsAndTheOldestWithinAGrain(t *testing.T) {
	type item struct {
		stamp *Stamp[int]
		came  timers.Time
	}
	rapid.Check(t, func(t *rapid.T) {
		var (
			table Table[int]
			now   timers.Time
		)
		model := make(map[string][]item)
		for range 60 {
			now = now.Add(rapid.SampledFrom([]time.Duration{0, 1, Grain / 2, Grain - 1, Grain}).Draw(t, "step"))
			key := rapid.SampledFrom([]string{"", "a"}).Draw(t, "key")
			items := model[key]
			if len(items) > 0 && rapid.Bool().Draw(t, "leave") {
				i := rapid.IntRange(0, len(items)-1).Draw(t, "item")
				table.Leave(items[i].stamp)
				items = slices.Delete(items, i, i+1)
			} else {
				items = append(items, item{table.Enter(table.Get(key), now), now})
			}
			model[key] = items
			n, since := table.Get(key).Items()
			if require.Equal(t, len(items), n); n > 0 {
				age := items[0].came.Sub(since)
				require.True(t, 0 <= age && age < Grain, "the oldest is off by %v", age)
			}
		}
	})
}

func TestIdleKeysAreForgottenAndOthersKept(t *testing.T) {
	var table Table[int]
	size := func() int { return len(slices.Collect(table.All())) }
	held := table.Get("held")
	table.Hold(held)
	waiting := table.Enter(table.Get("waiting"), 0).Account

	var burst []*Stamp[int]
	for i := range 10 * spare {
		burst = append(burst, table.Enter(table.Get(strconv.Itoa(i)), 0))
	}
	assert.Equal(t, 2+len(burst), size())
	for _, s := range burst {
		table.Leave(s)
	}
	assert.Less(t, size(), 2*spare, "after a burst")
	for i := range 10 * spare {
		table.Get(strconv.Itoa(-i))
	}
	assert.Less(t, size(), 2*spare, "after keys that were never used")

	assert.Same(t, held, table.Find("held"))
	assert.Same(t, waiting, table.Find("waiting"))
	assert.Nil(t, table.Find("other"))
}

func TestKeyWhoseItemsComeOneAtATimeAllocatesNothing(t *testing.T) {
	var table Table[int]
	assert.Zero(t, testing.AllocsPerRun(10, func() { table.Leave(table.Enter(table.Get("a"), 0)) }))
}
