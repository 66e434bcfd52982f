package poolnats_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/contrib/poolnats"
	"github.com/sluice/sluice/contrib/poolnats/internal/embedded"
	"github.com/sluice/sluice/pool"
)

// When the context ends, running handlers get a while to finish. Abort then
// cancels those that are left, and their messages go back to the server.
func ExampleFeed() {
	consumer, cleanUp := consumerOf("a long job")
	defer cleanUp()
	p := must(pool.New(pool.Config{}))
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	handle := func(ctx context.Context, msg jetstream.Msg) error {
		fmt.Printf("working on %s\n", msg.Data())
		stop() // as SIGTERM would, through signal.NotifyContext
		<-ctx.Done()
		fmt.Println(context.Cause(ctx))
		return ctx.Err()
	}
	const grace = 10 * time.Millisecond

	context.AfterFunc(ctx, func() {
		time.AfterFunc(grace, func() { p.Abort() })
	})
	err := poolnats.Feed(ctx, consumer, p, handle, poolnats.Config{})
	err = errors.Join(err, p.Close())

	fmt.Printf("error: %v; back on the server: %s\n", err, must(consumer.Next()).Data())
	// Output:
	// working on a long job
	// pool: aborted
	// error: <nil>; back on the server: a long job
}

// consumerOf returns a consumer of one message, on a server of its own.
func consumerOf(body string) (consumer jetstream.Consumer, cleanUp func()) {
	ctx := context.Background()
	dir := must(os.MkdirTemp("", "poolnats"))
	server := must(embedded.Start(dir))
	js := must(connect(server.URL()))
	stream := must(js.CreateStream(ctx, jetstream.StreamConfig{Name: streamName}))
	must(js.Publish(ctx, streamName, []byte(body)))
	return must(stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: consumerName})), func() {
		js.Conn().Close()
		server.Stop()
		_ = os.RemoveAll(dir)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
