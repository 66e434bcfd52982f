package pool_test

import (
	"context"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/emirpasic/gods/queues/circularbuffer"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue/bounded"
	"github.com/sluice/sluice/queue/godsqueue"
)

func TestNoWakeUpIsLost(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		const n = 100_000 / shrink
		r := s.start(t, 100, 5)
		var ran atomic.Int64
		r.submitMany(n, func(context.Context) error { ran.Add(1); return nil })
		r.drain()
		assert.EqualValues(t, n, ran.Load())
	})
}

func TestLimitHoldsWhenManySubmitToAFreshPool(t *testing.T) {
	everySetup.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 4, 60)
		var inside gauge
		begin := newGate(t)
		for range 64 {
			go func() {
				<-begin.opened
				r.submit(inside.around(r.held))
			}()
		}
		begin.open()
		r.settlesAt(load{running: 4, queued: 60})
		r.finish()
		assert.Equal(t, 4, inside.peak())
		assert.Equal(t, tally{succeeded: 64}, r.tally())
	})
}

func TestPoolGrowsBeforeItQueues(t *testing.T) {
	everySetup.run(t, func(t *testing.T, s setup) {
		r, began := s.start(t, 100, 1000), time.Now()
		r.submitMany(100, sleep(time.Second))
		r.drain()
		assert.Equal(t, time.Second, time.Since(began))
	})
}

func TestPoolAcceptsExactlyWorkersPlusCapacity(t *testing.T) {
	for _, capacity := range []int{0, 1, 7, 300} {
		t.Run(strconv.Itoa(capacity), func(t *testing.T) {
			ss := strategies.where(func(s setup) bool { return capacity > 0 || !s.has(bare) })
			ss.run(t, func(t *testing.T, s setup) {
				r := s.start(t, 3, capacity)
				accepted := 0
				for accepted <= 3+r.capacity && r.TrySubmit(bg, r.held, r.key()) == nil {
					accepted++
				}
				assert.Equal(t, 3+r.capacity, accepted)
				r.settlesAt(load{running: 3, queued: r.capacity})
			})
		})
	}
}

func TestSmallestOfNestedBoundsApplies(t *testing.T) {
	for name, q := range map[string]taskQueue{
		"inner":         bounded.New(boundedFIFO(2), 5),
		"outer":         bounded.New(boundedFIFO(5), 2),
		"self-bounded":  bounded.New[pool.Task](&selfBoundedQueue{capacity: 2}, 5),
		"under wrapper": spyQueue{boundedFIFO(2), func(string) {}},
		"gods ring":     godsqueue.FromQueue[pool.Task](circularbuffer.New(2)),
	} {
		inBubble(t, name, func(t *testing.T) {
			r := start(t, pool.Config{MaxWorkers: 1, Queue: q})
			r.occupy()
			r.submit(r.mark(0))
			r.submit(r.mark(1))
			assert.ErrorIs(t, r.TrySubmit(bg, r.forbidden), pool.ErrFull)
			r.finish()
			assert.Equal(t, []int{0, 1}, r.ran.all())
		})
	}
}

func TestWorkerIsFreeWhenItsCallerLearnsTheResult(t *testing.T) {
	governedCalls.runOn(t, lending.with(sized).under(policy.Reject), func(t *testing.T, c call, s setup) {
		r := s.start(t, 1, 0)
		for range 200 {
			require.NoError(t, c.do(r.Pool, bg, nop))
		}
	})
}

func TestSlowTaskHoldsUpNoOther(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 2, 500)
		r.Pause()
		for i := range 500 {
			if i == 250 {
				r.submit(r.held)
			} else {
				r.submit(nop)
			}
		}
		r.Resume()
		r.settlesAt(load{running: 1})
		assert.Equal(t, tally{succeeded: 499}, r.tally())
	})
}

func TestBlockedSubmitLeavesAtItsDeadline(t *testing.T) {
	policyCalls.runOn(t, strategies, func(t *testing.T, c call, s setup) {
		r, began := s.start(t, 1, 2), time.Now()
		r.saturate()
		ctx, cancel := context.WithTimeout(bg, 50*time.Millisecond)
		defer cancel()
		assert.ErrorIs(t, c.do(r.Pool, ctx, r.forbidden), context.DeadlineExceeded)
		assert.Equal(t, 50*time.Millisecond, time.Since(began))
		r.settlesAt(load{running: 1, queued: r.capacity})
		assert.Equal(t, tally{rejected: 1}, r.tally())
	})
}

func TestBlockedSubmitLeavesAtItsStartBy(t *testing.T) {
	policyCalls.runOn(t, strategies.with(sized), func(t *testing.T, c call, s setup) {
		r, began := s.start(t, 1, 2), time.Now()
		r.saturate()
		assertNotRun(t, c.do(r.Pool, bg, r.forbidden, pool.StartBy(began.Add(time.Second))), pool.ErrExpired)
		assert.Equal(t, time.Second, time.Since(began))
		assert.Equal(t, tally{rejected: 1}, r.tally())
		assert.Empty(t, r.errs.all(), "the submitter has the refusal")
	})
}

func TestBlockedSubmittersEnterByPriorityThenArrival(t *testing.T) {
	strategies.with(sized).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 1)
		r.saturate()
		for id, rank := range []int{0, 5, -1, 5, 0, 9, -1} {
			r.spawnCall(policyCalls[id%len(policyCalls)], bg, r.mark(id), pool.Priority(rank))
		}
		r.settlesAt(load{running: 1, queued: 1, blocked: 7})
		r.finish()
		assert.Equal(t, []int{5, 1, 3, 0, 4, 2, 6}, r.ran.all())
	})
}

func TestNewcomerNeverPassesABlockedSubmitter(t *testing.T) {
	strategies.without(reverses).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 1)
		r.saturate()
		for id := range 20 {
			r.spawnSubmit(bg, r.mark(id))
		}
		r.open()
		for id := 20; id < 40; id++ {
			r.submit(r.mark(id))
		}
		r.drain()
		assert.Equal(t, upTo(40), r.ran.all())
	})
}

func TestSubmittersThatLeaveDoNotDisturbTheLine(t *testing.T) {
	strategies.with(sized).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 1)
		r.saturate()
		ctx, cancel := context.WithCancelCause(bg)
		var leavers []*caller
		for id := range 10 {
			leavers = append(leavers, r.spawnSubmit(ctx, r.forbidden))
			r.spawnSubmit(bg, r.mark(id))
		}
		cancel(errBoom)
		for _, leaver := range leavers {
			assertNotRun(t, leaver.result(), context.Canceled)
			assert.ErrorIs(t, leaver.result(), errBoom)
		}
		r.settlesAt(load{running: 1, queued: 1, blocked: 10})
		r.finish()
		assert.Equal(t, upTo(10), r.ran.all())
	})
}

func TestSubmitThatRacesWithItsCancellationRunsOnlyIfAccepted(t *testing.T) {
	strategies.with(sized).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 1)
		var accepted []int
		for id := range 100 {
			r.submit(sleep(time.Second))
			r.submit(nop)
			ctx, cancel := context.WithTimeout(bg, time.Second) // just as room appears
			if r.Submit(ctx, r.mark(id)) == nil {
				accepted = append(accepted, id)
			}
			cancel()
			r.drain()
		}
		assert.Equal(t, accepted, r.ran.all())
		assert.Equal(t, 100-len(accepted), r.tally().rejected)
	})
}

// A quotaQueue has room for one task of each key, so it may take a newcomer while
// it refuses the first in line.
type quotaQueue struct{ minimalQueue }

func (q *quotaQueue) Push(task pool.Task) bool {
	taken := slices.ContainsFunc(q.tasks, func(queued pool.Task) bool { return queued.Key() == task.Key() })
	return !taken && q.minimalQueue.Push(task)
}

func TestNewcomerDoesNotPassTheLineIntoRoomThatOnlyItFits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{MaxWorkers: 1, Queue: new(quotaQueue)})
		r.Pause()
		var order record[int]
		for i, key := range []string{"a", "a", "b"} {
			go func() {
				assert.NoError(t, r.Submit(bg, func(context.Context) error { order.add(i); return nil }, pool.Key(key)))
			}()
			synctest.Wait()
		}
		assert.Equal(t, 2, r.Stats().Blocked)
		r.Resume()
		synctest.Wait()
		assert.Equal(t, []int{0, 1, 2}, order.all())
	})
}
