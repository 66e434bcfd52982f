package poolnats

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

var errUnfit = errors.New("poolnats: unfit consumer")

// terms is what the consumer's settings on the server ask of its clients.
type terms struct {
	keepAlive  time.Duration // between signs of life for a held message
	maxDeliver int           // below 1 there is no limit
	maxBatch   int           // messages in one request
	maxWait    time.Duration // the life of one request
}

// readTerms asks the server, since the consumer's cached settings may be old.
func readTerms(ctx context.Context, consumer jetstream.Consumer) (*terms, error) {
	info, err := consumer.Info(ctx)
	if err != nil {
		return nil, fmt.Errorf("poolnats: reading the consumer's settings: %w", err)
	}
	cfg := info.Config
	switch {
	case cfg.AckPolicy != jetstream.AckExplicitPolicy:
		return nil, fmt.Errorf("%w %q: its AckPolicy is %v, and only AckExplicit redelivers exactly the messages "+
			"that did not succeed", errUnfit, info.Name, cfg.AckPolicy)
	case len(cfg.PriorityGroups) > 0:
		return nil, fmt.Errorf("%w %q: PriorityGroups are not supported", errUnfit, info.Name)
	}

	// With BackOff the nth delivery times out after its nth entry, in place of
	// AckWait, and the entries need not increase.
	timeout := slices.Min(append([]time.Duration{cfg.AckWait}, cfg.BackOff...))
	t := &terms{
		keepAlive:  max(timeout/3, time.Millisecond),
		maxDeliver: cfg.MaxDeliver,
		maxBatch:   1024,
		maxWait:    5 * time.Second,
	}
	if cfg.MaxRequestBatch > 0 {
		t.maxBatch = min(t.maxBatch, cfg.MaxRequestBatch)
	}
	if cfg.MaxRequestExpires > 0 {
		t.maxWait = min(t.maxWait, cfg.MaxRequestExpires)
	}
	return t, nil
}

// isLast reports whether the server will make no delivery after this one.
func (t *terms) isLast(deliveries uint64) bool {
	return t.maxDeliver > 0 && deliveries >= uint64(t.maxDeliver)
}
