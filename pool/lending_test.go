package pool_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/pool"
)

func TestNestedWaitDoesNotDeadlock(t *testing.T) {
	governedCalls.runOn(t, nesting.under(actions...), func(t *testing.T, c call, s setup) {
		r := s.start(t, 2, 100)
		r.submitMany(2, func(ctx context.Context) error { return cmp.Or(r.held(ctx), c.do(r.Pool, ctx, nop)) })
		r.settlesAt(load{running: 2})
		r.finish()
		assert.Equal(t, tally{succeeded: 4}, r.tally())
	})
}

// fib computes a Fibonacci number by nested futures, and counts the open tasks.
func fib(p *pool.Pool, open *gauge, n int) func(context.Context) (int, error) {
	return func(ctx context.Context) (int, error) {
		open.add(1)
		defer open.add(-1)
		if n < 2 {
			return n, nil
		}
		left, right := pool.Async(ctx, p, fib(p, open, n-1)), pool.Async(ctx, p, fib(p, open, n-2))
		a, errA := left.Wait(ctx)
		b, errB := right.Wait(ctx)
		return a + b, errors.Join(errA, errB)
	}
}

func TestRecursionFinishesAndParentsDoNotPileUp(t *testing.T) {
	for _, c := range []struct {
		setups
		workers, capacity, n, want int
	}{
		{strategies.named("fifo"), 1, 0, 21, 10946},
		{strategies.named("default"), 8, 0, 21, 10946},
		{nesting, 1, 0, 15, 610},
		{nesting, 8, 4, 15, 610},
	} {
		t.Run(fmt.Sprintf("fib(%d) on %d", c.n, c.workers), func(t *testing.T) {
			c.run(t, func(t *testing.T, s setup) {
				r := s.start(t, c.workers, c.capacity)
				var open gauge
				got, err := pool.Async(bg, r.Pool, fib(r.Pool, &open, c.n)).Wait(bg)
				require.NoError(t, err)
				assert.Equal(t, c.want, got)
				assert.LessOrEqual(t, open.peak(), c.workers*(c.n+1))
			})
		})
	}
}

func TestSlotIsLentOnlyToWhatIsAwaited(t *testing.T) {
	governedCalls.runOn(t, lending, func(t *testing.T, c call, s setup) {
		r := s.start(t, 1, 10)
		assert.NoError(t, r.inTask(func(ctx context.Context) error {
			r.submit(r.mark(2), pool.Priority(9))
			async(ctx, r.Pool, r.mark(2), pool.Priority(9))
			defer r.ran.add(1)
			return c.do(r.Pool, ctx, func(ctx context.Context) error {
				stats := r.Stats()
				assert.Equal(t, load{running: 2, queued: 2}, load{stats.Running, stats.Queued, stats.Blocked})
				return r.mark(0)(ctx)
			}, pool.Priority(-9))
		}))
		r.drain()
		assert.Equal(t, []int{0, 1, 2, 2}, r.ran.all())
	})
}

func TestSlotIsLentToAFutureFromOutside(t *testing.T) {
	lending.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 1)
		ctx, _ := r.contextOf(submitCall, withName(bg, "lender"))
		f := pool.Async(withName(bg, "own"), r.Pool, func(ctx context.Context) (any, error) { return nameOf(ctx), nil })
		assert.False(t, closed(f.Done()), "Done lends nothing")
		name, err := f.Wait(ctx)
		assert.NoError(t, err)
		assert.Equal(t, "own", name)
	})
}

func TestNestedWaitThatHasLentItsSlotOutlastsItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, began := start(t, pool.Config{MaxWorkers: 1}), time.Now()
		assert.NoError(t, r.inTask(func(ctx context.Context) error {
			brief, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			return await(brief, async(ctx, r.Pool, sleep(time.Minute)))
		}))
		assert.Equal(t, time.Minute, time.Since(began))
	})
}

func TestWaitForARunningTaskPassesTheSlotToTheQueue(t *testing.T) {
	lending.without(budgeted).run(t, func(t *testing.T, s setup) {
		r, awaited := s.start(t, 2, 2), newGate(t)
		f := async(bg, r.Pool, awaited.held)
		r.submit(func(ctx context.Context) error { return cmp.Or(await(ctx, f), r.mark(0)(ctx), r.held(ctx)) })
		r.submitMany(2, r.held)
		r.settlesAt(load{running: 3, queued: 1})
		awaited.open()
		r.settlesAt(load{running: 2, queued: 1})
		assert.Equal(t, []int{0}, r.ran.all(), "the waiter is the heir")
	})
}

func TestPausedPoolLendsNoSlot(t *testing.T) {
	for name, resume := range map[string]func(*rig){
		"Resume":   func(r *rig) { r.Resume() },
		"Shutdown": func(r *rig) { assert.NoError(r.t, r.Close()) },
	} {
		t.Run(name, func(t *testing.T) {
			governedCalls.runOn(t, lending, func(t *testing.T, c call, s setup) {
				r := s.start(t, 1, 0)
				r.submit(func(ctx context.Context) error {
					r.Pause()
					return c.do(r.Pool, ctx, nop)
				})
				r.settlesAt(load{running: 1, queued: 1})
				resume(r)
				r.drain()
				assert.Equal(t, tally{succeeded: 2}, r.tally())
			})
		})
	}
}

func TestAbortReleasesANestedWaitInAPausedPool(t *testing.T) {
	governedCalls.run(t, func(t *testing.T, c call) {
		r := start(t, pool.Config{MaxWorkers: 1})
		r.submit(func(ctx context.Context) error {
			r.Pause()
			return c.do(r.Pool, ctx, r.forbidden)
		})
		r.settlesAt(load{running: 1, queued: 1})
		assert.Empty(t, r.Abort())
		r.drain()
		assert.ErrorIs(t, r.onlyError(), pool.ErrAborted)
	})
}

func TestGoroutinesOfOneTaskShareItsSlot(t *testing.T) {
	lending.run(t, func(t *testing.T, s setup) {
		r, began := s.start(t, 1, 2), time.Now()
		var inside gauge
		require.NoError(t, r.inTask(func(ctx context.Context) error {
			var wg sync.WaitGroup
			for _, c := range slices.Repeat(governedCalls, 3) {
				wg.Go(func() { assert.NoError(t, c.do(r.Pool, ctx, inside.around(sleep(time.Second)))) })
			}
			wg.Wait()
			return nil
		}))
		assert.Equal(t, 1, inside.peak())
		assert.Equal(t, time.Duration(3*len(governedCalls))*time.Second, time.Since(began))
	})
}

func TestTasksOfOneContextEachLendTheirOwnSlot(t *testing.T) {
	lending.run(t, func(t *testing.T, s setup) {
		r, began := s.start(t, 4, 4), time.Now()
		r.submitMany(4, func(ctx context.Context) error {
			time.Sleep(time.Second)
			return r.Do(ctx, sleep(time.Second))
		})
		r.drain()
		assert.Equal(t, 2*time.Second, time.Since(began))
	})
}

func TestBorrowersFailureSparesTheLender(t *testing.T) {
	for want, child := range map[string]pool.Func{"boom": fail, "bang": explode} {
		t.Run(want, func(t *testing.T) {
			governedCalls.runOn(t, nesting, func(t *testing.T, c call, s setup) {
				r := s.start(t, 1, 1)
				assert.NoError(t, r.Do(bg, func(ctx context.Context) error {
					assert.ErrorContains(t, c.do(r.Pool, ctx, child), want)
					return c.do(r.Pool, ctx, nop)
				}))
				assert.Equal(t, tally{succeeded: 2, failed: 1}, r.tally())
			})
		})
	}
}

func TestGoexitTakesAlongTheWaiterThatRunsTheTask(t *testing.T) {
	governedCalls.named("Do", "Async", "Group", "Map").runOn(t, nesting, func(t *testing.T, c call, s setup) {
		r := s.start(t, 1, 1)
		r.submit(func(ctx context.Context) error { return cmp.Or(c.do(r.Pool, ctx, goexit), errBoom) })
		r.drain()
		assert.ErrorContains(t, r.onlyError(), "Goexit")
		assert.Equal(t, tally{failed: 2}, r.tally())
		r.submitMany(2, r.held)
		r.settlesAt(load{running: 1, queued: 1})
	})
}

func TestCancellationReachesDownAChainOfBorrowers(t *testing.T) {
	governedCalls.run(t, func(t *testing.T, c call) {
		r := start(t, pool.Config{MaxWorkers: 1})
		var chain func(depth int) pool.Func
		chain = func(depth int) pool.Func {
			if depth == 0 {
				return untilCancelled
			}
			return func(ctx context.Context) error { return c.do(r.Pool, ctx, chain(depth-1)) }
		}
		ctx, cancel := context.WithCancel(bg)
		root := r.spawnCall(c, ctx, chain(50))
		r.settlesAt(load{running: 51})
		cancel()
		assert.ErrorIs(t, root.result(), context.Canceled)
	})
}

func TestNestedGroupKeepsBothLimits(t *testing.T) {
	for _, c := range []struct{ workers, limit, peak int }{{1, 0, 1}, {1, 3, 1}, {4, 1, 1}, {4, 2, 2}, {4, 0, 4}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			lending.run(t, func(t *testing.T, s setup) {
				r := s.start(t, c.workers, 1)
				var inside gauge
				assert.NoError(t, r.inTask(func(ctx context.Context) error {
					g := r.Group(ctx)
					g.SetLimit(c.limit)
					r.add(ctx, g, 12, inside.around(sleep(time.Second)))
					return g.Wait()
				}))
				assert.Equal(t, c.peak, inside.peak())
				r.drain()
				assert.Equal(t, tally{succeeded: 13}, r.tally())
			})
		})
	}
}

func TestNestedGroupWaitLendsToAMemberThatComesLater(t *testing.T) {
	lending.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 2, 1)
		assert.NoError(t, r.inTask(func(ctx context.Context) error {
			g := r.Group(ctx)
			r.add(ctx, g, 1, func(ctx context.Context) error {
				time.Sleep(time.Second)
				r.add(ctx, g, 1, func(context.Context) error { r.open(); return nil })
				return r.held(ctx)
			})
			return g.Wait()
		}))
	})
}

func TestNestedMapRunsOnOneWorker(t *testing.T) {
	lending.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 0)
		sums, errs := gather(pool.Map(bg, r.Pool, count(3), func(ctx context.Context, row int) (sum int, _ error) {
			values, errs := gather(pool.Map(ctx, r.Pool, count(100*row), double))
			for _, value := range values {
				sum += value
			}
			return sum, errors.Join(errs...)
		}))
		assert.Empty(t, errs)
		assert.Equal(t, []int{0, 99 * 100, 199 * 200}, sums)
	})
}

func TestNestedMapLendsToLaterItemsWhileTheFirstRunsElsewhere(t *testing.T) {
	lending.run(t, func(t *testing.T, s setup) {
		r, began := s.start(t, 2, 10), time.Now()
		require.NoError(t, r.inTask(func(ctx context.Context) error {
			values, errs := gather(r.mapping(ctx, count(4), func(i int) pool.Func {
				return sleep([]time.Duration{3, 1, 1, 1}[i] * time.Second)
			}))
			assert.Equal(t, upTo(4), values)
			return errors.Join(errs...)
		}))
		assert.Equal(t, 3*time.Second, time.Since(began))
	})
}
