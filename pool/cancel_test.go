package pool_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue/bounded"
)

func TestEndedContextIsARefusal(t *testing.T) {
	governedCalls.runOn(t, strategies, func(t *testing.T, c call, s setup) {
		r := s.start(t, 1, 1)
		ctx, cancel := context.WithCancelCause(bg)
		cancel(errBoom)
		err := c.do(r.Pool, ctx, r.forbidden)
		assertNotRun(t, err, context.Canceled)
		assert.ErrorIs(t, err, errBoom)
		assert.Zero(t, r.Stats().Accepted)
	})
}

func TestCancelledTaskIsReportedAtOnceAndFreesItsPlace(t *testing.T) {
	governedCalls.runOn(t, strategies, func(t *testing.T, c call, s setup) {
		r := s.start(t, 1, 5)
		r.occupy()
		r.submitMany(r.capacity-1, nop)
		ctx, cancel := context.WithCancel(bg)
		owner := spawn(t, func() error {
			err := c.do(r.Pool, ctx, r.forbidden)
			if s.has(removes) {
				assert.NoError(t, r.TrySubmit(bg, nop), "the place is free by the time the caller learns")
			}
			return err
		})
		cancel()
		assert.ErrorIs(t, owner.result(), context.Canceled)
		assert.Equal(t, tally{dropped: 1}, r.tally())
		assert.Empty(t, r.errs.all())
	})
}

func TestTaskThatItsContextDropsMatchesErrNotRun(t *testing.T) {
	// The end of the context of a group or a Map is their own error, not one task's.
	governedCalls.named("Do", "Async").run(t, func(t *testing.T, c call) {
		r := start(t, pool.Config{})
		r.Pause()
		ctx, cancel := context.WithTimeoutCause(bg, time.Second, errBoom)
		defer cancel()
		err := c.do(r.Pool, ctx, r.forbidden)
		assertNotRun(t, err, context.DeadlineExceeded)
		assert.ErrorIs(t, err, errBoom)
	})
}

func TestCancelLetsABlockedSubmitterIn(t *testing.T) {
	strategies.with(removes).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 3)
		r.occupy()
		ctx, cancel := context.WithCancel(bg)
		async(ctx, r.Pool, r.forbidden) // nobody waits for it
		r.submitMany(r.capacity-1, nop)
		blocked := r.spawnSubmit(bg, nop)
		blocked.stillBlocked()
		cancel()
		assert.NoError(t, blocked.result())
	})
}

func TestWithoutARemoverACancelledTaskKeepsItsPlaceWhileOthersWait(t *testing.T) {
	strategies.without(removes).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 2)
		r.occupy()
		first, second := async(bg, r.Pool, r.forbidden), async(bg, r.Pool, r.forbidden)
		first.Cancel()
		r.settlesAt(load{running: 1, queued: 1})
		assert.ErrorIs(t, r.TrySubmit(bg, r.forbidden), pool.ErrFull)
		second.Cancel()
		assert.NoError(t, errors.Join(r.TrySubmit(bg, nop), r.TrySubmit(bg, nop)))
	})
}

func TestCancelStrandsNoLaterTask(t *testing.T) {
	everySetup.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 2)
		first := async(bg, r.Pool, untilCancelled)
		synctest.Wait()
		second, third := async(bg, r.Pool, r.forbidden), async(bg, r.Pool, nop)
		second.Cancel()
		first.Cancel()
		assert.NoError(t, await(bg, third))
		assert.Equal(t, tally{succeeded: 1, failed: 1, dropped: 1}, r.tally())
	})
}

func TestCancellingSomeKeepsTheOrderOfTheRest(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 90)
		r.occupy()
		ctx, cancel := context.WithCancel(bg)
		for id := range 30 {
			async(ctx, r.Pool, r.forbidden)
			async(t.Context(), r.Pool, r.mark(id))
			async(withName(ctx, id), r.Pool, r.forbidden)
		}
		cancel()
		r.settlesAt(load{running: 1, queued: 30})
		r.finish()
		assert.Equal(t, s.inOrder(upTo(30)), r.ran.all())
	})
}

func TestCallerNeverReturnsWhileItsTaskRuns(t *testing.T) {
	governedCalls.runOn(t, strategies, func(t *testing.T, c call, s setup) {
		r := s.start(t, 1, 1)
		ctx, cancel := context.WithCancel(bg)
		_, owner := r.contextOf(c, ctx)
		cancel()
		owner.stillBlocked()
		r.Abort()
		owner.stillBlocked()
		r.open()
		assert.NotErrorIs(t, owner.result(), pool.ErrNotRun)
	})
}

func TestTaskNeverStartsAfterItsContextHasEnded(t *testing.T) {
	governedCalls.runOn(t, strategies, func(t *testing.T, c call, s setup) {
		r := s.start(t, 1, 1)
		for range 20 {
			ctx, cancel := context.WithCancel(bg)
			queued := newGate(t)
			r.submit(func(context.Context) error {
				<-queued.opened
				cancel() // the worker comes for the next task before any watcher can
				return nil
			})
			owner := r.spawnCall(c, ctx, r.forbidden)
			queued.open()
			assert.ErrorIs(t, owner.result(), context.Canceled)
		}
		assert.Equal(t, tally{succeeded: 20, dropped: 20}, r.tally())
	})
}

func TestStartByDropsTheTaskOnTime(t *testing.T) {
	everyCall.runOn(t, strategies, func(t *testing.T, c call, s setup) {
		r := s.start(t, 1, 1)
		r.occupy()
		owner := r.spawnCall(c, bg, r.forbidden, pool.StartBy(time.Now().Add(time.Second)))
		time.Sleep(time.Second - 1)
		r.settlesAt(load{running: 1, queued: 1})
		time.Sleep(time.Nanosecond)
		err := owner.result()
		if !c.governed {
			err = r.onlyError()
		}
		assertNotRun(t, err, pool.ErrExpired)
		assert.NoError(t, r.TrySubmit(bg, nop))
	})
}

func TestStartByThatHasPassedIsARefusal(t *testing.T) {
	everyCall.run(t, func(t *testing.T, c call) {
		r := start(t, pool.Config{})
		assertNotRun(t, c.do(r.Pool, bg, r.forbidden, pool.StartBy(time.Now())), pool.ErrExpired)
		assert.Equal(t, tally{rejected: 1}, r.tally())
		assert.Empty(t, r.errs.all())
	})
}

func TestStartByDoesNotTouchAStartedTask(t *testing.T) {
	everyCall.run(t, func(t *testing.T, c call) {
		r := start(t, pool.Config{MaxWorkers: 1})
		r.submit(sleep(time.Second))
		assert.NoError(t, r.outcome(c, bg, func(ctx context.Context) error {
			time.Sleep(time.Hour)
			return ctx.Err()
		}, pool.StartBy(time.Now().Add(time.Minute))))
	})
}

func TestWorkerThatComesFreeAtStartByIsTooLate(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 1)
		for range 20 {
			r.submit(sleep(time.Second))
			startBy := pool.StartBy(time.Now().Add(time.Second))
			r.submit(r.forbidden, startBy)
			assertNotRun(t, r.Do(bg, r.forbidden, startBy), pool.ErrExpired)
			r.drain()
		}
		assert.Len(t, r.errs.all(), 20)
	})
}

func TestCancellingAndReplacingEveryTaskIsLinear(t *testing.T) {
	// A queue with a bound of its own has to be swept to free each place.
	wrappers := strategies.with(sized | removes).without(allocates)
	for name, batch := range map[string]int{"one by one": 1, "all at once": math.MaxInt} {
		t.Run(name, func(t *testing.T) {
			wrappers.run(t, func(t *testing.T, s setup) {
				for _, n := range []int{1000 / shrink, 10_000 / shrink} {
					operations := 0
					spy := spyQueue{s.newQueue(n).(*bounded.Queue[pool.Task]).Unwrap(), func(string) { operations++ }}
					r := start(t, pool.Config{Queue: bounded.New[pool.Task](spy, n), Overflow: policy.Reject})
					r.Pause()
					futures := make([]*pool.Future[struct{}], n)
					for i := range futures {
						futures[i] = async(bg, r.Pool, nop)
					}
					operations = 0
					for some := range slices.Chunk(futures, min(batch, n)) {
						for _, f := range some {
							f.Cancel()
						}
						for range some {
							async(bg, r.Pool, nop)
						}
						if operations > 5*n {
							require.Fail(t, "too many operations", "%d for %d tasks", operations, n)
						}
					}
					assert.GreaterOrEqual(t, operations, n)
					r.settlesAt(load{queued: n})
					assert.Equal(t, tally{dropped: n}, r.tally())
					r.Abort()
				}
			})
		})
	}
}
