package poolnats_test

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/contrib/poolnats"
	"github.com/sluice/sluice/pool"
)

var fullSize = flag.Bool("full", false, "run the slow-link and stall tests at full size, which takes minutes")

func listen(t testing.TB) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// throttle returns the address of a proxy to the server, which passes on what the
// server sends at so many megabits a second.
func (r *rig) throttle(megabits int) string {
	listener, target := listen(r), r.server.Addr().String()
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			upstream, err := net.Dial("tcp", target)
			if err != nil {
				_ = client.Close()
				continue
			}
			pipe := func(to io.Writer, from net.Conn) {
				_, _ = io.Copy(to, from)
				_, _ = client.Close(), upstream.Close()
			}
			go pipe(upstream, client)
			go pipe(&slowWriter{to: client, megabits: megabits}, upstream)
		}
	}()
	return listener.Addr().String()
}

type slowWriter struct {
	to       io.Writer
	megabits int
	due      time.Time
}

func (w *slowWriter) Write(p []byte) (int, error) {
	if idle := time.Now().Add(-5 * time.Millisecond); w.due.Before(idle) {
		w.due = idle // the slack makes up for sleeps that run over
	}
	w.due = w.due.Add(time.Duration(8*len(p)) * time.Microsecond / time.Duration(w.megabits))
	time.Sleep(time.Until(w.due))
	return w.to.Write(p)
}

func TestSlowLinkLosesNoDelivery(t *testing.T) {
	t.Parallel()
	type link struct {
		tiny, messages, size, megabits int   // the tiny ones come first
		maxPending                     int64 // what the server buffers for a connection
		consumer                       jetstream.ConsumerConfig
		replicated                     bool
	}
	shortRequests := jetstream.ConsumerConfig{MaxRequestExpires: 900 * time.Millisecond}
	smallRequests := jetstream.ConsumerConfig{MaxRequestMaxBytes: 10_000}
	tests := map[string]link{
		"more than the server buffers":     {tiny: 500, messages: 100, size: 250_000, megabits: 200, maxPending: 6 << 20},
		"more than crosses in a request":   {messages: 100, size: 20_000, megabits: 8, consumer: shortRequests},
		"one message outlasts a heartbeat": {messages: 1, size: 650_000, megabits: 2},
		"within MaxRequestMaxBytes":        {messages: 20, size: 3000, megabits: 1000, consumer: smallRequests},
		"each is above MaxRequestMaxBytes": {messages: 20, size: 30_000, megabits: 1000, consumer: smallRequests},
		"replicated":                       {tiny: 200, messages: 200, size: 100_000, megabits: 200, maxPending: 6_400_000, replicated: true},
	}
	if *fullSize {
		tests = map[string]link{}
		for _, megabits := range []int{1000, 100} {
			tests[fmt.Sprint(megabits, " Mbit")] = link{messages: 400, size: 1e6, megabits: megabits}
			tests[fmt.Sprint(megabits, " Mbit, replicated")] = link{tiny: 200, messages: 400, size: 1e6, megabits: megabits, replicated: true}
		}
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			if !*fullSize {
				t.Parallel()
			}
			test.consumer.MaxDeliver, test.consumer.AckWait = 3, 30*time.Second
			tune := func(o *server.Options) { o.MaxPending = test.maxPending }
			var r *rig
			if test.replicated {
				_, r = newCluster(t, test.consumer, tune)
			} else {
				r = newRig(t, test.consumer, tune)
			}
			r.publish(test.tiny)
			for range test.messages {
				r.store(&nats.Msg{Data: make([]byte, test.size)})
			}
			var runs atomic.Int32
			f := startFeed(t, r.consumerAt(r.throttle(test.megabits)), newPool(t, pool.Config{MaxWorkers: 64}),
				func(context.Context, jetstream.Msg) error { runs.Add(1); return nil }, poolnats.Config{})
			info := r.until(func(info *jetstream.ConsumerInfo) bool { return r.drained(info) || info.NumRedelivered > 0 })
			require.NoError(t, f.stop())
			assert.EqualValues(t, r.published, runs.Load(), "runs")
			assert.EqualValues(t, r.published, info.Delivered.Consumer, "deliveries")
			assert.Zero(t, r.server.NumSlowConsumers())
		})
	}
}
