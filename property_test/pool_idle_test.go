package property_test

import (
	"bytes"
	"context"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/pool"
)

func allStacks() []byte {
	stacks := make([]byte, 4<<20)
	return stacks[:runtime.Stack(stacks, true)]
}

// poolGoroutines counts the goroutines that package pool has started.
func poolGoroutines() int {
	stacks := make([]byte, 64<<10)
	return bytes.Count(stacks[:runtime.Stack(stacks, true)], []byte("created by github.com/sluice/sluice/pool."))
}

// A tally counts the calls that reach a queue.
type tally struct {
	wrapper
	calls *atomic.Int32
}

func (q tally) Len() int               { q.calls.Add(1); return q.taskQueue.Len() }
func (q tally) Pop() (pool.Task, bool) { q.calls.Add(1); return q.taskQueue.Pop() }

type ballast struct{ _ [64]byte }

type ballastKey struct{}

func TestG9AnIdlePoolCostsNothing(t *testing.T) {
	t.Run("model", inFakeTime(focus{more: map[string]int{"rest": 6, "resize": 2, "finish": 6}}.run))

	t.Run("no goroutine and no call", inFakeTime(func(t *rapid.T) {
		s := pick(t, "strategy", strategies...)
		workers := rapid.IntRange(1, 8).Draw(t, "workers")
		kept := rapid.IntRange(0, workers).Draw(t, "minWorkers")
		timeout := pick(t, "idleTimeout", time.Second, time.Millisecond, time.Hour)
		var calls atomic.Int32
		p := openPool(t, pool.Config{
			MaxWorkers: workers, MinWorkers: kept, IdleTimeout: timeout,
			Queue: s.newQueue(s.fit(noBound), func(q taskQueue) taskQueue { return tally{wrapper{q}, &calls} }),
		})
		require.Equal(t, kept, poolGoroutines(), "after New")
		nap := func(context.Context) error { time.Sleep(time.Microsecond); return nil }
		for _, tasks := range rapid.SliceOfN(rapid.IntRange(1, 20), 1, 4).Draw(t, "bursts") {
			time.Sleep(timeout / 4 * time.Duration(rapid.IntRange(0, 9).Draw(t, "quarters")))
			require.NoError(t, runVia(t.Context(), pick(t, "via", awaitedVias...), p, slices.Repeat([]pool.Func{nap}, tasks)...))
		}
		time.Sleep(2 * timeout)
		synctest.Wait()
		require.Equal(t, kept, poolGoroutines(), "after twice IdleTimeout")

		calls.Store(0)
		time.Sleep(100 * timeout)
		require.Zero(t, calls.Load(), "calls of an idle pool's queue")
		require.NoError(t, p.Close())
		synctest.Wait()
		require.Zero(t, poolGoroutines(), "after Close")
	}))

	t.Run("finished tasks are collectable", inFakeTime(func(t *rapid.T) {
		s := pick(t, "strategy", strategies...)
		config := pool.Config{MaxWorkers: 2, MinWorkers: rapid.IntRange(0, 2).Draw(t, "minWorkers"), Queue: s.newQueue(s.fit(noBound), nil)}
		if rapid.Bool().Draw(t, "onDone") {
			config.OnDone = func(pool.Report) {}
		}
		p := openPool(t, config)
		group, gate := p.Group(t.Context()), make(chan struct{})
		var watched []weak.Pointer[ballast]
		for _, how := range rapid.SliceOfN(rapid.SampledFrom([]via{viaSubmit, viaAsync, viaGo}), 1, 30).Draw(t, "tasks") {
			inClosure, inContext := new(ballast), new(ballast)
			watched = append(watched, weak.Make(inClosure), weak.Make(inContext))
			like := task{timeout: pick(t, "timeout", 0, 0, time.Hour)}
			if oneIn(t, 4, "expires") {
				like.startBy = time.Now().Add(time.Hour)
			}
			submitVia(context.WithValue(t.Context(), ballastKey{}, inContext), t, how, p, group, func(ctx context.Context) error {
				defer runtime.KeepAlive(inClosure)
				return holdUntil(gate)(ctx)
			}, like.options()...)
		}
		close(gate)
		time.Sleep(2 * time.Hour) // the runtime may keep a stopped timer until it was due
		synctest.Wait()
		runtime.GC()
		require.Empty(t, where(watched, func(w weak.Pointer[ballast]) bool { return w.Value() != nil }))
		require.NoError(t, group.Wait())
	}))
}
