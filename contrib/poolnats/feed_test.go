package poolnats_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/contrib/poolnats"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/queue/bounded"
	"github.com/sluice/sluice/queue/fair"
	"github.com/sluice/sluice/queue/fifo"
)

var errFailed = errors.New("failed")

func fifoOf(capacity int) queue.Queue[pool.Task] { return bounded.New(fifo.New[pool.Task](), capacity) }

// underEachPolicy gives test a pool of one worker and one place, under each policy
// that drops nothing.
func underEachPolicy(t *testing.T, test func(*testing.T, *pool.Pool)) {
	for _, action := range []policy.Action{policy.Block, policy.Reject, policy.CallerRuns} {
		t.Run(fmt.Sprint(action), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				test(t, newPool(t, pool.Config{
					MaxWorkers: 1, Queue: fifoOf(1), Overflow: action,
					OnDone:  func(pool.Report) {},
					OnError: func(_ pool.Task, err error) { t.Error("the pool's OnError got", err) },
				}))
			})
		})
	}
}

func TestEveryFateIsAnswered(t *testing.T) {
	underEachPolicy(t, func(t *testing.T, p *pool.Pool) {
		fates := []struct {
			do     func() error
			answer string
		}{
			{func() error { time.Sleep(time.Second); return nil }, "ack"},
			{func() error { return errFailed }, "nak later"},
			{func() error { panic("boom") }, "nak later"},
			{func() error { runtime.Goexit(); return nil }, "nak later"},
			{func() error { return fmt.Errorf("bad: %w", poolnats.ErrPoison) }, "term"},
			{func() error { return pool.ErrFull }, "nak later"}, // as from another pool
			{func() error { return pool.ErrClosed }, "nak later"},
			{func() error { return nil }, "ack"},
		}
		c := newFake(len(fates))
		f := startFeed(t, c, p, func(_ context.Context, msg jetstream.Msg) error { return fates[idOf(msg)].do() }, poolnats.Config{})
		c.after(time.Second/2, func() { assert.Empty(t, c.answers[0], "answered before its end") })
		c.after(time.Minute, func() {
			for id, fate := range fates {
				assert.Equal(t, fate.answer, c.answers[id], "message %d", id)
			}
			assert.Len(t, c.errs, 6)
			assert.ErrorAs(t, errors.Join(c.errs...), new(*pool.PanicError))
		})
		assert.NoError(t, f.stop())
	})
}

func TestDropsAreHandedBack(t *testing.T) {
	startBy := func(d time.Duration) func(jetstream.Msg) []pool.Option {
		return func(jetstream.Msg) []pool.Option { return []pool.Option{pool.StartBy(time.Now().Add(d))} }
	}
	for name, test := range map[string]struct {
		overflow policy.Policy
		options  func(jetstream.Msg) []pool.Option
		want     map[int]string
		reason   string
	}{
		"evicted": {policy.Evict, nil, map[int]string{0: "ack", 1: "nak later", 2: "ack"}, "evicted"},
		"expired": {nil, startBy(time.Second), map[int]string{0: "ack", 1: "nak later", 2: "nak later"}, "in time"},
		"stale":   {nil, startBy(-1), map[int]string{0: "nak later", 1: "nak later", 2: "nak later"}, "in time"},
		"the policy panics": {
			policy.Func(func(policy.Overflow) policy.Action { panic("boom") }), nil,
			map[int]string{0: "ack", 1: "ack", 2: "nak later"}, "boom",
		},
		"an option does not apply": {
			nil, func(jetstream.Msg) []pool.Option { return []pool.Option{pool.Unique("a")} },
			map[int]string{0: "nak later", 1: "nak later", 2: "nak later"}, "Unique does not apply",
		},
		"Options panics": {
			nil, func(jetstream.Msg) []pool.Option { panic("boom") },
			map[int]string{0: "nak later", 1: "nak later", 2: "nak later"}, "Config.Options: pool: panic: boom",
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := newFake(3)
				p := newPool(t, pool.Config{MaxWorkers: 1, Queue: fifoOf(1), Overflow: test.overflow})
				startFeed(t, c, p, takes(5*time.Second), poolnats.Config{Options: test.options})
				c.after(time.Minute, func() {
					assert.Equal(t, test.want, c.answers)
					assert.ErrorContains(t, errors.Join(c.errs...), test.reason)
				})
			})
		})
	}
}

func TestPausedPoolHoldsTheBoundAndKeepsItAlive(t *testing.T) {
	underEachPolicy(t, func(t *testing.T, p *pool.Pool) {
		p.Pause()
		c := newFake(100)
		c.config.BackOff = []time.Duration{30 * time.Second, 3 * time.Second, time.Minute}
		startFeed(t, c, p, succeed, poolnats.Config{MaxHeld: 5})
		c.after(time.Minute, func() {
			assert.Equal(t, 5, c.sent)
			assert.Equal(t, 1, c.fetches)
			assert.Empty(t, c.answers)
			assert.Equal(t, map[int]int{0: 60, 1: 60, 2: 60, 3: 60, 4: 60}, c.signs)
		})
		assert.Less(t, p.Stats().Rejected, uint64(620), "more than ten offers a second")
		p.Resume()
		c.after(time.Minute, func() {
			for id := range 100 {
				assert.Equal(t, "ack", c.answers[id])
			}
			assert.Equal(t, 60, c.signs[0], "kept alive after its answer")
		})
	})
}

func TestPoolThatEvictsEverythingIsFedSlowly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newFake(100_000)
		p := newPool(t, pool.Config{Queue: fifoOf(1), Overflow: policy.Evict})
		p.Pause()
		startFeed(t, c, p, succeed, poolnats.Config{MaxHeld: 5})
		c.after(time.Second, func() { assert.InDelta(t, 40, c.sent, 20) })
	})
}

func TestWaitingMessagesCostNoGoroutines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newFake(3000)
		p := newPool(t, pool.Config{})
		p.Pause()
		before := runtime.NumGoroutine()
		startFeed(t, c, p, succeed, poolnats.Config{MaxHeld: 3000})
		synctest.Wait()
		assert.Equal(t, 3000, p.Stats().Queued)
		assert.Less(t, runtime.NumGoroutine()-before, 30)
	})
}

func TestDefaultBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newFake(1000)
		startFeed(t, c, newPool(t, pool.Config{MaxWorkers: 10}), takes(time.Minute), poolnats.Config{})
		c.after(time.Second, func() { assert.Equal(t, 84, c.sent) })
	})
}

func TestOptionsOrderTheWork(t *testing.T) {
	for name, test := range map[string]struct {
		queue queue.Queue[pool.Task]
		want  []int
	}{
		"priority": {nil, []int{2, 3, 0, 1}},
		"key":      {fair.NewSerial(pool.Task.Key, fair.Config{}), []int{0, 2, 1, 3}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newPool(t, pool.Config{MaxWorkers: 1, Queue: test.queue})
				p.Pause()
				var order []int
				f := startFeed(t, newFake(4), p, func(_ context.Context, msg jetstream.Msg) error {
					order = append(order, idOf(msg))
					return nil
				}, poolnats.Config{Options: func(msg jetstream.Msg) []pool.Option {
					return []pool.Option{pool.Priority(idOf(msg) / 2), pool.Key(fmt.Sprint(idOf(msg) / 2))}
				}})
				synctest.Wait()
				p.Resume()
				synctest.Wait()
				require.NoError(t, f.stop())
				assert.Equal(t, test.want, order)
			})
		})
	}
}

func TestStopping(t *testing.T) {
	for name, test := range map[string]struct {
		stop   func(*feed, *pool.Pool)
		want   map[int]string // 0 runs, 1 is queued, 2 is blocked and 3 is behind it
		closed bool
	}{
		"context": {
			func(f *feed, _ *pool.Pool) { f.cancel() },
			map[int]string{0: "ack", 1: "nak", 2: "nak", 3: "nak"}, false,
		},
		"Shutdown": {
			func(_ *feed, p *pool.Pool) { _ = p.Close() },
			map[int]string{0: "ack", 1: "ack", 2: "nak", 3: "nak"}, true,
		},
		"Abort": {
			func(_ *feed, p *pool.Pool) { p.Abort() },
			map[int]string{0: "nak", 1: "nak", 2: "nak", 3: "nak"}, true,
		},
		"Stop": {
			func(_ *feed, p *pool.Pool) { _, _ = p.Stop(context.Background()) },
			map[int]string{0: "ack", 1: "nak", 2: "nak", 3: "nak"}, true,
		},
		"context, then Abort": {
			func(f *feed, p *pool.Pool) { f.cancel(); time.Sleep(time.Second); p.Abort() },
			map[int]string{0: "nak", 1: "nak", 2: "nak", 3: "nak"}, false,
		},
		"Shutdown, then context": {
			func(f *feed, p *pool.Pool) { go func() { _ = p.Close() }(); time.Sleep(time.Second); f.cancel() },
			map[int]string{0: "ack", 1: "nak", 2: "nak", 3: "nak"}, true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := newFake(100)
				p := newPool(t, pool.Config{MaxWorkers: 1, Queue: fifoOf(1)})
				f := startFeed(t, c, p, takes(time.Minute), poolnats.Config{
					MaxHeld: 4,
					Retry:   func(poolnats.Failure) (time.Duration, bool) { return 0, false },
				})
				synctest.Wait()
				test.stop(f, p)
				if test.closed {
					assert.ErrorIs(t, f.wait(), pool.ErrClosed)
				} else {
					assert.NoError(t, f.wait())
				}
				assert.Equal(t, test.want, c.answers)
				assert.Equal(t, 4, c.sent)
				assert.Empty(t, c.errs)
				if test.want[0] == "ack" {
					assert.GreaterOrEqual(t, c.signs[0], 5, "not kept alive during the stop")
				}
			})
		})
	}
}

func TestAbortOfQueuedMessagesEndsTheFeed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newFake(2)
		c.config.MaxDeliver = 1
		p := newPool(t, pool.Config{})
		p.Pause()
		f := startFeed(t, c, p, succeed, poolnats.Config{})
		synctest.Wait()
		assert.Empty(t, p.Abort())
		assert.ErrorIs(t, f.wait(), pool.ErrClosed)
		assert.Equal(t, map[int]string{0: "nak", 1: "nak"}, c.answers)
		require.Len(t, c.errs, 2, "that was their last delivery")
		assert.ErrorIs(t, c.errs[0], poolnats.ErrEnded)
		assert.ErrorIs(t, c.errs[0], pool.ErrNotRun)
	})
}

func TestRetry(t *testing.T) {
	type retry = func(poolnats.Failure) (time.Duration, bool)
	for name, test := range map[string]struct {
		retry      retry
		maxDeliver int
		answer     string
		longest    time.Duration // jitter may take off half
		ended      bool
	}{
		"default":       {nil, 4, "nak later", 4 * time.Second, false},
		"last delivery": {nil, 3, "nak", 0, true},
		"gives up":      {func(poolnats.Failure) (time.Duration, bool) { return 0, false }, 0, "term", 0, true},
		"panics":        {func(poolnats.Failure) (time.Duration, bool) { panic("boom") }, 0, "nak later", 4 * time.Second, false},
		"own delay": {func(f poolnats.Failure) (time.Duration, bool) {
			return time.Duration(f.Deliveries) * time.Hour, errors.Is(f.Err, errFailed) && idOf(f.Msg) == 0
		}, 0, "nak later", 3 * time.Hour, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := newFake(1)
				c.deliveries, c.config.MaxDeliver = 3, test.maxDeliver
				startFeed(t, c, newPool(t, pool.Config{}), fail, poolnats.Config{Retry: test.retry})
				c.after(time.Second, func() {
					assert.Equal(t, test.answer, c.answers[0])
					assert.InDelta(t, test.longest*3/4, c.delay, float64(test.longest/4))
					require.Len(t, c.errs, 1)
					assert.ErrorIs(t, c.errs[0], errFailed)
					assert.Equal(t, test.ended, errors.Is(c.errs[0], poolnats.ErrEnded))
				})
			})
		})
	}
}

func TestBackoff(t *testing.T) {
	for deliveries, seconds := range map[uint64]time.Duration{0: 1, 1: 1, 2: 2, 6: 32, 7: 60, math.MaxUint64: 60} {
		longest := seconds * time.Second
		assert.InDelta(t, longest*3/4, poolnats.Backoff(deliveries), float64(longest/4))
	}
}

func TestPanicInOnErrorIsLogged(t *testing.T) {
	var logged strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&logged, nil)))
	synctest.Test(t, func(t *testing.T) {
		c := newFake(1)
		fail := func(context.Context, jetstream.Msg) error { return errors.New("two\nlines") }
		f := startFeed(t, c, newPool(t, pool.Config{}), fail,
			poolnats.Config{OnError: func(jetstream.Msg, error) { panic("boom") }})
		synctest.Wait()
		require.NoError(t, f.stop())
		assert.Equal(t, "nak later", c.answers[0])
	})
	assert.Contains(t, logged.String(), `two\nlines\npoolnats: Config.OnError: pool: panic: boom`)
	assert.Contains(t, logged.String(), "subject=jobs")
	assert.Equal(t, 1, strings.Count(logged.String(), "\n"))
}

func TestOutageIsWaitedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newFake(0)
		f := startFeed(t, c, newPool(t, pool.Config{}), succeed, poolnats.Config{})
		c.after(0, func() { c.fetchErr, c.infoErr = nats.ErrNoResponders, context.DeadlineExceeded })
		c.after(time.Minute+time.Millisecond, func() {
			assert.Equal(t, 2, c.fetches)
			assert.Len(t, c.errs, 1)
			c.infoErr = jetstream.ErrConsumerNotFound // as a server that is starting might say
		})
		c.after(time.Second/2, func() { c.fetchErr, c.infoErr, c.total = nil, nil, 1 })
		c.after(time.Second, func() {
			assert.Equal(t, "ack", c.answers[0])
			c.fetchErr, c.infoErr = nats.ErrNoResponders, jetstream.ErrConsumerNotFound
		})
		assert.ErrorIs(t, f.wait(), jetstream.ErrConsumerNotFound)
	})
}

func TestBadArguments(t *testing.T) {
	ctx, c, p := t.Context(), newFake(0), newPool(t, pool.Config{})
	var noContext context.Context
	for want, err := range map[string]error{
		"context is nil":     poolnats.Feed(noContext, c, p, succeed, poolnats.Config{}),
		"consumer is nil":    poolnats.Feed(ctx, nil, p, succeed, poolnats.Config{}),
		"pool is nil":        poolnats.Feed(ctx, c, nil, succeed, poolnats.Config{}),
		"handler is nil":     poolnats.Feed(ctx, c, p, nil, poolnats.Config{}),
		"MaxHeld is -1":      poolnats.Feed(ctx, c, p, succeed, poolnats.Config{MaxHeld: -1}),
		"MaxHeld is 2000000": poolnats.Feed(ctx, c, p, succeed, poolnats.Config{MaxHeld: 2_000_000}),
	} {
		assert.ErrorContains(t, err, want)
	}
}
