package pool_test

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue/fair"
	"github.com/sluice/sluice/queue/priority"
	"github.com/sluice/sluice/queue/weighted"
)

var keyA, keyB = pool.Key("a"), pool.Key("b")

// fairQueues returns the ways to share workers between keys, each with the given settings.
func fairQueues(config fair.Config) setups {
	newFair := func(int) taskQueue { return fair.New(pool.Task.Key, config) }
	return setups{
		wrapped("fair", evicts, func() taskQueue { return newFair(0) }),
		wrapped("fair over fifo", evicts, func() taskQueue { return fair.Over(pool.Task.Key, config, newFIFO) }),
		wrapped("priority over fair", evicts, func() taskQueue { return priority.Over(pool.Task.Priority, newFair) }),
		wrapped("weighted fair", evicts|budgeted, func() taskQueue {
			return weighted.New(newFair(0), func(pool.Task) int64 { return 1 }, math.MaxInt64)
		}),
	}
}

// keyedQueues adds a serial queue to fairQueues.
func keyedQueues(config fair.Config) setups {
	return append(fairQueues(config), wrapped("serial", 0, func() taskQueue { return fair.NewSerial(pool.Task.Key, config) }))
}

// fill submits tasks until one is refused, and returns how many were not.
func (r *rig) fill(fn pool.Func, opts ...pool.Option) (n int) {
	for n < 10_000 && r.TrySubmit(bg, fn, opts...) == nil {
		n++
	}
	return n
}

func TestFairSharesWorkersByWeightAndNotTurns(t *testing.T) {
	for weight, share := range map[int]float64{1: 0.5, 3: 0.75} {
		t.Run(strconv.Itoa(weight), func(t *testing.T) {
			weights := map[string]int{"a": weight}
			fairQueues(fair.Config{Weight: func(key string) int { return weights[key] }}).run(t, func(t *testing.T, s setup) {
				const workers, quick = 8, 10 * time.Millisecond
				r := s.start(t, workers, 100_000)
				var quickOnes atomic.Int64
				r.Pause()
				for i := range 2500 {
					r.submit(func(context.Context) error { time.Sleep(quick); quickOnes.Add(1); return nil }, keyA)
					if i < 100 {
						r.submit(sleep(100*quick), keyB)
					}
				}
				r.Resume()
				time.Sleep(3 * time.Second)
				assert.InDelta(t, share, float64(quickOnes.Load())*quick.Seconds()/(3*workers), 0.02)
				r.Abort()
			})
		})
	}
}

func TestProducerOfOneKeyHoldsUpNoOther(t *testing.T) {
	fairQueues(fair.Config{}).run(t, func(t *testing.T, s setup) {
		const each = 10 * time.Millisecond
		r := s.start(t, 4, 100)
		r.submit(func(ctx context.Context) (err error) {
			for range 5000 {
				err = cmp.Or(err, r.Submit(ctx, sleep(each), keyA))
			}
			return err
		}, keyA)
		time.Sleep(each / 2)
		waited := stopwatch()
		assert.NoError(t, r.Do(bg, nop, keyB))
		assert.LessOrEqual(t, waited(), each)
		r.Abort()
	})
}

func TestStuckKeyHoldsUpNoOther(t *testing.T) {
	queues := keyedQueues(limiting(fair.Limits{Running: 1}))
	policyCalls.runOn(t, queues.under(actions...), func(t *testing.T, c call, s setup) {
		r := s.start(t, 8, 100)
		r.submit(r.held, keyA)
		assert.Equal(t, 80, r.fill(nop, keyA))
		for range 3 {
			r.spawnSubmit(bg, nop, keyA)
		}
		assert.NoError(t, r.spawnCall(c, bg, r.mark(0), keyB).result())
		assert.Equal(t, []int{0}, r.ran.all())
		assert.Equal(t, 1, r.tally().succeeded, "no task of the stuck key has run")
	})
}

func TestNoKeyTakesAllTheRoom(t *testing.T) {
	keyedQueues(fair.Config{}).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 100)
		r.occupy()
		var places []int
		for key := range 4 {
			places = append(places, r.fill(nop, pool.Key(strconv.Itoa(key))))
		}
		assert.Equal(t, []int{80, 16, 4, 0}, places)
	})
}

func TestKeyAtItsBoundMeetsThePolicyAlone(t *testing.T) {
	for bound, config := range map[int]fair.Config{3: limiting(fair.Limits{Queued: 3}), 16: {}} {
		t.Run(strconv.Itoa(bound), func(t *testing.T) {
			keyedQueues(config).under(policy.Block, policy.Reject, policy.Evict).run(t, func(t *testing.T, s setup) {
				var evicted record[string]
				r := s.startWith(t, pool.Config{MaxWorkers: 1, OnError: func(task pool.Task, _ error) { evicted.add(task.Key()) }}, 21)
				r.occupy()
				r.submit(nop, keyB)
				require.Equal(t, bound, r.fill(nop, keyA))
				switch over := r.spawnSubmit(bg, nop, keyA); s.overflow {
				case policy.Block:
					over.stillBlocked()
				case policy.Reject:
					assertNotRun(t, over.result(), pool.ErrFull)
				default:
					assert.NoError(t, over.result())
					assert.Equal(t, []string{"a"}, evicted.all())
				}
				assert.NoError(t, r.TrySubmit(bg, nop, keyB))
				assert.Equal(t, bound+2, r.Stats().Queued)
			})
		})
	}
}

func TestDelayedTasksCountAgainstTheirKeysBound(t *testing.T) {
	keyedQueues(limiting(fair.Limits{Queued: 3})).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 100)
		r.occupy()
		r.submit(nop, keyA)
		assert.Equal(t, 2, r.fill(nop, keyA, after(time.Second)))
		assert.Zero(t, r.fill(nop, keyA))
		r.finish()
		assert.Equal(t, tally{succeeded: 4, rejected: 2}, r.tally())
	})
}

func TestCancelledTaskUsesNoTurn(t *testing.T) {
	keyedQueues(fair.Config{}).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 5000)
		r.occupy()
		for range 1000 {
			r.submit(r.mark(0), keyA)
		}
		for range 400 {
			async(bg, r.Pool, r.forbidden, keyB).Cancel()
		}
		r.submit(r.mark(1), keyB)
		r.finish()
		assert.Equal(t, 1, slices.Index(r.ran.all(), 1))
	})
}

var onceIn6s = fair.Config{Limits: func(key string) fair.Limits {
	if key != "a" {
		return fair.Limits{}
	}
	return fair.Limits{Rate: rate.Every(6 * time.Second)}
}}

func TestTaskThatARateHoldsBackHoldsNoWorker(t *testing.T) {
	everyCall.runOn(t, keyedQueues(onceIn6s).under(actions...), func(t *testing.T, c call, s setup) {
		r, elapsed := s.start(t, 4, 100), stopwatch()
		for range 20 {
			r.spawnCall(c, bg, func(context.Context) error {
				r.ran.add(int(elapsed().Round(time.Millisecond).Seconds()))
				return nil
			}, keyA)
		}
		r.settlesAt(load{queued: 19})
		assert.NoError(t, r.Do(bg, nop, keyB))
		assert.Zero(t, elapsed())
		require.NoError(t, r.Close())
		for i, second := range r.ran.all() {
			assert.Equal(t, 6*i, second)
		}
		assert.Equal(t, tally{succeeded: 21}, r.tally())
	})
}

func TestRateIsRememberedWhileItsKeyIsIdle(t *testing.T) {
	keyedQueues(onceIn6s).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 5)
		for _, c := range []struct{ idle, wait time.Duration }{{0, 0}, {2, 4}, {60, 0}, {0, 6}} {
			time.Sleep(c.idle * time.Second)
			waited := stopwatch()
			require.NoError(t, r.Do(bg, nop, keyA))
			assert.Equal(t, c.wait*time.Second, waited().Round(time.Millisecond))
		}
	})
}

func TestEachAttemptCountsAgainstTheRate(t *testing.T) {
	keyedQueues(onceIn6s).run(t, func(t *testing.T, s setup) {
		r, elapsed := s.start(t, 1, 5), stopwatch()
		require.NoError(t, r.Do(bg, flaky(2, nop), keyA, again(3, 0)))
		assert.Equal(t, 12*time.Second, elapsed().Round(time.Millisecond))
	})
}

func TestRunningLimitHoldsForEveryWayOfStarting(t *testing.T) {
	queues := fairQueues(limiting(fair.Limits{Running: 2})).under(policy.Block, policy.CallerRuns)
	for _, capacity := range []int{0, 3} {
		t.Run(strconv.Itoa(capacity), func(t *testing.T) {
			policyCalls.runOn(t, queues, func(t *testing.T, c call, s setup) {
				r, elapsed := s.start(t, 4, capacity), stopwatch()
				var inside gauge
				var wg sync.WaitGroup
				for range 12 {
					wg.Go(func() { assert.NoError(t, c.do(r.Pool, bg, inside.around(sleep(time.Second)), keyA)) })
				}
				wg.Wait()
				r.drain()
				assert.Equal(t, 2, inside.peak())
				assert.Equal(t, 6*time.Second, elapsed())
			})
		})
	}
}

func TestKeysThatHaveGoneLeaveNothing(t *testing.T) {
	keyedQueues(limiting(fair.Limits{Running: 1, Rate: 1})).run(t, func(t *testing.T, s setup) {
		const n = 30_000 / shrink
		r, before := s.start(t, 2, n), liveHeap()
		r.Pause()
		for key := range n {
			r.submit(nop, pool.Key(strconv.Itoa(key)))
		}
		r.Resume()
		r.drain()
		time.Sleep(time.Minute)
		require.NoError(t, r.Do(bg, nop))
		assert.Empty(t, r.Snapshot().Keys)
		assert.Less(t, liveHeap()-before, mebibyte/2)
	})
}
