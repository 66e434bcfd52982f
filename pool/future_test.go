package pool_test

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/pool"
)

func TestFutureGivesEveryWaiterTheSameResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{})
		f := pool.Async(bg, r.Pool, func(ctx context.Context) (string, error) {
			return "partial", cmp.Or(r.held(ctx), errBoom)
		})
		check := func() {
			value, err := f.Wait(bg)
			assert.Equal(t, "partial", value)
			assert.Equal(t, errBoom, err)
		}
		var waiters sync.WaitGroup
		for range 5 {
			waiters.Go(check)
		}
		done := f.Done()
		assert.False(t, closed(done))
		r.open()
		waiters.Wait()
		assert.True(t, closed(done))
		assert.True(t, closed(f.Done()))
		f.Cancel()
		check()
	})
}

func TestRefusalResolvesTheFuture(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{})
		require.NoError(t, r.Close())
		for _, f := range []*pool.Future[struct{}]{async(bg, r.Pool, r.forbidden), async(bg, nil, r.forbidden)} {
			assert.True(t, closed(f.Done()))
			f.Cancel()
			assert.ErrorIs(t, await(bg, f), pool.ErrNotRun)
			assert.NotErrorIs(t, await(bg, f), context.Canceled)
		}
	})
}

func TestWaitThatGivesUpLeavesTheTaskAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{MaxWorkers: 1})
		task := func(ctx context.Context) error { return cmp.Or(r.held(ctx), ctx.Err()) }
		running, queued := async(bg, r.Pool, task), async(bg, r.Pool, task)
		ctx, cancel := context.WithTimeout(bg, time.Second)
		defer cancel()
		for _, err := range []error{await(ctx, running), await(ctx, queued)} {
			assert.ErrorIs(t, err, context.DeadlineExceeded)
			assert.NotErrorIs(t, err, pool.ErrNotRun)
		}
		r.finish()
		assert.NoError(t, errors.Join(await(ctx, running), await(ctx, queued)), "a result outranks an ended context")
	})
}

func TestWaitWithTheGoverningContextFindsTheTaskDropped(t *testing.T) {
	strategies.with(sized).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 1)
		r.occupy()
		for range 50 {
			ctx, cancel := context.WithCancel(bg)
			f := async(ctx, r.Pool, r.forbidden)
			cancel()
			assertNotRun(t, await(ctx, f), context.Canceled)
			require.Zero(t, r.Stats().Queued)
		}
	})
}

func TestCancelDropsAQueuedFuture(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 1)
		r.occupy()
		f := async(bg, r.Pool, r.forbidden)
		f.Cancel()
		f.Cancel()
		assert.Equal(t, tally{dropped: 1}, r.tally())
		assertNotRun(t, await(bg, f), context.Canceled)
	})
}

func TestCancelOnlyCancelsARunningFuturesContext(t *testing.T) {
	assertEnds(t, context.Canceled, context.Canceled, func(t *testing.T) (context.Context, func()) {
		r := start(t, pool.Config{})
		given := make(chan context.Context)
		f := async(bg, r.Pool, func(ctx context.Context) error {
			given <- ctx
			return r.held(ctx)
		})
		return <-given, func() {
			f.Cancel()
			assert.False(t, closed(f.Done()))
		}
	})
}

func TestCancelThatRacesWithTheStartTellsTheTruth(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 2, 2)
		for range 500 {
			ran := false
			f := async(bg, r.Pool, func(context.Context) error { ran = true; return nil })
			go f.Cancel()
			<-f.Done()
			if err := await(bg, f); ran {
				require.NoError(t, err)
			} else {
				assertNotRun(t, err, context.Canceled)
			}
		}
	})
}
