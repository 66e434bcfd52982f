package pool_test

import (
	"context"
	"errors"
	"math"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue/bounded"
	"github.com/sluice/sluice/queue/fair"
	"github.com/sluice/sluice/queue/priority"
	"github.com/sluice/sluice/queue/weighted"
)

// urgentOnly returns a queue that stores no task of the default priority.
func urgentOnly() taskQueue { return reserve{newFIFO(""), 0} }

func TestDueTaskThatTheQueueRefusesKeepsItsRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{MaxWorkers: 1, Capacity: 3, Queue: reserve{newFIFO(""), 1}})
		r.Pause()
		for range 10 {
			_ = r.TrySubmit(bg, nop, after(time.Second)) // the load shows how many got in
			time.Sleep(time.Minute)
		}
		r.settlesAt(load{queued: 3})
	})
}

func TestProducerOfDelayedTasksFeelsBackPressure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, most := start(t, pool.Config{MaxWorkers: 1, Capacity: 1}), 0
		assert.NoError(t, r.inTask(func(ctx context.Context) error {
			for i := range excess + 200 {
				assert.NoError(t, r.Submit(ctx, nop, after(time.Millisecond)))
				if most = max(most, r.Stats().Queued); i%100 == 0 {
					time.Sleep(time.Second)
				}
			}
			return nil
		}))
		assert.LessOrEqual(t, most, 1+excess)
	})
}

func TestRetriesThatTheQueueRefusesHoldTheirProducerBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const workers, capacity = 3, 5
		r := start(t, pool.Config{MaxWorkers: workers, Capacity: capacity, Queue: urgentOnly()})
		defer r.Abort()
		r.submit(func(ctx context.Context) (err error) {
			for i := 0; i < 2*excess && err == nil; i++ {
				err = r.Submit(ctx, sleepThen(time.Millisecond, fail), again(math.MaxInt, 20*time.Millisecond))
			}
			return err
		})
		time.Sleep(2 * time.Second)
		assert.LessOrEqual(t, r.Stats().Queued, capacity+excess+2*workers)
	})
}

func TestBurstOfPlainTasksIsNeverCopied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const n = 100_000
		r := start(t, pool.Config{MaxWorkers: 1, Capacity: n})
		r.occupy()
		var first, last runtime.MemStats
		runtime.ReadMemStats(&first)
		for range n {
			_ = r.Submit(bg, nop) // the load shows that all got in
		}
		runtime.ReadMemStats(&last)
		r.settlesAt(load{running: 1, queued: n})
		assert.LessOrEqual(t, (last.TotalAlloc-first.TotalAlloc)/n, uint64(64))
	})
}

func TestBlockedSubmitterStartsWhenItsRateRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := fair.New(pool.Task.Key, limiting(fair.Limits{Running: 1, Rate: 1}))
		r, elapsed := start(t, pool.Config{MaxWorkers: 4, Capacity: 1, Queue: q}), stopwatch()
		r.submit(sleep(time.Hour), pool.Key("stuck"))
		r.submit(nop, pool.Key("stuck")) // it fills the room
		for range 2 {
			require.NoError(t, r.Do(bg, nop, pool.Key("a")))
		}
		assert.InDelta(t, 1.1, elapsed().Seconds(), 0.11)
	})
}

func TestBlockedSubmitterStartsWhenAnotherKeyFreesTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := priority.Over(pool.Task.Priority, func(int) taskQueue {
			return weighted.New(fair.New(pool.Task.Key, roomy), func(pool.Task) int64 { return 1 }, 1)
		})
		r, elapsed := start(t, pool.Config{MaxWorkers: 4, Capacity: 1, Queue: q}), stopwatch()
		r.submit(sleep(time.Hour), pool.Priority(1))
		r.submit(sleep(time.Second), pool.Key("b"))
		r.submit(nop, pool.Priority(1))                         // it fills the room
		r.spawnSubmit(bg, nop, pool.Priority(1), pool.Key("c")) // its line is ahead of key a's
		r.submit(nop, pool.Key("a"))
		assert.Equal(t, time.Second, elapsed())
	})
}

func TestDueTaskInLineIsNotCrowdedOutByADelayedOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{MaxWorkers: 2, Queue: bounded.New(urgentOnly(), 0)})
		r.submit(func(ctx context.Context) error {
			return errors.Join(r.Submit(ctx, nop, after(time.Hour)), r.Submit(ctx, r.mark(0), after(time.Second)))
		})
		time.Sleep(time.Minute)
		assert.Equal(t, []int{0}, r.ran.all())
	})
}

func TestFirstInLineIsNotCrowdedOutByDueTasksBehindIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{MaxWorkers: 1, Capacity: 1, Queue: urgentOnly()})
		r.submit(func(ctx context.Context) error {
			return errors.Join(r.Submit(ctx, nop), r.Submit(ctx, nop, after(time.Second)), r.Submit(ctx, nop, after(time.Second)),
				sleep(time.Minute)(ctx))
		})
		r.drain()
		assert.Equal(t, tally{succeeded: 4}, r.tally())
	})
}

func TestBlockedSubmitterAndARefusedRetryDoNotWaitForEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{MaxWorkers: 1, Queue: bounded.New(urgentOnly(), 0)})
		r.submit(sleepThen(time.Second, flaky(1, nop)), again(2, 0))
		r.submit(nop)
		r.drain()
		assert.Equal(t, tally{succeeded: 2}, r.tally())
	})
}

func TestBlockedSubmitterThatReplacedATaskInLineCanBeReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{MaxWorkers: 1, Queue: boundedFIFO(0)})
		r.submit(sleepThen(time.Second, func(ctx context.Context) error {
			return errors.Join(r.Submit(ctx, sleep(time.Second)), r.Submit(ctx, r.mark(0), sameID))
		}))
		r.submit(r.mark(1), sameID) // it blocks before the task above submits
		r.submit(r.mark(2), sameID)
		r.drain()
		assert.Equal(t, []int{2}, r.ran.all())
	})
}

func TestStopThatGivesUpDuringTheLastHookLosesNoTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{OnDone: func(pool.Report) { time.Sleep(time.Minute) }})
		r.Pause()
		r.submit(r.forbidden)
		tasks, err := r.Stop(within(t, bg, time.Second))
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Empty(t, tasks)
		require.NoError(t, r.Close())
		assertNotRun(t, r.onlyError(), pool.ErrClosed)
	})
}

func TestTasksThatABrokenQueueKeepsLeaveTheirKeysCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, breakQueue := startBreakable(t, 1, fair.New(pool.Task.Key, roomy))
		r.occupy()
		r.submit(r.forbidden, pool.Key("a"))
		breakQueue()
		r.finish()
		assert.Empty(t, r.Snapshot().Keys)
	})
}

// A funcChecker is a queue that records whether each task that it gets has a function.
type funcChecker struct {
	taskQueue
	hadFunc *record[bool]
}

func (q funcChecker) Push(task pool.Task) bool {
	q.hadFunc.add(task.Func() != nil)
	return q.taskQueue.Push(task)
}

func TestQueueSeesTheFunctionOfARetry(t *testing.T) {
	governedCalls.run(t, func(t *testing.T, c call) {
		var hadFunc record[bool]
		r := start(t, pool.Config{MaxWorkers: 1, Queue: funcChecker{newFIFO(""), &hadFunc}})
		r.occupy()
		owner := r.spawnCall(c, bg, flaky(1, nop), again(2, time.Second))
		r.submit(sleep(time.Minute)) // the retry must queue behind it
		r.finish()
		assert.NoError(t, owner.result())
		assert.Equal(t, []bool{true, true, true}, hadFunc.all())
	})
}

func TestMapSliceGivesAFailedItemToNoOtherBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The hook keeps the failure from the other batch for a while.
		r := start(t, pool.Config{MaxWorkers: 2, OnDone: func(pool.Report) { time.Sleep(time.Minute) }})
		_, err := pool.MapSlice(bg, r.Pool, upTo(2), func(_ context.Context, i int) (int, error) {
			r.ran.add(i)
			time.Sleep(time.Duration(i+1) * time.Second)
			return i, []error{errBoom, nil}[i]
		})
		assert.ErrorIs(t, err, errBoom)
		assert.ElementsMatch(t, upTo(2), r.ran.all())
	})
}

func TestRetryThatAnAncestorsPanicDropsDoesNotReportThatPanic(t *testing.T) {
	retry := again(2, time.Hour)
	for name, failTwo := range map[string]func(context.Context, *rig){
		"Group": func(ctx context.Context, r *rig) {
			g := r.Group(ctx)
			assert.Error(r.t, errors.Join(g.Go(ctx, fail, retry), g.Go(ctx, fail, retry), g.Wait()))
		},
		"Map": func(ctx context.Context, r *rig) {
			for _, err := range pool.Map(ctx, r.Pool, count(2), forEachItem(fail), retry) {
				assert.Error(r.t, err)
				break
			}
		},
	} {
		inBubble(t, name, func(t *testing.T) {
			r := start(t, pool.Config{MaxWorkers: 4})
			g := r.Group(bg)
			r.add(bg, g, 1, func(ctx context.Context) error { failTwo(ctx, r); return nil })
			r.add(bg, g, 1, sleepThen(time.Second, explode))
			assert.ErrorAs(t, g.Wait(), new(*pool.PanicError))
			r.drain()
			assert.Empty(t, r.errs.all())
		})
	}
}

func TestRetryThatAStopGaveUpOnIsReportedAsHavingRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{OnDone: func(pool.Report) { time.Sleep(time.Second) }})
		r.submit(fail, pool.Retry(pool.Backoff(2, time.Hour, time.Hour)))
		synctest.Wait()
		brief, cancel := context.WithTimeout(bg, time.Millisecond)
		defer cancel()
		_, err := r.Stop(brief)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.NoError(t, r.Close())
		assert.ErrorIs(t, r.onlyError(), errBoom)
		assert.ErrorIs(t, r.onlyError(), pool.ErrClosed)
		assert.NotErrorIs(t, r.onlyError(), pool.ErrNotRun)
	})
}
