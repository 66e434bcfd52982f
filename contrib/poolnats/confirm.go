package poolnats

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// missesForUnheard is how many acknowledgements in a row a server that is up must
// leave unconfirmed. One might have been lost with a connection or a leader.
const missesForUnheard = 2

// confirm acknowledges d and waits for the server to say so. An ordinary Ack cannot
// fail: a server that refuses one tells only the connection's error handler, which a
// Consumer gives no access to. So the first success comes here, and one after each
// look for a stall.
//
// If the server answers other requests but not this one, nothing more is fetched
// until it does, since every message would run again and again.
func (f *feeder) confirm(d *delivery) {
	over := make(chan struct{})
	defer close(over)
	for misses := 1; ; misses++ {
		// Not through d.send, whose lock would hold up keepAlive. A sign of life
		// that lands after an acknowledgement is ignored.
		ctx, cancel := context.WithTimeout(f.values, min(f.terms.Load().ackWait, askTimeout))
		err := d.msg.DoubleAck(ctx)
		cancel()
		if err == nil || errors.Is(err, jetstream.ErrMsgAlreadyAckd) {
			return
		}
		// A consumer that has been reset ignores answers for what it has yet to deliver.
		if info, away := f.askServer(f.values); away != nil || info.Delivered.Stream < d.metadata().Sequence.Stream {
			break
		}
		if misses == missesForUnheard || misses < missesForUnheard && f.intake.Err() != nil {
			f.report(nil, fmt.Errorf("%w: the server is up but confirms no acknowledgement; check that this user has "+
				"permission to publish to %q: %w", ErrStalled, "$JS.ACK.>", err))
			select {
			case f.unheard <- over:
			case <-f.intake.Done():
			}
		}
		if !sleep(f.intake, retryPause) {
			break
		}
	}
	f.answer(d, jetstream.Msg.Ack)
}
