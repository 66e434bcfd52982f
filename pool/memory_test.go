package pool_test

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/pool"
)

const mebibyte = 1 << 20

// collectGarbage runs two cycles, since a sync.Pool holds on through the first.
func collectGarbage() {
	runtime.GC()
	runtime.GC()
}

// liveHeap returns the bytes that are reachable.
func liveHeap() int {
	collectGarbage()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int(m.HeapAlloc)
}

// collected reports whether p is garbage once the bubble has come to rest.
func collected[T any](p weak.Pointer[T]) bool {
	synctest.Wait()
	for i := 0; i < 2 && p.Value() != nil; i++ { // as in collectGarbage, but one is mostly enough
		runtime.GC()
	}
	return p.Value() == nil
}

type payload [64]byte

// carrying returns a context and a task that both refer to a new payload.
func carrying(parent context.Context) (context.Context, pool.Func, weak.Pointer[payload]) {
	p := new(payload)
	return withName(parent, p), func(ctx context.Context) error {
		runtime.KeepAlive(p)
		ctx.Done()
		return nil
	}, weak.Make(p)
}

func TestFinishedTaskIsCollectable(t *testing.T) {
	for _, busy := range []bool{false, true} {
		t.Run(fmt.Sprint("busy=", busy), func(t *testing.T) {
			policyCalls.runOn(t, strategies.without(reverses), func(t *testing.T, c call, s setup) {
				r := s.start(t, 1, 3)
				ctx, task, gone := carrying(t.Context())
				for range 3 { // a context that repeats is worth caching
					require.NoError(t, r.outcome(c, ctx, task))
					synctest.Wait()
				}
				r.Pause()
				r.spawnCall(c, ctx, task)
				if busy {
					r.submitMany(2, r.held)
				}
				r.Resume()
				assert.True(t, collected(gone))
			})
		})
	}
}

func TestFinishedTaskIsCollectableWhileItsSiblingsWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{MaxWorkers: 1})
		r.Pause()
		ctx, task, gone := carrying(t.Context())
		async(ctx, r.Pool, task)
		async(t.Context(), r.Pool, r.held)
		async(t.Context(), r.Pool, r.held)
		r.Resume()
		assert.True(t, collected(gone))
	})
}

func TestKeptFutureKeepsNeitherClosureNorContext(t *testing.T) {
	for name, resolve := range map[string]func(*rig, *pool.Future[struct{}]){
		"ran":       func(r *rig, _ *pool.Future[struct{}]) { r.Resume() },
		"cancelled": func(_ *rig, f *pool.Future[struct{}]) { f.Cancel() },
		"aborted":   func(r *rig, _ *pool.Future[struct{}]) { r.Abort() },
	} {
		t.Run(name, func(t *testing.T) {
			strategies.run(t, func(t *testing.T, s setup) {
				r := s.start(t, 1, 1)
				r.Pause()
				ctx, task, gone := carrying(t.Context())
				f := async(ctx, r.Pool, task, pool.Value(ctx), pool.Timeout(time.Hour))
				require.False(t, collected(gone))
				resolve(r, f)
				assert.True(t, collected(gone))
				assert.True(t, closed(f.Done()))
			})
		})
	}
}

func TestKeptGroupKeepsNoFinishedMember(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{MaxWorkers: 1})
		g := r.Group(t.Context())
		g.SetLimit(1)
		ctx, task, gone := carrying(bg)
		r.add(ctx, g, 5, task)
		assert.True(t, collected(gone))
		assert.NoError(t, g.Wait())
	})
}

func TestSubmitterThatLeftIsCollectable(t *testing.T) {
	policyCalls.run(t, func(t *testing.T, c call) {
		r := start(t, pool.Config{MaxWorkers: 1, Queue: boundedFIFO(0)})
		r.occupy()
		parent, cancel := context.WithTimeout(bg, time.Second)
		defer cancel()
		ctx, task, gone := carrying(parent)
		require.Error(t, c.do(r.Pool, ctx, task))
		assert.True(t, collected(gone))
	})
}

// A watchedContext never ends, and counts what is registered with it.
type watchedContext struct {
	context.Context
	done     chan struct{}
	watchers atomic.Int64
}

func (c *watchedContext) Done() <-chan struct{} { return c.done }

func (c *watchedContext) AfterFunc(func()) (stop func() bool) {
	c.watchers.Add(1)
	return sync.OnceValue(func() bool {
		c.watchers.Add(-1)
		return true
	})
}

func TestNothingIsLeftOnALongLivedContext(t *testing.T) {
	for name, end := range map[string]func(*rig){
		"ran":     func(r *rig) { r.Resume() },
		"expired": func(*rig) { time.Sleep(time.Hour) },
		"aborted": func(r *rig) { r.Abort() },
	} {
		t.Run(name, func(t *testing.T) {
			everyCall.run(t, func(t *testing.T, c call) {
				parent := &watchedContext{Context: bg, done: make(chan struct{})}
				r := start(t, pool.Config{MaxWorkers: 2})
				r.Pause()
				for i := range 10 {
					r.spawnCall(c, parent, func(ctx context.Context) error {
						ctx.Done()
						assert.Equal(t, c.governed, parent.watchers.Load() > 0)
						return nil
					}, pool.StartBy(time.Now().Add(time.Minute)), pool.Timeout(time.Duration(i%2)*time.Minute))
				}
				end(r)
				r.settlesAt(load{})
				assert.Zero(t, parent.watchers.Load())
			})
		})
	}
}

func TestWaitingTasksHaveNoGoroutines(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 1500)
		running, _ := r.contextOf(governedCalls[0], t.Context())
		g, before := r.Group(t.Context()), runtime.NumGoroutine()
		for range 300 {
			own, cancel := context.WithCancel(bg)
			t.Cleanup(cancel)
			async(own, r.Pool, nop)
			async(t.Context(), r.Pool, nop)
			child, cancel := context.WithCancel(pool.Detach(running))
			t.Cleanup(cancel)
			async(child, r.Pool, nop)
			r.add(bg, g, 1, nop)
			r.submit(nop, pool.StartBy(time.Now().Add(time.Hour)), pool.Timeout(time.Hour))
		}
		r.settlesAt(load{running: 1, queued: 1500})
		assert.Less(t, runtime.NumGoroutine(), before+10)
	})
}

func TestBurstsMemoryIsGivenBack(t *testing.T) {
	const n = 25_000 / shrink
	value := func(context.Context) (int, error) { return 1, nil }
	for name, add := range map[string]func(context.Context, *pool.Pool){
		"tasks":   func(ctx context.Context, p *pool.Pool) { _ = p.Submit(ctx, nop) },
		"futures": func(ctx context.Context, p *pool.Pool) { pool.Async(ctx, p, value) },
	} {
		t.Run(name, func(t *testing.T) {
			strategies.run(t, func(t *testing.T, s setup) {
				r, before := s.startWith(t, pool.Config{MaxWorkers: 1, Capacity: n}, n), liveHeap()
				r.occupy()
				for range n {
					add(t.Context(), r.Pool)
				}
				r.settlesAt(load{running: 1, queued: n})
				r.finish()
				assert.Less(t, liveHeap()-before, mebibyte/4)
			})
		})
	}
}

func TestBurstOfNestedFuturesWithContextsOfTheirOwnIsGivenBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const n = 30_000 / shrink
		r, before := start(t, pool.Config{MaxWorkers: 1}), liveHeap()
		require.NoError(t, r.inTask(func(ctx context.Context) error {
			for range n {
				own, cancel := context.WithCancel(context.WithoutCancel(ctx))
				async(own, r.Pool, func(context.Context) error { cancel(); return nil })
			}
			return nil
		}))
		r.drain()
		assert.Equal(t, tally{succeeded: n + 1}, r.tally())
		assert.Less(t, liveHeap()-before, mebibyte/4)
	})
}

func TestCancelledTasksDoNotPileUp(t *testing.T) {
	strategies.with(removes).run(t, func(t *testing.T, s setup) {
		r, before := s.start(t, 1, math.MaxInt), liveHeap()
		r.occupy()
		r.submit(nop)
		for range 5000 {
			async(bg, r.Pool, r.forbidden).Cancel()
		}
		assert.Less(t, liveHeap()-before, mebibyte/4)
	})
}

func TestTaskResubmitsItselfInConstantMemory(t *testing.T) {
	for name, again := range map[string]func(*pool.Pool, context.Context, pool.Func) error{
		"plain": func(p *pool.Pool, ctx context.Context, fn pool.Func) error { return p.Submit(ctx, fn) },
		"detached": func(p *pool.Pool, ctx context.Context, fn pool.Func) error {
			return p.Submit(pool.Detach(ctx), fn)
		},
		"with options": func(p *pool.Pool, ctx context.Context, fn pool.Func) error {
			return p.Submit(ctx, fn, sameKey, pool.Timeout(time.Hour))
		},
	} {
		inBubble(t, name, func(t *testing.T) {
			r, before, left := start(t, pool.Config{MaxWorkers: 2}), liveHeap(), 200_000/shrink
			var step pool.Func
			step = func(ctx context.Context) error {
				if left--; left > 0 {
					return again(r.Pool, ctx, step)
				}
				assert.Equal(t, "root", nameOf(ctx))
				assert.Less(t, liveHeap()-before, mebibyte/4)
				return nil
			}
			require.NoError(t, r.Submit(withName(bg, "root"), step))
			r.drain()
			assert.Zero(t, left)
		})
	}
}

func TestRetryFromOnErrorRunsInConstantMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r *rig
		before, left := liveHeap(), 10_000
		r = start(t, pool.Config{MaxWorkers: 1, OnError: func(task pool.Task, _ error) {
			if left--; left > 0 {
				assert.NoError(t, r.TrySubmit(task.Context(), task.Func()))
			} else {
				assert.Less(t, liveHeap()-before, 64<<10)
			}
		}})
		r.submit(fail)
		r.drain()
		assert.Zero(t, left)
	})
}

func TestExpiryTimerDoesNotKeepAFinishedTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{MaxWorkers: 1})
		ctx, fn, payload := carrying(bg)
		r.Pause()
		require.NoError(t, r.Submit(ctx, fn, pool.StartBy(time.Now().Add(time.Hour))))
		r.Resume()
		require.NoError(t, r.Wait(bg))
		assert.True(t, collected(payload))
	})
}
