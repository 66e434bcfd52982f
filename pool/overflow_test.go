package pool_test

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue/adaptive"
)

// deciding returns the bounded FIFO under a custom policy.
func deciding(decide policy.Func) setup {
	return setup{traits: sized, newQueue: boundedFIFO, overflow: decide}
}

func TestRejectRefusesEveryCall(t *testing.T) {
	everyCall.runOn(t, strategies.under(policy.Reject), func(t *testing.T, c call, s setup) {
		r := s.start(t, 1, 2)
		r.saturate()
		assertNotRun(t, c.do(r.Pool, bg, r.forbidden), pool.ErrFull)
		assert.Equal(t, tally{rejected: 1}, r.tally())
		assert.Empty(t, r.errs.all())
	})
}

func TestTrySubmitIgnoresThePolicy(t *testing.T) {
	everySetup.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 2)
		r.saturate()
		assertNotRun(t, r.TrySubmit(bg, r.forbidden, pool.Priority(1)), pool.ErrFull)
		assert.Equal(t, tally{rejected: 1}, r.tally())
	})
}

var callerRunning = lending.under(policy.CallerRuns)

func TestCallerRunsHoldsNoLock(t *testing.T) {
	callerRunning.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 2)
		r.saturate()
		fourth := newGate(t)
		submitter := r.spawnSubmit(bg, fourth.held)
		r.settlesAt(load{running: 2, queued: r.capacity})
		r.open()
		r.settlesAt(load{running: 1})
		submitter.stillBlocked()
		fourth.open()
		assert.NoError(t, submitter.result())
		assert.Equal(t, tally{succeeded: r.capacity + 2}, r.tally())
	})
}

func TestCallerRunsErrorGoesToItsUsualOwner(t *testing.T) {
	policyCalls.runOn(t, callerRunning, func(t *testing.T, c call, s setup) {
		r := s.start(t, 1, 2)
		r.saturate()
		if err := c.do(r.Pool, bg, fail); c.governed {
			assert.Equal(t, errBoom, err)
			assert.Empty(t, r.errs.all())
		} else {
			assert.NoError(t, err)
			assert.Equal(t, errBoom, r.onlyError())
		}
		assert.Equal(t, tally{failed: 1}, r.tally())
	})
}

func TestShutdownAndAbortCoverACallerRunsTask(t *testing.T) {
	policyCalls.runOn(t, callerRunning.with(sized), func(t *testing.T, c call, s setup) {
		r := s.start(t, 1, 0)
		r.occupy()
		var cause error
		r.spawnCall(c, bg, func(ctx context.Context) error {
			<-ctx.Done()
			cause = context.Cause(ctx)
			return nil
		})
		r.open()
		waiter, closer := spawn(t, func() error { return r.Wait(bg) }), spawn(t, r.Close)
		waiter.stillBlocked()
		closer.stillBlocked()
		r.Abort()
		assert.NoError(t, waiter.result())
		assert.NoError(t, closer.result())
		assert.Equal(t, pool.ErrAborted, cause)
	})
}

func TestCallerRunsBlocksWhilePaused(t *testing.T) {
	strategies.under(policy.CallerRuns).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 2)
		r.Pause()
		r.submitMany(r.capacity, nop)
		submitter := r.spawnSubmit(bg, nop)
		r.settlesAt(load{queued: r.capacity, blocked: 1})
		r.Resume()
		assert.NoError(t, submitter.result())
	})
}

func TestEvictDropsTheQueuesVictim(t *testing.T) {
	// Three tasks of priority 0 wait, and a fourth of priority 1 comes.
	survivors := map[string][]int{
		"fifo/Evict":     {1, 2, 3},
		"lifo/Evict":     {3, 2, 1},
		"priority/Evict": {3, 0, 1},
		"fair/Evict":     {0, 1, 3},
		"adaptive/Evict": {1, 2, 3},
		"weighted/Evict": {1, 2, 3},

		"fair over fifo/Evict":     {1, 2, 3},
		"priority over fair/Evict": {3, 0, 1},
	}
	policyCalls.runOn(t, strategies.with(sized).under(policy.Evict), func(t *testing.T, c call, s setup) {
		r := s.start(t, 1, 3)
		r.occupy()
		for id := range 3 {
			r.submit(r.mark(id))
		}
		newcomer := r.spawnCall(c, bg, r.mark(3), pool.Priority(1))
		assertNotRun(t, r.onlyError(), pool.ErrEvicted)
		r.finish()
		assert.NoError(t, newcomer.result())
		assert.Equal(t, survivors[s.name], r.ran.all())
		assert.Equal(t, tally{succeeded: 4, dropped: 1}, r.tally())
	})
}

func TestEvictedTaskTellsItsCaller(t *testing.T) {
	governedCalls.runOn(t, strategies.with(sized).under(policy.Evict), func(t *testing.T, c call, s setup) {
		r := s.start(t, 1, 1)
		r.occupy()
		victim := r.spawnCall(c, bg, r.forbidden)
		r.submit(nop, pool.Priority(1))
		assertNotRun(t, victim.result(), pool.ErrEvicted)
		assert.Empty(t, r.errs.all())
	})
}

func TestEvictWithNoVictimRejects(t *testing.T) {
	rejects := func(capacity int) func(*testing.T, setup) {
		return func(t *testing.T, s setup) {
			r := s.start(t, 1, capacity)
			r.saturate()
			assertNotRun(t, r.Submit(bg, r.forbidden), pool.ErrFull)
			assert.Equal(t, tally{rejected: 1}, r.tally())
		}
	}
	t.Run("equal priorities", func(t *testing.T) { strategies.with(ranks).without(keyed).under(policy.Evict).run(t, rejects(2)) })
	t.Run("capacity 0", func(t *testing.T) { strategies.with(sized).under(policy.Evict).run(t, rejects(0)) })
	t.Run("no Evicter", func(t *testing.T) {
		strategies.without(evicts).run(t, func(t *testing.T, s setup) {
			s.overflow = policy.Func(policy.Evict.Decide)
			rejects(2)(t, s)
		})
	})
}

func TestEvictSparesLiveTasksWhileACancelledOneLeftRoom(t *testing.T) {
	strategies.with(sized).under(policy.Evict).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 4)
		r.occupy()
		cancelled := async(bg, r.Pool, r.forbidden)
		r.submitMany(3, nop)
		cancelled.Cancel()
		r.submit(nop, pool.Priority(1))
		assert.Empty(t, r.errs.all())
		r.submit(nop, pool.Priority(1))
		assertNotRun(t, r.onlyError(), pool.ErrEvicted)
		r.settlesAt(load{running: 1, queued: 4})
	})
}

func TestEvictingAMemberOfTheSameGroupRefusesTheNewcomer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{MaxWorkers: 1, Queue: boundedFIFO(1), Overflow: policy.Evict})
		r.occupy()
		g := r.Group(bg)
		require.NoError(t, g.Go(bg, r.forbidden))
		assertNotRun(t, g.Go(bg, r.forbidden), pool.ErrEvicted)
		assertNotRun(t, g.Wait(), pool.ErrEvicted)
	})
}

func TestPolicyIsAskedOnceAndOnlyOnOverflow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asked record[policy.Overflow]
		r := deciding(func(o policy.Overflow) policy.Action {
			asked.add(o)
			return policy.Block
		}).start(t, 2, 3)
		r.saturate()
		assert.ErrorIs(t, r.TrySubmit(bg, r.forbidden), pool.ErrFull)
		assert.Empty(t, asked.all())
		r.spawnSubmit(bg, nop, pool.Priority(7), pool.Key("a"))
		r.spawnSubmit(bg, nop)
		r.finish()
		assert.Equal(t, []policy.Overflow{{Priority: 7, Key: "a", Queued: 3}, {Queued: 3, Blocked: 1}}, asked.all())
	})
}

func TestCustomPolicyChoosesForEachTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := deciding(func(o policy.Overflow) policy.Action { return policy.Action(o.Priority) }).start(t, 1, 1)
		r.occupy()
		r.submit(r.forbidden)
		under := func(a policy.Action) *caller { return r.spawnSubmit(bg, r.mark(int(a)), pool.Priority(int(a))) }
		under(policy.Block).stillBlocked()
		assert.ErrorIs(t, under(policy.Reject).result(), pool.ErrFull)
		assert.NoError(t, under(policy.CallerRuns).result())
		assert.NoError(t, under(policy.Evict).result())
		r.finish()
		assert.Equal(t, []int{int(policy.CallerRuns), int(policy.Evict), int(policy.Block)}, r.ran.all())
		assert.ErrorIs(t, r.onlyError(), pool.ErrEvicted)
	})
}

func TestRoomThatAppearsWhileThePolicyThinksIsTaken(t *testing.T) {
	for _, answer := range actions {
		inBubble(t, answer.String(), func(t *testing.T) {
			var r *rig
			r = deciding(func(policy.Overflow) policy.Action {
				assert.NoError(t, r.Resize(r.Stats().MaxWorkers+1))
				return answer
			}).start(t, 1, 1)
			r.occupy()
			r.submit(r.held)
			assert.NoError(t, r.spawnSubmit(bg, r.held).result())
			r.settlesAt(load{running: 2, queued: 1})
		})
	}
}

func TestPoolThatClosesWhileThePolicyThinksRefuses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r *rig
		r = deciding(func(policy.Overflow) policy.Action {
			r.Abort()
			return policy.CallerRuns
		}).start(t, 1, 0)
		r.occupy()
		assertNotRun(t, r.Submit(bg, r.forbidden), pool.ErrClosed)
	})
}

func TestPolicysPanicGoesToTheSubmitter(t *testing.T) {
	policyCalls.run(t, func(t *testing.T, c call) {
		r := deciding(func(policy.Overflow) policy.Action { panic(errBoom) }).start(t, 1, 0)
		r.occupy()
		err := c.do(r.Pool, bg, r.forbidden)
		assertNotRun(t, err, errBoom)
		assert.ErrorAs(t, err, new(*pool.PanicError))
		r.finish()
		assert.NoError(t, r.Do(bg, nop))
		assert.Equal(t, tally{succeeded: 2, rejected: 1}, r.tally())
	})
}

func TestPolicysUnknownAnswerRefuses(t *testing.T) {
	policyCalls.run(t, func(t *testing.T, c call) {
		r := deciding(policy.Action(42).Decide).start(t, 1, 0)
		r.occupy()
		err := c.do(r.Pool, bg, r.forbidden)
		assert.ErrorIs(t, err, pool.ErrNotRun)
		assert.ErrorContains(t, err, "Action(42)")
	})
}

func TestPolicysGoexitStrandsNoGroup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := deciding(func(policy.Overflow) policy.Action {
			runtime.Goexit()
			return policy.Block
		}).start(t, 1, 0)
		r.occupy()
		g := r.Group(bg)
		spawn(t, func() error { return g.Go(bg, r.forbidden) })
		assert.ErrorIs(t, spawn(t, g.Wait).result(), pool.ErrNotRun)
		assert.Equal(t, tally{rejected: 1}, r.tally())
	})
}

// shedding sheds a task once it has waited for 105 ms.
var shedding = wrapped("adaptive", 0, func() taskQueue { return adaptive.New[pool.Task](adaptive.Config{}) })

func TestStaleTasksAreShedBeforeAPop(t *testing.T) {
	policyCalls.run(t, func(t *testing.T, c call) {
		r := shedding.start(t, 1, 10)
		r.occupy()
		stale := r.spawnCall(c, bg, r.forbidden)
		time.Sleep(time.Second)
		r.submit(r.mark(1))
		r.finish()
		assertNotRun(t, errors.Join(append(r.errs.all(), stale.result())...), pool.ErrEvicted)
		assert.Equal(t, tally{succeeded: 2, dropped: 1}, r.tally())
	})
}

func TestStaleTasksAreShedBeforeTheQueueCountsAsFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := shedding.start(t, 1, 3)
		r.occupy()
		r.submitMany(3, r.forbidden)
		blocked := r.spawnSubmit(bg, r.mark(0))
		time.Sleep(time.Second)
		require.NoError(t, r.TrySubmit(bg, r.mark(1)))
		assert.NoError(t, blocked.result())
		r.finish()
		assert.Equal(t, []int{0, 1}, r.ran.all())
		assert.Len(t, r.errs.all(), 3)
	})
}
