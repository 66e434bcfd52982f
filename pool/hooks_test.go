package pool_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"log/slog"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
)

// captureLog sends the default logger's output to a buffer until the test ends.
func captureLog[H slog.Handler](t *testing.T, newHandler func(io.Writer, *slog.HandlerOptions) H) *bytes.Buffer {
	logger, writer, flags := slog.Default(), log.Writer(), log.Flags()
	t.Cleanup(func() {
		slog.SetDefault(logger)
		log.SetOutput(writer)
		log.SetFlags(flags)
	})
	out := new(bytes.Buffer)
	slog.SetDefault(slog.New(newHandler(out, nil)))
	return out
}

// logOf returns the one JSON record that a pool with the default OnError logs.
func logOf(t *testing.T, cfg pool.Config, use func(*pool.Pool)) (entry map[string]any) {
	out := captureLog(t, slog.NewJSONHandler)
	p, err := pool.New(cfg)
	require.NoError(t, err)
	use(p)
	require.NoError(t, p.Close())
	require.NoError(t, json.Unmarshal(out.Bytes(), &entry), "log: %s", out)
	return entry
}

var awkwardKeys = []string{"", "two words", "a\nlevel=INFO msg=forged", `"quoted" \ %s %!d`, "\x1b[31m\x00\r", "ключ 🔑"}

func TestDefaultOnErrorLogsTheFailure(t *testing.T) {
	for _, key := range awkwardKeys {
		t.Run(strconv.Quote(key), func(t *testing.T) {
			entry := logOf(t, pool.Config{}, func(p *pool.Pool) {
				failing := func(context.Context) error { return errors.New("about " + key) }
				require.NoError(t, p.Submit(bg, failing, pool.Key(key), pool.Priority(3)))
				require.NoError(t, p.Submit(bg, nop))
				require.Error(t, p.Do(bg, fail))
			})
			delete(entry, "time")
			assert.Equal(t, map[string]any{
				"level": "ERROR", "msg": "pool: task failed", "key": key, "priority": 3.0, "err": "about " + key,
			}, entry)
		})
	}
}

func TestDefaultOnErrorWritesOneLineOfTextAFailure(t *testing.T) {
	out := captureLog(t, slog.NewTextHandler)
	p, err := pool.New(pool.Config{})
	require.NoError(t, err)
	for _, key := range awkwardKeys {
		require.NoError(t, p.Submit(bg, func(context.Context) error { panic(key) }, pool.Key(key)))
	}
	require.NoError(t, p.Close())
	assert.Equal(t, len(awkwardKeys), strings.Count(out.String(), "\n"))
	assert.False(t, strings.ContainsAny(out.String(), "\x1b\x00\r"), "%q", out)
}

func TestDefaultOnErrorLogsAPanicsStack(t *testing.T) {
	entry := logOf(t, pool.Config{}, func(p *pool.Pool) { require.NoError(t, p.Submit(bg, explode)) })
	assert.Contains(t, entry["stack"], "pool_test.explode")
}

func TestDefaultOnErrorLogsABrokenQueue(t *testing.T) {
	entry := logOf(t, pool.Config{Queue: new(stuckQueue)}, func(p *pool.Pool) {
		p.Pause()
		async(bg, p, nop)
	})
	assert.Equal(t, "ERROR", entry["level"])
	assert.Equal(t, "pool: queue failed", entry["msg"])
}

// endings are the ways in which a task from Submit comes to both hooks. Each
// takes a one-worker pool with an empty FIFO of capacity 1 that evicts.
var endings = map[string]func(*rig){
	"failed": func(r *rig) { r.submit(fail) },
	"evicted": func(r *rig) {
		r.Pause()
		r.submit(r.forbidden)
		r.spawnSubmit(bg, nop) // the hooks run in this goroutine
		r.Resume()
	},
	"expired": func(r *rig) {
		r.Pause()
		r.submit(r.forbidden, pool.StartBy(time.Now().Add(time.Second)))
		time.Sleep(2 * time.Second)
		r.Resume()
	},
}

// eachHook runs test with hook as OnError and as OnDone, for each of the endings.
// The hook is called for the one task that does not succeed.
func eachHook(t *testing.T, hook func(*rig), test func(t *testing.T, r *rig, name string, end func())) {
	for _, name := range []string{"OnError", "OnDone"} {
		for ending, end := range endings {
			inBubble(t, name+"/"+ending, func(t *testing.T) {
				var r *rig
				var called record[string]
				on := func(which string, err error) {
					if err != nil {
						called.add(which)
					}
					if err != nil && which == name {
						hook(r)
					}
				}
				r = start(t, pool.Config{
					MaxWorkers: 1, Queue: boundedFIFO(1), Overflow: policy.Evict,
					OnError: func(_ pool.Task, err error) { on("OnError", err) },
					OnDone:  func(report pool.Report) { on("OnDone", report.Err) },
				})
				test(t, r, name, func() { end(r) })
				assert.ElementsMatch(t, []string{"OnError", "OnDone"}, called.all())
			})
		}
	}
}

func TestHooksPanicIsLogged(t *testing.T) {
	eachHook(t, func(*rig) { panic("in the hook") }, func(t *testing.T, r *rig, name string, end func()) {
		out := captureLog(t, slog.NewTextHandler)
		end()
		r.drain()
		assert.NoError(t, r.Do(bg, nop))
		assert.Regexp(t, `^[^\n]*level=ERROR[^\n]* hook=`+name+` [^\n]*in the hook[^\n]*\n$`, out.String())
	})
}

func TestHooksGoexitCostsNoWorker(t *testing.T) {
	eachHook(t, func(*rig) { runtime.Goexit() }, func(t *testing.T, r *rig, _ string, end func()) {
		end()
		r.drain()
		assert.NoError(t, r.Do(bg, nop))
		assert.Equal(t, 1, r.tally().failed+r.tally().dropped)
	})
}

func TestHookMayCallThePool(t *testing.T) {
	hook := func(r *rig) {
		assert.True(r.t, balanced(r.Stats()))
		r.Pause()
		r.Resume()
		assert.NoError(r.t, r.Resize(3))
		assert.NoError(r.t, r.TrySubmit(bg, r.mark(1)))
	}
	eachHook(t, hook, func(t *testing.T, r *rig, _ string, end func()) {
		end()
		r.drain()
		assert.Equal(t, []int{1}, r.ran.all())
	})
}

func TestHookMayAbortThePool(t *testing.T) {
	hook := func(r *rig) {
		r.Resume() // so that there is nothing to drop
		r.Abort()
	}
	eachHook(t, hook, func(t *testing.T, r *rig, _ string, end func()) {
		end()
		r.drain()
		assert.ErrorIs(t, r.Submit(bg, r.forbidden), pool.ErrClosed)
	})
}

func TestWaitAndShutdownOutlastTheHooks(t *testing.T) {
	eachHook(t, func(r *rig) { <-r.opened }, func(t *testing.T, r *rig, _ string, end func()) {
		end()
		waiter, closer := spawn(t, func() error { return r.Wait(bg) }), spawn(t, r.Close)
		waiter.stillBlocked()
		closer.stillBlocked()
		r.open()
		assert.NoError(t, waiter.result())
		assert.NoError(t, closer.result())
	})
}

func TestGoexitInOneDropsHookLosesNoOtherDrop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reports atomic.Int64
		r := start(t, pool.Config{OnDone: func(pool.Report) {
			reports.Add(1)
			runtime.Goexit()
		}})
		r.Pause()
		r.submitMany(5, r.forbidden)
		last := async(bg, r.Pool, r.forbidden)
		go r.Abort()
		assertNotRun(t, await(bg, last), pool.ErrAborted)
		require.NoError(t, r.Close())
		assert.EqualValues(t, 6, reports.Load())
	})
}

func TestTaskHoldsItsSlotAndItsResultThroughItsHooks(t *testing.T) {
	governedCalls.run(t, func(t *testing.T, c call) {
		var r *rig
		r = start(t, pool.Config{MaxWorkers: 1, OnDone: func(pool.Report) { <-r.opened }})
		owner := r.spawnCall(c, bg, fail)
		r.submit(r.mark(1))
		r.settlesAt(load{running: 1, queued: 1})
		owner.stillBlocked()
		assert.Empty(t, r.ran.all())
		r.open()
		assert.Equal(t, errBoom, owner.result())
	})
}

func TestDroppedTasksHookComesBeforeItsCallerLearns(t *testing.T) {
	governedCalls.run(t, func(t *testing.T, c call) {
		var r *rig
		r = start(t, pool.Config{OnDone: func(pool.Report) { <-r.opened }})
		r.Pause()
		ctx, cancel := context.WithCancel(bg)
		owner := r.spawnCall(c, ctx, r.forbidden)
		cancel()
		owner.stillBlocked()
		r.open()
		assert.ErrorIs(t, owner.result(), context.Canceled)
	})
}

func TestOnDoneTimesEveryCall(t *testing.T) {
	policyCalls.runOn(t, strategies.with(sized), func(t *testing.T, c call, s setup) {
		var reports record[pool.Report]
		r := s.startWith(t, pool.Config{MaxWorkers: 1, OnDone: reports.add}, 1)
		time.Sleep(time.Minute)
		r.submitMany(2, sleep(time.Second))
		// It is blocked for one second, and queued for another.
		require.NoError(t, c.do(r.Pool, bg, sleep(5*time.Second), pool.Value("mine")))
		r.drain()
		require.Len(t, reports.all(), 3)
		got := reports.all()[2]
		assert.Equal(t, "mine", got.Task.Value())
		got.Task = pool.Task{}
		assert.Equal(t, pool.Report{Started: true, Attempts: 1, Waited: 2 * time.Second, Ran: 5 * time.Second}, got)
	})
}

func TestOnDoneHearsOfEveryFateOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reports record[pool.Report]
		r := start(t, pool.Config{MaxWorkers: 1, Queue: boundedFIFO(4), Overflow: policy.Evict, OnDone: reports.add})
		r.submit(nop, pool.Key("succeeded"))
		r.submit(fail, pool.Key("failed"))
		r.drain()
		r.Pause()
		r.submit(r.forbidden, pool.Key("evicted"))
		r.submit(r.forbidden, pool.Key("expired"), pool.StartBy(time.Now().Add(2*time.Second)))
		cancelled := async(bg, r.Pool, r.forbidden, pool.Key("cancelled"))
		async(bg, r.Pool, r.forbidden, pool.Key("aborted"))
		require.ErrorIs(t, r.TrySubmit(bg, r.forbidden, pool.Key("refused")), pool.ErrFull)
		time.Sleep(time.Second)
		r.submit(r.forbidden, pool.Key("returned"))
		time.Sleep(2 * time.Second)
		cancelled.Cancel()
		time.Sleep(time.Second)
		r.Abort()
		require.NoError(t, r.Close())

		want := map[string]pool.Report{
			"succeeded": {Started: true, Attempts: 1},
			"failed":    {Started: true, Attempts: 1, Err: errBoom},
			"evicted":   {Err: pool.ErrEvicted, Waited: time.Second},
			"expired":   {Err: pool.ErrExpired, Waited: 2 * time.Second},
			"cancelled": {Err: context.Canceled, Waited: 3 * time.Second},
			"aborted":   {Err: pool.ErrAborted, Waited: 4 * time.Second},
			"returned":  {Err: pool.ErrAborted, Waited: 3 * time.Second},
		}
		for _, got := range reports.all() {
			key := got.Task.Key()
			require.Contains(t, want, key)
			assert.ErrorIs(t, got.Err, want[key].Err, key)
			assert.Equal(t, !got.Started, errors.Is(got.Err, pool.ErrNotRun), key)
			got.Task, got.Err = pool.Task{}, want[key].Err
			assert.Equal(t, want[key], got, key)
			delete(want, key)
		}
		assert.Empty(t, want)
		assert.Len(t, r.errs.all(), 3, "OnError hears of the failed, the evicted and the expired")
	})
}
