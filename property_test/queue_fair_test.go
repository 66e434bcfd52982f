package property_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/queue/fair"
)

// While its keys all have items, each has had its exact share of the pops so far,
// give or take its weight.
func TestQueueFairTurnsAreWithinOneWeightOfExact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		weights := rapid.MapOfN(queueKeys, rapid.IntRange(1, 9), 1, -1).Draw(t, "weights")
		var q queue.Queue[queueItem] = fair.New(queueKey, queueWeighted(weights))
		finish := func(queueItem) {}
		if rapid.Bool().Draw(t, "serial") {
			serial := fair.NewSerial(queueKey, queueWeighted(weights))
			q, finish = serial, serial.Finish
		}
		total := 0
		for _, key := range slices.Sorted(maps.Keys(weights)) {
			total += weights[key]
			for range rapid.IntRange(2, 30).Draw(t, "backlog") {
				q.Push(queueItem{Key: key})
			}
		}
		served := map[string]int{}
		for pops := 1; pops <= 3*total; pops++ {
			item, ok := q.Pop()
			require.True(t, ok)
			q.Push(item)
			finish(item)
			served[item.Key]++
			for key, weight := range weights {
				require.InDelta(t, float64(pops*weight)/float64(total), served[key], float64(weight), "key %q", key)
			}
		}
	})
}

func TestQueueSerialKeepsEachKeyInOrderAndAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		q := fair.NewSerial(queueKey, queueWeighted(queueWeights.Draw(t, "weights")))
		waiting, running, seq := map[string][]int{}, map[string]queueItem{}, 0
		t.Repeat(map[string]func(*rapid.T){
			"push": func(t *rapid.T) {
				for _, key := range rapid.SliceOf(queueKeys).Draw(t, "keys") {
					seq++
					q.Push(queueItem{Seq: seq, Key: key})
					waiting[key] = append(waiting[key], seq)
				}
			},
			"start all that may": func(t *rapid.T) {
				for item, ok := q.Pop(); ok; item, ok = q.Pop() {
					require.NotContains(t, running, item.Key, "two of a key at once")
					require.Equal(t, waiting[item.Key][0], item.Seq, "out of order")
					running[item.Key], waiting[item.Key] = item, waiting[item.Key][1:]
				}
				for key, items := range waiting {
					if len(items) > 0 {
						require.Contains(t, running, key, "held back for nothing")
					}
				}
			},
			"finish": func(t *rapid.T) {
				if item, ok := running[queueKeys.Draw(t, "key")]; ok {
					delete(running, item.Key)
					q.Finish(item)
				}
			},
		})
	})
}
