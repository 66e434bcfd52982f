package pool_test

import (
	"context"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/pool"
)

func TestMapSliceGivesTheResultsOfALoop(t *testing.T) {
	everySetup.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 4, 2)
		for _, n := range []int{0, 1, 3, 500} {
			want := make([]int, n)
			for i := range want {
				want[i] = 2 * i
			}
			got, err := pool.MapSlice(bg, r.Pool, upTo(n), func(ctx context.Context, i int) (int, error) {
				time.Sleep(time.Duration(i%100/90) * time.Millisecond)
				return double(ctx, i)
			})
			require.NoError(t, err)
			require.Equal(t, want, got)
		}
		assert.Zero(t, r.tally().rejected+r.tally().dropped)
	})
}

func TestNestedMapSliceKeepsTheLimit(t *testing.T) {
	for _, workers := range []int{1, 4} {
		t.Run(strconv.Itoa(workers), func(t *testing.T) {
			lending.run(t, func(t *testing.T, s setup) {
				r := s.start(t, workers, 0)
				var inside gauge
				rows, err := pool.MapSlice(bg, r.Pool, upTo(6), func(ctx context.Context, row int) ([]int, error) {
					return pool.MapSlice(ctx, r.Pool, upTo(5*row), forEachItem(inside.around(sleep(time.Second))))
				})
				require.NoError(t, err)
				for row, got := range rows {
					assert.True(t, slices.Equal(upTo(5*row), got), "row %d is %v", row, got)
				}
				assert.Equal(t, workers, inside.peak())
			})
		})
	}
}

func TestMapSliceStopsAtTheFirstFailure(t *testing.T) {
	for want, failure := range map[string]pool.Func{"boom": fail, "bang": explode, "Goexit": goexit} {
		t.Run(want, func(t *testing.T) {
			lending.run(t, func(t *testing.T, s setup) {
				r := s.start(t, 3, 5)
				var started atomic.Int64
				got, err := pool.MapSlice(bg, r.Pool, upTo(1000), func(ctx context.Context, i int) (int, error) {
					if started.Add(1) == 3 {
						return i, failure(ctx)
					}
					return i, untilCancelled(ctx)
				})
				assert.Nil(t, got)
				assert.ErrorContains(t, err, want)
				assert.EqualValues(t, 3, started.Load())
				assert.Zero(t, r.Stats().Running+r.Stats().Queued)
				assert.Empty(t, r.errs.all())
			})
		})
	}
}

func TestMapSliceStartsNoItemAfterAFailureAmongQuickOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{MaxWorkers: 1})
		ctx, cancel := context.WithCancel(bg)
		defer cancel()
		last := 0
		_, err := pool.MapSlice(ctx, r.Pool, upTo(100_000), func(_ context.Context, i int) (int, error) {
			if last = i; i == 5000 {
				return 0, errBoom
			}
			return i, nil
		})
		assert.Equal(t, errBoom, err)
		assert.Equal(t, 5000, last)
	})
}

func TestMapSliceSpreadsSlowItemsAmongTinyOnes(t *testing.T) {
	const n, slowItems, workers = 1_000_000 / shrink, 64, 8
	in := upTo(n)
	for name, slow := range map[string]func(i int) bool{
		"first":     func(i int) bool { return i < slowItems },
		"middle":    func(i int) bool { return n/2 <= i && i < n/2+slowItems },
		"last":      func(i int) bool { return i >= n-slowItems },
		"scattered": func(i int) bool { return i%(n/slowItems) == 7 && i/(n/slowItems) < slowItems },
	} {
		t.Run(name, func(t *testing.T) {
			strategies.named("default", "lifo").run(t, func(t *testing.T, s setup) {
				r, elapsed := s.start(t, workers, 100), stopwatch()
				var inside gauge
				got, err := pool.MapSlice(bg, r.Pool, in, func(ctx context.Context, i int) (int, error) {
					if slow(i) {
						return i, inside.around(sleep(time.Second))(ctx)
					}
					return i, nil
				})
				require.NoError(t, err)
				assert.True(t, slices.Equal(in, got))
				assert.Equal(t, workers, inside.peak())
				// The item that turns out to be slow holds up the rest of its batch once.
				assert.LessOrEqual(t, elapsed(), (slowItems/workers+1)*time.Second)
				assert.Less(t, int(r.Stats().Accepted), n/100, "tiny items share tasks")
			})
		})
	}
}

func TestUrgentTaskGetsInBetweenBatches(t *testing.T) {
	for item, longest := range map[time.Duration]time.Duration{time.Microsecond: 200 * time.Microsecond, time.Second: time.Second} {
		inBubble(t, item.String(), func(t *testing.T) {
			r := start(t, pool.Config{MaxWorkers: 1})
			mapper := spawn(t, func() error {
				_, err := pool.MapSlice(bg, r.Pool, upTo(5000), forEachItem(sleep(item)))
				return err
			})
			for range 5 {
				time.Sleep(777*item + 1)
				waited := stopwatch()
				require.NoError(t, r.Do(bg, nop, pool.Priority(1)))
				assert.LessOrEqual(t, waited(), longest)
			}
			<-mapper.done
			assert.NoError(t, mapper.result())
		})
	}
}

func TestMapSliceMakesATaskOfEachItemWhereThatShows(t *testing.T) {
	const n = 300
	tasks := func(t *testing.T, s setup, opts ...pool.Option) int {
		r := s.start(t, 2, 10)
		_, err := pool.MapSlice(bg, r.Pool, upTo(n), double, opts...)
		require.NoError(t, err)
		return int(r.Stats().Accepted)
	}
	strategies.run(t, func(t *testing.T, s setup) {
		for _, opt := range []pool.Option{sameKey, pool.Value(1), pool.Timeout(time.Hour), again(2, 0), pool.Notify(func(pool.Report) {})} {
			assert.Equal(t, n, tasks(t, s, opt))
		}
		if batched := tasks(t, s, pool.Priority(1)); s.traits&(keyed|serializes|budgeted) != 0 {
			assert.Equal(t, n, batched)
		} else {
			assert.Less(t, batched, n/10)
		}
	})
}

func TestMapSliceLeavesNoItemRunningWhenItIsCutShort(t *testing.T) {
	for name, c := range map[string]struct {
		stop   func(r *rig, cancel func())
		reason error
	}{
		"context":  {func(_ *rig, cancel func()) { cancel() }, context.Canceled},
		"Shutdown": {func(r *rig, _ func()) { spawn(r.t, r.Close) }, pool.ErrClosed},
		"Stop":     {func(r *rig, _ func()) { r.spawnStop() }, pool.ErrClosed},
		"Abort":    {func(r *rig, _ func()) { r.Abort() }, nil}, // whichever comes first: a refusal, a drop or an item's error
	} {
		t.Run(name, func(t *testing.T) {
			strategies.run(t, func(t *testing.T, s setup) {
				r := s.start(t, 3, 5)
				ctx, cancel := context.WithCancel(bg)
				defer cancel()
				mapper := spawn(t, func() error {
					got, err := pool.MapSlice(ctx, r.Pool, upTo(1000), forEachItem(r.held))
					assert.Nil(t, got)
					assert.Zero(t, r.Stats().Running+r.Stats().Queued)
					return err
				})
				c.stop(r, cancel)
				mapper.stillBlocked()
				time.Sleep(time.Second)
				r.open()
				require.Error(t, mapper.result())
				if c.reason != nil {
					assert.ErrorIs(t, mapper.result(), c.reason)
				}
			})
		})
	}
}

func TestMapSliceSucceedsIfEveryItemDidWhateverTheContext(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		got, err := pool.MapSlice(within(t, bg, 2500*time.Millisecond), s.start(t, 1, 5).Pool, upTo(3), forEachItem(sleep(time.Second)))
		assert.NoError(t, err)
		assert.Equal(t, upTo(3), got)
	})
}
