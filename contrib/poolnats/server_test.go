package poolnats_test

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/contrib/poolnats"
	"github.com/sluice/sluice/contrib/poolnats/internal/embedded"
	"github.com/sluice/sluice/pool"
)

const (
	streamName   = "jobs" // and its subject
	consumerName = "workers"

	patience = 2 * time.Minute // only a failing test waits this long
)

// A rig is a real server with one stream, on disk, and one consumer.
type rig struct {
	testing.TB
	server    *embedded.Server
	js        jetstream.JetStream
	consumer  jetstream.Consumer
	published int
}

func connect(url string) (jetstream.JetStream, error) {
	conn, err := nats.Connect(url, nats.MaxReconnects(-1), nats.ReconnectWait(20*time.Millisecond), nats.Timeout(patience))
	if err != nil {
		return nil, err
	}
	return jetstream.New(conn)
}

// newRig makes a consumer that waits an hour for an answer unless cfg says
// otherwise, so that a message which comes back must have been handed back.
func newRig(t testing.TB, cfg jetstream.ConsumerConfig, tune ...func(*server.Options)) *rig {
	t.Helper()
	return rigOn(t, startServer(t, tune...), 1, cfg)
}

func startServer(t testing.TB, tune ...func(*server.Options)) *embedded.Server {
	s, err := embedded.Start(t.TempDir(), tune...)
	require.NoError(t, err)
	t.Cleanup(s.Stop)
	return s
}

func dial(t testing.TB, url string) jetstream.JetStream {
	js, err := connect(url)
	require.NoError(t, err)
	t.Cleanup(js.Conn().Close)
	return js
}

func rigOn(t testing.TB, s *embedded.Server, replicas int, cfg jetstream.ConsumerConfig) *rig {
	js := dial(t, s.URL())
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	stream, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: streamName, Replicas: replicas})
	require.NoError(t, err)
	cfg.Durable = consumerName
	if cfg.AckWait == 0 {
		cfg.AckWait = time.Hour
	}
	consumer, err := stream.CreateConsumer(ctx, cfg)
	require.NoError(t, err)
	return &rig{TB: t, server: s, js: js, consumer: consumer}
}

// consumerAt opens the consumer on a connection of its own.
func (r *rig) consumerAt(url string) jetstream.Consumer {
	consumer, err := dial(r, url).Consumer(r.Context(), streamName, consumerName)
	require.NoError(r, err)
	return consumer
}

func (r *rig) store(msg *nats.Msg) {
	msg.Subject = streamName
	_, err := r.js.PublishMsg(r.Context(), msg)
	require.NoError(r, err)
	r.published++
}

// publish stores the next n numbers.
func (r *rig) publish(n int) {
	r.Helper()
	for ; n > 0; n -= 1000 {
		var receipts []jetstream.PubAckFuture
		for range min(n, 1000) {
			receipt, err := r.js.PublishAsync(streamName, []byte(strconv.Itoa(r.published)))
			require.NoError(r, err)
			receipts = append(receipts, receipt)
			r.published++
		}
		for _, receipt := range receipts {
			select {
			case <-receipt.Ok():
			case err := <-receipt.Err():
				require.NoError(r, err)
			}
		}
	}
}

// until returns the consumer's state once it is as wanted.
func (r *rig) until(wanted func(*jetstream.ConsumerInfo) bool) *jetstream.ConsumerInfo {
	r.Helper()
	var info *jetstream.ConsumerInfo
	require.Eventually(r, func() bool {
		ctx, cancel := context.WithTimeout(r.Context(), time.Second) // a cluster with no leader does not answer
		defer cancel()
		var err error
		info, err = r.consumer.Info(ctx)
		return err == nil && wanted(info)
	}, patience, 10*time.Millisecond)
	return info
}

// drained does not ask NumPending, which lags behind a publisher's receipts.
func (r *rig) drained(info *jetstream.ConsumerInfo) bool {
	return info.Delivered.Stream == uint64(r.published) && info.NumAckPending == 0
}

func asked(info *jetstream.ConsumerInfo) bool { return info.NumWaiting > 0 }

func holding(n int) func(*jetstream.ConsumerInfo) bool {
	return func(info *jetstream.ConsumerInfo) bool { return info.NumAckPending >= n }
}

func (r *rig) next(consumer jetstream.Consumer) jetstream.Msg {
	r.Helper()
	for range patience / time.Second {
		msg, err := consumer.Next(jetstream.FetchMaxWait(time.Second))
		if !errors.Is(err, nats.ErrTimeout) {
			require.NoError(r, err)
			return msg
		}
	}
	r.Fatal("no message came")
	return nil
}

func deliveriesOf(t testing.TB, msg jetstream.Msg) uint64 {
	meta, err := msg.Metadata()
	if !assert.NoError(t, err) {
		return 0
	}
	return meta.NumDelivered
}

func ignore(jetstream.Msg, error) {}

func TestServerRedeliversFailuresButNotPoison(t *testing.T) {
	t.Parallel()
	r := newRig(t, jetstream.ConsumerConfig{MaxDeliver: 3})
	r.publish(5)
	var runs [5]atomic.Int32
	ended := make(chan int, 10)
	f := startFeed(t, r.consumer, newPool(t, pool.Config{}), func(ctx context.Context, msg jetstream.Msg) error {
		switch id, run := idOf(msg), runs[idOf(msg)].Add(1); {
		case id == 1 && run == 1:
			panic("boom")
		case id == 2:
			return errFailed
		case id == 3:
			return poolnats.ErrPoison
		case id == 4:
			return msg.DoubleAck(ctx)
		}
		return nil
	}, poolnats.Config{
		Retry: func(poolnats.Failure) (time.Duration, bool) { return time.Millisecond, true },
		OnError: func(msg jetstream.Msg, err error) {
			assert.NotErrorIs(t, err, jetstream.ErrMsgAlreadyAckd)
			if errors.Is(err, poolnats.ErrEnded) {
				ended <- idOf(msg)
			}
		},
	})
	r.until(r.drained)
	require.NoError(t, f.stop())
	for id, want := range []int32{1, 2, 3, 1, 1} {
		assert.Equal(t, want, runs[id].Load(), "message %d", id)
	}
	require.Len(t, ended, 2)
	assert.ElementsMatch(t, []int{2, 3}, []int{<-ended, <-ended})
}

// The clock is a second consumer with the same AckWait, whose message is left to
// time out.
func TestServerTimesOutNoHeldMessage(t *testing.T) {
	t.Parallel()
	const ackWait = 2 * time.Second
	r := newRig(t, jetstream.ConsumerConfig{AckWait: ackWait})
	r.publish(3)
	release, cancel := context.WithCancel(t.Context())
	defer cancel()
	// One runs, one is blocked and one is behind it. The room for more lets a
	// message that has timed out be delivered again.
	p := newPool(t, pool.Config{MaxWorkers: 1, Queue: fifoOf(0)})
	startFeed(t, r.consumer, p, func(context.Context, jetstream.Msg) error { <-release.Done(); return nil }, poolnats.Config{})
	r.until(holding(3))

	clock, err := r.js.CreateConsumer(t.Context(), streamName, jetstream.ConsumerConfig{AckWait: ackWait, MaxAckPending: 1})
	require.NoError(t, err)
	for tick := range uint64(3) {
		require.Equal(t, tick+1, deliveriesOf(t, r.next(clock)))
	}
	cancel()
	assert.EqualValues(t, 3, r.until(r.drained).Delivered.Consumer)
}

func TestServerSeesTheBoundAndTheHandBack(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		consumer jetstream.ConsumerConfig
		maxHeld  int
	}{
		"MaxHeld":         {jetstream.ConsumerConfig{}, 10},
		"MaxAckPending":   {jetstream.ConsumerConfig{MaxAckPending: 10}, 50}, // a request is open at the stop
		"limited batches": {jetstream.ConsumerConfig{MaxRequestBatch: 3, MaxRequestExpires: 3 * time.Second}, 10},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, test.consumer)
			r.publish(100)
			p := newPool(t, pool.Config{})
			p.Pause()
			f := startFeed(t, r.consumer, p, succeed, poolnats.Config{MaxHeld: test.maxHeld})
			require.Eventually(t, func() bool { return p.Stats().Queued >= 10 }, patience, time.Millisecond)
			require.NoError(t, f.stop())
			assert.EqualValues(t, 10, r.until(holding(10)).Delivered.Consumer)

			for back := 0; back < 10; {
				if msg := r.next(r.consumer); idOf(msg) < 10 {
					assert.EqualValues(t, 2, deliveriesOf(t, msg))
					back++
				}
			}
		})
	}
}

func TestServerLosesOneDeliveryToAClosedPool(t *testing.T) {
	t.Parallel()
	r := newRig(t, jetstream.ConsumerConfig{})
	p := newPool(t, pool.Config{})
	f := startFeed(t, r.consumer, p, func(ctx context.Context, _ jetstream.Msg) error {
		p.Abort()
		return ctx.Err()
	}, poolnats.Config{})
	r.publish(1)
	require.ErrorIs(t, f.wait(), pool.ErrClosed)
	assert.EqualValues(t, 2, deliveriesOf(t, r.next(r.consumer)))
}

func TestFeedStartsWhileTheServerIsAway(t *testing.T) {
	t.Parallel()
	r := newRig(t, jetstream.ConsumerConfig{})
	r.publish(10)
	r.server.Stop()
	require.Eventually(t, r.js.Conn().IsReconnecting, patience, time.Millisecond)
	timeouts, onError := alarms(context.DeadlineExceeded)
	f := startFeed(t, r.consumer, newPool(t, pool.Config{}), succeed, poolnats.Config{OnError: onError})
	assert.ErrorContains(t, receive(t, timeouts), "reading the consumer's settings")
	require.NoError(t, r.server.Restart())
	r.until(r.drained)
	assert.NoError(t, f.stop())
}

func TestServerRestartsUnderAnIdleFeed(t *testing.T) {
	t.Parallel()
	r := newRig(t, jetstream.ConsumerConfig{AckWait: 2 * time.Second})
	f := startFeed(t, r.consumer, newPool(t, pool.Config{}), succeed, poolnats.Config{OnError: ignore})
	r.until(asked)
	require.NoError(t, r.server.Restart())
	r.until(asked)
	r.publish(10)
	assert.EqualValues(t, 10, r.until(r.drained).AckFloor.Stream)
	assert.NoError(t, f.stop())
}

func TestServerDeletesTheConsumer(t *testing.T) {
	t.Parallel()
	t.Run("during a request", func(t *testing.T) {
		r := newRig(t, jetstream.ConsumerConfig{})
		f := startFeed(t, r.consumer, newPool(t, pool.Config{}), succeed, poolnats.Config{})
		r.until(asked)
		require.NoError(t, r.js.DeleteConsumer(t.Context(), streamName, consumerName))
		assert.ErrorIs(t, f.wait(), jetstream.ErrConsumerDeleted)
	})
	t.Run("before the start", func(t *testing.T) {
		r := newRig(t, jetstream.ConsumerConfig{})
		require.NoError(t, r.js.DeleteConsumer(t.Context(), streamName, consumerName))
		f := startFeed(t, r.consumer, newPool(t, pool.Config{}), succeed, poolnats.Config{})
		assert.ErrorIs(t, f.wait(), jetstream.ErrConsumerNotFound)
	})
	t.Run("with its stream, between requests", func(t *testing.T) {
		r := newRig(t, jetstream.ConsumerConfig{})
		r.publish(1)
		f := startFeed(t, r.consumer, newPool(t, pool.Config{}), func(ctx context.Context, _ jetstream.Msg) error {
			return r.js.DeleteStream(ctx, streamName)
		}, poolnats.Config{MaxHeld: 1, OnError: ignore})
		assert.ErrorIs(t, f.wait(), jetstream.ErrStreamNotFound)
	})
}

func TestServerConnectionIsClosed(t *testing.T) {
	t.Parallel()
	for name, held := range map[string]int{"idle": 0, "full": 1} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, jetstream.ConsumerConfig{AckWait: time.Second, MaxRequestExpires: time.Second})
			r.publish(held)
			p := newPool(t, pool.Config{})
			p.Pause()
			f := startFeed(t, r.consumer, p, succeed, poolnats.Config{MaxHeld: 1, OnError: ignore})
			r.until(func(info *jetstream.ConsumerInfo) bool { return info.NumWaiting+info.NumAckPending > 0 })
			r.js.Conn().Close()
			assert.ErrorIs(t, f.wait(), nats.ErrConnectionClosed)
		})
	}
}

func TestServerConsumersThatAreRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t, jetstream.ConsumerConfig{})
	p := newPool(t, pool.Config{})
	for want, cfg := range map[string]jetstream.ConsumerConfig{
		"AckPolicy is AckAll":  {AckPolicy: jetstream.AckAllPolicy},
		"AckPolicy is AckNone": {AckPolicy: jetstream.AckNonePolicy},
		"PriorityGroups":       {PriorityPolicy: jetstream.PriorityPolicyOverflow, PriorityGroups: []string{"a"}},
	} {
		consumer, err := r.js.CreateConsumer(t.Context(), streamName, cfg)
		require.NoError(t, err)
		assert.ErrorContains(t, poolnats.Feed(t.Context(), consumer, p, succeed, poolnats.Config{}), want)
	}
	ordered, err := r.js.OrderedConsumer(t.Context(), streamName, jetstream.OrderedConsumerConfig{})
	require.NoError(t, err)
	assert.ErrorContains(t, poolnats.Feed(t.Context(), ordered, p, succeed, poolnats.Config{}), "AckPolicy is AckNone")
}

func TestServerWorkQueueKeepsOnlyWhatMaxDeliverEnded(t *testing.T) {
	t.Parallel()
	r := newRig(t, jetstream.ConsumerConfig{})
	require.NoError(t, r.js.DeleteStream(t.Context(), streamName))
	stream, err := r.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: streamName, Retention: jetstream.WorkQueuePolicy})
	require.NoError(t, err)
	r.consumer, err = stream.CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: consumerName, MaxDeliver: 1})
	require.NoError(t, err)
	r.publish(3)
	startFeed(t, r.consumer, newPool(t, pool.Config{}), func(_ context.Context, msg jetstream.Msg) error {
		return []error{errFailed, poolnats.ErrPoison, nil}[idOf(msg)]
	}, poolnats.Config{OnError: ignore})
	r.until(r.drained)
	require.Eventually(t, func() bool {
		info, err := stream.Info(t.Context())
		return err == nil && info.State.Msgs == 1 && info.State.FirstSeq == 1
	}, patience, 5*time.Millisecond)
}
