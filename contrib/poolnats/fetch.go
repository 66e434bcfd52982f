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

// fetchAll takes in messages until the intake ends, except while a stall is being
// dealt with.
func (f *feeder) fetchAll() {
	for f.intake.Err() == nil {
		ctx, interrupt := context.WithCancel(f.intake)
		remedy := make(chan func(), 1)
		go func() {
			defer interrupt()
			remedy <- f.watch(ctx)
		}()
		f.fetchUntil(ctx)
		(<-remedy)()
	}
}

// fetchUntil returns when ctx has ended and no request is open. It uses Fetch, since
// Consume and Messages refill a buffer of their own, whose messages could be neither
// counted nor kept alive.
func (f *feeder) fetchUntil(ctx context.Context) {
	requests, cancel := context.WithCancel(f.values)
	defer cancel()
	context.AfterFunc(ctx, func() {
		sleep(requests, stopGrace)
		cancel()
	})
	pace := newPacer()
	for {
		room := f.held.waitForRoom(ctx, f.MaxHeld)
		if room == 0 {
			return
		}
		if err := f.fetch(requests, pace, room); err != nil && ctx.Err() == nil {
			f.trouble(nil, fmt.Errorf("poolnats: fetching: %w", err))
			f.awaitConsumer(ctx)
			pace = newPacer()
		}
	}
}

// fetch makes one request. Its messages are passed on as they come.
func (f *feeder) fetch(ctx context.Context, pace *pacer, room int) error {
	f.asking.Store(true)
	defer f.asking.Store(false)
	t, began, bytes, largest := f.terms.Load(), time.Now(), 0, 0
	count, opts := pace.request(ctx, t, room)
	batch, err := f.consumer.Fetch(count, opts...)
	if err != nil {
		return err
	}
	for msg := range batch.Messages() {
		size := sizeOf(msg)
		bytes, largest = bytes+size, max(largest, size)
		f.held.add(newDelivery(f.values, msg))
	}
	if err := batch.Error(); err != nil {
		return err
	}
	pace.record(t, bytes, largest, time.Since(began))
	return nil
}

// awaitConsumer returns when the consumer answers again, or ctx has ended. The
// intake's end must end ctx.
func (f *feeder) awaitConsumer(ctx context.Context) {
	for misses := 0; sleep(ctx, retryPause); {
		_, err := f.askServer(ctx)
		switch {
		case err == nil:
			return
		case isGone(err):
			misses++
		default:
			misses = 0
		}
		if misses == missesForGone || isFatal(err) {
			f.stop(err)
		}
	}
}

// askServer returns the consumer's state, and takes on its settings.
func (f *feeder) askServer(ctx context.Context) (*jetstream.ConsumerInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	info, err := f.consumer.Info(ctx)
	if err != nil {
		return nil, fmt.Errorf("poolnats: reading the consumer's settings: %w", err)
	}
	t, err := termsOf(info, f.Config)
	if err != nil {
		return nil, err
	}
	f.terms.Store(t)
	return info, nil
}

// trouble ends the feed if it cannot go on after err, and else reports err.
func (f *feeder) trouble(msg jetstream.Msg, err error) {
	if isFatal(err) {
		f.stop(err)
		return
	}
	f.report(msg, err)
}

func isGone(err error) bool {
	return errors.Is(err, jetstream.ErrConsumerNotFound) || errors.Is(err, jetstream.ErrStreamNotFound)
}

func isFatal(err error) bool {
	return errors.Is(err, jetstream.ErrConsumerDeleted) || errors.Is(err, errUnfit) ||
		errors.Is(err, nats.ErrConnectionClosed) || errors.Is(err, nats.ErrConnectionDraining)
}
