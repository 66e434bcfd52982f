package poolnats

import (
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// settle answers the server for a message whose task ended with err, or never ran.
func (f *feeder) settle(d *delivery, err error) {
	switch {
	case d.stage.Load() == withdrawn:
		f.handBack(d, err)
	case err == nil:
		f.once(d, func() { f.answer(d, jetstream.Msg.Ack) })
	default:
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

// handBack returns a message that a stop has cut short, for another process to
// take at once. The intake must have ended.
func (f *feeder) handBack(d *delivery, err error) {
	f.once(d, func() {
		<-f.fetched // or the server would send it straight back, to our own request
		f.answer(d, jetstream.Msg.Nak)
		if f.terms.Load().isLast(d.count()) {
			f.report(d.msg, ended(err))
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
		f.answer(d, jetstream.Msg.Term)
		err = ended(err)
	case f.terms.Load().isLast(failure.Deliveries):
		f.answer(d, jetstream.Msg.Nak) // unlike Term, this leaves it in a work-queue stream
		err = ended(err)
	default:
		f.answer(d, func(msg jetstream.Msg) error { return msg.NakWithDelay(delay) })
	}
	f.report(d.msg, err)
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

func ended(err error) error { return fmt.Errorf("%w: %w", ErrEnded, err) }
