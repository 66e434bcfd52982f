// Command example publishes a few orders to JetStream and works through them on a
// pool. One fails at first, and one can never succeed.
//
// It runs on an embedded server, or with -url on yours. There it makes a stream
// with a random name, and deletes it at the end.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/contrib/poolnats"
	"github.com/sluice/sluice/contrib/poolnats/internal/embedded"
	"github.com/sluice/sluice/pool"
)

var orders = []struct{ plan, body string }{
	{"free", "1"}, {"free", "2"}, {"paid", "3"}, {"free", "four"}, {"paid", "5"},
}

func main() {
	url := flag.String("url", "", "a NATS server with JetStream; by default one is embedded")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, *url, os.Stdout)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, url string, out io.Writer) (err error) {
	if url == "" {
		dir, err := os.MkdirTemp("", "poolnats")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(dir) }()
		server, err := embedded.Start(dir)
		if err != nil {
			return err
		}
		defer server.Stop()
		url = server.URL()
	}
	conn, err := nats.Connect(url, nats.MaxReconnects(-1))
	if err != nil {
		return fmt.Errorf("connecting: %w", err)
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}

	name := "SLUICE_EXAMPLE_" + rand.Text()
	stream, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: name, Retention: jetstream.WorkQueuePolicy})
	if err != nil {
		return fmt.Errorf("making a stream: %w", err)
	}
	defer func() { err = errors.Join(err, js.DeleteStream(context.WithoutCancel(ctx), name)) }()
	for _, order := range orders {
		msg := &nats.Msg{Subject: name, Header: nats.Header{"Plan": {order.plan}}, Data: []byte(order.body)}
		if _, err := js.PublishMsg(ctx, msg); err != nil {
			return fmt.Errorf("publishing: %w", err)
		}
	}
	return work(ctx, stream, log.New(out, "", 0))
}

// work is what each process would run. A real one would go on until it is told to stop.
func work(ctx context.Context, stream jetstream.Stream, out *log.Logger) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var finished atomic.Int32
	finish := func() {
		if int(finished.Add(1)) == len(orders) {
			stop()
		}
	}
	var warehouseIsUp atomic.Bool
	ship := func(_ context.Context, order int) error {
		if order == 2 && !warehouseIsUp.Swap(true) {
			return errors.New("the warehouse is down")
		}
		out.Println("shipped order", order)
		finish()
		return nil
	}
	report := func(msg jetstream.Msg, err error) {
		if msg == nil {
			out.Println(err)
			return
		}
		out.Printf("order %q: %v", msg.Data(), err)
		if errors.Is(err, poolnats.ErrEnded) {
			finish()
		}
	}

	consumer, err := stream.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{Durable: "workers"})
	if err != nil {
		return err
	}
	p, err := pool.New(pool.Config{MaxWorkers: 8})
	if err != nil {
		return err
	}
	handle := func(ctx context.Context, msg jetstream.Msg) error {
		order, err := strconv.Atoi(string(msg.Data()))
		if err != nil {
			return fmt.Errorf("%w: not a number", poolnats.ErrPoison)
		}
		return ship(ctx, order)
	}
	err = poolnats.Feed(ctx, consumer, p, handle, poolnats.Config{
		Options: func(msg jetstream.Msg) []pool.Option {
			opts := []pool.Option{pool.Timeout(time.Minute)}
			if msg.Headers().Get("Plan") == "paid" {
				opts = append(opts, pool.Priority(1))
			}
			return opts
		},
		Retry: func(f poolnats.Failure) (time.Duration, bool) {
			return poolnats.Backoff(f.Deliveries), f.Deliveries < 10
		},
		OnError: report,
	})
	return errors.Join(err, p.Close())
}
