package pool_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
)

func TestEachFailureHasOneOwner(t *testing.T) {
	everyCall.runOn(t, strategies, func(t *testing.T, c call, s setup) {
		r := s.start(t, 2, 2)
		err := c.do(r.Pool, bg, fail)
		r.drain()
		if c.governed {
			assert.Empty(t, r.errs.all())
		} else {
			assert.NoError(t, err)
			err = r.onlyError()
		}
		assert.Equal(t, errBoom, err)
		assert.Equal(t, tally{failed: 1}, r.tally())
	})
}

func TestPanicCostsNoWorker(t *testing.T) {
	everySetup.run(t, func(t *testing.T, s setup) {
		r, began := s.start(t, 1, 6), time.Now()
		r.submitMany(5, explode)
		r.submit(nop)
		r.drain()
		require.Len(t, r.errs.all(), 5)
		for _, err := range r.errs.all() {
			assert.ErrorAs(t, err, new(*pool.PanicError))
		}
		assert.Equal(t, tally{succeeded: 1, failed: 5}, r.tally())
		assert.Zero(t, time.Since(began))
	})
}

func TestPanicErrorHasTheValueAndTheTasksStack(t *testing.T) {
	everyCall.run(t, func(t *testing.T, c call) {
		err := start(t, pool.Config{}).outcome(c, bg, explode)
		var panicked *pool.PanicError
		require.ErrorAs(t, err, &panicked)
		assert.Equal(t, "bang", panicked.Value)
		assert.Contains(t, string(panicked.Stack), "pool_test.explode")
		assert.ErrorContains(t, err, "bang")
		assert.NotContains(t, err.Error(), "goroutine")
		assert.NoError(t, panicked.Unwrap())
		assert.NotErrorIs(t, err, pool.ErrNotRun)
	})
}

func TestPanicErrorUnwrapsToAnErrorValue(t *testing.T) {
	r := start(t, pool.Config{})
	assert.ErrorIs(t, r.Do(bg, func(context.Context) error { panic(errBoom) }), errBoom)
	assert.ErrorAs(t, r.Do(bg, func(context.Context) error { panic(nil) }), new(*runtime.PanicNilError))
}

func TestGoexitResolvesItsFuture(t *testing.T) {
	everySetup.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 2)
		first, second := async(bg, r.Pool, goexit), async(bg, r.Pool, nop)
		assert.ErrorContains(t, await(bg, first), "Goexit")
		assert.NoError(t, await(bg, second))
		assert.NoError(t, r.Close())
	})
}

func TestGoexitCostsNoWorker(t *testing.T) {
	everyCall.except("Do").run(t, func(t *testing.T, c call) {
		r := start(t, pool.Config{MaxWorkers: 1})
		err := r.outcome(c, bg, goexit)
		assert.ErrorContains(t, err, "Goexit")
		assert.NotErrorIs(t, err, pool.ErrNotRun)
		assert.NoError(t, r.Do(bg, nop))
		assert.Equal(t, tally{succeeded: 1, failed: 1}, r.tally())
	})
}

func TestGoexitInDoEndsTheCallerAndFreesTheSlot(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 1)
		r.submit(sleep(time.Second))
		for range 2 { // first from the queue, then at once
			caller := spawn(t, func() error { return fmt.Errorf("Do returned %w", r.Do(bg, goexit)) })
			r.drain()
			assert.NoError(t, caller.result())
		}
		assert.Equal(t, tally{succeeded: 1, failed: 2}, r.tally())
		r.submitMany(2, r.held)
		r.settlesAt(load{running: 1, queued: 1})
	})
}

func TestCallerRunsContainsAPanic(t *testing.T) {
	policyCalls.run(t, func(t *testing.T, c call) {
		r := deciding(policy.CallerRuns.Decide).start(t, 1, 0)
		r.occupy()
		err := c.do(r.Pool, bg, explode)
		assert.ErrorAs(t, errors.Join(append(r.errs.all(), err)...), new(*pool.PanicError))
		r.settlesAt(load{running: 1})
	})
}

func TestGoexitUnderCallerRunsEndsTheCallerToo(t *testing.T) {
	policyCalls.run(t, func(t *testing.T, c call) {
		r := deciding(policy.CallerRuns.Decide).start(t, 1, 0)
		r.occupy()
		submitter := spawn(t, func() error {
			return fmt.Errorf("the call returned %w", c.do(r.Pool, bg, goexit))
		})
		assert.NoError(t, submitter.result())
		r.settlesAt(load{running: 1})
		assert.Equal(t, tally{failed: 1}, r.tally())
	})
}

func TestSentinelsAreDistinct(t *testing.T) {
	sentinels := []error{pool.ErrFull, pool.ErrClosed, pool.ErrEvicted, pool.ErrExpired, pool.ErrReplaced, pool.ErrAborted, pool.ErrDeadlock}
	for i, err := range sentinels {
		assert.Regexp(t, `^pool: \w`, err.Error())
		assert.Equal(t, !errors.Is(err, pool.ErrAborted) && !errors.Is(err, pool.ErrDeadlock), errors.Is(err, pool.ErrNotRun), "%v", err)
		for j, other := range sentinels {
			assert.Equal(t, i == j, errors.Is(err, other), "%v and %v", err, other)
		}
	}
}

// A codedError is an error type of a user's own.
type codedError struct{ error }

func (e codedError) Unwrap() error { return e.error }

func TestErrNotRunNeverMatchesATaskThatRan(t *testing.T) {
	for name, pass := range map[string]func(error) error{
		"returned": func(err error) error { return codedError{err} },
		"joined":   func(err error) error { return errors.Join(errBoom, codedError{err}) },
		"panicked": func(err error) error { panic(codedError{err}) },
	} {
		t.Run(name, func(t *testing.T) {
			everyCall.run(t, func(t *testing.T, c call) {
				var reports record[pool.Report]
				r, other := start(t, pool.Config{OnDone: reports.add}), deciding(policy.Reject.Decide).start(t, 1, 0)
				other.occupy()
				err := r.outcome(c, bg, func(ctx context.Context) error { return pass(other.Do(ctx, nop)) })
				assertRanAndFailed(t, err, pool.ErrFull)
				assertRanAndFailed(t, reports.all()[0].Err, pool.ErrFull)
				assert.ErrorAs(t, err, new(codedError))
				assert.ErrorContains(t, err, pool.ErrFull.Error())
			})
		})
	}
}

func TestDoDoesNotPassOffAnotherPoolsRefusalAsItsOwn(t *testing.T) {
	everySetup.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 1)
		r.submit(sleep(time.Second))
		for range 2 { // first from the queue, then at once
			assertRanAndFailed(t, r.Do(bg, func(context.Context) error { return pool.ErrFull }), pool.ErrFull)
		}
	})
}
