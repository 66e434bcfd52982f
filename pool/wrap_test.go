package pool_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
)

func wrapping(t *testing.T, wrap func(context.Context, pool.Task, pool.Func) error) *rig {
	return start(t, pool.Config{MaxWorkers: 1, Wrap: wrap})
}

func TestWrapRunsAroundEachAttempt(t *testing.T) {
	everyCall.run(t, func(t *testing.T, c call) {
		var events record[string]
		r := wrapping(t, func(ctx context.Context, task pool.Task, next pool.Func) error {
			number, waited := pool.Attempt(ctx)
			events.add(fmt.Sprint(task.Key(), " ", number, " after ", waited))
			assert.Equal(t, "submitter", nameOf(ctx))
			err := next(withName(ctx, "wrapped"))
			events.add(fmt.Sprint(err))
			return err
		})
		assert.NoError(t, r.outcome(c, withName(bg, "submitter"), flaky(1, func(ctx context.Context) error {
			assert.Equal(t, "wrapped", nameOf(ctx))
			return nil
		}), keyA, after(time.Second), again(2, time.Minute)))
		assert.Equal(t, []string{"a 1 after 1s", "boom", "a 2 after 1m0s", "<nil>"}, events.all())
	})
}

func TestWrapSeesEveryTaskThatRunsAndNoOther(t *testing.T) {
	policyCalls.runOn(t, nesting.under(policy.Block, policy.CallerRuns), func(t *testing.T, c call, s setup) {
		var wraps atomic.Int64
		r := s.startWith(t, pool.Config{MaxWorkers: 1, Wrap: func(ctx context.Context, _ pool.Task, next pool.Func) error {
			wraps.Add(1)
			return next(withName(ctx, "wrapped"))
		}}, 1)
		r.occupy()
		async(bg, r.Pool, r.forbidden).Cancel()
		for range 3 {
			r.spawnCall(c, bg, func(ctx context.Context) error { return r.Do(ctx, nop) })
		}
		r.finish()
		assert.Equal(t, tally{succeeded: 7, dropped: 1}, r.tally())
		assert.EqualValues(t, 7, wraps.Load())
	})
}

func TestWrapsResultIsTheAttempts(t *testing.T) {
	everyCall.run(t, func(t *testing.T, c call) {
		forgiving := wrapping(t, func(ctx context.Context, _ pool.Task, next pool.Func) error { _ = next(ctx); return nil })
		assert.NoError(t, forgiving.outcome(c, bg, fail, neverAsked(t)))

		r := wrapping(t, func(context.Context, pool.Task, pool.Func) error { return pool.ErrFull })
		assertRanAndFailed(t, r.outcome(c, bg, r.forbidden, again(3, 0)), pool.ErrFull)
		assert.EqualValues(t, 2, r.Stats().Retried)
	})
}

func TestMapSliceEndsWhateverWrapReturns(t *testing.T) {
	for name, call := range map[string]func(pool.Func, context.Context){
		"never calls next": func(pool.Func, context.Context) {},
		"hides an error":   func(next pool.Func, ctx context.Context) { _ = next(ctx) },
	} {
		inBubble(t, name, func(t *testing.T) {
			wraps, errEndless := 0, errors.New("the same items are submitted again and again")
			r := wrapping(t, func(ctx context.Context, _ pool.Task, next pool.Func) error {
				if wraps++; wraps > 1000 {
					return errEndless
				}
				call(next, ctx)
				return nil
			})
			_, err := pool.MapSlice(bg, r.Pool, upTo(3), forEachItem(fail))
			assert.NotErrorIs(t, err, errEndless)
		})
	}
}

func TestPanicPassesThroughWrap(t *testing.T) {
	everyCall.run(t, func(t *testing.T, c call) {
		var seen any
		r := wrapping(t, func(ctx context.Context, _ pool.Task, next pool.Func) error {
			defer func() {
				seen = recover()
				panic("in Wrap")
			}()
			return next(ctx)
		})
		var panicked *pool.PanicError
		require.ErrorAs(t, r.outcome(c, bg, explode), &panicked)
		assert.Equal(t, "in Wrap", panicked.Value)
		assert.Equal(t, "bang", seen)
	})
}

func TestWrapPassesAFuturesValueOn(t *testing.T) {
	r := wrapping(t, func(ctx context.Context, _ pool.Task, next pool.Func) error { return next(withName(ctx, 7)) })
	value, err := pool.Async(bg, r.Pool, func(ctx context.Context) (any, error) { return nameOf(ctx), nil }).Wait(bg)
	assert.NoError(t, err)
	assert.Equal(t, 7, value)
}

func TestAttemptCountsFromOneInAPoolWithoutHooks(t *testing.T) {
	everyCall.run(t, func(t *testing.T, c call) {
		r := start(t, pool.Config{})
		task := func(ctx context.Context) error {
			number, waited := pool.Attempt(ctx)
			assert.Zero(t, waited)
			r.ran.add(number)
			return errBoom
		}
		assert.Error(t, r.outcome(c, bg, task))
		assert.Error(t, r.outcome(c, bg, task, again(3, time.Second)))
		assert.Equal(t, []int{1, 1, 2, 3}, r.ran.all())
	})
}

func TestNotifyHearsOfItsTaskInPlaceOfOnError(t *testing.T) {
	everyCall.runOn(t, strategies, func(t *testing.T, c call, s setup) {
		var notified record[pool.Report]
		r := s.start(t, 1, 2)
		r.submit(sleep(time.Second))
		err := r.outcome(c, bg, func(context.Context) error { time.Sleep(time.Minute); return errBoom }, pool.Notify(notified.add), pool.Value(7))
		assert.Equal(t, c.governed, err != nil, "an owner still learns")
		assert.Empty(t, r.errs.all())
		require.Len(t, notified.all(), 1)
		got := notified.all()[0]
		assert.Equal(t, 7, got.Task.Value())
		got.Task = pool.Task{}
		assert.Equal(t, pool.Report{Err: errBoom, Started: true, Attempts: 1, Waited: time.Second, Ran: time.Minute}, got)
	})
}

func TestNotifyHearsOfEveryFateOfAnAcceptedTaskAsOnDoneDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var notified, done record[error]
		notify := pool.Notify(func(report pool.Report) { notified.add(report.Err) })
		r := start(t, pool.Config{
			MaxWorkers: 1, Queue: boundedFIFO(1), Overflow: policy.Evict,
			OnDone: func(report pool.Report) { done.add(report.Err) },
		})
		r.submit(nop, notify)
		r.drain()
		r.Pause()
		r.submit(r.forbidden, notify)
		r.submit(r.forbidden, notify, pool.StartBy(time.Now().Add(time.Second)))
		require.ErrorIs(t, r.TrySubmit(bg, r.forbidden, notify), pool.ErrFull)
		time.Sleep(time.Minute)
		r.submit(r.forbidden, notify)
		assert.Len(t, r.spawnStop().tasks, 1)
		assert.Equal(t, []error{nil, pool.ErrEvicted, pool.ErrExpired, pool.ErrClosed}, notified.all())
		assert.Equal(t, notified.all(), done.all())
		assert.Empty(t, r.errs.all())
	})
}

func TestPanicInNotifyIsLogged(t *testing.T) {
	everyCall.run(t, func(t *testing.T, c call) {
		out := captureLog(t, slog.NewTextHandler)
		r := start(t, pool.Config{MaxWorkers: 1})
		assert.NoError(t, r.outcome(c, bg, nop, pool.Notify(func(pool.Report) { panic("in the hook") })))
		assert.NoError(t, r.Do(bg, nop))
		assert.Regexp(t, `level=ERROR.* hook=Notify .*in the hook`, out.String())
	})
}
