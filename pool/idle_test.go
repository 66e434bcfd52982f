package pool_test

import (
	"cmp"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/pool"
)

// leftByImport is what was running before the first test.
var leftByImport error

func TestMain(m *testing.M) {
	leftByImport = goleak.Find()
	goleak.VerifyTestMain(m)
}

// poolGoroutines returns how many goroutines of the bubble a pool has started,
// once they have come to rest.
func poolGoroutines() (n int) {
	synctest.Wait()
	dump := make([]byte, 1<<18)
	for stack := range strings.SplitSeq(string(dump[:runtime.Stack(dump, true)]), "\n\n") {
		if strings.Contains(stack, "synctest bubble") && strings.Contains(stack, "created by github.com/sluice/sluice/pool.") {
			n++
		}
	}
	return n
}

func TestNoGoroutineLeaks(t *testing.T) {
	assert.NoError(t, leftByImport)
	for i := range 100 {
		r := everySetup[i%len(everySetup)].startWith(t, pool.Config{MaxWorkers: 4, MinWorkers: i % 3}, 10)
		r.submitMany(10, nop)
		require.NoError(t, r.Close())
	}
	goleak.VerifyNone(t)
}

func TestPoolsWorkInTwoBubblesAndThenOutside(t *testing.T) {
	strategies.runUnbubbled(t, func(t *testing.T, s setup) {
		use := func(t *testing.T) {
			r := s.start(t, 2, 1)
			for _, c := range policyCalls {
				r.submitMany(20, nop)
				assert.NoError(t, c.do(r.Pool, t.Context(), nop, pool.Timeout(time.Hour)))
			}
		}
		synctest.Test(t, use)
		synctest.Test(t, use)
		use(t)
	})
}

func TestTaskThatArrivesAsTheLastWorkerRetiresRuns(t *testing.T) {
	everySetup.run(t, func(t *testing.T, s setup) {
		r := s.startWith(t, pool.Config{MaxWorkers: 1, IdleTimeout: time.Second}, 1)
		for i := range 100 {
			r.submit(nop)
			synctest.Wait()
			require.Equal(t, i+1, r.tally().succeeded)
			time.Sleep(time.Duration(1+i%2) * time.Second)
		}
	})
}

func TestIdlePoolLeavesItsQueueAlone(t *testing.T) {
	strategies.with(sized|removes).run(t, func(t *testing.T, s setup) {
		var calls atomic.Int64
		spy := spyQueue{s.newQueue(5), func(string) { calls.Add(1) }}
		r := start(t, pool.Config{MaxWorkers: 4, MinWorkers: 2, Queue: spy})
		r.Pause()
		r.submitMany(5, nop)
		r.Resume()
		r.settlesAt(load{})
		assert.Positive(t, calls.Swap(0))
		time.Sleep(time.Hour)
		assert.Zero(t, calls.Load())
	})
}

func TestWorkersStartOnDemandAndAreReused(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 100, 1)
		assert.Zero(t, poolGoroutines())
		for range 20 {
			r.submit(nop)
			synctest.Wait()
		}
		assert.Equal(t, 1, poolGoroutines())
	})
}

func TestWorkersRetireDownToMinWorkers(t *testing.T) {
	for name, cfg := range map[string]pool.Config{
		"defaults":     {MaxWorkers: 6},
		"two are kept": {MaxWorkers: 6, MinWorkers: 2, IdleTimeout: time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			strategies.run(t, func(t *testing.T, s setup) {
				r, timeout := s.startWith(t, cfg, 1), cmp.Or(cfg.IdleTimeout, 5*time.Second)
				assert.Equal(t, cfg.MinWorkers, poolGoroutines(), "after New")
				for range 2 {
					r.submitMany(6, sleep(time.Second))
					r.drain()
					time.Sleep(timeout - 1)
					assert.Equal(t, 6, poolGoroutines(), "just before the timeout")
					time.Sleep(timeout + 1)
					assert.Equal(t, cfg.MinWorkers, poolGoroutines(), "after twice the timeout")
					assert.Equal(t, cfg.MinWorkers, r.Stats().Workers)
				}
			})
		})
	}
}

func TestTrickleKeepsOnlyTheWorkerItNeeds(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		r := s.startWith(t, pool.Config{MaxWorkers: 8, IdleTimeout: time.Second}, 1)
		r.occupy()
		r.finish()
		for range 25 {
			time.Sleep(90 * time.Millisecond)
			r.submit(nop)
		}
		assert.Equal(t, 1, poolGoroutines())
	})
}

// A goroutine or a timer would keep the pool reachable.
func TestIdlePoolThatWasNeverClosedIsCollected(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, err := pool.New(pool.Config{MaxWorkers: 2, IdleTimeout: time.Second})
		require.NoError(t, err)
		for _, c := range policyCalls {
			require.NoError(t, c.do(p, t.Context(), nop))
		}
		forgotten := weak.Make(p)
		time.Sleep(2 * time.Second)
		assert.True(t, collected(forgotten))
	})
}
