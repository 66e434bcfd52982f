package pool_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
)

// twoPools returns two pools with so many workers, and default settings otherwise.
func twoPools(t *testing.T, workersOfA, workersOfB int) (a, b *rig) {
	return start(t, pool.Config{MaxWorkers: workersOfA}), start(t, pool.Config{MaxWorkers: workersOfB})
}

// through returns a task that hands fn to r by c, with its own context.
func (r *rig) through(c call, fn pool.Func) pool.Func {
	return func(ctx context.Context) error { return c.do(r.Pool, ctx, fn) }
}

// awaiting returns a task that makes a future of fn on r, and waits for it.
func (r *rig) awaiting(fn pool.Func, opts ...pool.Option) pool.Func {
	return func(ctx context.Context) error { return await(ctx, async(ctx, r.Pool, fn, opts...)) }
}

// awaitingTwice is awaiting with a first wait that gives up after patience.
func (r *rig) awaitingTwice(patience time.Duration, fn pool.Func) pool.Func {
	return func(ctx context.Context) error {
		f := async(ctx, r.Pool, fn)
		_ = await(within(r.t, ctx, patience), f) // the second wait has the result
		return await(ctx, f)
	}
}

// sleepThen returns a task that sleeps for d, and then calls fn.
func sleepThen(d time.Duration, fn pool.Func) pool.Func {
	return func(ctx context.Context) error {
		time.Sleep(d)
		return fn(ctx)
	}
}

func TestTaskLendsNoSlotToAnotherPoolBeforeItWaits(t *testing.T) {
	governedCalls.run(t, func(t *testing.T, c call) {
		a, b := twoPools(t, 1, 1)
		var inA gauge
		work := inA.around(sleep(time.Second))
		assert.NoError(t, a.inTask(func(ctx context.Context) error {
			f := async(ctx, b.Pool, a.through(c, work))
			return errors.Join(work(ctx), await(ctx, f))
		}))
		assert.Equal(t, 1, inA.peak())
	})
}

func TestTasksOfAnotherPoolShareTheSlotOfTheTaskThatWaitsForThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := twoPools(t, 2, 4)
		var inA gauge
		assert.NoError(t, a.Do(bg, func(ctx context.Context) error {
			g := b.Group(ctx)
			for i := range 4 {
				b.add(ctx, g, 1, sleepThen(time.Duration(i)*time.Millisecond, a.awaiting(inA.around(sleep(time.Second)))))
			}
			return g.Wait()
		}))
		assert.Equal(t, 2, inA.peak())
	})
}

func TestTaskOfAnotherPoolTakesNoSlotFromAnExecutingGrandchild(t *testing.T) {
	governedCalls.run(t, func(t *testing.T, c call) {
		a, b := twoPools(t, 1, 2)
		var inA gauge
		work := inA.around(sleep(time.Minute))
		assert.NoError(t, a.inTask(func(ctx context.Context) error {
			late := async(ctx, b.Pool, sleepThen(time.Second, a.through(c, work)))
			return errors.Join(b.awaitingTwice(2*time.Second, a.through(c, a.through(c, work)))(ctx), await(ctx, late))
		}))
		assert.Equal(t, 1, inA.peak())
	})
}

func TestTaskOfAnotherPoolTakesNoSlotFromTheItemsOfItsOwnChild(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := twoPools(t, 2, 2)
		var inA gauge
		work := inA.around(sleep(time.Minute))
		mapTwo := func(ctx context.Context) error {
			_, errs := gather(pool.MapChan(ctx, a.Pool, filled(2), forEachItem(work), pool.Unordered()))
			return errors.Join(errs...)
		}
		assert.NoError(t, a.inTask(func(ctx context.Context) error {
			late := async(ctx, b.Pool, sleepThen(time.Second, func(ctx context.Context) error {
				f := async(ctx, a.Pool, mapTwo)
				time.Sleep(time.Second) // one item is executing by then, and the other is queued
				return await(ctx, f)
			}))
			return errors.Join(b.awaiting(a.awaiting(work))(ctx), await(ctx, late))
		}))
		assert.Equal(t, 2, inA.peak())
	})
}

func TestTaskThatAnotherPoolMakesRunItsChildLendsItsSlot(t *testing.T) {
	governedCalls.named("Async", "Group").run(t, func(t *testing.T, c call) {
		a := start(t, pool.Config{MaxWorkers: 1})
		b := start(t, pool.Config{MaxWorkers: 1, Queue: boundedFIFO(0), Overflow: policy.CallerRuns})
		b.occupy()
		assert.NoError(t, a.inTask(b.through(c, a.awaiting(a.mark(0)))))
		assert.Equal(t, []int{0}, a.ran.all())
	})
}

// The lender gives up after one second and the borrower after two, so the lender is
// first to get a slot again.
func TestLenderThatWaitsAgainGivesItsSlotBackToTheBorrower(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := twoPools(t, 1, 1)
		elapsed := stopwatch()
		assert.NoError(t, a.inTask(b.awaitingTwice(time.Second, a.awaiting(a.awaitingTwice(2*time.Second, sleep(time.Minute))))))
		assert.Equal(t, time.Minute, elapsed())
	})
}

func TestSlotThatIsLentAgainReturnsToItsLenderAndNotToTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := twoPools(t, 1, 1)
		a.submit(b.awaitingTwice(time.Second, func(ctx context.Context) error {
			borrower := a.awaitingTwice(2*time.Second, sleep(time.Minute))
			return errors.Join(a.awaiting(borrower)(ctx), a.Do(ctx, a.mark(0)))
		}))
		a.submit(b.awaiting(a.mark(1))) // it would hold the slot of a while it waits for that of b
		a.drain()
		assert.Equal(t, upTo(2), a.ran.all())
	})
}

func TestTasksOfAnotherPoolSleepUntilTheirCreatorWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := twoPools(t, 1, 3)
		assert.NoError(t, a.inTask(func(ctx context.Context) error {
			g := b.Group(ctx)
			b.add(ctx, g, 2, func(ctx context.Context) error { return a.Do(ctx, a.mark(0)) })
			b.add(ctx, g, 1, func(ctx context.Context) error { // as it leaves, it may wake another
				assertNotRun(t, a.Do(within(t, ctx, time.Millisecond), a.forbidden), context.DeadlineExceeded)
				return nil
			})
			time.Sleep(time.Second) // a bubble's time passes only when all its goroutines sleep
			assert.Empty(t, a.ran.all())
			return g.Wait()
		}))
		assert.Len(t, a.ran.all(), 2)
	})
}

func TestChildThatWaitsForAnotherPoolLendsToItsParentsTaskThere(t *testing.T) {
	governedCalls.run(t, func(t *testing.T, c call) {
		a, b := twoPools(t, 1, 1)
		assert.NoError(t, a.inTask(func(ctx context.Context) error {
			f := async(ctx, b.Pool, a.through(c, a.mark(0)))
			time.Sleep(time.Second)
			return errors.Join(viaGroup(a.Pool, ctx, b.through(c, a.mark(1))), await(ctx, f))
		}))
		assert.Equal(t, upTo(2), a.ran.all())
	})
}

func TestCreatorAtTheLimitOfAnotherPoolsGroupLendsItsSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := twoPools(t, 1, 1)
		assert.NoError(t, a.inTask(b.awaiting(func(ctx context.Context) error {
			g := a.Group(ctx)
			g.SetLimit(1)
			a.add(ctx, g, 1, b.awaiting(a.mark(0)))
			a.add(ctx, g, 1, a.mark(1))
			return g.Wait()
		})))
		assert.Equal(t, upTo(2), a.ran.all())
	})
}
