package pool_test

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue/priority"
)

// These tests put users' code where it could get back into the pool, or hold it up.

// ownDoneContext asks its parent for Err but not for Done, as a merge of two does.
type ownDoneContext struct {
	context.Context
	done chan struct{}
}

func (c ownDoneContext) Done() <-chan struct{} { return c.done }

func TestContextThatLeadsBackToATaskDoesNotDeadlock(t *testing.T) {
	r := start(t, pool.Config{MaxWorkers: 1})
	ctx, cancel := context.WithCancel(bg)
	defer cancel()
	err := r.Do(ctx, func(ctx context.Context) error {
		cancel()
		err := r.Do(ownDoneContext{ctx, make(chan struct{})}, r.forbidden)
		assertNotRun(t, err, context.Canceled)
		return err
	})
	assertRanAndFailed(t, err, context.Canceled)
}

type statsError struct{ p *pool.Pool }

func (e statsError) Error() string { return fmt.Sprint(e.p.Stats().Rejected, " rejected") }

func TestCauseMayCallThePoolFromError(t *testing.T) {
	r := start(t, pool.Config{})
	ctx, cancel := context.WithCancelCause(bg)
	cancel(statsError{r.Pool})
	assert.EqualError(t, r.Do(ctx, nop), "pool: task not run: context canceled: 1 rejected")
}

func TestSlowHooksOfDroppedTasksHoldUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{MaxWorkers: 1, OnDone: func(report pool.Report) {
			if !report.Started {
				time.Sleep(time.Second)
			}
		}})
		g := r.Group(bg)
		require.NoError(t, g.Go(bg, func(context.Context) error { time.Sleep(time.Second); return errBoom }))
		for range 60 {
			require.NoError(t, g.Go(bg, nop))
		}
		time.Sleep(2 * time.Second)
		began := time.Now()
		assert.NoError(t, r.Do(bg, nop))
		assert.Zero(t, time.Since(began))
		assert.ErrorIs(t, g.Wait(), errBoom)
	})
}

func TestStuckHooksOfDroppedTasksDoNotPileUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stuck atomic.Int32
		release := make(chan struct{})
		r := start(t, pool.Config{MaxWorkers: 1, Overflow: policy.Reject, OnDone: func(report pool.Report) {
			if !report.Started {
				stuck.Add(1)
				<-release
			}
		}})
		r.Pause()
		for range 1000 {
			g := r.Group(bg)
			require.NoError(t, g.Go(bg, fail))
			require.NoError(t, g.Go(bg, nop))
		}
		r.Resume()
		synctest.Wait()
		assert.EqualValues(t, 256, stuck.Load())
		close(release)
		require.NoError(t, r.Wait(bg))
		assert.EqualValues(t, 1000, stuck.Load())
	})
}

func TestTaskWhosePushPanickedHasOneOwner(t *testing.T) {
	var keys record[string]
	r := start(t, pool.Config{
		Queue:   priority.NewFunc(func(a, b pool.Task) int { return cmp.Compare(a.Value().(int), b.Value().(int)) }),
		OnError: func(task pool.Task, _ error) { keys.add(task.Key()) },
	})
	r.Pause()
	for i, key := range []string{"a", "b", "c", "d"} {
		require.NoError(t, r.Submit(bg, nop, pool.Key(key), pool.Value(i)))
	}
	assert.ErrorIs(t, r.Submit(bg, nop, pool.Key("no value")), pool.ErrClosed)
	require.NoError(t, r.Close())
	assert.ElementsMatch(t, []string{"", "a", "b", "c", "d"}, keys.all())
	assert.EqualValues(t, 4, r.Stats().Dropped)
}

func TestTaskThatLooksLateFindsTheFirstCause(t *testing.T) {
	for name, c := range map[string]struct {
		abort, timeout, cancel time.Duration
		want                   error
	}{
		"abort, then timeout":  {1, 2, 9, pool.ErrAborted},
		"abort, then parent":   {1, 0, 2, pool.ErrAborted},
		"timeout, then parent": {9, 1, 2, context.DeadlineExceeded},
		"parent, then abort":   {2, 0, 1, errBoom},
	} {
		inBubble(t, name, func(t *testing.T) {
			r := start(t, pool.Config{})
			ctx, cancel := context.WithCancelCause(bg)
			defer time.AfterFunc(c.cancel, func() { cancel(errBoom) }).Stop()
			defer time.AfterFunc(c.abort, func() { r.Abort() }).Stop()
			assert.Equal(t, c.want, r.Do(ctx, func(ctx context.Context) error {
				time.Sleep(3 * time.Nanosecond)
				return context.Cause(ctx)
			}, pool.Timeout(c.timeout)))
		})
	}
}

type countingContext struct {
	context.Context
	errs *atomic.Int64
}

func (c countingContext) Err() error { c.errs.Add(1); return c.Context.Err() }

func TestALoanDoesNotWakeEveryLender(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const lenders = 1000
		var looks atomic.Int64
		r := start(t, pool.Config{MaxWorkers: 1})
		require.NoError(t, r.Do(bg, func(ctx context.Context) error {
			var wg sync.WaitGroup
			for range lenders {
				wg.Go(func() { assert.NoError(t, r.Do(countingContext{ctx, &looks}, sleep(time.Second))) })
			}
			wg.Wait()
			return nil
		}))
		assert.Less(t, looks.Load(), int64(50*lenders))
	})
}

func TestEveryCallOnANestedGroupIsNested(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{MaxWorkers: 1, Queue: boundedFIFO(0)})
		assert.ErrorIs(t, r.Do(bg, func(ctx context.Context) error {
			g := r.Group(ctx)
			assert.NoError(t, g.Go(bg, fail))
			return g.Wait()
		}), errBoom)
	})
}

func TestExitedWorkerKeepsNoContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{MaxWorkers: 1})
		ctx, _, payload := carrying(bg)
		require.NoError(t, r.Submit(ctx, untilCancelled))
		r.Abort()
		require.NoError(t, r.Close())
		assert.True(t, collected(payload))
	})
}

func TestDoneIsClosedByTheTimeWaitReturns(t *testing.T) {
	r := start(t, pool.Config{MaxWorkers: 1})
	ended, cancel := context.WithCancel(bg)
	cancel()
	for range 20_000 {
		f := async(bg, r.Pool, nop)
		done := f.Done()
		for await(ended, f) != nil {
			runtime.Gosched()
		}
		select {
		case <-done:
		default:
			t.Fatal("Done is still open")
		}
	}
}
