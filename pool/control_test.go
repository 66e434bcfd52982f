package pool_test

import (
	"context"
	"math"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
)

func TestResizeWakesQueuedAndBlockedTasks(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 1)
		var inside gauge
		r.submitMany(1+r.capacity, inside.around(r.held))
		r.spawnSubmit(bg, inside.around(r.held))
		r.spawnSubmit(bg, inside.around(r.held))
		r.settlesAt(load{running: 1, queued: r.capacity, blocked: 2})
		require.NoError(t, r.Resize(4))
		r.settlesAt(load{running: 4, queued: r.capacity - 1})
		assert.Equal(t, 4, inside.peak())
		assert.Equal(t, 4, r.Stats().MaxWorkers)
	})
}

func TestResizeDownInterruptsNothingAndStartsNothing(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		r, began := s.start(t, 3, 5), time.Now()
		for i := range 3 {
			r.submit(func(ctx context.Context) error {
				time.Sleep(time.Duration(i+1) * time.Second)
				return ctx.Err()
			})
		}
		r.submitMany(2, sleep(time.Second))
		require.NoError(t, r.Resize(1))
		time.Sleep(2 * time.Second)
		r.settlesAt(load{running: 1, queued: 2})
		r.drain()
		assert.Equal(t, 5*time.Second, time.Since(began))
		assert.Equal(t, tally{succeeded: 5}, r.tally())
		assert.Equal(t, 1, poolGoroutines())
	})
}

func TestResizeDownDismissesIdleWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{MaxWorkers: 8})
		r.occupy()
		r.finish()
		require.NoError(t, r.Resize(3))
		assert.Equal(t, 3, poolGoroutines())
		assert.Equal(t, 3, r.Stats().Workers)
	})
}

func TestResizeDoesNotResume(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 5)
		r.Pause()
		r.submitMany(5, r.held)
		require.NoError(t, r.Resize(3))
		r.settlesAt(load{queued: 5})
		r.Resume()
		r.settlesAt(load{running: 3, queued: 2})
	})
}

func TestResizeSpeedsUpADrain(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 5)
		r.submitMany(5, r.held)
		spawn(t, r.Close)
		require.NoError(t, r.Resize(4))
		r.settlesAt(load{running: 4, queued: 1})
	})
}

func TestLargestLimitsDoNotOverflow(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		r := s.start(t, math.MaxInt, math.MaxInt)
		r.submitMany(50, r.held)
		require.NoError(t, r.Resize(math.MaxInt))
		r.submitMany(50, r.held)
		r.settlesAt(load{running: 100})
		assert.NoError(t, viaMap(r.Pool, bg, nop))
		assert.Equal(t, math.MaxInt, r.Stats().MaxWorkers)
	})
}

func TestResumeStartsEveryWorker(t *testing.T) {
	everySetup.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 5, 10)
		var inside gauge
		r.Pause()
		r.submitMany(10, inside.around(r.held))
		r.settlesAt(load{queued: 10})
		assert.Zero(t, inside.peak())
		r.Resume()
		r.settlesAt(load{running: 5, queued: 5})
		assert.Equal(t, 5, inside.peak())
	})
}

func TestPauseDoesNotHangShutdown(t *testing.T) {
	everySetup.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 2, 3)
		r.Pause()
		r.Pause()
		r.submitMany(3, nop)
		assert.NoError(t, spawn(t, r.Close).result())
		assert.Equal(t, tally{succeeded: 3}, r.tally())
	})
}

func TestPausesDoNotStack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{})
		r.Resume()
		r.Pause()
		r.Pause()
		r.submit(r.held)
		r.settlesAt(load{queued: 1})
		r.Resume()
		r.settlesAt(load{running: 1})
	})
}

func TestPauseLetsStartedTasksFinish(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 3, 5)
		r.submitMany(8, r.held)
		r.Pause() // perhaps before a goroutine has entered any of them
		r.open()
		r.settlesAt(load{queued: 5})
		assert.Equal(t, tally{succeeded: 3}, r.tally())
	})
}

func TestPausedPoolTakesOnlyItsCapacity(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 3, 5)
		r.Pause()
		r.submitMany(r.capacity, nop)
		assert.ErrorIs(t, r.TrySubmit(bg, r.forbidden), pool.ErrFull)
	})
}

func TestDrainingPoolCannotBePaused(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 3)
		r.saturate()
		closer := spawn(t, r.Close)
		r.Pause()
		r.open()
		assert.NoError(t, closer.result())
	})
}

func TestStatsCountEverything(t *testing.T) {
	strategies.with(sized).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 2, 3)
		assert.Equal(t, pool.Stats{MaxWorkers: 2}, r.Stats())
		r.submitMany(5, nop)
		r.submitMany(4, fail)
		r.drain()
		r.occupy()
		for range 6 {
			async(bg, r.Pool, r.forbidden).Cancel()
		}
		r.submitMany(3, nop)
		for range 7 {
			require.Error(t, r.TrySubmit(bg, r.forbidden))
		}
		r.spawnSubmit(bg, nop)
		assert.Equal(t, pool.Stats{
			MaxWorkers: 2, Workers: 2, Running: 2, Queued: 3, Blocked: 1,
			Accepted: 20, Succeeded: 5, Failed: 4, Dropped: 6, Rejected: 7,
		}, r.Stats())
	})
}

func TestStatsStayInRangeUnderLoad(t *testing.T) {
	everySetup.run(t, func(t *testing.T, s setup) {
		const submitters = 3
		r := s.start(t, 4, 16)
		mostRunning := 4
		if s.overflow == policy.CallerRuns {
			mostRunning += submitters
		}
		var wg sync.WaitGroup
		for range submitters {
			wg.Go(func() {
				var last pool.Stats
				for i := range 2000 {
					if err := r.Submit(bg, nop, r.key()); err != nil {
						assert.ErrorIs(t, err, pool.ErrFull)
					}
					if i%10 != 0 {
						continue
					}
					now := r.Stats()
					if !balanced(now) || now.Queued < 0 || now.Queued > r.capacity ||
						now.Running < 0 || now.Running > mostRunning || now.Workers > 4 ||
						now.Accepted < last.Accepted || now.Succeeded < last.Succeeded {
						t.Errorf("%+v after %+v", now, last)
						return
					}
					last = now
				}
			})
		}
		wg.Wait()
		assert.EqualValues(t, submitters*2000, r.Stats().Accepted+r.Stats().Rejected)
	})
}

func TestStatsTellOfPauseAndClosing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{MaxWorkers: 1})
		r.Pause()
		assert.Equal(t, pool.Stats{MaxWorkers: 1, Paused: true}, r.Stats())
		r.Resume()
		assert.Equal(t, pool.Stats{MaxWorkers: 1}, r.Stats())
		r.Pause()
		require.NoError(t, r.Close())
		assert.Equal(t, pool.Stats{MaxWorkers: 1, Closing: true}, r.Stats())
	})
}
