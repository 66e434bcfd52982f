package pool_test

import (
	"cmp"
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/queue/adaptive"
	"github.com/sluice/sluice/queue/bounded"
	"github.com/sluice/sluice/queue/fair"
	"github.com/sluice/sluice/queue/fifo"
	"github.com/sluice/sluice/queue/priority"
	"github.com/sluice/sluice/queue/weighted"
)

// byValue returns a FIFO whose running tasks' values add up to no more than budget.
func byValue(budget int64) setups {
	return setups{wrapped("weighted", evicts, func() taskQueue {
		return weighted.New(newFIFO(""), func(task pool.Task) int64 {
			cost, _ := task.Value().(int)
			return int64(cost)
		}, budget)
	})}
}

func TestBudgetStartsTasksInOrderAndNothingPassesAHeavyOne(t *testing.T) {
	everyCall.runOn(t, byValue(10).under(actions...), func(t *testing.T, c call, s setup) {
		r, elapsed := s.start(t, 8, 10), stopwatch()
		starts := make([]time.Duration, 6)
		for id, cost := range []int{4, 4, 8, 1, 99, 1} {
			r.spawnCall(c, bg, func(ctx context.Context) error {
				starts[id] = elapsed() / time.Second
				return sleep(time.Second)(ctx)
			}, pool.Value(cost))
		}
		r.drain()
		assert.Equal(t, []time.Duration{0, 0, 1, 1, 2, 3}, starts)
	})
}

func TestCallerRunsKeepsTheBudget(t *testing.T) {
	byValue(10).under(policy.CallerRuns).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 0)
		r.submit(r.held, pool.Value(6))
		assert.NoError(t, r.spawnSubmit(bg, r.mark(0), pool.Value(4)).result())
		r.spawnSubmit(bg, r.mark(1), pool.Value(5)).stillBlocked()
		assert.Equal(t, []int{0}, r.ran.all())
	})
}

func TestCancellingAHeavyTaskLetsLightOnesStart(t *testing.T) {
	byValue(10).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 4, 10)
		r.submit(r.held, pool.Value(5))
		heavy := async(bg, r.Pool, r.forbidden, pool.Value(10))
		r.submit(r.held, pool.Value(5))
		r.settlesAt(load{running: 1, queued: 2})
		heavy.Cancel()
		r.settlesAt(load{running: 2})
	})
}

func TestBudgetCountsTheNewestUniqueTask(t *testing.T) {
	byValue(10).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 4, 10)
		r.Pause()
		r.submitSame(r.forbidden, pool.Value(1))
		r.submitSame(r.held, pool.Value(10))
		r.submit(r.held, pool.Value(1))
		r.Resume()
		r.settlesAt(load{running: 1, queued: 1})
	})
}

func TestRetryGivesItsBudgetBackWhileItWaits(t *testing.T) {
	byValue(10).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 2, 10)
		r.submit(flaky(1, r.mark(1)), pool.Value(10), again(2, time.Hour))
		r.submit(r.mark(0), pool.Value(10))
		r.drain()
		assert.Equal(t, []int{0, 1}, r.ran.all())
	})
}

func TestPriorityOverFairIsFairWithinEachPriority(t *testing.T) {
	fairQueues(fair.Config{}).named("priority over fair").run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 100)
		r.occupy()
		for id, key := range []string{"a", "a", "b", "a", "a", "b"} {
			r.submit(r.mark(id), pool.Key(key), pool.Priority(id/3))
		}
		r.finish()
		assert.Equal(t, []int{3, 5, 4, 0, 2, 1}, r.ran.all())
	})
}

func TestLowerPrioritiesRunWhileAHigherIsHeldBack(t *testing.T) {
	fairQueues(limiting(fair.Limits{Running: 1})).named("priority over fair").run(t, func(t *testing.T, s setup) {
		r := s.start(t, 3, 100)
		r.Pause()
		for range 5 {
			r.submit(r.held, keyA, pool.Priority(1))
			r.submit(nop, keyB)
		}
		r.Resume()
		r.settlesAt(load{running: 1, queued: 4})
		assert.Equal(t, tally{succeeded: 5}, r.tally())
	})
}

func TestEachKeysQueueOrdersAndEvictsAsItDoesAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{MaxWorkers: 1, Overflow: policy.Evict, Queue: fair.Over(pool.Task.Key, fair.Config{},
			func(string) taskQueue { return bounded.New(priority.New(pool.Task.Priority), 2) })})
		r.occupy()
		r.submit(r.forbidden, keyA, pool.Priority(1))
		r.submit(r.mark(0), keyB)
		r.submit(r.mark(2), keyA, pool.Priority(2))
		r.submit(r.mark(3), keyA, pool.Priority(3))
		assertNotRun(t, r.Submit(bg, r.forbidden, keyA), pool.ErrFull)
		r.finish()
		assertNotRun(t, r.onlyError(), pool.ErrEvicted)
		assert.Equal(t, []int{3, 0, 2}, r.ran.all())
	})
}

func TestInnerQueueShedsAsItDoesAlone(t *testing.T) {
	newAdaptive := func() taskQueue { return adaptive.New[pool.Task](adaptive.Config{}) }
	for name, q := range map[string]taskQueue{
		"fair":     fair.Over(pool.Task.Key, fair.Config{}, func(string) taskQueue { return newAdaptive() }),
		"priority": priority.Over(pool.Task.Priority, func(int) taskQueue { return newAdaptive() }),
		"weighted": weighted.New(newAdaptive(), func(pool.Task) int64 { return 1 }, 10),
	} {
		inBubble(t, name, func(t *testing.T) {
			r := start(t, pool.Config{MaxWorkers: 1, Queue: q})
			r.occupy()
			r.submit(r.forbidden, keyA)
			time.Sleep(time.Second)
			r.submit(r.mark(0), keyB)
			r.finish()
			assertNotRun(t, r.onlyError(), pool.ErrEvicted)
			assert.Equal(t, []int{0}, r.ran.all())
		})
	}
}

// limitedQueues run one task of a key at a time.
var limitedQueues = keyedQueues(limiting(fair.Limits{Running: 1}))

func TestChildWithNoKeyOrItsParentsRunsInItsParentsPlace(t *testing.T) {
	for name, key := range map[string]pool.Option{"no key": {}, "same key": keyA} {
		for _, workers := range []int{1, 4} {
			t.Run(fmt.Sprint(name, " on ", workers), func(t *testing.T) {
				governedCalls.runOn(t, limitedQueues, func(t *testing.T, c call, s setup) {
					r := s.start(t, workers, 10)
					r.submit(func(ctx context.Context) error {
						return cmp.Or(r.held(ctx), c.do(r.Pool, ctx, func(ctx context.Context) error {
							return cmp.Or(c.do(r.Pool, ctx, sleep(time.Second), key), r.mark(0)(ctx))
						}, key), r.mark(1)(ctx))
					}, keyA)
					r.submit(r.mark(2), keyA)
					r.finish()
					assert.Empty(t, r.errs.all())
					assert.Equal(t, upTo(3), r.ran.all())
				})
			})
		}
	}
}

func TestChildrenKeepTheirKeysLimit(t *testing.T) {
	limitedQueues.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 4, 100)
		var inside gauge
		for range 3 {
			r.submit(func(ctx context.Context) error {
				g := r.Group(ctx)
				r.add(ctx, g, 5, inside.around(sleep(time.Second)))
				return g.Wait()
			}, keyA)
		}
		r.drain()
		assert.Equal(t, 1, inside.peak())
		assert.Equal(t, tally{succeeded: 18}, r.tally())
	})
}

func TestWaitForAnotherKeyIsADeadlockAtOnce(t *testing.T) {
	governedCalls.runOn(t, limitedQueues, func(t *testing.T, c call, s setup) {
		r := s.start(t, 4, 10)
		ctx, _ := r.contextOf(submitCall, bg, keyA)
		assertNotRun(t, r.spawnCall(c, ctx, r.forbidden, keyB).result(), pool.ErrDeadlock)
		assert.NoError(t, r.spawnSubmit(ctx, nop, keyB).result(), "Submit does not wait")
		assert.NoError(t, r.spawnCall(c, pool.Detach(ctx), nop, keyB).result())
	})
}

func TestTaskWithNoKeyMayWaitForAny(t *testing.T) {
	governedCalls.runOn(t, limitedQueues.without(budgeted), func(t *testing.T, c call, s setup) {
		for _, workers := range []int{1, 2} {
			r := s.start(t, workers, 10)
			var inside gauge
			r.submit(inside.around(sleep(time.Second)), keyA)
			r.submit(func(ctx context.Context) error { return c.do(r.Pool, ctx, inside.around(r.mark(1)), keyA) })
			r.submit(inside.around(sleep(time.Second)), keyA)
			r.drain()
			assert.Equal(t, 1, inside.peak())
			assert.Equal(t, tally{succeeded: 4}, r.tally())
		}
	})
}

func TestKeylessTasksWaitForARateWithoutDeadlock(t *testing.T) {
	governedCalls.runOn(t, fairQueues(onceIn6s).without(budgeted), func(t *testing.T, c call, s setup) {
		r, elapsed := s.start(t, 2, 2), stopwatch()
		r.submitMany(10, func(ctx context.Context) error { return c.do(r.Pool, ctx, nop, keyA) })
		r.drain()
		assert.Equal(t, tally{succeeded: 20}, r.tally())
		assert.Equal(t, 9*6*time.Second, elapsed().Round(time.Millisecond))
	})
}

func TestFairWithoutLimitsAllowsEveryWait(t *testing.T) {
	governedCalls.runOn(t, fairQueues(fair.Config{}), func(t *testing.T, c call, s setup) {
		r := s.start(t, 1, 10)
		ctx, _ := r.contextOf(submitCall, bg, keyA)
		assert.NoError(t, c.do(r.Pool, ctx, nop, keyB))
		assert.NoError(t, await(ctx, async(bg, r.Pool, nop, keyB)))
	})
}

func TestTaskThatTakesTheWholeBudgetMayWaitForAChild(t *testing.T) {
	governedCalls.runOn(t, byValue(10), func(t *testing.T, c call, s setup) {
		r := s.start(t, 4, 10)
		r.submit(func(ctx context.Context) error {
			return cmp.Or(r.held(ctx), c.do(r.Pool, ctx, r.mark(0), pool.Value(10)))
		}, pool.Value(10))
		r.submit(r.mark(1), pool.Value(1))
		r.finish()
		assert.Equal(t, []int{0, 1}, r.ran.all())
	})
}

func TestFutureThatOutlivesItsParentStillKeepsTheLimit(t *testing.T) {
	limitedQueues.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 4, 10)
		var inside gauge
		r.submit(inside.around(func(ctx context.Context) error {
			async(ctx, r.Pool, inside.around(sleep(time.Second)))
			return sleep(time.Second)(ctx)
		}), keyA)
		r.submit(inside.around(sleep(time.Second)), keyA)
		r.drain()
		assert.Equal(t, 1, inside.peak())
		assert.Equal(t, tally{succeeded: 3}, r.tally())
	})
}

// A curfew is a custom Scheduler that lets nothing start before a time.
type curfew struct {
	*fifo.Queue[pool.Task]
	until   time.Time
	running gauge
}

func (q *curfew) Pop() (task pool.Task, ok bool) {
	if q.Len() == 0 || !q.Start(task) {
		return task, false
	}
	return q.Queue.Pop()
}

func (q *curfew) Start(pool.Task) bool {
	over := !time.Now().Before(q.until)
	if over {
		q.running.add(1)
	}
	return over
}

func (q *curfew) Finish(pool.Task)          { q.running.add(-1) }
func (q *curfew) Due() time.Time            { return q.until }
func (*curfew) Attach(func(pool.Task) bool) {}
func (*curfew) Requeue(pool.Task)           { panic("no task is ordered") }
func (*curfew) Terms(pool.Task) queue.Terms { return queue.Terms{Limited: true} }

func TestCustomSchedulerHoldsTasksUntilItsTimeAndHearsOfEachRun(t *testing.T) {
	everyCall.run(t, func(t *testing.T, c call) {
		q, elapsed := &curfew{Queue: fifo.New[pool.Task](), until: time.Now().Add(time.Hour)}, stopwatch()
		r := start(t, pool.Config{MaxWorkers: 2, Queue: q})
		for range 4 {
			r.spawnCall(c, bg, flaky(1, sleep(time.Second)), again(2, 0))
		}
		r.settlesAt(load{queued: 4})
		r.drain()
		assert.Equal(t, time.Hour+2*time.Second, elapsed())
		assert.Equal(t, 2, q.running.peak())
		assert.Zero(t, q.running.now)
	})
}
