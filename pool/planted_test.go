package pool_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue/fair"
)

// Each test here catches a fault that internal/verify plants, whatever the timing. Many are about
// the pool's short cuts, which almost any call would end, so they look at the pool only afterwards.

// enoughToStream is more tasks in a row than it takes to open the inbox.
const enoughToStream = 16

func withWorkers(t *testing.T, workers int, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) { test(t, start(t, pool.Config{MaxWorkers: workers})) })
}

func TestCallerRunsLeavesNoSlotBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{MaxWorkers: 1, Capacity: 1, Overflow: policy.CallerRuns})
		r.submitMany(2, r.held)
		r.submit(nop)
		r.settlesAt(load{running: 1, queued: 1})
	})
}

func TestMarkEndsWhenItsWorkerGoesStraightToTheNextTask(t *testing.T) {
	withWorkers(t, 1, func(t *testing.T, r *rig) {
		first, kept := newGate(t), make(chan context.Context, 1)
		r.submit(func(ctx context.Context) error {
			kept <- ctx
			return first.held(ctx)
		})
		r.submit(r.held)
		first.open()
		synctest.Wait()
		waiter := spawn(t, func() error { return r.Wait(<-kept) })
		r.open()
		assert.NoError(t, waiter.result())
	})
}

func TestTaskSubmittedToAnotherPoolMayWaitForItsSubmittersPool(t *testing.T) {
	withWorkers(t, 1, func(t *testing.T, r *rig) {
		other := start(t, pool.Config{MaxWorkers: 1})
		r.submit(func(ctx context.Context) error {
			assert.NoError(t, other.Submit(context.WithoutCancel(ctx), r.Wait))
			return r.held(ctx)
		})
		other.settlesAt(load{running: 1})
		r.finish()
		other.drain()
		assert.Equal(t, tally{succeeded: 1}, other.tally())
	})
}

func TestCancelLetsInASubmitterWhoseKeyWasAtItsBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{MaxWorkers: 1, Queue: fair.New(pool.Task.Key, limiting(fair.Limits{Queued: 1}))})
		r.occupy()
		queued := async(bg, r.Pool, r.forbidden, keyA)
		blocked := r.spawnSubmit(bg, nop, keyA)
		blocked.stillBlocked()
		queued.Cancel()
		assert.NoError(t, blocked.result())
	})
}

func TestNestedStreamLetsNoOutsiderIntoADrainingPool(t *testing.T) {
	withWorkers(t, 1, func(t *testing.T, r *rig) {
		closing := r.Closing()
		r.submit(func(ctx context.Context) error {
			<-closing
			for range enoughToStream {
				assert.NoError(t, r.Submit(ctx, nop))
			}
			return r.held(ctx)
		})
		spawn(t, r.Close).stillBlocked()
		assertNotRun(t, r.Submit(bg, nop), pool.ErrClosed)
	})
}

func TestFailureDropsAMemberThatHasJustStreamedIn(t *testing.T) {
	withWorkers(t, 1, func(t *testing.T, r *rig) {
		first, last, g := newGate(t), newGate(t), r.Group(bg)
		r.submit(first.held)
		r.add(bg, g, enoughToStream, nop)
		r.add(bg, g, 1, func(context.Context) error {
			<-last.opened
			return errBoom
		})
		first.open()
		synctest.Wait()
		r.submit(r.held)
		r.add(bg, g, 1, r.forbidden)
		last.open()
		r.settlesAt(load{running: 1})
		assert.Equal(t, errBoom, spawn(t, g.Wait).result())
	})
}

func TestMemberBehindAnotherGroupsStreamStaysInItsOwnGroup(t *testing.T) {
	withWorkers(t, 1, func(t *testing.T, r *rig) {
		r.occupy()
		streaming, g := r.Group(bg), r.Group(bg)
		r.add(bg, streaming, enoughToStream, nop)
		r.add(bg, g, 1, fail)
		waiter := spawn(t, g.Wait)
		r.open()
		assert.Equal(t, errBoom, waiter.result())
		assert.NoError(t, spawn(t, streaming.Wait).result())
	})
}

func TestWorkerAboveALoweredLimitTakesNoNextTask(t *testing.T) {
	withWorkers(t, 2, func(t *testing.T, r *rig) {
		first := newGate(t)
		r.submit(first.held)
		r.submitMany(2, r.held)
		r.settlesAt(load{running: 2, queued: 1})
		require.NoError(t, r.Resize(1))
		first.open()
		r.settlesAt(load{running: 1, queued: 1})
	})
}

func TestTaskWhoseWaitHasEndedGoesBeforeTheNextPlainTask(t *testing.T) {
	withWorkers(t, 2, func(t *testing.T, r *rig) {
		awaited, stop, borrower := async(bg, r.Pool, r.held), make(chan context.CancelFunc, 1), newGate(t)
		r.submit(func(ctx context.Context) error {
			patience, cancel := context.WithCancel(ctx)
			stop <- cancel
			_, err := awaited.Wait(patience)
			assert.ErrorIs(t, err, context.Canceled)
			return r.mark(0)(ctx)
		})
		r.submit(borrower.held)
		r.submit(r.mark(1))
		r.settlesAt(load{running: 3, queued: 1})
		(<-stop)()
		r.settlesAt(load{running: 3, queued: 1})
		borrower.open()
		synctest.Wait()
		assert.Equal(t, []int{0, 1}, r.ran.all())
	})
}

func TestFailureCountsThoughAPlainTaskFollows(t *testing.T) {
	withWorkers(t, 1, func(t *testing.T, r *rig) {
		r.occupy()
		r.submit(fail)
		r.submit(nop)
		r.finish()
		assert.Equal(t, tally{succeeded: 2, failed: 1}, r.tally())
	})
}

func TestLastMemberEndsWaitThoughAPlainTaskFollows(t *testing.T) {
	withWorkers(t, 1, func(t *testing.T, r *rig) {
		member, g := newGate(t), r.Group(bg)
		r.add(bg, g, 1, member.held)
		r.submit(r.held)
		waiter := spawn(t, g.Wait)
		member.open()
		assert.NoError(t, waiter.result())
	})
}
