package pool_test

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/pool"
)

// again returns the option to make so many attempts in all, with the same delay between them.
func again(attempts int, delay time.Duration) pool.Option {
	return pool.Retry(func(attempt int, _ error) (time.Duration, bool) { return delay, attempt < attempts })
}

// flaky returns a task that fails so many times, and then calls fn.
func flaky(failures int, fn pool.Func) pool.Func {
	return func(ctx context.Context) error {
		if failures--; failures >= 0 {
			return errBoom
		}
		return fn(ctx)
	}
}

func TestRetriedTaskIsOneTaskWithOneFate(t *testing.T) {
	everyCall.runOn(t, everySetup, func(t *testing.T, c call, s setup) {
		var reports record[pool.Report]
		var attempts record[int]
		r, elapsed := s.startWith(t, pool.Config{MaxWorkers: 1, OnDone: reports.add}, 1), stopwatch()
		err := r.outcome(c, bg, func(context.Context) error {
			time.Sleep(time.Second)
			return fmt.Errorf("attempt %d", len(attempts.all())+1)
		}, pool.Retry(func(attempt int, err error) (time.Duration, bool) {
			attempts.add(attempt)
			assert.EqualError(t, err, fmt.Sprint("attempt ", attempt))
			return time.Minute, attempt < 3
		}))
		assert.EqualError(t, err, "attempt 3")
		assert.Equal(t, []int{1, 2, 3}, attempts.all())
		assert.Equal(t, 2*time.Minute+3*time.Second, elapsed())
		assert.Equal(t, tally{failed: 1}, r.tally())
		assert.EqualValues(t, 2, r.Stats().Retried)
		require.Len(t, reports.all(), 1)
		got := reports.all()[0]
		got.Task, got.Err = pool.Task{}, nil
		assert.Equal(t, pool.Report{Started: true, Attempts: 3, Ran: 3 * time.Second}, got)
	})
}

func TestRetryHoldsNoWorkerAndCloseWaitsForIt(t *testing.T) {
	everyCall.runOn(t, everySetup, func(t *testing.T, c call, s setup) {
		r, elapsed := s.start(t, 1, 2), stopwatch()
		owner := r.spawnCall(c, bg, flaky(2, r.mark(1)), again(5, time.Second))
		r.settlesAt(load{queued: 1})
		assert.Equal(t, 1, r.Stats().Delayed)
		r.submit(r.mark(0))
		require.NoError(t, r.Close())
		assert.NoError(t, owner.result())
		assert.Equal(t, 2*time.Second, elapsed())
		assert.Equal(t, []int{0, 1}, r.ran.all())
		assert.Empty(t, r.errs.all())
	})
}

func TestRetryIsNeverRefusedForRoom(t *testing.T) {
	everyCall.runOn(t, everySetup.with(sized), func(t *testing.T, c call, s setup) {
		r := s.start(t, 1, 2)
		for _, delay := range []time.Duration{0, time.Second} {
			full, task := newGate(t), flaky(1, nop)
			owner := r.spawnCall(c, bg, func(ctx context.Context) error { return cmp.Or(full.held(ctx), task(ctx)) }, again(2, delay))
			r.submitMany(2, sleep(time.Minute))
			full.open()
			r.drain()
			assert.NoError(t, owner.result())
		}
		assert.Equal(t, tally{succeeded: 6}, r.tally())
	})
}

func TestNestedTaskIsRetriedOnItsParentsSlot(t *testing.T) {
	governedCalls.runOn(t, nesting, func(t *testing.T, c call, s setup) {
		r, elapsed := s.start(t, 1, 0), stopwatch()
		for _, delay := range []time.Duration{0, time.Second} {
			assert.NoError(t, r.inTask(func(ctx context.Context) error { return c.do(r.Pool, ctx, flaky(2, nop), again(3, delay)) }))
			r.drain()
		}
		assert.Equal(t, 2*time.Second, elapsed())
	})
}

func TestCallerRunsTaskIsRetried(t *testing.T) {
	policyCalls.runOn(t, callerRunning.with(sized), func(t *testing.T, c call, s setup) {
		r := s.start(t, 1, 1)
		r.saturate()
		owner := r.spawnCall(c, bg, flaky(1, r.mark(0)), again(2, time.Second))
		r.settlesAt(load{running: 1, queued: 2})
		r.finish()
		assert.NoError(t, owner.result())
		assert.Equal(t, []int{0}, r.ran.all())
	})
}

func TestStormOfRetriesHoldsSubmittersBack(t *testing.T) {
	strategies.with(sized).run(t, func(t *testing.T, s setup) {
		const workers, capacity = 2, 10
		r := start(t, pool.Config{MaxWorkers: workers, Queue: s.unwrapped(), Capacity: capacity})
		r.keyed = s.has(serializes)
		for range 100 {
			_ = r.TrySubmit(bg, fail, r.key(), again(math.MaxInt, time.Second))
			time.Sleep(300 * time.Millisecond)
		}
		assert.GreaterOrEqual(t, int(r.Stats().Accepted), capacity)
		assert.LessOrEqual(t, int(r.Stats().Accepted), capacity+workers)
		r.Abort()
	})
}

func TestTimeoutIsForEachAttemptAndStartByForAll(t *testing.T) {
	everyCall.runOn(t, strategies, func(t *testing.T, c call, s setup) {
		r, elapsed := s.start(t, 1, 1), stopwatch()
		err := r.outcome(c, bg, untilCancelled,
			pool.Timeout(time.Second), again(100, 9*time.Second), pool.StartBy(time.Now().Add(25*time.Second)))
		assertRanAndFailed(t, err, pool.ErrExpired)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, 25*time.Second, elapsed())
		assert.EqualValues(t, 3, r.Stats().Retried)
		assert.Equal(t, tally{failed: 1}, r.tally())
	})
}

// neverAsked returns a Retry option whose function must not be called.
func neverAsked(t *testing.T) pool.Option {
	return pool.Retry(func(_ int, err error) (time.Duration, bool) {
		t.Errorf("a retry was considered after %v", err)
		return 0, false
	})
}

func TestSuccessOrPanicIsNotRetried(t *testing.T) {
	everyCall.run(t, func(t *testing.T, c call) {
		r := start(t, pool.Config{})
		assert.NoError(t, r.outcome(c, bg, nop, neverAsked(t)))
		assert.ErrorAs(t, r.outcome(c, bg, explode, neverAsked(t)), new(*pool.PanicError))
	})
}

func TestTaskWhoseGoverningContextHasEndedIsNotRetried(t *testing.T) {
	governedCalls.run(t, func(t *testing.T, c call) {
		r := start(t, pool.Config{})
		assertRanAndFailed(t, c.do(r.Pool, within(t, bg, time.Second), untilCancelled, neverAsked(t)), context.DeadlineExceeded)
	})
}

func TestSubmittedTaskIsRetriedAfterItsSubmitterHasLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{})
		assert.NoError(t, r.outcome(submitCall, within(t, bg, time.Second), flaky(2, context.Context.Err), again(3, time.Minute)))
	})
}

func TestTaskThatIsDroppedBetweenAttemptsHasFailed(t *testing.T) {
	for reason, drop := range map[error]func(r *rig, cancel func()){
		context.Canceled: func(_ *rig, cancel func()) { cancel() },
		pool.ErrAborted:  func(r *rig, _ func()) { r.Abort() },
		pool.ErrClosed:   func(r *rig, _ func()) { r.spawnStop() },
	} {
		t.Run(reason.Error(), func(t *testing.T) {
			governedCalls.runOn(t, strategies, func(t *testing.T, c call, s setup) {
				r := s.start(t, 1, 1)
				ctx, cancel := context.WithCancel(bg)
				defer cancel()
				var reports record[pool.Report]
				owner := r.spawnCall(c, ctx, fail, again(2, time.Hour), pool.Notify(reports.add))
				drop(r, cancel)
				assertRanAndFailed(t, owner.result(), reason)
				require.Len(t, reports.all(), 1)
				assertRanAndFailed(t, reports.all()[0].Err, reason)
				assert.ErrorIs(t, reports.all()[0].Err, errBoom)
				assert.Equal(t, 1, reports.all()[0].Attempts)
				assert.Equal(t, tally{failed: 1}, r.tally())
			})
		})
	}
}

func TestStopReturnsTasksThatWereToBeRetried(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 2)
		r.submit(fail, again(2, time.Hour), pool.Value(0))
		synctest.Wait()
		r.submit(func(ctx context.Context) error { return cmp.Or(r.held(ctx), errBoom) }, again(2, 0), pool.Value(1))
		synctest.Wait()
		stop := r.spawnStop()
		r.open()
		assert.Equal(t, []int{0, 1}, stop.left())
		assert.Empty(t, r.errs.all())
	})
}

func TestRetryKeepsItsSerialKey(t *testing.T) {
	everyCall.runOn(t, serial.without(bare), func(t *testing.T, c call, s setup) {
		for _, delay := range []time.Duration{0, time.Minute} {
			r, task := s.start(t, 2, 5), flaky(2, nop)
			r.spawnCall(c, bg, func(ctx context.Context) error { return cmp.Or(r.held(ctx), r.mark(0)(ctx), task(ctx)) }, sameKey, again(3, delay))
			r.submit(r.mark(1), sameKey)
			r.open()
			r.submit(r.mark(2), sameKey)
			r.drain()
			assert.Equal(t, []int{0, 0, 0, 1, 2}, r.ran.all())
		}
	})
}

func TestDroppedRetryFreesItsSerialKey(t *testing.T) {
	serial.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 5)
		f := async(bg, r.Pool, fail, sameKey, again(2, time.Hour))
		r.submit(r.mark(0), sameKey)
		synctest.Wait()
		f.Cancel()
		r.settlesAt(load{})
		assert.Equal(t, []int{0}, r.ran.all())
	})
}

func TestRetryFunctionThatPanicsFailsOnlyItsTask(t *testing.T) {
	everyCall.runOn(t, strategies, func(t *testing.T, c call, s setup) {
		r := s.start(t, 1, 1)
		err := r.outcome(c, bg, fail, pool.Retry(func(int, error) (time.Duration, bool) { panic("bang") }))
		assertRanAndFailed(t, err, errBoom)
		assert.ErrorAs(t, err, new(*pool.PanicError))
		assert.NoError(t, r.Do(bg, nop))
		assert.Equal(t, tally{succeeded: 1, failed: 1}, r.tally())
	})
}

func TestRetryFunctionThatCallsGoexitFailsItsTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{MaxWorkers: 1})
		assert.ErrorIs(t, r.outcome(submitCall, bg, fail, pool.Retry(func(int, error) (time.Duration, bool) { return 0, goexit(bg) == nil })), errBoom)
		assert.NoError(t, r.Do(bg, nop))
	})
}

func TestExtremeRetryDelaysDoNotOverflow(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 5)
		time.Sleep(time.Hour)
		for _, delay := range []time.Duration{-1, math.MinInt64} {
			r.submit(flaky(1, nop), again(2, delay))
		}
		r.submit(flaky(1, r.forbidden), again(2, math.MaxInt64))
		r.settlesAt(load{queued: 1})
		time.Sleep(100 * 365 * 24 * time.Hour)
		assert.Len(t, r.Abort(), 1)
	})
}

func TestBackoffDoublesWithJitter(t *testing.T) {
	backoff := pool.Backoff(6, time.Second, 10*time.Second)
	for i, full := range []time.Duration{1, 2, 4, 8, 10} {
		full *= time.Second
		least, most := full, time.Duration(0)
		for range 1000 {
			delay, ok := backoff(i+1, errBoom)
			require.True(t, ok)
			least, most = min(least, delay), max(most, delay)
		}
		assert.True(t, full/2 <= least && least < full*6/10, "the least of %v is %v", full, least)
		assert.True(t, full*9/10 < most && most <= full, "the most of %v is %v", full, most)
	}
	_, ok := backoff(6, errBoom)
	assert.False(t, ok)
}

func TestBackoffTakesExtremes(t *testing.T) {
	const huge = time.Duration(math.MaxInt64)
	for _, c := range []struct {
		attempt              int
		first, longest, full time.Duration
	}{
		{1, 0, time.Hour, 0},
		{100, 0, time.Hour, 0},
		{5, -time.Second, time.Hour, 0},
		{5, time.Second, -time.Hour, 0},
		{1, time.Hour, time.Second, time.Second},
		{2, huge, huge, huge},
		{64, 1, huge, huge},
		{math.MaxInt - 1, time.Second, time.Hour, time.Hour},
		{math.MinInt, time.Second, time.Hour, time.Second},
	} {
		delay, ok := pool.Backoff(math.MaxInt, c.first, c.longest)(c.attempt, errBoom)
		assert.True(t, ok && c.full/2 <= delay && delay <= c.full, "%+v gives %v, %v", c, delay, ok)
	}
}
