package poolnats

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// stopGrace is how long an open request outlives a stop. Messages that are on
	// their way when it is cancelled come back only after AckWait.
	stopGrace = 100 * time.Millisecond

	retryPause = 250 * time.Millisecond // after a request that failed
	askTimeout = 2 * time.Second

	// missesForGone is how often in a row the server must deny the consumer. Once
	// might be a server that is starting or stopping.
	missesForGone = 3
)

// fetchAll takes in messages until the intake ends. It uses Fetch, since Consume
// and Messages refill a buffer of their own, whose messages could be neither
// counted nor kept alive.
func (f *feeder) fetchAll() {
	requests, cancel := context.WithCancel(f.values)
	defer cancel()
	context.AfterFunc(f.intake, func() {
		sleep(requests, stopGrace)
		cancel()
	})
	for {
		room := f.held.waitForRoom(f.intake)
		if room == 0 {
			return
		}
		if err := f.fetch(requests, room); err != nil && f.intake.Err() == nil {
			f.trouble(nil, fmt.Errorf("poolnats: fetching: %w", err))
			f.awaitConsumer()
		}
	}
}

// fetch makes one request. Its messages are passed on as they come.
func (f *feeder) fetch(ctx context.Context, room int) error {
	t := f.terms.Load()
	ctx, cancel := context.WithTimeout(ctx, t.maxWait)
	defer cancel()
	// A request dies with its server, and only missing heartbeats show that.
	batch, err := f.consumer.Fetch(min(room, t.maxBatch), jetstream.FetchContext(ctx), jetstream.FetchHeartbeat(t.maxWait/5))
	if err != nil {
		return err
	}
	for msg := range batch.Messages() {
		d := newDelivery(f.values, msg)
		f.held.add(d)
		f.arrivals <- d
	}
	if ctx.Err() != nil {
		return nil // the request has had its time
	}
	return batch.Error()
}

// awaitConsumer returns when the consumer answers again, or the intake has ended.
func (f *feeder) awaitConsumer() {
	for misses := 0; sleep(f.intake, retryPause); {
		t, err := f.askServer(f.intake)
		switch {
		case err == nil:
			f.terms.Store(t)
			return
		case errors.Is(err, jetstream.ErrConsumerNotFound), errors.Is(err, jetstream.ErrStreamNotFound):
			misses++
		default:
			misses = 0
		}
		if misses == missesForGone || isFatal(err) {
			f.stop(err)
		}
	}
}

func (f *feeder) askServer(ctx context.Context) (*terms, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	return readTerms(ctx, f.consumer)
}

// trouble ends the feed if it cannot go on after err, and else reports err.
func (f *feeder) trouble(msg jetstream.Msg, err error) {
	if isFatal(err) {
		f.stop(err)
		return
	}
	f.report(msg, err)
}

func isFatal(err error) bool {
	return errors.Is(err, jetstream.ErrConsumerDeleted) || errors.Is(err, errUnfit) ||
		errors.Is(err, nats.ErrConnectionClosed) || errors.Is(err, nats.ErrConnectionDraining)
}
