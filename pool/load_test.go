package pool_test

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue/bounded"
)

// These tests look for work or memory that grows faster than the job.

type block [128 << 10]byte

func TestNestedMapHoldsNoBlockAfterwards(t *testing.T) {
	nesting.run(t, func(t *testing.T, s setup) {
		const blocks, window = 300, 2 + 64
		r := s.start(t, 1, 4000)
		require.NoError(t, r.inTask(func(ctx context.Context) error {
			r.submitMany(3000, nop)
			var all []weak.Pointer[block]
			input := func(yield func(*block) bool) {
				for range blocks {
					b := new(block)
					if all = append(all, weak.Make(b)); !yield(b) {
						return
					}
				}
			}
			for _, err := range pool.Map(ctx, r.Pool, input, func(_ context.Context, b *block) (*block, error) { return b, nil }) {
				assert.NoError(t, err)
			}
			assert.Len(t, all, blocks)
			assert.LessOrEqual(t, survivors(all), window)
			return nil
		}))
	})
}

// survivors returns how many of the values are still reachable.
func survivors[T any](values []weak.Pointer[T]) (n int) {
	collectGarbage()
	for _, value := range values {
		if value.Value() != nil {
			n++
		}
	}
	return n
}

func TestQueuedTaskDoesNotKeepTheFutureThatSubmittedIt(t *testing.T) {
	strategies.without(reverses).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 1000)
		var all []weak.Pointer[payload]
		r.Pause()
		for range 200 {
			in, out := new(payload), new(payload)
			all = append(all, weak.Make(in), weak.Make(out))
			pool.Async(bg, r.Pool, func(ctx context.Context) (*payload, error) {
				runtime.KeepAlive(in)
				r.Pause()
				return out, r.Submit(ctx, nop, pool.Priority(-1), r.key())
			}, r.key())
		}
		for r.tally().succeeded < 200 {
			r.Resume()
			synctest.Wait()
		}
		r.settlesAt(load{queued: 200})
		assert.Zero(t, survivors(all))
	})
}

// A probedContext counts the calls of Value that pass through it.
type probedContext struct {
	context.Context
	calls *atomic.Int64
}

func (c probedContext) Value(key any) any {
	c.calls.Add(1)
	return c.Context.Value(key)
}

func TestResubmittingWithAWrappedContextCostsTheSameEachRound(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		const rounds = 1000
		r, round := s.start(t, 1, 5), 0
		var calls [2]atomic.Int64 // in each half
		var counter atomic.Int64
		var step pool.Func
		step = func(ctx context.Context) error {
			calls[2*round/rounds].Add(counter.Swap(0))
			if round++; round == rounds {
				assert.Equal(t, "root", nameOf(ctx))
				return nil
			}
			ctx, cancel := context.WithTimeout(ctx, time.Hour)
			defer cancel()
			return r.Submit(probedContext{ctx, &counter}, step)
		}
		require.NoError(t, r.Submit(withName(bg, "root"), step))
		r.drain()
		assert.Equal(t, tally{succeeded: rounds}, r.tally())
		assert.LessOrEqual(t, calls[1].Load(), calls[0].Load()+rounds/10)
	})
}

// A busyContext counts every call, since whoever wakes up looks at its context.
type busyContext struct{ probedContext }

func (c busyContext) Err() error {
	c.calls.Add(1)
	return c.Context.Err()
}

func (c busyContext) Done() <-chan struct{} {
	c.calls.Add(1)
	return c.Context.Done()
}

// A meter counts what a pool asks of its queue and of its callers' contexts.
type meter struct{ atomic.Int64 }

func (m *meter) start(t *testing.T, s setup, workers, capacity int) *rig {
	inner := s.newQueue(capacity).(*bounded.Queue[pool.Task]).Unwrap()
	return start(t, pool.Config{MaxWorkers: workers, Queue: bounded.New[pool.Task](spyQueue{inner, func(string) { m.Add(1) }}, capacity)})
}

func (m *meter) context(parent context.Context) context.Context {
	return busyContext{probedContext{parent, &m.Int64}}
}

var metered = strategies.named("fifo", "priority", "fair")

func TestCancellingManyWaitingCallsTogetherIsLinear(t *testing.T) {
	metered.run(t, func(t *testing.T, s setup) {
		workPerCall := func(n int) float64 {
			var m meter
			r := m.start(t, s, 1, n/2)
			r.occupy()
			ctx, cancel := context.WithCancel(bg)
			for range n {
				go func() { assertNotRun(t, r.Do(m.context(ctx), r.forbidden), context.Canceled) }()
			}
			r.settlesAt(load{running: 1, queued: n / 2, blocked: n / 2})
			m.Store(0)
			cancel()
			r.settlesAt(load{running: 1})
			return float64(m.Load()) / float64(n)
		}
		assert.Less(t, workPerCall(6000/shrink), 2*workPerCall(600/shrink))
	})
}

func TestManyCallersCostNoMoreForEachTaskThanFew(t *testing.T) {
	metered.run(t, func(t *testing.T, s setup) {
		const tasks = 10_000 / shrink
		workPerTask := func(callers int) float64 {
			var m meter
			r := m.start(t, s, 4, 20)
			var wg sync.WaitGroup
			for range callers {
				wg.Go(func() {
					for range tasks / callers {
						assert.NoError(t, r.Do(m.context(t.Context()), sleep(time.Millisecond)))
					}
				})
			}
			wg.Wait()
			return float64(m.Load()) / tasks
		}
		assert.Less(t, workPerTask(tasks/2), 2*workPerTask(100))
	})
}

func TestStuckOnErrorSlowsSubmittersDown(t *testing.T) {
	strategies.with(sized).without(refuses).run(t, func(t *testing.T, s setup) {
		const capacity, reporters = 10, 256
		var r *rig
		r = s.startWith(t, pool.Config{MaxWorkers: 1, OnError: func(pool.Task, error) { <-r.opened }}, capacity)
		r.occupy()
		for range 600 {
			_ = r.TrySubmit(bg, r.forbidden, r.key(), pool.StartBy(time.Now().Add(time.Millisecond)))
			time.Sleep(2 * time.Millisecond)
		}
		assert.LessOrEqual(t, poolGoroutines(), 1+reporters)
		assert.LessOrEqual(t, int(r.Stats().Accepted), 1+reporters+capacity)
		blocked := r.spawnSubmit(bg, nop)
		blocked.stillBlocked()
		r.finish()
		assert.NoError(t, blocked.result())
	})
}

// A faultyContext panics in Value.
type faultyContext struct{ context.Context }

func (faultyContext) Value(any) any { panic("in Value") }

func TestContextThatPanicsLeavesThePoolWorking(t *testing.T) {
	policyCalls.runOn(t, strategies.with(sized).under(policy.Block, policy.CallerRuns), func(t *testing.T, c call, s setup) {
		r := s.start(t, 1, 1)
		r.saturate()
		assert.PanicsWithValue(t, "in Value", func() { _ = c.do(r.Pool, faultyContext{bg}, r.forbidden) })
		r.settlesAt(load{running: 1, queued: 1})
		r.finish()
		assert.NoError(t, r.Do(bg, nop))
	})
}
