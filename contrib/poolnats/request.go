package poolnats

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// maxBudget is a sixteenth of what a server buffers for a connection by default,
	// before it cuts the connection off as a slow consumer.
	maxBudget = 4 << 20
	minBudget = 64 << 10

	// maxUnsized is the most messages to ask for without a limit in bytes. They fit in
	// that buffer even if each has the default max_payload of 1 MiB.
	maxUnsized = 56

	// maxTransfer is the time in which a request's messages should cross the link.
	// nats.go stops listening one second after a request has expired.
	maxTransfer = 500 * time.Millisecond

	// A request dies with its server, and only two missed heartbeats show that.
	// Heartbeats queue behind messages, so a message of any size gets longer ones:
	// ten seconds in all, which is also a server's default write deadline.
	heartbeat      = time.Second
	largeHeartbeat = 5 * time.Second
)

// A pacer sizes requests by the speed of the link. The server counts a message as
// delivered when it sends it, so one that does not arrive in time is one attempt
// nearer to MaxDeliver, without having run.
type pacer struct {
	budget  int  // bytes for the next request
	size    int  // of the largest recent message
	refused bool // the next message is larger than the budget
}

func newPacer() *pacer { return &pacer{budget: minBudget, size: minBudget} }

// request returns the arguments for Fetch.
func (p *pacer) request(ctx context.Context, t *terms, room int) (int, []jetstream.FetchOpt) {
	life := jetstream.FetchContext(expiring{ctx, time.Now().Add(t.maxWait)})
	count, bytes := min(room, t.maxBatch), min(p.budget, t.maxBytes)
	switch {
	case t.replicated:
		// A replicated consumer holds messages back until a quorum has noted them,
		// but says at once that a request with a limit in bytes is over. Fetch then
		// stops listening, and loses them all. So the limit must be a count.
		count = max(min(count, bytes/p.size, maxUnsized), 1)
	case p.refused:
		count = 1 // MaxRequestMaxBytes applies only to requests that state a size
	default:
		return count, []jetstream.FetchOpt{life, jetstream.FetchHeartbeat(min(heartbeat, t.maxWait/5)), jetstream.FetchMaxBytes(bytes)}
	}
	return count, []jetstream.FetchOpt{life, jetstream.FetchHeartbeat(min(largeHeartbeat, t.maxWait/3))}
}

// record learns from a request that ended without an error. Time spent waiting for
// a publisher counts too, which errs on the side of small requests.
func (p *pacer) record(t *terms, bytes, largest int, took time.Duration) {
	// nats.go reports a message that does not fit as it does an expiry, only sooner.
	p.refused = !p.refused && bytes == 0 && took < t.maxWait/2
	if p.refused {
		return
	}
	carried := float64(bytes) * float64(min(maxTransfer, t.keepAlive)) / float64(max(took, 1))
	p.budget = max(int(min(carried, float64(2*p.budget), maxBudget)), minBudget)
	if bytes > 0 {
		p.size = max(largest, p.size/2)
	}
}

// expiring tells Fetch when the server is to end a request, and does not end at
// that time itself: messages may still be on their way. FetchMaxWait would do the
// same, but cannot be combined with a context.
type expiring struct {
	context.Context
	deadline time.Time
}

func (e expiring) Deadline() (time.Time, bool) { return e.deadline, true }

// sizeOf is close to the size that the server counts against a request's budget.
func sizeOf(msg jetstream.Msg) int {
	size := len(msg.Subject()) + len(msg.Reply()) + len(msg.Data())
	for name, values := range msg.Headers() {
		for _, value := range values {
			size += len(name) + len(value)
		}
	}
	return size
}
