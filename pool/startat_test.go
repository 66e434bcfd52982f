package pool_test

import (
	"context"
	"math"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
)

// after returns the option to start no sooner than d from now.
func after(d time.Duration) pool.Option { return pool.StartAt(time.Now().Add(d)) }

func TestStartAtStartsOnTime(t *testing.T) {
	everyCall.runOn(t, everySetup, func(t *testing.T, c call, s setup) {
		r, elapsed := s.start(t, 1, 2), stopwatch()
		owner := r.spawnCall(c, bg, func(context.Context) error {
			assert.Equal(t, time.Minute, elapsed())
			return nil
		}, after(time.Minute))
		r.settlesAt(load{queued: 1})
		assert.Equal(t, 1, r.Stats().Delayed)
		assert.NoError(t, r.Do(bg, nop))
		assert.Zero(t, elapsed(), "it holds no worker")
		r.drain()
		assert.NoError(t, owner.result())
		assert.Equal(t, tally{succeeded: 2}, r.tally())
		assert.Zero(t, r.Stats().Delayed)
	})
}

func TestStartAtThatHasPassedIsNoDelay(t *testing.T) {
	everyCall.run(t, func(t *testing.T, c call) {
		r, elapsed := start(t, pool.Config{}), stopwatch()
		for _, when := range []time.Time{{}, time.Now(), time.Now().Add(math.MinInt64), time.Unix(-1<<50, 0)} {
			assert.NoError(t, r.outcome(c, bg, nop, pool.StartAt(when)))
		}
		assert.Zero(t, elapsed())
	})
}

func TestStartAtFarAheadDoesNotOverflow(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 5)
		time.Sleep(time.Hour)
		r.submit(r.forbidden, after(math.MaxInt64))
		r.submit(r.forbidden, pool.StartAt(time.Unix(1<<50, 0)), pool.StartBy(time.Unix(1<<51, 0)))
		time.Sleep(100 * 365 * 24 * time.Hour)
		r.settlesAt(load{queued: 2})
		assert.Len(t, r.Abort(), 2)
	})
}

func TestDelayedTasksStartInTheOrderOfTheirTimes(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 50)
		for i := range 50 {
			id := i * 37 % 50
			r.submit(r.mark(id), after(time.Duration(1+id)*time.Second), pool.Priority(id))
		}
		r.drain()
		assert.Equal(t, upTo(50), r.ran.all())
	})
}

func TestDueTaskJoinsTheQueuesOrder(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 10)
		r.occupy()
		r.submit(r.mark(4), after(time.Second))
		for id := range 4 {
			r.submit(r.mark(id))
		}
		time.Sleep(time.Minute)
		r.submit(r.mark(5))
		assert.Zero(t, r.Stats().Delayed)
		r.finish()
		assert.Equal(t, s.inOrder(upTo(6)), r.ran.all())
	})
}

func TestDelayedTaskTakesRoom(t *testing.T) {
	everySetup.without(refuses).run(t, func(t *testing.T, s setup) {
		r, elapsed := s.start(t, 1, 3), stopwatch()
		for range r.capacity {
			r.submit(nop, after(time.Minute))
		}
		assertNotRun(t, r.TrySubmit(bg, r.forbidden, after(time.Second)), pool.ErrFull)
		err := r.Submit(bg, nop, after(time.Hour))
		if s.overflow == policy.Reject || s.overflow == policy.Evict { // the queue has no victim to name
			assertNotRun(t, err, pool.ErrFull)
		} else {
			assert.NoError(t, err)
			assert.Equal(t, time.Minute, elapsed())
		}
	})
}

func TestBlockedSubmitterTakesAFreeSlotWhenItsTaskIsDue(t *testing.T) {
	policyCalls.runOn(t, strategies.with(sized).without(bare), func(t *testing.T, c call, s setup) {
		r, elapsed := s.start(t, 1, 0), stopwatch()
		assert.NoError(t, r.outcome(c, bg, r.mark(0), after(time.Second)))
		assert.Equal(t, time.Second, elapsed())
		assert.Equal(t, []int{0}, r.ran.all())
	})
}

func TestDelayedTaskCanBeCancelledOrExpire(t *testing.T) {
	governedCalls.runOn(t, strategies, func(t *testing.T, c call, s setup) {
		r, elapsed := s.start(t, 1, 1), stopwatch()
		assert.ErrorIs(t, c.do(r.Pool, within(t, bg, time.Second), r.forbidden, after(time.Hour)), context.DeadlineExceeded)
		assertNotRun(t, c.do(r.Pool, bg, r.forbidden, after(time.Hour), pool.StartBy(time.Now().Add(time.Second))), pool.ErrExpired)
		f := async(bg, r.Pool, r.forbidden, after(time.Hour))
		f.Cancel()
		assertNotRun(t, await(bg, f), context.Canceled)
		r.drain()
		assert.Equal(t, 2*time.Second, elapsed())
		assert.Equal(t, tally{dropped: 3}, r.tally())
		assert.Zero(t, r.Stats().Delayed)
	})
}

func TestShutdownWaitsForADelayedTaskAndEndsAPeriodicOne(t *testing.T) {
	everySetup.run(t, func(t *testing.T, s setup) {
		r, elapsed := s.start(t, 1, 2), stopwatch()
		var tick pool.Func
		tick = func(ctx context.Context) error { return r.Submit(ctx, tick, after(time.Minute)) }
		r.submit(tick)
		time.Sleep(150 * time.Second)
		require.NoError(t, r.Close())
		assert.Equal(t, 3*time.Minute, elapsed())
		assert.ErrorIs(t, r.onlyError(), pool.ErrClosed)
		assert.Equal(t, tally{succeeded: 3, failed: 1, rejected: 1}, r.tally())
	})
}

func TestStopAndAbortReturnDelayedTasksLastAndByTime(t *testing.T) {
	for name, end := range map[string]func(*rig) []int{
		"Abort": func(r *rig) []int { return valuesOf(r.Abort()) },
		"Stop":  func(r *rig) []int { return r.spawnStop().left() },
	} {
		t.Run(name, func(t *testing.T) {
			strategies.run(t, func(t *testing.T, s setup) {
				r := s.start(t, 1, 5)
				r.Pause()
				for _, id := range []int{2, 3, 0, 1} {
					r.submit(r.forbidden, pool.Value(id), after(time.Duration(id)*time.Hour))
				}
				assert.Equal(t, upTo(4), end(r))
				assert.Zero(t, r.Stats().Delayed)
			})
		})
	}
}

func TestPendingTasksHaveNoGoroutine(t *testing.T) {
	strategies.named("default", "fair").run(t, func(t *testing.T, s setup) {
		const n = 100_000 / shrink
		r := s.startWith(t, pool.Config{MaxWorkers: 2, Capacity: n}, n)
		before, heap := runtime.NumGoroutine(), liveHeap()
		for i := range n {
			r.submit(nop, after(time.Duration(1+i%1000)*time.Second))
		}
		r.settlesAt(load{queued: n})
		assert.LessOrEqual(t, runtime.NumGoroutine(), before)
		r.drain()
		assert.Equal(t, tally{succeeded: n}, r.tally())
		assert.Less(t, liveHeap()-heap, mebibyte)
	})
}
