package property_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/pool"
)

// The machine's maps are short, and are read to the end.
func TestMapIsLazyOrderedAndLeavesNothingBehind(t *testing.T) {
	inFakeTime(func(t *rapid.T) {
		s := pick(t, "strategy", strategies...)
		workers := rapid.IntRange(1, 4).Draw(t, "workers")
		p := openPool(t, pool.Config{MaxWorkers: workers, Queue: s.newQueue(s.fit(pick(t, "capacity", noBound, 0, 3)), nil)})
		// These add up to less than the adaptive queue's Target, so nothing is shed.
		costs := rapid.SliceOfN(rapid.SampledFrom([]time.Duration{0, 1, 7, 2000}), 1, 7).Draw(t, "costs")
		endings := rapid.SliceOfN(rapid.SampledFrom([]ending{succeeds, fails, panics, exits}), 1, 5).Draw(t, "endings")
		wanted, byCancel := pick(t, "wanted", 1, 5, 70, 150), rapid.Bool().Draw(t, "byCancel")

		read, yielded := 0, 0
		endless := func(yield func(int) bool) {
			for more := true; more; {
				read++
				if window := read - yielded; window > 2*workers+64 {
					t.Fatalf("%d items are between the input and the consumer", window)
				}
				more = yield(read - 1)
			}
		}
		var running gauge
		square := func(_ context.Context, i int) (int, error) {
			running.enter()
			defer running.leave()
			time.Sleep(costs[i%len(costs)])
			return i * i, endings[i%len(endings)].happen(errTask)
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		results := pool.Map(ctx, p, endless, square)
		require.Zero(t, read, "items read before the loop")

		for out, err := range results {
			i := yielded
			yielded++
			if i >= wanted {
				require.ErrorIs(t, err, context.Canceled)
				continue
			}
			if (err == nil) != (endings[i%len(endings)] == succeeds) || err == nil && out != i*i {
				t.Fatalf("result %d is %d, %v", i, out, err)
			}
			if yielded == wanted {
				if !byCancel {
					break
				}
				cancel()
			}
		}
		require.Equal(t, wanted+count(byCancel), yielded)
		require.Zero(t, running.now.Load(), "items that run after the loop")
		stats := p.Stats()
		require.Zero(t, stats.Running+stats.Queued)
	})(t)
}
