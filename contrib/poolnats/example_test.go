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
	_, consumer, cleanUp := consumerOf("a long job")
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

// A message that is given up on is first copied to a stream of dead letters.
func ExampleConfig_deadLetter() {
	js, consumer, cleanUp := consumerOf("four")
	defer cleanUp()
	p := must(pool.New(pool.Config{}))
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	dead := must(js.CreateStream(ctx, jetstream.StreamConfig{Name: "DEAD", Subjects: []string{"dead.orders"}}))
	handle := func(context.Context, jetstream.Msg) error {
		stop()
		return fmt.Errorf("%w: not a number", poolnats.ErrPoison)
	}

	err := poolnats.Feed(ctx, consumer, p, handle, poolnats.Config{DeadLetter: "dead.orders", Publisher: js})

	letter := must(dead.GetMsg(context.Background(), 1))
	fmt.Println(string(letter.Data), letter.Header.Get("Sluice-Error"), errors.Join(err, p.Close()))
	// Output: four "poolnats: poison message: not a number" <nil>
}

// consumerOf returns a consumer of one message, on a server of its own.
func consumerOf(body string) (js jetstream.JetStream, consumer jetstream.Consumer, cleanUp func()) {
	ctx := context.Background()
	dir := must(os.MkdirTemp("", "poolnats"))
	server := must(embedded.Start(dir))
	js = must(connect(server.URL()))
	stream := must(js.CreateStream(ctx, jetstream.StreamConfig{Name: streamName}))
	must(js.Publish(ctx, streamName, []byte(body)))
	return js, must(stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: consumerName})), func() {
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
