// Package poolnats feeds a pool from a NATS JetStream consumer, so that many
// processes can share one durable queue.
//
// Delivery is at least once. The pool's worker limit, priorities and key order
// hold within each process, among the messages that it has fetched, and not across
// processes.
package poolnats

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/pool"
)

// A feeder is one call of Feed. A message passes through fetch, submit and settle,
// and is in held from the first to the last. Fetching, submitting, watching and
// keeping alive have a goroutine each, so that neither a full pool nor a slow task
// lets a message time out.
type feeder struct {
	Config
	consumer jetstream.Consumer
	pool     *pool.Pool
	handle   Handler
	terms    atomic.Pointer[terms]

	values context.Context // the caller's, never cancelled
	intake context.Context // ends when no more messages are wanted
	stop   context.CancelCauseFunc
	asked  context.Context // ends once no request is open, for good
	held   *ledger

	asking     atomic.Bool        // a request is open
	lastRetry  atomic.Int64       // when the last retry asked for is due, in Unix nanoseconds
	confirmDue atomic.Bool        // the next success goes through confirm
	confirming atomic.Bool        // one is doing so
	unheard    chan chan struct{} // from confirm: fetch nothing until this is closed
}

// Feed runs handle on p for each message of a pull consumer, whose AckPolicy must
// be AckExplicit. It keeps waiting and running messages from timing out,
// acknowledges those that succeed and hands back the rest. It works with any queue,
// policy and hooks, and p may have other work too. It waits for a server that is
// away, at the start or later, for as long as the connection tries to come back.
//
// When ctx ends, Feed hands back the messages that have not started, waits for
// those that have, and returns nil. Handlers get the values of ctx but not its
// cancellation: [pool.Pool.Abort] and [pool.Timeout] cancel them.
//
// Feed stops in the same way, and returns the reason, if the consumer is deleted or
// the connection is closed. If the pool closes, Feed leaves it the messages that it
// has accepted, and returns an error that matches [pool.ErrClosed].
func Feed(ctx context.Context, consumer jetstream.Consumer, p *pool.Pool, handle Handler, cfg Config) error {
	switch {
	case ctx == nil:
		return errors.New("poolnats: context is nil")
	case consumer == nil:
		return errors.New("poolnats: consumer is nil")
	case p == nil:
		return errors.New("poolnats: pool is nil")
	case handle == nil:
		return errors.New("poolnats: handler is nil")
	}
	if err := cfg.complete(p); err != nil {
		return err
	}
	f := &feeder{
		Config: cfg, consumer: consumer, pool: p, handle: handle,
		values:  context.WithoutCancel(pool.Detach(ctx)),
		held:    newLedger(cfg.MaxHeld),
		unheard: make(chan chan struct{}),
	}
	f.confirmDue.Store(true)
	f.intake, f.stop = context.WithCancelCause(ctx)
	go func() {
		select {
		case <-p.Closing():
			f.stop(errPoolClosed)
		case <-f.intake.Done():
		}
	}()
	if _, err := f.askServer(f.intake); err != nil && f.intake.Err() == nil {
		if !isGone(err) {
			f.trouble(nil, err)
		}
		f.awaitConsumer(f.intake)
	}
	if f.intake.Err() != nil {
		return f.reason(ctx)
	}
	return f.run(ctx)
}

func (f *feeder) run(ctx context.Context) error {
	var helpers sync.WaitGroup
	tending, dismiss := context.WithCancel(f.values)
	asked, fetched := context.WithCancel(f.values)
	f.asked = asked
	helpers.Go(func() { f.submitAll(&helpers) })
	helpers.Go(func() {
		for sleep(tending, f.terms.Load().keepAlive) {
			f.keepAlive()
		}
	})

	f.fetchAll()
	fetched()
	reason := f.reason(ctx)
	if errors.Is(reason, pool.ErrClosed) {
		f.withdraw(f.held.rest()...)
		defer context.AfterFunc(ctx, func() { f.withdraw(f.held.list()...) })() // until then, let the pool drain
	} else {
		f.withdraw(f.held.list()...)
	}
	f.held.waitForRoom(f.values, 1)
	dismiss()
	helpers.Wait()

	// Answers are buffered writes. A round trip behind them makes sure that they
	// have left, in case the process exits now.
	if _, err := f.askServer(f.values); err != nil && reason == nil {
		f.report(nil, errors.Join(errors.New("poolnats: the last answers may not have reached the server"), err))
	}
	return reason
}

// reason returns why the intake has ended, or nil if the caller's ctx ended it.
func (f *feeder) reason(ctx context.Context) error {
	if reason := context.Cause(f.intake); ctx.Err() == nil || !errors.Is(reason, context.Cause(ctx)) {
		return reason
	}
	return nil
}

func (f *feeder) report(msg jetstream.Msg, err error) {
	if panicked := guard("OnError", func() { f.OnError(msg, err) }); panicked != nil {
		logError(msg, errors.Join(err, panicked))
	}
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
