package pool_test

import (
	"cmp"
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
)

var sameID = pool.Unique("id")

// submitSame submits a task that replaces any other from submitSame.
func (r *rig) submitSame(fn pool.Func, opts ...pool.Option) {
	r.submit(fn, append(opts, sameKey, sameID)...)
}

func TestUniqueRunsTheNewestInThePlaceOfTheOldest(t *testing.T) {
	// A budget goes by the cost of the newcomer, which therefore has to queue anew. A bare
	// Finisher may be a budget too.
	everySetup.without(budgeted|bare).run(t, func(t *testing.T, s setup) {
		var reports record[pool.Report]
		r := s.start(t, 1, 3)
		r.occupy()
		r.submit(r.mark(0), sameKey)
		r.submitSame(r.forbidden, pool.Notify(reports.add))
		r.submit(r.mark(2), sameKey)
		r.submitSame(r.forbidden)
		require.NoError(t, r.TrySubmit(bg, r.mark(1), sameKey, sameID), "it needs no room")
		r.settlesAt(load{running: 1, queued: 3})
		r.finish()
		assert.Equal(t, s.inOrder(upTo(3)), r.ran.all())
		assert.Equal(t, tally{succeeded: 4, dropped: 2}, r.tally())
		assert.Empty(t, r.errs.all())
		require.Len(t, reports.all(), 1)
		assertNotRun(t, reports.all()[0].Err, pool.ErrReplaced)
	})
}

func TestUniqueNeedsNoRoomAndPassesTheBlocked(t *testing.T) {
	everySetup.with(sized).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 1)
		r.occupy()
		r.submitSame(r.forbidden)
		if s.overflow == policy.Block {
			r.spawnSubmit(bg, nop, sameKey, pool.Priority(9)).stillBlocked()
		}
		for range 20 {
			require.NoError(t, r.spawnSubmit(bg, r.mark(0), sameKey, sameID).result())
		}
		r.finish()
		assert.Equal(t, []int{0}, r.ran.all())
	})
}

func TestUniqueGoesByKeyAndID(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 10)
		r.Pause()
		for round := range 2 {
			for id, name := range [][2]string{{"a", "b"}, {"ab", ""}, {"", "ab"}, {"a", "c"}, {"", ""}} {
				r.submit(r.mark(10*round+id), pool.Key(name[0]), pool.Unique(name[1]))
			}
		}
		require.NoError(t, r.Close())
		assert.ElementsMatch(t, []int{10, 11, 12, 13, 14}, r.ran.all())
	})
}

func TestUniqueTakesTheEarlierTime(t *testing.T) {
	for _, delays := range [][2]time.Duration{{time.Second, time.Hour}, {time.Hour, time.Second}, {0, time.Hour}, {time.Hour, 0}} {
		t.Run(fmt.Sprint(delays), func(t *testing.T) {
			strategies.run(t, func(t *testing.T, s setup) {
				r, elapsed := s.start(t, 1, 1), stopwatch()
				r.Pause()
				r.submitSame(r.forbidden, after(delays[0]))
				r.submitSame(r.mark(0), after(delays[1]))
				r.Resume()
				r.drain()
				assert.Equal(t, min(delays[0], delays[1]), elapsed())
				assert.Equal(t, []int{0}, r.ran.all())
			})
		})
	}
}

func TestUniqueTakesTheHigherPriority(t *testing.T) {
	for _, ranking := range [][]int{{0, 5}, {5, 0}, {0, 1, 5, 2}} {
		t.Run(fmt.Sprint(ranking), func(t *testing.T) {
			strategies.with(ranks).run(t, func(t *testing.T, s setup) {
				for _, delay := range []time.Duration{0, time.Second} {
					r := s.start(t, 1, 5)
					r.occupy()
					r.submit(r.mark(9), pool.Priority(9))
					r.submit(r.mark(3), pool.Priority(3))
					for _, rank := range ranking {
						r.submitSame(r.mark(5), pool.Priority(rank), after(delay))
					}
					time.Sleep(time.Minute)
					r.settlesAt(load{running: 1, queued: 3})
					r.finish()
					assert.Equal(t, []int{9, 5, 3}, r.ran.all())
				}
			})
		})
	}
}

func TestRaisingAUniqueTasksPriorityKeepsItsPlaceWherePriorityDoesNotCount(t *testing.T) {
	strategies.without(ranks|reverses|budgeted|bare).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 5)
		r.occupy()
		r.submitSame(r.forbidden)
		r.submit(r.mark(1), sameKey)
		for rank := range 20 {
			r.submitSame(r.mark(0), pool.Priority(rank))
		}
		r.finish()
		assert.Equal(t, []int{0, 1}, r.ran.all())
	})
}

func TestKeyThatChangesWhileItRunsIsRunOnceMore(t *testing.T) {
	serial.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 4, 5)
		r.submitSame(func(ctx context.Context) error { return cmp.Or(r.held(ctx), r.mark(0)(ctx)) })
		for version := range 10 {
			r.submitSame(r.mark(1 + version))
		}
		r.settlesAt(load{running: 1, queued: 1})
		r.finish()
		assert.Equal(t, []int{0, 10}, r.ran.all())
	})
}

func TestRetryGivesWayToANewerTask(t *testing.T) {
	for name, waiting := range map[string]bool{"that comes while it waits": true, "that came while it ran": false} {
		t.Run(name, func(t *testing.T) {
			strategies.run(t, func(t *testing.T, s setup) {
				var reports record[pool.Report]
				r, elapsed := s.start(t, 1, 2), stopwatch()
				r.submitSame(func(ctx context.Context) error { return cmp.Or(r.held(ctx), errBoom) }, again(2, time.Hour), pool.Notify(reports.add))
				if waiting {
					r.open()
				}
				synctest.Wait()
				r.submitSame(r.mark(0))
				r.finish()
				assert.Zero(t, elapsed())
				assert.Equal(t, []int{0}, r.ran.all())
				require.Len(t, reports.all(), 1)
				assertRanAndFailed(t, reports.all()[0].Err, pool.ErrReplaced)
				assert.ErrorIs(t, reports.all()[0].Err, errBoom)
			})
		})
	}
}

func TestOnErrorDoesNotHearOfAReplacedRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{})
		r.submitSame(fail, again(2, time.Hour))
		synctest.Wait()
		r.submitSame(nop)
		r.drain()
		assert.Empty(t, r.errs.all())
	})
}

func TestUniqueReplacesANestedTaskThatHasNoRoomYet(t *testing.T) {
	strategies.with(sized).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 1)
		ctx, _ := r.contextOf(submitCall, bg)
		r.submit(nop)
		for id := range 5 {
			require.NoError(t, r.Submit(ctx, r.mark(id), sameID, pool.Priority(id%3)))
		}
		r.settlesAt(load{running: 1, queued: 2})
		r.finish()
		assert.Equal(t, []int{4}, r.ran.all())
	})
}

func TestBlockedUniqueSubmittersRunOnce(t *testing.T) {
	strategies.with(sized).without(reverses).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 2)
		r.occupy()
		r.submitMany(2, sleep(time.Second))
		for id := range 3 {
			r.spawnSubmit(bg, r.mark(id), sameKey, sameID)
		}
		r.finish()
		assert.Equal(t, []int{2}, r.ran.all())
	})
}

func TestAbortAndStopReturnOnlyTheNewestUniqueTask(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		aborted, stopped := s.start(t, 1, 5), s.start(t, 1, 5)
		for _, r := range []*rig{aborted, stopped} {
			r.Pause()
			for id := range 3 {
				r.submitSame(r.forbidden, pool.Value(id), pool.Priority(id))
			}
		}
		assert.Equal(t, []int{2}, valuesOf(aborted.Abort()))
		assert.Equal(t, []int{2}, stopped.spawnStop().left())
	})
}

func TestUniqueTaskThatIsSubmittedDuringStopReplacesTheOlder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{MaxWorkers: 1})
		ctx, _ := r.contextOf(submitCall, bg)
		r.submitSame(r.forbidden, pool.Value(0))
		stop := r.spawnStop()
		require.NoError(t, r.Submit(ctx, r.forbidden, sameKey, sameID, pool.Value(1)))
		r.open()
		assert.Equal(t, []int{1}, stop.left())
	})
}

func TestReplacedTasksDoNotPileUp(t *testing.T) {
	strategies.with(removes).run(t, func(t *testing.T, s setup) {
		r, before := s.start(t, 1, 5), liveHeap()
		r.occupy()
		for rank := range 5000 {
			r.submitSame(nop, pool.Priority(rank))
		}
		assert.Less(t, liveHeap()-before, mebibyte/4)
	})
}
