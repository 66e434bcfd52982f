package poolnats

import (
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// deliveriesForDead is the delivery whose failure the default Retry takes as final,
// if there is a dead-letter subject.
const deliveriesForDead = 5

// bury copies a message to the dead-letter subject, and returns once a stream has
// stored the copy.
func (f *feeder) bury(d *delivery, cause error) error {
	if d.msg.Subject() == f.DeadLetter {
		return fmt.Errorf("poolnats: the consumer receives its own dead letters, on %q", f.DeadLetter)
	}
	// Headers that start with Nats- are orders to a stream, such as to expect a
	// sequence number or to purge a subject. They were meant for the first stream.
	own := nats.Header{}
	maps.Copy(own, d.msg.Headers())
	maps.DeleteFunc(own, func(name string, _ []string) bool { return strings.HasPrefix(name, "Nats-") })

	meta, full := d.metadata(), maps.Clone(own)
	full.Set("Sluice-Subject", d.msg.Subject())
	full.Set("Sluice-Stream", meta.Stream)
	full.Set("Sluice-Sequence", strconv.FormatUint(meta.Sequence.Stream, 10))
	full.Set("Sluice-Error", fmt.Sprintf("%.1000q", cause))
	// The same message gets the same id, in case it comes back before it is ended.
	full.Set(jetstream.MsgIDHeader, fmt.Sprintf("%s.%s.%d.%d", meta.Stream, meta.Consumer, meta.Sequence.Stream, meta.Timestamp.UnixNano()))

	publish := func(header nats.Header) error {
		_, err := f.Publisher.PublishMsg(f.values, &nats.Msg{Subject: f.DeadLetter, Header: header, Data: d.msg.Data()})
		return err
	}
	err := publish(full)
	if errors.Is(err, nats.ErrMaxPayload) {
		err = publish(own) // which is no larger than the original
	}
	if err != nil {
		return fmt.Errorf("poolnats: publishing a dead letter to %q: %w", f.DeadLetter, err)
	}
	return nil
}

// isLiteralSubject reports whether a message can be published to subject.
func isLiteralSubject(subject string) bool {
	for token := range strings.SplitSeq(subject, ".") {
		if token == "" || token == "*" || token == ">" || strings.ContainsAny(token, " \t\r\n") {
			return false
		}
	}
	return true
}
