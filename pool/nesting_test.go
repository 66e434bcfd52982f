package pool_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
)

func TestNestedSubmitDoesNotDeadlock(t *testing.T) {
	strategies.under(policy.Block, policy.CallerRuns).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 1)
		var tree func(depth int) pool.Func
		tree = func(depth int) pool.Func {
			return func(ctx context.Context) error {
				if depth == 10 {
					return nil
				}
				return errors.Join(r.Submit(ctx, tree(depth+1)), r.Submit(ctx, tree(depth+1)))
			}
		}
		r.submit(tree(0))
		r.drain()
		assert.Equal(t, tally{succeeded: 2047}, r.tally())
	})
}

func TestNestedSubmitWaitsAmongTheBlockedAndCountsAsQueued(t *testing.T) {
	strategies.with(sized).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 1)
		ctx, _ := r.contextOf(submitCall, bg)
		derived, cancel := context.WithCancel(withName(ctx, "derived"))
		defer cancel()
		r.submit(r.mark(0))
		r.spawnSubmit(bg, r.mark(2))
		require.NoError(t, r.Submit(derived, r.mark(1), pool.Priority(1)))
		require.NoError(t, r.Submit(ctx, r.mark(3)))
		r.spawnSubmit(bg, r.mark(4))
		r.settlesAt(load{running: 1, queued: 3, blocked: 2})
		r.finish()
		assert.Equal(t, upTo(5), r.ran.all())
	})
}

func TestNestedTaskAmongTheBlockedCanBeCancelledOrExpire(t *testing.T) {
	lending.with(sized).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 0)
		ctx, _ := r.contextOf(submitCall, bg)
		f := async(ctx, r.Pool, r.forbidden)
		require.NoError(t, r.Submit(ctx, r.forbidden, pool.StartBy(time.Now().Add(time.Second))))
		require.NoError(t, r.Submit(ctx, nop))
		f.Cancel()
		time.Sleep(time.Second)
		r.settlesAt(load{running: 1, queued: 1})
		assertNotRun(t, await(bg, f), context.Canceled)
		assertNotRun(t, r.onlyError(), pool.ErrExpired)
		r.finish()
		assert.Equal(t, tally{succeeded: 2, dropped: 2}, r.tally())
	})
}

func TestOtherPoliciesApplyToNestedSubmits(t *testing.T) {
	want := map[policy.Policy]tally{
		policy.Block:      {},
		policy.Reject:     {rejected: 1},
		policy.CallerRuns: {succeeded: 1},
		policy.Evict:      {dropped: 1},
	}
	lending.under(actions...).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 1)
		ctx, _ := r.contextOf(submitCall, bg)
		r.submitMany(r.capacity, nop)
		err := r.Submit(ctx, nop, pool.Priority(1))
		assert.Equal(t, s.overflow == policy.Reject, err != nil)
		assert.Equal(t, want[s.overflow], r.tally())
		assert.ErrorIs(t, r.TrySubmit(ctx, r.forbidden), pool.ErrFull)
	})
}

func TestNestedWaitForThePoolIsAnError(t *testing.T) {
	everyCall.run(t, func(t *testing.T, c call) {
		r := start(t, pool.Config{})
		assert.ErrorContains(t, r.outcome(c, bg, r.Wait), "its own pool")
		assert.NoError(t, r.Do(bg, nop), "the pool stays open")
	})
}

func TestDetachedContextFeelsBackPressure(t *testing.T) {
	policyCalls.run(t, func(t *testing.T, c call) {
		r := start(t, pool.Config{MaxWorkers: 1, Queue: boundedFIFO(0)})
		ctx, _ := r.contextOf(submitCall, withName(bg, "kept"))
		outsider := r.spawnCall(c, pool.Detach(pool.Detach(ctx)), func(ctx context.Context) error {
			assert.Equal(t, "kept", nameOf(ctx))
			return r.Do(ctx, nop) // its own context is a task's again
		})
		r.settlesAt(load{running: 1, blocked: 1})
		r.finish()
		assert.NoError(t, outsider.result())
		assert.Equal(t, tally{succeeded: 3}, r.tally())
	})
}

func TestTaskOfAnotherPoolIsAnOutsider(t *testing.T) {
	policyCalls.run(t, func(t *testing.T, c call) {
		r, other := start(t, pool.Config{MaxWorkers: 1, Queue: boundedFIFO(0)}), start(t, pool.Config{})
		ours, _ := r.contextOf(submitCall, bg)
		theirs, _ := other.contextOf(submitCall, ours)
		outsider := r.spawnCall(c, theirs, nop)
		r.settlesAt(load{running: 1, blocked: 1})
		r.open()
		assert.NoError(t, outsider.result())
		assert.NoError(t, r.Wait(theirs))
	})
}

func TestAbortOfAnotherPoolReachesOnlyGovernedTasks(t *testing.T) {
	everyCall.run(t, func(t *testing.T, c call) {
		r, other := start(t, pool.Config{}), start(t, pool.Config{})
		theirs, _ := other.contextOf(governedCalls[0], bg)
		ours, _ := r.contextOf(c, theirs)
		other.Abort()
		assert.Equal(t, c.governed, closed(ours.Done()))
		assert.Equal(t, c.governed, errors.Is(context.Cause(ours), pool.ErrAborted))
	})
}
