package poolnats_test

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/contrib/poolnats"
	"github.com/sluice/sluice/pool"
)

// A fakeConsumer stands in for a server inside a synctest bubble, where there can
// be no sockets. It delivers the numbers from 0 once each, and records the answers.
type fakeConsumer struct {
	jetstream.Consumer
	config     jetstream.ConsumerConfig
	deliveries uint64 // what each message claims

	mu         sync.Mutex
	total      int
	sent       int
	fetches    int
	fetchErr   error
	infoErr    error
	confirmErr error // from DoubleAck
	state      jetstream.ConsumerInfo
	delay      time.Duration // of the last redelivery asked for
	answers    map[int]string
	signs      map[int]int // of life
	errs       []error     // from OnError
}

func newFake(total int) *fakeConsumer {
	return &fakeConsumer{
		config: jetstream.ConsumerConfig{AckWait: 30 * time.Second}, deliveries: 1,
		total: total, answers: map[int]string{}, signs: map[int]int{},
	}
}

func (c *fakeConsumer) Info(context.Context) (*jetstream.ConsumerInfo, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	info := c.state
	info.Config = c.config
	return &info, c.infoErr
}

// count returns how many messages have had this answer and no other.
func (c *fakeConsumer) count(answer string) (n int) {
	for _, got := range c.answers {
		if got == answer {
			n++
		}
	}
	return n
}

// Fetch answers a request that it cannot fill at all after a second.
func (c *fakeConsumer) Fetch(n int, _ ...jetstream.FetchOpt) (jetstream.MessageBatch, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fetches++
	if c.fetchErr != nil {
		return nil, c.fetchErr
	}
	batch := make(fakeBatch, n)
	if c.sent == c.total {
		time.AfterFunc(time.Second, func() { close(batch) })
		return batch, nil
	}
	for ; len(batch) < n && c.sent < c.total; c.sent++ {
		batch <- &fakeMsg{consumer: c, id: c.sent}
	}
	close(batch)
	return batch, nil
}

// after lets d pass, and then calls look with the consumer at rest.
func (c *fakeConsumer) after(d time.Duration, look func()) {
	time.Sleep(d)
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	look()
}

func (c *fakeConsumer) onError(_ jetstream.Msg, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.errs = append(c.errs, err)
}

type fakeBatch chan jetstream.Msg

func (b fakeBatch) Messages() <-chan jetstream.Msg { return b }
func (fakeBatch) Error() error                     { return nil }

type fakeMsg struct {
	jetstream.Msg
	consumer *fakeConsumer
	id       int
}

func (m *fakeMsg) Data() []byte    { return []byte(strconv.Itoa(m.id)) }
func (m *fakeMsg) Subject() string { return "jobs" }
func (m *fakeMsg) Ack() error      { return m.answer("ack") }
func (m *fakeMsg) Nak() error      { return m.answer("nak") }
func (m *fakeMsg) Term() error     { return m.answer("term") }

func (m *fakeMsg) Reply() string        { return "" }
func (m *fakeMsg) Headers() nats.Header { return nil }

func (m *fakeMsg) DoubleAck(context.Context) error {
	m.consumer.mu.Lock()
	err := m.consumer.confirmErr
	m.consumer.mu.Unlock()
	if err != nil {
		return err
	}
	return m.Ack()
}

func (m *fakeMsg) NakWithDelay(d time.Duration) error {
	m.consumer.mu.Lock()
	m.consumer.delay = d
	m.consumer.mu.Unlock()
	return m.answer("nak later")
}

func (m *fakeMsg) Metadata() (*jetstream.MsgMetadata, error) {
	return &jetstream.MsgMetadata{NumDelivered: m.consumer.deliveries}, nil
}

func (m *fakeMsg) InProgress() error {
	m.consumer.mu.Lock()
	defer m.consumer.mu.Unlock()
	m.consumer.signs[m.id]++
	return nil
}

// answer appends, so that a second answer shows.
func (m *fakeMsg) answer(word string) error {
	m.consumer.mu.Lock()
	defer m.consumer.mu.Unlock()
	m.consumer.answers[m.id] += word
	return nil
}

func idOf(msg jetstream.Msg) int {
	id, err := strconv.Atoi(string(msg.Data()))
	if err != nil {
		panic(err)
	}
	return id
}

func newPool(t testing.TB, cfg pool.Config) *pool.Pool {
	t.Helper()
	p, err := pool.New(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, p.Close()) })
	return p
}

// A feed is a call of Feed in the background. It ends with the test at the latest.
type feed struct {
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

func startFeed(t testing.TB, c jetstream.Consumer, p *pool.Pool, handle poolnats.Handler, cfg poolnats.Config) *feed {
	if fake, ok := c.(*fakeConsumer); ok && cfg.OnError == nil {
		cfg.OnError = fake.onError
	}
	ctx, cancel := context.WithCancel(t.Context())
	f := &feed{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(f.done)
		f.err = poolnats.Feed(ctx, c, p, handle, cfg)
	}()
	t.Cleanup(func() { <-f.done })
	return f
}

func (f *feed) wait() error {
	<-f.done
	return f.err
}

func (f *feed) stop() error {
	f.cancel()
	return f.wait()
}

func succeed(context.Context, jetstream.Msg) error { return nil }

func fail(context.Context, jetstream.Msg) error { return errFailed }

// takes returns a handler that succeeds after d, unless it is cancelled.
func takes(d time.Duration) poolnats.Handler {
	return func(ctx context.Context, _ jetstream.Msg) error {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
