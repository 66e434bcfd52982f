package poolnats_test

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/contrib/poolnats"
	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue/fair"
)

// alarms passes on the errors that match want.
func alarms(want error) (<-chan error, func(jetstream.Msg, error)) {
	errs := make(chan error, 100)
	return errs, func(_ jetstream.Msg, err error) {
		if errors.Is(err, want) {
			select {
			case errs <- err:
			default:
			}
		}
	}
}

func receive[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatal("nothing came")
	}
	return value
}

func TestFailuresThatFillMaxAckPendingAreNamedAndCleared(t *testing.T) {
	t.Parallel()
	total, consumer := 200, jetstream.ConsumerConfig{MaxAckPending: 10, AckWait: time.Second}
	quickly := func(f poolnats.Failure) (time.Duration, bool) { return time.Millisecond, f.Deliveries < 3 }
	if *fullSize {
		total, consumer, quickly = 20_000, jetstream.ConsumerConfig{AckWait: 30 * time.Second}, nil
	}
	r := newRig(t, consumer)
	r.publish(total)
	p := newPool(t, pool.Config{})
	handle := func(_ context.Context, msg jetstream.Msg) error {
		if idOf(msg)%10 == 0 {
			return errFailed
		}
		return nil
	}
	stalls, onError := alarms(poolnats.ErrStalled)
	f := startFeed(t, r.consumer, p, handle, poolnats.Config{OnError: onError})
	assert.ErrorContains(t, receive(t, stalls), "failed messages fill the consumer's MaxAckPending")
	require.NoError(t, f.stop())

	dead := r.deadLetters()
	startFeed(t, r.consumer, p, handle, poolnats.Config{DeadLetter: deadSubject, Publisher: r.js, Retry: quickly, OnError: ignore})
	r.until(r.drained)
	info, err := dead.Info(t.Context())
	require.NoError(t, err)
	assert.EqualValues(t, total/10, info.State.Msgs)
}

func TestFullConsumerIsAStallOnlyWithFailures(t *testing.T) {
	for name, test := range map[string]struct {
		handle poolnats.Handler
		state  jetstream.ConsumerInfo
		stalls int
	}{
		"a retry is due in an hour": {fail, jetstream.ConsumerInfo{NumAckPending: 5, NumPending: 1}, 1},
		"others' failures":          {succeed, jetstream.ConsumerInfo{NumAckPending: 5, NumPending: 1, NumRedelivered: 5}, 1},
		"others are at work":        {succeed, jetstream.ConsumerInfo{NumAckPending: 5, NumPending: 1}, 0},
		"nothing is behind them":    {fail, jetstream.ConsumerInfo{NumAckPending: 5}, 0},
		"there is room":             {fail, jetstream.ConsumerInfo{NumAckPending: 4, NumPending: 1}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := newFake(1)
				c.config.MaxAckPending, c.state = 5, test.state
				stalls, onError := alarms(poolnats.ErrStalled)
				startFeed(t, c, newPool(t, pool.Config{}), test.handle, poolnats.Config{
					OnError: onError,
					Retry:   func(poolnats.Failure) (time.Duration, bool) { return time.Hour, true },
				})
				c.after(time.Minute, func() { assert.Len(t, stalls, test.stalls) })
			})
		})
	}
}

func TestHungHandlersGiveWayToAnIdleFeed(t *testing.T) {
	t.Parallel()
	ackWait := time.Second
	if *fullSize {
		ackWait = 30 * time.Second
	}
	r := newRig(t, jetstream.ConsumerConfig{AckWait: ackWait})
	r.publish(72)
	hang, release := context.WithCancel(t.Context())
	defer release()
	stalls, onError := alarms(poolnats.ErrStalled)
	stuck := newPool(t, pool.Config{MaxWorkers: 4})
	startFeed(t, r.consumer, stuck, func(context.Context, jetstream.Msg) error { <-hang.Done(); return nil },
		poolnats.Config{OnError: onError})
	require.Eventually(t, func() bool { return stuck.Stats().Queued == 68 }, patience, time.Millisecond)

	taken := make(chan int, 1000)
	healthy := startFeed(t, r.consumerAt(r.server.URL()), newPool(t, pool.Config{}),
		func(_ context.Context, msg jetstream.Msg) error { taken <- idOf(msg); return nil }, poolnats.Config{})
	for seen := map[int]bool{}; len(seen) < 68; {
		seen[receive(t, taken)] = true
	}
	assert.ErrorContains(t, receive(t, stalls), "handed back 68")

	require.NoError(t, healthy.stop())
	release()
	r.publish(10)
	r.until(r.drained)
}

func TestWhichMessagesGiveWay(t *testing.T) {
	hangs := func(ctx context.Context, msg jetstream.Msg) error {
		if idOf(msg) == 0 {
			return takes(time.Hour)(ctx, msg)
		}
		return takes(time.Second)(ctx, msg)
	}
	for name, test := range map[string]struct {
		pool               pool.Config
		paused             bool
		handle             poolnats.Handler
		others, maxDeliver int
		returned, stalls   int
	}{
		"hung":                {pool.Config{MaxWorkers: 1}, false, hangs, 1, 0, 19, 1},
		"outside a full pool": {pool.Config{MaxWorkers: 1, Queue: fifoOf(1)}, false, hangs, 1, 0, 19, 1},
		"paused":              {pool.Config{MaxWorkers: 1}, true, hangs, 1, 0, 20, 1},
		"nobody else asks":    {pool.Config{MaxWorkers: 1}, false, hangs, 0, 0, 0, 0},
		"slow but moving":     {pool.Config{MaxWorkers: 1}, false, takes(20 * time.Second), 1, 0, 0, 0},
		"last delivery":       {pool.Config{MaxWorkers: 1}, false, hangs, 1, 1, 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := newFake(100)
				c.state.NumWaiting, c.config.MaxDeliver = test.others, test.maxDeliver
				p := newPool(t, test.pool)
				if test.paused {
					p.Pause()
				}
				startFeed(t, c, p, test.handle, poolnats.Config{MaxHeld: 20})
				c.after(10*time.Minute, func() {
					assert.Equal(t, test.returned, c.count("nak"))
					assert.Len(t, c.errs, test.stalls)
					c.state.NumWaiting = 0
				})
				p.Resume()
				c.after(2*time.Hour, func() { assert.Equal(t, 100-test.returned, c.count("ack")) })
			})
		})
	}
}

func TestHungKeyGivesWayWhileOtherKeysRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newFake(1000)
		c.state.NumWaiting = 2
		p := newPool(t, pool.Config{MaxWorkers: 2, Queue: fair.NewSerial(pool.Task.Key, fair.Config{})})
		startFeed(t, c, p, func(ctx context.Context, msg jetstream.Msg) error {
			if idOf(msg) == 0 {
				return takes(time.Hour)(ctx, msg)
			}
			return takes(time.Second)(ctx, msg)
		}, poolnats.Config{MaxHeld: 5, Options: func(msg jetstream.Msg) []pool.Option {
			return []pool.Option{pool.Key(strconv.Itoa(idOf(msg) / 2))}
		}})
		c.after(time.Minute, func() { assert.Equal(t, "nak", c.answers[1]) })
		c.after(30*time.Minute, func() { assert.Equal(t, "ack", c.answers[999]) })
	})
}

func TestMessagesThatAreNotDueDoNotGiveWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newFake(3)
		c.state.NumWaiting = 2
		startFeed(t, c, newPool(t, pool.Config{}), succeed, poolnats.Config{Options: func(jetstream.Msg) []pool.Option {
			return []pool.Option{pool.StartAt(time.Now().Add(5 * time.Minute))}
		}})
		c.after(6*time.Minute, func() { assert.Equal(t, 3, c.count("ack")) })
	})
}

func TestForbiddenAcknowledgementsAreNamed(t *testing.T) {
	t.Parallel()
	deny := func(subjects ...string) func(*server.Options) {
		return func(o *server.Options) {
			o.NoAuthUser = "worker"
			o.Users = []*server.User{{
				Username:    "worker",
				Permissions: &server.Permissions{Publish: &server.SubjectPermission{Deny: subjects}},
			}}
		}
	}
	for name, atFirst := range map[string][]string{"from the start": {"$JS.ACK.>"}, "later": nil} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, jetstream.ConsumerConfig{AckWait: 500 * time.Millisecond}, deny(atFirst...))
			r.js.Conn().SetErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})
			stalls, onError := alarms(poolnats.ErrStalled)
			startFeed(t, r.consumer, newPool(t, pool.Config{}), succeed, poolnats.Config{OnError: onError})
			if atFirst == nil {
				r.publish(3)
				r.until(r.drained)
				require.NoError(t, r.server.Reload(deny("$JS.ACK.>")))
			}
			r.publish(3)
			assert.ErrorContains(t, receive(t, stalls), `permission to publish to "$JS.ACK.>"`)

			require.NoError(t, r.server.Reload(deny()))
			r.publish(3)
			r.until(r.drained)
		})
	}
}

func TestNothingIsFetchedWhileAcknowledgementsGoUnheard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newFake(1000)
		c.confirmErr = nats.ErrNoResponders
		var runs atomic.Int32
		startFeed(t, c, newPool(t, pool.Config{}), func(ctx context.Context, msg jetstream.Msg) error {
			runs.Add(1)
			return takes(time.Second)(ctx, msg)
		}, poolnats.Config{MaxHeld: 2})
		c.after(time.Hour, func() {
			assert.EqualValues(t, 3, runs.Load())
			assert.Len(t, c.errs, 1)
			c.confirmErr = nil
		})
		c.after(time.Hour, func() { assert.Equal(t, 1000, c.count("ack")) })
	})
}
