package pool_test

import (
	"context"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue/fair"
	"github.com/sluice/sluice/queue/weighted"
)

// These tests are of features that work alone, and meet rarely. Those of cost count how
// often the pool asks a queue or a context, so they judge no timing.

// assertLinear checks that ten times the size takes at most twenty times the steps.
func assertLinear(t *testing.T, steps func(t *testing.T, n int) int) {
	t.Helper()
	var few, many int
	synctest.Test(t, func(t *testing.T) { few = steps(t, 100) })
	synctest.Test(t, func(t *testing.T) { many = steps(t, 1000) })
	require.Positive(t, few)
	assert.LessOrEqual(t, many, 20*few)
}

// askedContext counts the calls of Value.
type askedContext struct {
	context.Context
	asked *gauge
}

func (c askedContext) Value(key any) any {
	c.asked.add(1)
	return c.Context.Value(key)
}

func countedKey(asked *gauge) func(pool.Task) string {
	return func(t pool.Task) string {
		asked.add(1)
		return t.Key()
	}
}

// doUnderEachKey makes n calls of Do at once, with a key for each.
func (r *rig) doUnderEachKey(n int, fn pool.Func, opt pool.Option) {
	var callers sync.WaitGroup
	for i := range n {
		callers.Go(func() { _ = r.Do(bg, fn, pool.Key(strconv.Itoa(i)), opt) })
	}
	callers.Wait()
}

func TestBudgetCostsTheSameHoweverManyKeysAreBlocked(t *testing.T) {
	assertLinear(t, func(t *testing.T, n int) int {
		var asked gauge
		q := weighted.New(fair.New(countedKey(&asked), fair.Config{}), func(pool.Task) int64 { return 1 }, 2)
		r := start(t, pool.Config{MaxWorkers: 4, Capacity: 8, Queue: q})
		r.doUnderEachKey(n, sleep(time.Second), pool.Option{})
		assert.Equal(t, tally{succeeded: n}, r.tally())
		return asked.peak()
	})
}

func TestRetryCostsTheSameHoweverManyKeysAreBlocked(t *testing.T) {
	assertLinear(t, func(t *testing.T, n int) int {
		var asked gauge
		r := start(t, pool.Config{MaxWorkers: 4, Capacity: 8, Queue: fair.New(countedKey(&asked), fair.Config{})})
		r.doUnderEachKey(n, func(context.Context) error {
			time.Sleep(time.Millisecond)
			return errBoom
		}, pool.Retry(pool.Backoff(3, time.Second, time.Second)))
		assert.Equal(t, tally{failed: n}, r.tally())
		return asked.peak()
	})
}

func TestCallWithTheParentsContextCostsTheSameHoweverManyTasksRun(t *testing.T) {
	assertLinear(t, func(t *testing.T, n int) int {
		var asked gauge
		r := start(t, pool.Config{MaxWorkers: n})
		for range n {
			require.NoError(t, r.Submit(askedContext{bg, &asked}, func(ctx context.Context) error {
				g := r.Group(ctx)
				_ = g.Go(ctx, func(context.Context) error {
					time.Sleep(time.Second)
					defer time.Sleep(time.Second)
					return r.Do(ctx, nop)
				})
				return g.Wait()
			}))
		}
		r.drain()
		assert.Equal(t, tally{succeeded: 3 * n}, r.tally())
		return asked.peak()
	})
}

func TestWaitThatEndsEarlyCostsTheSameWhileATaskWaitsForAnotherPool(t *testing.T) {
	assertLinear(t, func(t *testing.T, n int) int {
		var asked gauge
		r, other := start(t, pool.Config{MaxWorkers: 2*n + 1}), start(t, pool.Config{})
		r.submit(func(ctx context.Context) error { return other.Do(ctx, other.held) })
		for range n {
			require.NoError(t, r.Submit(askedContext{bg, &asked}, func(ctx context.Context) error {
				child := pool.Async(ctx, r.Pool, func(ctx context.Context) (int, error) { return 0, r.held(ctx) })
				time.Sleep(time.Second)
				_, _ = child.Wait(within(t, ctx, time.Second))
				_, err := child.Wait(ctx)
				return err
			}))
		}
		synctest.Wait()
		r.submitMany(n, r.held) // these take the slots that the waits pass on
		time.Sleep(time.Minute)
		other.open()
		r.finish()
		assert.Equal(t, tally{succeeded: 3*n + 1}, r.tally())
		return asked.peak()
	})
}

func TestClosedPoolLeavesItsQueueToTheNextOwner(t *testing.T) {
	var asked gauge
	limits := fair.Config{Limits: func(string) fair.Limits { return fair.Limits{Running: 1} }}
	r := start(t, pool.Config{Queue: fair.New(countedKey(&asked), limits)})
	require.NoError(t, r.Close())
	for _, c := range everyCall {
		assertNotRun(t, r.outcome(c, bg, r.forbidden), pool.ErrClosed)
	}
	_, err := pool.MapSlice(bg, r.Pool, upTo(1), func(ctx context.Context, _ int) (int, error) { return 0, r.forbidden(ctx) })
	assertNotRun(t, err, pool.ErrClosed)
	assert.Zero(t, asked.peak(), "calls of the queue")
}

func TestWaiterKeepsItsLabelsAfterRunningATask(t *testing.T) {
	r := start(t, pool.Config{MaxWorkers: 1})
	require.NoError(t, r.inTask(func(ctx context.Context) (err error) {
		as(ctx, "waiter", func(ctx context.Context) {
			_, err = pool.Async(ctx, r.Pool, func(context.Context) (int, error) { return 0, nil }).Wait(ctx)
			_ = labelled(t, "waiter")(ctx)
		})
		return err
	}))
}

func TestStopKeepsTheOrderOfALimitedGroup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{MaxWorkers: 1})
		r.submit(func(ctx context.Context) error {
			g := r.Group(ctx)
			g.SetLimit(2)
			_ = g.Go(ctx, func(ctx context.Context) error {
				for i := range 3 {
					_ = g.Go(ctx, r.mark(i))
				}
				return r.held(ctx)
			})
			return g.Wait()
		})
		synctest.Wait()
		stop := spawn(t, func() error { _, err := r.Stop(bg); return err })
		r.open()
		require.NoError(t, stop.result())
		assert.Equal(t, upTo(3), r.ran.all())
	})
}

func TestTrySubmitOfAProducerNeverWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{MaxWorkers: 1, Capacity: 1})
		r.submit(func(ctx context.Context) error {
			<-r.Closing()
			ended, cancel := context.WithCancel(ctx)
			cancel() // so that no Submit waits
			for i := range 5000 {
				assert.NoError(t, r.Submit(ended, r.mark(i), pool.Unique(strconv.Itoa(i))))
			}
			assert.NoError(t, r.TrySubmit(ctx, nop, pool.Unique("0")))
			assert.Zero(t, len(r.ran.all()), "tasks that ran meanwhile")
			return nil
		})
		require.NoError(t, r.Close())
	})
}

func TestQuietMapChanKeepsNoFinishedInput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, in := start(t, pool.Config{}), make(chan *[1024]byte)
		loop := spawn(t, func() error {
			for _, err := range pool.MapChan(bg, r.Pool, in, func(context.Context, *[1024]byte) (int, error) { return 0, nil }) {
				assert.NoError(t, err)
			}
			return nil
		})
		send := func() weak.Pointer[[1024]byte] {
			input := new([1024]byte)
			in <- input
			return weak.Make(input)
		}
		sent := send()
		synctest.Wait()
		runtime.GC()
		assert.True(t, sent.Value() == nil, "the input is still reachable")
		close(in)
		require.NoError(t, loop.result())
	})
}
