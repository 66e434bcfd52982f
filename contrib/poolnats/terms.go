package poolnats

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

var errUnfit = errors.New("poolnats: unfit consumer")

// terms is what the consumer's settings on the server ask of its clients.
type terms struct {
	ackWait    time.Duration // the soonest that a delivery can time out
	keepAlive  time.Duration // between signs of life for a held message
	look       time.Duration // between looks for a stall
	maxDeliver int           // below 1 there is no limit
	maxBatch   int           // messages in one request
	maxBytes   int           // bytes in one request
	maxWait    time.Duration // the life of one request
	replicated bool
}

func termsOf(info *jetstream.ConsumerInfo, feed Config) (*terms, error) {
	cfg := info.Config
	switch {
	case cfg.AckPolicy != jetstream.AckExplicitPolicy:
		return nil, fmt.Errorf("%w %q: its AckPolicy is %v, and only AckExplicit redelivers exactly the messages "+
			"that did not succeed", errUnfit, info.Name, cfg.AckPolicy)
	case len(cfg.PriorityGroups) > 0:
		return nil, fmt.Errorf("%w %q: PriorityGroups are not supported", errUnfit, info.Name)
	case cfg.HeadersOnly && feed.DeadLetter != "":
		return nil, fmt.Errorf("%w %q: with HeadersOnly, a dead letter would lose its body", errUnfit, info.Name)
	}

	// With BackOff the nth delivery times out after its nth entry, in place of
	// AckWait, and the entries need not increase.
	ackWait := slices.Min(append([]time.Duration{cfg.AckWait}, cfg.BackOff...))
	return &terms{
		ackWait:    ackWait,
		keepAlive:  max(ackWait/3, time.Millisecond),
		look:       min(max(ackWait/3, 100*time.Millisecond), 5*time.Second),
		maxDeliver: cfg.MaxDeliver,
		maxBatch:   within(1024, cfg.MaxRequestBatch),
		maxBytes:   within(maxBudget, cfg.MaxRequestMaxBytes),
		maxWait:    within(30*time.Second, cfg.MaxRequestExpires),
		replicated: info.Cluster != nil && len(info.Cluster.Replicas) > 0,
	}, nil
}

// within lowers ours to the consumer's limit, if it has one.
func within[T int | time.Duration](ours, limit T) T { return min(ours, cmp.Or(max(limit, 0), ours)) }

// isLast reports whether the server will make no delivery after this one.
func (t *terms) isLast(deliveries uint64) bool {
	return t.maxDeliver > 0 && deliveries >= uint64(t.maxDeliver)
}
