package property_test

import (
	"context"
	"errors"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/pool"
)

// pendingTasks has n tasks wait for times that are out of order, and then lets those come.
func pendingTasks(t *testing.T, n int, atPeak func()) {
	full, measured := make(chan struct{}), make(chan struct{})
	go func() { // outside the bubble, for the real clock
		defer close(measured)
		<-full
		atPeak()
	}()
	filled := sync.OnceFunc(func() { close(full) })
	defer filled()

	synctest.Test(t, func(t *testing.T) {
		p := openPool(t, pool.Config{MaxWorkers: 2, Capacity: n})
		var ran atomic.Int64
		first, before := time.Now().Add(time.Hour), runtime.NumGoroutine()
		fn := func(context.Context) error {
			ran.Add(int64(count(!time.Now().Before(first))))
			return nil
		}
		for i := range n {
			if err := p.TrySubmit(context.Background(), fn, pool.StartAt(first.Add(time.Duration(i%1000*617%1000)*time.Second))); err != nil {
				t.Fatalf("task %d: %v", i, err)
			}
		}
		require.LessOrEqual(t, runtime.NumGoroutine(), before, "goroutines")
		require.Equal(t, pool.Stats{MaxWorkers: 2, Queued: n, Delayed: n, Accepted: uint64(n)}, p.Stats())
		filled()
		<-measured
		require.NoError(t, p.Close())
		require.EqualValues(t, n, ran.Load(), "tasks that ran, and not too soon")
	})
}

// cancelledCalls has n calls of Do wait with one context, half in the queue and half for room.
func cancelledCalls(t *testing.T, n int, atPeak func()) {
	p := openPool(t, pool.Config{MaxWorkers: 2, Capacity: n / 2})
	p.Pause()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var (
		callers   sync.WaitGroup
		cancelled atomic.Int64
	)
	for range n {
		callers.Go(func() {
			err := p.Do(ctx, doNothing)
			cancelled.Add(int64(count(errors.Is(err, context.Canceled) && errors.Is(err, pool.ErrNotRun))))
		})
	}
	for s := p.Stats(); s.Queued+s.Blocked < n; s = p.Stats() {
		runtime.Gosched()
	}
	atPeak()
	t.Logf("%8d: all had returned %v after the cancellation", n, timeOf(func() {
		cancel()
		callers.Wait()
	}))
	require.EqualValues(t, n, cancelled.Load())
	s := p.Stats()
	require.Zero(t, s.Queued+s.Blocked)
	require.EqualValues(t, n, s.Dropped+s.Rejected)
	require.NoError(t, p.Close())
}

// snapshotOf takes a snapshot of n queued tasks that have at most so many keys, and logs the
// longest that it holds up another caller.
func snapshotOf(keys int) load {
	return func(t *testing.T, n int, atPeak func()) {
		heldBack(t, "fair", n, func(i int) pool.Option { return pool.Key(strconv.Itoa(i % keys)) }, func(p *pool.Pool) {
			atPeak()
			var (
				s    pool.Snapshot
				took time.Duration
			)
			stall := longestStall(p, func() { took = timeOf(func() { s = p.Snapshot() }) })
			t.Logf("%8d: Snapshot took %v, and the slowest Stats beside it %v", n, took, stall)
			require.Equal(t, min(n, keys), len(s.Keys))
			require.NoError(t, inconsistency(s))
		})
	}
}

// longestStall calls Stats again and again while during runs, and returns the time of the slowest.
func longestStall(p *pool.Pool, during func()) (longest time.Duration) {
	var (
		prober   sync.WaitGroup
		finished atomic.Bool
	)
	begun := make(chan struct{})
	prober.Go(func() {
		for close(begun); !finished.Load(); {
			longest = max(longest, timeOf(func() { p.Stats() }))
		}
	})
	<-begun
	during()
	finished.Store(true)
	prober.Wait()
	return longest
}
