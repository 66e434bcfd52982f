//go:build !race

package pool_test

import (
	"context"
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/pool"
)

const (
	batch = 8000

	// slack allows for what a batch costs once, such as a queue's growth.
	slack = 0.05
)

// allocsPerTask returns the allocations for each task of a batch, after one batch
// to warm up. testing.AllocsPerRun would round down, and use only one processor.
func allocsPerTask(r *rig, task func(i int)) float64 {
	var before, after runtime.MemStats
	for range 2 {
		runtime.ReadMemStats(&before)
		for i := range batch {
			task(i)
		}
		r.drain()
		runtime.ReadMemStats(&after)
	}
	require.Equal(r.t, tally{succeeded: 2 * batch}, r.tally())
	return float64(after.Mallocs-before.Mallocs) / batch
}

// eachContext runs test with a context that cannot end, and with one that can.
func eachContext(t *testing.T, ss setups, test func(*testing.T, setup, context.Context)) {
	for name, ctx := range map[string]context.Context{"background": bg, "cancellable": t.Context()} {
		t.Run(name, func(t *testing.T) {
			ss.runUnbubbled(t, func(t *testing.T, s setup) { test(t, s, ctx) })
		})
	}
}

var lean = strategies.without(allocates)

func TestSubmitDoesNotAllocate(t *testing.T) {
	eachContext(t, lean, func(t *testing.T, s setup, ctx context.Context) {
		done := make(chan struct{}, 1)
		signal := func(context.Context) error { done <- struct{}{}; return nil }
		for name, c := range map[string]struct {
			capacity int
			submit   func(r *rig, i int)
		}{
			"streaming":     {1024, func(r *rig, _ int) { _ = r.Submit(ctx, nop) }},
			"full queue":    {1, func(r *rig, _ int) { _ = r.Submit(ctx, nop) }},
			"priorities":    {1024, func(r *rig, i int) { _ = r.Submit(ctx, nop, pool.Priority(i%5-2)) }},
			"one at a time": {1024, func(r *rig, _ int) { _ = r.Submit(ctx, signal); <-done }},
		} {
			r := s.start(t, 4, c.capacity)
			assert.Less(t, allocsPerTask(r, func(i int) { c.submit(r, i) }), slack, name)
		}
	})
}

func TestRefusalDoesNotAllocate(t *testing.T) {
	lean.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 1)
		r.saturate()
		assert.Zero(t, testing.AllocsPerRun(10, func() {
			for range 100 {
				_ = r.TrySubmit(bg, nop)
			}
		}))
		assert.Equal(t, tally{rejected: 1100}, r.tally())
	})
}

func TestSubmitWithAFreshContextAllocatesOnce(t *testing.T) {
	contexts := make([]context.Context, batch)
	for i := range contexts {
		contexts[i] = withName(t.Context(), i)
	}
	lean.runUnbubbled(t, func(t *testing.T, s setup) {
		r := s.start(t, 4, 1024)
		assert.Less(t, allocsPerTask(r, func(i int) { _ = r.Submit(contexts[i], nop) }), 1+slack)
	})
}

func TestFutureAllocatesThreeTimes(t *testing.T) {
	value := func(context.Context) (int, error) { return 1, nil }
	eachContext(t, lean, func(t *testing.T, s setup, ctx context.Context) {
		for _, ahead := range []int{1, 100} {
			r, futures := s.start(t, 4, 1024), make([]*pool.Future[int], ahead)
			assert.Less(t, allocsPerTask(r, func(i int) {
				if futures[i%ahead] = pool.Async(ctx, r.Pool, value); (i+1)%ahead == 0 {
					for _, f := range futures {
						_, _ = f.Wait(ctx)
					}
				}
			}), 3+2*slack, "%d at a time", ahead)
		}
	})
}

func TestGroupTaskAllocatesOnce(t *testing.T) {
	eachContext(t, lean, func(t *testing.T, s setup, ctx context.Context) {
		r := s.start(t, 4, 1024)
		g := r.Group(ctx)
		assert.Less(t, allocsPerTask(r, func(int) { _ = g.Go(ctx, nop) }), 1+slack)
	})
}

func TestQueuedTaskTakesAtMost64Bytes(t *testing.T) {
	for _, n := range []int{defaultCapacity, 100_000} {
		t.Run(strconv.Itoa(n), func(t *testing.T) {
			lean.run(t, func(t *testing.T, s setup) {
				r := s.start(t, 1, n)
				r.keyed = false
				r.occupy()
				before := liveHeap()
				r.submitMany(r.capacity, nop)
				assert.LessOrEqual(t, (liveHeap()-before)/r.capacity, 64)
			})
		})
	}
}

func TestNewPoolTakesUnder3KiB(t *testing.T) {
	pools := make([]*pool.Pool, 1000)
	before := liveHeap()
	for i := range pools {
		pools[i], _ = pool.New(pool.Config{})
	}
	assert.Less(t, (liveHeap()-before)/len(pools), 3072)
	for _, p := range pools {
		require.NoError(t, p.Close())
	}
}
