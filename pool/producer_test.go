package pool_test

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue/fair"
	"github.com/sluice/sluice/queue/weighted"
)

// excess is how many tasks a task may submit beyond the room before it waits.
const excess = 4096

func TestProducerFeelsBackPressure(t *testing.T) {
	for _, workers := range []int{1, 4} {
		t.Run(strconv.Itoa(workers), func(t *testing.T) {
			// A producer that holds a key or a budget is never made to wait.
			lending.without(budgeted).run(t, func(t *testing.T, s setup) {
				const n = 3 * excess
				r, most := s.start(t, workers, 100), 0
				require.NoError(t, r.inTask(func(ctx context.Context) (err error) {
					for range n {
						err = cmp.Or(err, r.Submit(ctx, sleep(time.Millisecond)))
						most = max(most, r.Stats().Queued)
					}
					return err
				}))
				r.drain()
				assert.InDelta(t, r.capacity+excess-1, most, 1)
				assert.Equal(t, tally{succeeded: n + 1}, r.tally())
			})
		})
	}
}

func TestWaitingProducerPassesItsSlotOn(t *testing.T) {
	for name, produce := range map[string]func(r *rig, ctx context.Context, g *pool.Group, fn pool.Func){
		"Submit": func(r *rig, ctx context.Context, _ *pool.Group, fn pool.Func) { _ = r.Submit(ctx, fn) },
		"Async": func(r *rig, ctx context.Context, _ *pool.Group, fn pool.Func) {
			async(context.WithoutCancel(ctx), r.Pool, fn)
		},
		"Go": func(_ *rig, ctx context.Context, g *pool.Group, fn pool.Func) { _ = g.Go(ctx, fn) },
	} {
		t.Run(name, func(t *testing.T) {
			strategies.named("default", "fair").run(t, func(t *testing.T, s setup) {
				const n = 2*excess + 100
				r := s.start(t, 2, 10)
				var inside gauge
				r.Pause() // or the first producer could fill the queue before the second is in
				r.submitMany(2, func(ctx context.Context) error {
					g := r.Group(ctx)
					for range n {
						produce(r, ctx, g, inside.around(r.held))
					}
					return g.Wait()
				})
				r.Resume()
				synctest.Wait()
				assert.Equal(t, 2, inside.peak())
				assert.LessOrEqual(t, r.Stats().Queued, r.capacity+2*excess)
				r.finish()
				assert.Equal(t, 2, inside.peak())
				assert.Equal(t, tally{succeeded: 2*n + 2}, r.tally())
			})
		})
	}
}

func TestProducerThatOthersWaitForIsNotHeld(t *testing.T) {
	cost := func(pool.Task) int64 { return 1 }
	for name, q := range map[string]taskQueue{
		"serial":   fair.NewSerial(pool.Task.Key, fair.Config{}),
		"capped":   fair.New(pool.Task.Key, limiting(fair.Limits{Running: 1})),
		"budget":   weighted.New(newFIFO(""), cost, 1),
		"finisher": new(bareFinisher),
	} {
		inBubble(t, name, func(t *testing.T) {
			r := start(t, pool.Config{MaxWorkers: 2, Queue: q, Capacity: 10})
			r.submit(func(ctx context.Context) (err error) {
				for range 2 * excess {
					err = cmp.Or(err, r.Submit(ctx, nop, sameKey))
				}
				return cmp.Or(err, r.held(ctx))
			}, sameKey)
			r.settlesAt(load{running: 1, queued: 2 * excess})
			r.finish()
			assert.Equal(t, tally{succeeded: 2*excess + 1}, r.tally())
		})
	}
}

func TestGroupsCreatorWaitsAtTheLimit(t *testing.T) {
	for _, workers := range []int{1, 8} {
		t.Run(strconv.Itoa(workers), func(t *testing.T) {
			nesting.under(actions...).run(t, func(t *testing.T, s setup) {
				r := s.start(t, workers, 200)
				var unfinished gauge
				require.NoError(t, r.inTask(func(ctx context.Context) error {
					g := r.Group(ctx)
					g.SetLimit(4)
					for range 200 {
						_ = g.Go(ctx, func(context.Context) error {
							time.Sleep(time.Second)
							unfinished.add(-1)
							return nil
						})
						unfinished.add(1)
					}
					return g.Wait()
				}))
				assert.Equal(t, 4, unfinished.peak())
			})
		})
	}
}

func TestMemberThatAddsMembersFeelsBackPressure(t *testing.T) {
	strategies.named("default", "fifo", "fair").run(t, func(t *testing.T, s setup) {
		const n, limit = 3 * excess, 4
		r, most := s.start(t, 2, 100), 0
		g := r.Group(bg)
		g.SetLimit(limit)
		r.add(bg, g, 1, func(ctx context.Context) error {
			for range n {
				r.add(ctx, g, 1, sleep(time.Millisecond))
				most = max(most, r.Stats().Queued)
			}
			return nil
		})
		require.NoError(t, g.Wait())
		assert.InDelta(t, excess, most, limit)
		assert.Equal(t, tally{succeeded: n + 1}, r.tally())
	})
}

func TestMembersThatAllProduceDoNotDeadlockTheirGroup(t *testing.T) {
	for _, limit := range []int{1, 2, 3} {
		inBubble(t, strconv.Itoa(limit), func(t *testing.T) {
			r := start(t, pool.Config{MaxWorkers: 2})
			g := r.Group(bg)
			g.SetLimit(limit)
			r.add(bg, g, limit, func(ctx context.Context) error {
				time.Sleep(time.Second)
				r.add(ctx, g, 2*excess, nop)
				return nil
			})
			require.NoError(t, g.Wait())
			assert.Equal(t, tally{succeeded: limit * (2*excess + 1)}, r.tally())
		})
	}
}

func TestEndOfItsContextOrOfThePoolReleasesAProducer(t *testing.T) {
	for name, release := range map[string]func(*rig, func()){
		"context": func(_ *rig, cancel func()) { cancel() },
		"Abort":   func(r *rig, _ func()) { r.Abort() },
		"Stop":    func(r *rig, _ func()) { r.spawnStop() },
	} {
		inBubble(t, name, func(t *testing.T) {
			r := start(t, pool.Config{MaxWorkers: 1, Capacity: 1})
			ctx, cancel := context.WithCancel(bg)
			defer cancel()
			producer := r.spawnCall(governedCalls[0], ctx, func(ctx context.Context) (err error) {
				for range 1 + excess {
					err = cmp.Or(err, r.Submit(ctx, r.held))
				}
				return err
			})
			producer.stillBlocked()
			release(r, cancel)
			r.open()
			assert.NoError(t, producer.result(), "each task was accepted before the wait")
		})
	}
}

func TestCallerRunsDoesNotRecurse(t *testing.T) {
	strategies.with(sized).under(policy.CallerRuns).run(t, func(t *testing.T, s setup) {
		r, left, deepest := s.start(t, 1, 1), 2000, 0
		var step pool.Func
		step = func(ctx context.Context) error {
			deepest = max(deepest, runtime.Callers(0, make([]uintptr, 100)))
			if left--; left == 0 {
				return nil
			}
			return r.Submit(ctx, step)
		}
		r.submit(func(ctx context.Context) error { return errors.Join(r.Submit(ctx, nop), step(ctx)) })
		r.drain()
		assert.Zero(t, left)
		assert.Less(t, deepest, 40)
	})
}
