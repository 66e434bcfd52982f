package pool_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue/fair"
	"github.com/sluice/sluice/queue/fifo"
)

func startSerial(t *testing.T) *rig {
	return start(t, pool.Config{MaxWorkers: 1, Queue: fair.NewSerial(pool.Task.Key, fair.Config{})})
}

// startBreakable returns a pool on inner, and a function after which the queue panics.
func startBreakable(t *testing.T, workers int, inner taskQueue) (r *rig, breakQueue func()) {
	var broken atomic.Bool
	r = start(t, pool.Config{MaxWorkers: workers, Queue: spyQueue{inner, func(string) {
		if broken.Load() {
			panic(errBoom)
		}
	}}})
	return r, func() {
		r.Pause() // so that the next task goes to the queue
		broken.Store(true)
		assertNotRun(t, r.Submit(bg, r.forbidden), pool.ErrClosed)
	}
}

func TestGoexitOfAMemberThatRunsInsideGoLeavesWaitWorking(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startSerial(t)
		var result error
		r.submit(func(ctx context.Context) error {
			g := r.Group(ctx)
			g.SetLimit(1)
			defer func() { result = g.Wait() }()
			return errors.Join(g.Go(ctx, goexit), g.Go(ctx, r.forbidden))
		})
		r.drain()
		assert.ErrorContains(t, result, "Goexit")
	})
}

func TestTwoGenerationsInARowMayUseTheirParentsContexts(t *testing.T) {
	governedCalls.run(t, func(t *testing.T, c call) {
		r := start(t, pool.Config{MaxWorkers: 1})
		assert.NoError(t, r.Do(bg, func(first context.Context) error {
			return r.Do(first, func(second context.Context) error {
				return c.do(r.Pool, first, func(context.Context) error { return r.Do(second, r.mark(0)) })
			})
		}))
		assert.Equal(t, []int{0}, r.ran.all())
	})
}

// The child lends its parent's slot. The parent's Wait is then taken for a call of the
// child's, and passes the child's slot on.
func TestChildThatHasSwappedSlotsWithItsParentCanStillWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{MaxWorkers: 2})
		assert.NoError(t, r.inTask(func(parent context.Context) error {
			g := r.Group(parent)
			r.add(parent, g, 1, func(child context.Context) error {
				assert.NoError(t, r.awaiting(sleep(2*time.Second))(parent))
				siblings := r.Group(parent)
				r.add(parent, siblings, 1, func(context.Context) error { return r.awaiting(r.mark(0))(child) })
				return errors.Join(viaMapChan(r.Pool, child, r.mark(1)), siblings.Wait())
			})
			time.Sleep(time.Second)
			return g.Wait()
		}))
		assert.ElementsMatch(t, upTo(2), r.ran.all())
	})
}

func TestDoThatHadToWaitOffersTheSlotToItsTasksOtherGoroutines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startSerial(t)
		assert.NoError(t, r.inTask(func(ctx context.Context) error {
			var beside sync.WaitGroup
			beside.Go(func() { assert.NoError(t, r.Do(ctx, sleepThen(time.Minute, r.mark(0)), pool.Key("b"))) })
			time.Sleep(time.Second)
			beside.Go(func() { assert.NoError(t, viaMapChan(r.Pool, ctx, r.mark(1))) })
			beside.Wait()
			return nil
		}))
		assert.Equal(t, upTo(2), r.ran.all())
	})
}

func TestDoThatHadToWaitLeavesNoSlotIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{MaxWorkers: 2})
		r.submit(func(ctx context.Context) error {
			r.Pause()
			return r.Do(ctx, r.held, after(time.Second))
		})
		synctest.Wait()
		r.Resume()
		time.Sleep(time.Minute)
		r.submit(r.mark(0))
		synctest.Wait()
		assert.Equal(t, []int{0}, r.ran.all())
	})
}

func TestSnapshotListsADoAsSoonAsItHasASlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{MaxWorkers: 1})
		for range 20 { // the caller of Do may wake before the snapshot is taken
			r.Pause()
			spawn(t, func() error { return r.Do(bg, sleep(time.Second)) })
			r.Resume()
			require.Len(t, r.Snapshot().Started, 1)
			r.drain()
		}
	})
}

func TestSecondWaiterGivesTheLastSlotToTheTaskThatItWaitsFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, elapsed := start(t, pool.Config{MaxWorkers: 3}), stopwatch()
		f := async(bg, r.Pool, r.awaitingTwice(3*time.Second, sleep(time.Minute)))
		r.submitMany(2, func(ctx context.Context) error { return await(ctx, f) })
		time.Sleep(time.Second)
		require.NoError(t, r.Resize(1))
		r.drain()
		assert.Equal(t, time.Minute, elapsed())
		assert.Equal(t, tally{succeeded: 4}, r.tally())
	})
}

func TestKeyedTaskWaitsForADelayedPartWhileItsOwnWaiterHasNoSlot(t *testing.T) {
	governedCalls.run(t, func(t *testing.T, c call) {
		r, elapsed := startSerial(t), stopwatch()
		assert.NoError(t, r.Do(within(t, bg, time.Hour), r.awaiting(func(ctx context.Context) error {
			return c.do(r.Pool, ctx, nop, after(time.Second))
		}, pool.Key("a"))))
		assert.Equal(t, time.Second, elapsed())
	})
}

func TestWaitThatEndsEarlyGetsASlotAfterTheQueueHasBroken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, breakQueue := startBreakable(t, 2, fifo.New[pool.Task]())
		f := async(bg, r.Pool, r.held)
		r.submit(func(ctx context.Context) error {
			assert.ErrorIs(t, await(within(t, context.WithoutCancel(ctx), time.Second), f), context.DeadlineExceeded)
			return r.mark(0)(ctx)
		})
		synctest.Wait()
		breakQueue()
		time.Sleep(time.Minute)
		assert.Equal(t, []int{0}, r.ran.all())
	})
}

func TestStopOfAPausedPoolRunsAFutureThatATaskWaitsFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{MaxWorkers: 1})
		r.submit(func(ctx context.Context) error {
			r.Pause()
			return await(ctx, async(bg, r.Pool, r.mark(0)))
		})
		synctest.Wait()
		assert.Empty(t, r.spawnStop().left())
		assert.Equal(t, []int{0}, r.ran.all())
	})
}

func TestStopRetriesAFutureThatItsWaiterIsRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{MaxWorkers: 1})
		r.submit(func(ctx context.Context) error {
			f := async(bg, r.Pool, sleepThen(time.Second, flaky(1, r.mark(0))), again(2, 0))
			return await(context.WithoutCancel(ctx), f)
		})
		synctest.Wait()
		_, err := r.Stop(bg)
		require.NoError(t, err)
		assert.Equal(t, []int{0}, r.ran.all())
	})
}

func TestTaskThatComesDueAtItsGroupsLimitIsAcceptedInADrain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{MaxWorkers: 1})
		r.submit(func(ctx context.Context) error {
			g := r.Group(ctx)
			g.SetLimit(1)
			return errors.Join(g.Go(ctx, sleep(time.Minute)), g.Go(ctx, r.mark(0), after(time.Second)), g.Wait())
		})
		time.Sleep(2 * time.Second)
		require.NoError(t, r.Close())
		assert.Equal(t, []int{0}, r.ran.all())
	})
}

func TestCreatorLeavesItsGroupsLimitAtTheTasksStartBy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, elapsed := start(t, pool.Config{MaxWorkers: 2}), stopwatch()
		assertNotRun(t, r.inTask(func(ctx context.Context) error {
			g := r.Group(ctx)
			g.SetLimit(1)
			r.add(ctx, g, 1, sleep(time.Minute))
			return g.Go(ctx, r.forbidden, pool.StartBy(time.Now().Add(time.Second)))
		}), pool.ErrExpired)
		assert.Equal(t, time.Second, elapsed())
	})
}
