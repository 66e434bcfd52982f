package pool_test

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
)

// These tests are about the slot rule: a task that waits for another passes its slot on,
// and takes over that task's slot when it ends.

// sleepyFib is the manual's fib, with leaves that take a second.
func sleepyFib(p *pool.Pool, leaves *gauge, n int) func(context.Context) (int, error) {
	return func(ctx context.Context) (int, error) {
		if n < 2 {
			return n, leaves.around(sleep(time.Second))(ctx)
		}
		left, right := pool.Async(ctx, p, sleepyFib(p, leaves, n-1)), pool.Async(ctx, p, sleepyFib(p, leaves, n-2))
		a, errA := left.Wait(ctx)
		b, errB := right.Wait(ctx)
		return a + b, errors.Join(errA, errB)
	}
}

func TestRecursionKeepsTheSlotsBusy(t *testing.T) {
	lending.run(t, func(t *testing.T, s setup) {
		const workers, leafCount = 8, 987
		r, elapsed := s.start(t, workers, 100), stopwatch()
		var leaves gauge
		got, err := pool.Async(bg, r.Pool, sleepyFib(r.Pool, &leaves, 15)).Wait(bg)
		require.NoError(t, err)
		assert.Equal(t, 610, got)
		assert.Equal(t, workers, leaves.peak())
		assert.GreaterOrEqual(t, leafCount/elapsed().Seconds(), 0.9*workers, "slots that are busy on average")
	})
}

func TestLayersOfWaitsCostNoSlot(t *testing.T) {
	governedCalls.runOn(t, lending.under(actions...), func(t *testing.T, c call, s setup) {
		r, elapsed := s.start(t, 4, 100), stopwatch()
		var inside gauge
		task := func(ctx context.Context) error {
			g := r.Group(ctx)
			r.add(ctx, g, 40, inside.around(sleep(time.Second)))
			return g.Wait()
		}
		for range 4 {
			inner := task
			task = func(ctx context.Context) error { return c.do(r.Pool, ctx, inner) }
		}
		require.NoError(t, task(bg))
		assert.Equal(t, 4, inside.peak())
		assert.Equal(t, 10*time.Second, elapsed())
	})
}

func TestOnlyOneWaiterIsHeir(t *testing.T) {
	lending.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 3, 20)
		f := async(bg, r.Pool, r.held)
		r.submitMany(20, func(ctx context.Context) error { return await(ctx, f) })
		r.settlesAt(load{running: 4, queued: 17})
		r.finish()
		assert.Equal(t, tally{succeeded: 21}, r.tally())
	})
}

func TestWaiterKeepsItsSlotWhileItsTaskIsNotDue(t *testing.T) {
	governedCalls.runOn(t, nesting, func(t *testing.T, c call, s setup) {
		r, elapsed := s.start(t, 1, 5), stopwatch()
		r.submit(func(ctx context.Context) error { return c.do(r.Pool, ctx, r.mark(0), after(time.Second)) })
		r.submit(r.mark(1))
		r.settlesAt(load{running: 1, queued: 2})
		r.drain()
		assert.Equal(t, []int{0, 1}, r.ran.all())
		assert.Equal(t, time.Second, elapsed())
	})
}

func TestWaitThatEndsEarlyGetsTheNextFreeSlot(t *testing.T) {
	lending.run(t, func(t *testing.T, s setup) {
		r, elapsed := s.start(t, 2, 5), stopwatch()
		f := async(bg, r.Pool, sleep(time.Hour))
		r.submit(func(ctx context.Context) error {
			assertRanAndFailed(t, await(within(t, ctx, time.Second), f), context.DeadlineExceeded)
			assert.Equal(t, time.Minute, elapsed())
			return r.mark(0)(ctx)
		})
		synctest.Wait()
		r.submit(sleep(time.Minute))
		r.submit(r.mark(1), pool.Priority(9))
		r.drain()
		assert.Equal(t, []int{0, 1}, r.ran.all())
	})
}

func TestWaitingTaskMayHoldALockThatTheQueuedOnesWant(t *testing.T) {
	lending.run(t, func(t *testing.T, s setup) {
		r, lock := s.start(t, 2, 20), make(chan struct{}, 1)
		r.submitMany(10, func(ctx context.Context) error {
			lock <- struct{}{}
			defer func() { <-lock }()
			f := async(ctx, r.Pool, sleep(time.Second))
			time.Sleep(time.Millisecond)
			return await(ctx, f)
		})
		r.drain()
		assert.Equal(t, tally{succeeded: 20}, r.tally())
	})
}

func TestDoRunsInItsCaller(t *testing.T) {
	everySetup.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 1)
		r.submit(sleep(time.Second))
		for range 2 { // first from the queue, then at once
			assert.NoError(t, r.Do(bg, func(context.Context) error {
				stack := make([]byte, 1<<14)
				assert.Contains(t, string(stack[:runtime.Stack(stack, false)]), "pool.(*Pool).Do(")
				return nil
			}))
		}
	})
}

func TestNestedDoNeedsNoRoom(t *testing.T) {
	nesting.under(actions...).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 2)
		require.NoError(t, r.inTask(func(ctx context.Context) error {
			r.submitMany(r.capacity, nop)
			return r.Do(ctx, r.mark(0))
		}))
		r.drain()
		assert.Equal(t, tally{succeeded: r.capacity + 2}, r.tally())
	})
}

func TestMemberMayUseItsParentsContext(t *testing.T) {
	for _, workers := range []int{1, 2, 8} {
		t.Run(strconv.Itoa(workers), func(t *testing.T) {
			nesting.under(actions...).run(t, func(t *testing.T, s setup) {
				r := s.start(t, workers, 100)
				var inside gauge
				r.submitMany(workers, func(parent context.Context) error {
					time.Sleep(time.Second) // until all have started
					g := r.Group(parent)
					_ = g.Go(parent, func(context.Context) error { return r.Do(parent, inside.around(sleep(time.Second))) })
					return g.Wait()
				})
				r.drain()
				assert.Equal(t, workers, inside.peak())
				assert.Equal(t, tally{succeeded: 3 * workers}, r.tally())
			})
		})
	}
}

func TestChildOfAnyCallMayUseItsParentsContext(t *testing.T) {
	for _, inner := range governedCalls {
		t.Run(inner.name+" in", func(t *testing.T) {
			governedCalls.runOn(t, nesting, func(t *testing.T, outer call, s setup) {
				r := s.start(t, 1, 5)
				assert.NoError(t, r.inTask(func(parent context.Context) error {
					return outer.do(r.Pool, parent, func(context.Context) error { return inner.do(r.Pool, parent, r.mark(0)) })
				}))
				assert.Equal(t, []int{0}, r.ran.all())
			})
		})
	}
}

func TestChildMayWaitForItsParentsGroup(t *testing.T) {
	nesting.under(actions...).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 5)
		assert.NoError(t, r.inTask(func(ctx context.Context) error {
			g := r.Group(ctx)
			_ = g.Go(ctx, r.mark(0))
			return r.Do(ctx, func(context.Context) error { return g.Wait() })
		}))
		assert.Equal(t, []int{0}, r.ran.all())
	})
}

func TestGoroutinesBesideATaskKeepTheLimit(t *testing.T) {
	nesting.under(policy.Block, policy.Reject).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 2, 100)
		var inside gauge
		require.NoError(t, r.inTask(func(ctx context.Context) error {
			var wg sync.WaitGroup
			for range 50 {
				wg.Go(func() { assert.NoError(t, r.Do(ctx, inside.around(sleep(time.Second)))) })
			}
			wg.Wait()
			return nil
		}))
		assert.LessOrEqual(t, inside.peak(), 2)
	})
}

func TestNestingFollowsWaitsAcrossPools(t *testing.T) {
	governedCalls.runOn(t, nesting, func(t *testing.T, c call, s setup) {
		a, b := s.start(t, 1, 1), s.start(t, 1, 1)
		assert.NoError(t, a.inTask(func(ctx context.Context) error {
			return c.do(b.Pool, ctx, func(ctx context.Context) error {
				assert.ErrorIs(t, a.Wait(ctx), pool.ErrDeadlock)
				return c.do(a.Pool, ctx, func(ctx context.Context) error { return c.do(b.Pool, ctx, b.mark(0)) })
			})
		}))
		assert.Equal(t, []int{0}, b.ran.all())
	})
}

func TestEndedTasksContextKeepsTheLimit(t *testing.T) {
	for name, derive := range map[string]func(context.Context) context.Context{
		"bare":          func(ctx context.Context) context.Context { return ctx },
		"WithoutCancel": context.WithoutCancel,
	} {
		t.Run(name, func(t *testing.T) {
			strategies.under(policy.Block, policy.Reject).run(t, func(t *testing.T, s setup) {
				r := s.start(t, 2, 200)
				var inside gauge
				var wg sync.WaitGroup
				r.submitMany(200, func(ctx context.Context) error {
					wg.Go(func() {
						<-r.opened
						assert.NoError(t, r.Do(derive(ctx), inside.around(sleep(time.Second)), r.key()))
					})
					return nil
				})
				r.drain()
				r.open()
				wg.Wait()
				assert.Equal(t, 2, inside.peak())
			})
		})
	}
}

func TestEndedTasksContextBlocksLikeAnOutsider(t *testing.T) {
	everyCall.runOn(t, strategies.with(sized), func(t *testing.T, c call, s setup) {
		r := s.start(t, 1, 1)
		stale := context.WithoutCancel(r.endedContext(c))
		r.occupy()
		submitter := spawn(t, func() (err error) {
			for range 20 {
				err = cmp.Or(err, r.Submit(stale, nop))
			}
			return cmp.Or(err, r.Wait(stale))
		})
		r.settlesAt(load{running: 1, queued: 1, blocked: 1})
		r.open()
		assert.NoError(t, submitter.result())
	})
}

func TestStrangerWithAnEndedContextDoesNotTakeTheNextTasksSlot(t *testing.T) {
	nesting.under(actions...).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 5)
		stale := r.endedContext(submitCall)
		r.submit(func(ctx context.Context) error { return cmp.Or(r.held(ctx), r.Do(ctx, r.mark(0))) })
		stranger := r.spawnCall(governedCalls[0], stale, r.mark(1))
		r.settlesAt(load{running: 1, queued: 1})
		r.finish()
		assert.NoError(t, stranger.result())
		assert.Equal(t, []int{0, 1}, r.ran.all())
	})
}

func TestBreakingOutOfANestedMapReturns(t *testing.T) {
	streams.runOn(t, lending, func(t *testing.T, m stream, s setup) {
		r, elapsed := s.start(t, 2, 5), stopwatch()
		assert.NoError(t, r.inTask(func(ctx context.Context) error {
			for _, err := range m.over(ctx, r.Pool, 2, func(ctx context.Context, i int) (int, error) {
				return i, []pool.Func{sleep(time.Second), untilCancelled}[i](ctx)
			}) {
				return err
			}
			return errBoom
		}))
		assert.Equal(t, time.Second, elapsed())
	})
}
