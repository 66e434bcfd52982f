package pool_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/pool"
)

func TestWaitLeavesThePoolOpen(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 2, 2)
		r.drain()
		r.saturate()
		waiters := []*caller{spawn(t, func() error { return r.Wait(bg) }), spawn(t, func() error { return r.Wait(bg) })}
		waiters[0].stillBlocked()
		r.open()
		assert.NoError(t, errors.Join(waiters[0].result(), waiters[1].result()))
		assert.NoError(t, r.Do(bg, nop))
	})
}

func TestWaitGivesUpWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, began := start(t, pool.Config{}), time.Now()
		r.Pause()
		r.submit(nop)
		ctx, cancel := context.WithTimeout(bg, time.Second)
		defer cancel()
		assert.ErrorIs(t, r.Wait(ctx), context.DeadlineExceeded)
		assert.Equal(t, time.Second, time.Since(began))
		r.settlesAt(load{queued: 1})
	})
}

func TestShutdownRefusesNewWorkAndFinishesTheRest(t *testing.T) {
	everySetup.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 2, 3)
		r.saturate()
		closer := spawn(t, r.Close)
		for _, c := range everyCall {
			assertNotRun(t, c.do(r.Pool, bg, r.forbidden, pool.Priority(1)), pool.ErrClosed)
		}
		closer.stillBlocked()
		r.open()
		assert.NoError(t, closer.result())
		assert.Equal(t, tally{succeeded: 2 + r.capacity, rejected: len(everyCall)}, r.tally())
		assert.Zero(t, poolGoroutines())
	})
}

func TestStoppingReleasesBlockedSubmitters(t *testing.T) {
	for name, stop := range map[string]func(*rig){
		"Shutdown": func(r *rig) { spawn(r.t, r.Close) },
		"Abort":    func(r *rig) { r.Abort() },
	} {
		t.Run(name, func(t *testing.T) {
			strategies.run(t, func(t *testing.T, s setup) {
				r := s.start(t, 1, 2)
				r.saturate()
				var blocked []*caller
				for _, c := range policyCalls {
					blocked = append(blocked, r.spawnCall(c, bg, r.forbidden))
				}
				stop(r)
				for _, submitter := range blocked {
					assertNotRun(t, submitter.result(), pool.ErrClosed)
				}
			})
		})
	}
}

func TestSubmitRacesWithShutdown(t *testing.T) {
	everySetup.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 4, 16)
		var accepted, ran atomic.Int64
		busy := newGate(t)
		task := func(context.Context) error {
			if ran.Add(1) == 200 {
				busy.open()
			}
			return nil
		}
		var submitters sync.WaitGroup
		for range 8 {
			submitters.Go(func() {
				for err := error(nil); !errors.Is(err, pool.ErrClosed); runtime.Gosched() {
					if err = r.Submit(bg, task, r.key()); err == nil {
						accepted.Add(1)
					}
				}
			})
		}
		<-busy.opened
		require.NoError(t, r.Shutdown(bg))
		ranByThen, evicted := ran.Load(), len(r.errs.all())
		submitters.Wait()
		synctest.Wait()
		assert.Equal(t, ranByThen, ran.Load(), "a task started after Shutdown returned")
		assert.Equal(t, accepted.Load(), ranByThen+int64(evicted))
	})
}

func TestShutdownThatGivesUpLetsTheDrainGoOn(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		r, began := s.start(t, 1, 3), time.Now()
		r.submitMany(3, sleep(time.Minute))
		ctx, cancel := context.WithTimeout(bg, time.Second)
		defer cancel()
		assert.ErrorIs(t, r.Shutdown(ctx), context.DeadlineExceeded)
		assert.Equal(t, time.Second, time.Since(began))
		assert.ErrorIs(t, r.Submit(bg, r.forbidden), pool.ErrClosed)
		time.Sleep(3 * time.Minute)
		assert.Equal(t, tally{succeeded: 3, rejected: 1}, r.tally())
		assert.Zero(t, poolGoroutines())
		assert.NoError(t, r.Shutdown(ctx), "nothing is left to wait for")
	})
}

func TestShutdownAcceptsNestedWork(t *testing.T) {
	policyCalls.runOn(t, nesting, func(t *testing.T, c call, s setup) {
		r := s.start(t, 1, 1)
		r.submit(func(ctx context.Context) error {
			<-r.opened
			assertNotRun(t, r.Submit(pool.Detach(ctx), r.forbidden), pool.ErrClosed)
			return errors.Join(c.do(r.Pool, ctx, r.mark(1)), c.do(r.Pool, ctx, r.mark(1)), c.do(r.Pool, ctx, r.mark(1)))
		})
		closer := spawn(t, r.Close)
		r.open()
		assert.NoError(t, closer.result())
		assert.Equal(t, tally{succeeded: 4, rejected: 1}, r.tally())
	})
}

func TestKeptTaskContextCannotReopenAClosedPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{})
		var kept context.Context
		r.submit(func(ctx context.Context) error { kept = ctx; return nil })
		require.NoError(t, r.Close())
		assertNotRun(t, r.Submit(kept, r.forbidden), pool.ErrClosed)
	})
}

func TestTaskStopsItsOwnPool(t *testing.T) {
	everySetup.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 2, 2)
		r.submit(func(ctx context.Context) error {
			err := r.Shutdown(ctx)
			r.ran.add(1)
			<-r.opened
			return err
		})
		r.settlesAt(load{running: 1})
		assert.Equal(t, []int{1}, r.ran.all(), "the nested Shutdown returns at once")
		assert.ErrorIs(t, r.Submit(bg, r.forbidden), pool.ErrClosed)
		r.open()
		assert.Zero(t, poolGoroutines())
		assert.ErrorContains(t, r.onlyError(), "its own pool")
	})
}

func TestStoppingMayBeRepeatedConcurrently(t *testing.T) {
	everySetup.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 2, 10)
		r.submitMany(2, untilCancelled)
		r.submitMany(10, r.forbidden)
		var returned atomic.Int64
		var stoppers sync.WaitGroup
		for range 4 {
			stoppers.Go(func() { assert.NoError(t, r.Close()) })
			stoppers.Go(func() { returned.Add(int64(len(r.Abort()))) })
			stoppers.Go(r.Pause)
		}
		stoppers.Wait()
		assert.EqualValues(t, 10, returned.Load())
		assert.Empty(t, r.Abort())
	})
}

func TestAbortResolvesQueuedFutures(t *testing.T) {
	everySetup.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 5)
		r.occupy()
		var futures []*pool.Future[struct{}]
		for range 5 {
			futures = append(futures, async(bg, r.Pool, r.forbidden))
		}
		assert.Empty(t, r.Abort())
		for _, f := range futures {
			assertNotRun(t, await(bg, f), pool.ErrAborted)
		}
	})
}

// valuesOf returns the Value of each task, which must be an int.
func valuesOf(tasks []pool.Task) (ids []int) {
	for _, task := range tasks {
		ids = append(ids, task.Value().(int))
	}
	return ids
}

func TestAbortReturnsUnownedTasksInQueueOrder(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 20)
		r.occupy()
		var owners []*caller
		for id, c := range governedCalls {
			r.submit(r.forbidden, pool.Value(2*id))
			owners = append(owners, r.spawnCall(c, bg, r.forbidden))
			r.submit(r.forbidden, pool.Value(2*id+1), pool.StartBy(time.Now().Add(time.Minute)))
		}
		assert.Equal(t, s.inOrder(upTo(2*len(governedCalls))), valuesOf(r.Abort()))
		for _, owner := range owners {
			assertNotRun(t, owner.result(), pool.ErrAborted)
		}
		time.Sleep(time.Hour)
		assert.Empty(t, r.errs.all())
		assert.Equal(t, tally{dropped: 3 * len(governedCalls)}, r.tally())
	})
}

func TestAbortReturnsNestedTasksAfterTheQueues(t *testing.T) {
	strategies.with(ranks|sized).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 2)
		r.submit(func(ctx context.Context) error {
			for id, rank := range []int{1, 2, 3, 4, 3} {
				assert.NoError(t, r.Submit(ctx, r.forbidden, pool.Value(id), pool.Priority(rank)))
			}
			return r.held(ctx)
		})
		r.settlesAt(load{running: 1, queued: 5})
		assert.Equal(t, []int{1, 0, 3, 2, 4}, valuesOf(r.Abort()))
	})
}

func TestAbortRefusesNestedWorkAndDoesNotWait(t *testing.T) {
	everyCall.runOn(t, strategies, func(t *testing.T, c call, s setup) {
		r := s.start(t, 2, 2)
		r.submit(func(ctx context.Context) error {
			<-r.opened
			err := c.do(r.Pool, context.WithoutCancel(ctx), r.forbidden)
			assertNotRun(t, err, pool.ErrClosed)
			return err
		})
		assert.Empty(t, r.Abort())
		closer := spawn(t, r.Close)
		closer.stillBlocked()
		r.open()
		assert.NoError(t, closer.result())
		assertRanAndFailed(t, r.onlyError(), pool.ErrClosed)
	})
}

func TestAbortedTasksCanRunElsewhere(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, second := start(t, pool.Config{}), start(t, pool.Config{})
		first.Pause()
		require.NoError(t, first.Submit(withName(bg, "kept"), func(ctx context.Context) error {
			assert.Equal(t, "kept", nameOf(ctx))
			return ctx.Err()
		}))
		tasks := first.Abort()
		require.Len(t, tasks, 1)
		assert.NoError(t, second.Do(tasks[0].Context(), tasks[0].Func()))
	})
}
