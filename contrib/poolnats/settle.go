package poolnats

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// settle answers the server for a message whose task ended with err, or never ran.
func (f *feeder) settle(d *delivery, err error) {
	switch {
	case d.stage.Load() == withdrawn: // whoever withdrew it hands it back
	case err == nil && f.confirmDue.Load() && f.confirming.CompareAndSwap(false, true):
		f.confirmDue.Store(false)
		go func() {
			defer f.confirming.Store(false)
			f.once(d, func() { f.confirm(d) })
		}()
	case err == nil:
		f.once(d, func() { f.answer(d, jetstream.Msg.Ack) })
	case d.stage.Load() == started || d.withdraw():
		f.once(d, func() { f.fail(d, err) })
	}
}

// once lets the first caller settle d, and then frees its room.
func (f *feeder) once(d *delivery, settle func()) {
	if d.settled.CompareAndSwap(false, true) {
		defer f.held.remove(d)
		settle()
	}
}

// withdraw hands back those of the messages that have not started, at a stop.
func (f *feeder) withdraw(held ...*delivery) {
	for _, d := range held {
		if d.withdraw() {
			f.handBackAtStop(d, errWithdrawn)
		}
	}
}

// handBackAtStop calls handBack once the last request is over. It does not block.
func (f *feeder) handBackAtStop(d *delivery, err error) {
	if f.asked.Err() != nil && !f.terms.Load().isLast(d.count()) {
		f.handBack(d, err)
		return
	}
	context.AfterFunc(f.asked, func() { f.handBack(d, err) })
}

// handBack returns a message for another process to take at once. No request may be
// open, or the server would send the message straight back.
func (f *feeder) handBack(d *delivery, err error) {
	f.once(d, func() {
		if f.terms.Load().isLast(d.count()) {
			f.end(d, err, jetstream.Msg.Nak)
		} else {
			f.answer(d, jetstream.Msg.Nak)
		}
	})
}

// fail ends a message or schedules its redelivery.
func (f *feeder) fail(d *delivery, err error) {
	failure := Failure{Msg: d.msg, Err: err, Deliveries: d.count()}
	delay, again := Backoff(failure.Deliveries), !errors.Is(err, ErrPoison)
	if again {
		if panicked := guard("Retry", func() { delay, again = f.Retry(failure) }); panicked != nil {
			err = errors.Join(err, panicked)
		}
	}
	switch {
	case !again:
		f.end(d, err, jetstream.Msg.Term)
	case f.terms.Load().isLast(failure.Deliveries):
		f.end(d, err, jetstream.Msg.Nak) // unlike Term, this leaves it in a work-queue stream
	default:
		f.retry(d, err, delay)
	}
}

func (f *feeder) retry(d *delivery, err error, delay time.Duration) {
	f.answer(d, func(msg jetstream.Msg) error { return msg.NakWithDelay(delay) })
	f.lastRetry.Store(time.Now().Add(delay).UnixNano())
	f.report(d.msg, err)
}

// end gives a message up with word, or terminates it once it has a dead letter.
func (f *feeder) end(d *delivery, err error, word func(jetstream.Msg) error) {
	if f.DeadLetter != "" {
		unburied := f.bury(d, err)
		switch {
		case unburied == nil:
			word = jetstream.Msg.Term
		case f.terms.Load().isLast(d.count()):
			word, err = jetstream.Msg.Nak, errors.Join(err, unburied)
		default:
			f.retry(d, errors.Join(err, unburied), Backoff(d.count()))
			return
		}
	}
	f.answer(d, word)
	f.report(d.msg, fmt.Errorf("%w: %w", ErrEnded, err))
}

// answer sends a message's fate. If that is lost, the message times out.
func (f *feeder) answer(d *delivery, word func(jetstream.Msg) error) {
	if err := d.send(word); err != nil {
		f.trouble(d.msg, fmt.Errorf("poolnats: answering the server: %w", err))
	}
}

// keepAlive restarts the server's timer for every held message.
func (f *feeder) keepAlive() {
	for _, d := range f.held.list() {
		if err := d.send(jetstream.Msg.InProgress); err != nil {
			f.trouble(nil, fmt.Errorf("poolnats: keeping messages alive: %w", err))
			return // the rest share its connection
		}
	}
}
