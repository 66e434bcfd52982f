package poolnats

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// watch looks for stalls until ctx ends, or until it finds one that must be dealt
// with while no request is open. It returns what to do then.
func (f *feeder) watch(ctx context.Context) (remedy func()) {
	var (
		line  line
		clog  clog
		ticks = time.NewTicker(f.terms.Load().look)
	)
	defer ticks.Stop()
	for {
		select {
		case <-ctx.Done():
			return func() {}
		case confirmed := <-f.unheard:
			return func() { <-confirmed }
		case <-ticks.C:
		}
		f.confirmDue.Store(true)
		ours := f.asking.Load()
		info, err := f.askServer(ctx)
		if err != nil {
			continue // the next request meets the same trouble, and reports it
		}
		t, held := f.terms.Load(), f.held.list()
		ticks.Reset(t.look)
		if clog.begins(info, len(held), time.Now().UnixNano() < f.lastRetry.Load()) {
			f.report(nil, fmt.Errorf("%w: failed messages fill the consumer's MaxAckPending of %d, and %d new ones wait "+
				"behind them; end failures with Config.DeadLetter or Config.Retry, or raise MaxAckPending",
				ErrStalled, info.Config.MaxAckPending, info.NumPending))
		}
		othersAsk := info.NumWaiting > 1 || info.NumWaiting == 1 && !ours && !f.asking.Load()
		// A message that waits for its StartAt is not stuck, and would wait elsewhere too.
		if line.stuck(held, t.ackWait) > f.pool.Stats().Delayed && othersAsk {
			return f.giveWay
		}
	}
}

// A clog is a consumer that delivers nothing new, because messages that wait to be
// retried count against its MaxAckPending.
type clog struct {
	delivered uint64 // the newest message that had been delivered at the last look
	reported  bool
}

// begins returns true once for each clog. A consumer that is full of messages which
// are being worked on is not clogged.
func (c *clog) begins(info *jetstream.ConsumerInfo, held int, retrying bool) bool {
	if info.Delivered.Stream != c.delivered {
		*c = clog{delivered: info.Delivered.Stream}
		return false
	}
	limit := info.Config.MaxAckPending
	full := limit > 0 && info.NumAckPending >= limit && info.NumPending > 0
	failures := info.NumAckPending > held && (retrying || info.NumRedelivered > 0)
	if c.reported || !full || !failures {
		return false
	}
	c.reported = true
	return true
}

// A line remembers where each unstarted message stood at the last look. A long wait
// is no fault while the messages ahead keep starting. Those behind do not count:
// they may have a higher priority, or a key that is not stuck.
type line map[*delivery]place

type place struct {
	ahead int // unstarted messages that arrived earlier
	since time.Time
}

// stuck returns how many messages have not moved up for as long as limit.
func (l *line) stuck(held []*delivery, limit time.Duration) (count int) {
	now, next := time.Now(), line{}
	for _, d := range held {
		if d.stage.Load() != waiting || d.kept {
			continue
		}
		at, known := (*l)[d]
		if !known || at.ahead != len(next) {
			at = place{len(next), now}
		}
		next[d] = at
		if now.Sub(at.since) >= limit {
			count++
		}
	}
	*l = next
	return count
}

// giveWay hands the unstarted messages back, for another client that is asking for
// work. It returns when the pool can be expected to start a message again.
func (f *feeder) giveWay() {
	t, returned, kept := f.terms.Load(), 0, 0
	for _, d := range f.held.list() {
		switch {
		case d.stage.Load() == waiting && t.isLast(d.count()):
			d.kept = true
			kept++
		case d.withdraw():
			f.handBack(d, errWithdrawn)
			returned++
		}
	}
	held, before := f.held.len(), f.pool.Stats()
	f.report(nil, fmt.Errorf("%w: messages have not moved up in the pool's queue for %v, and another client asks for work; "+
		"handed back %d, and kept %d that MaxDeliver would end", ErrStalled, t.ackWait, returned, kept))

	for moved := false; !moved && f.intake.Err() == nil; {
		ctx, cancel := context.WithTimeout(f.intake, t.look)
		finished := f.held.waitForRoom(ctx, held) > 0
		cancel()
		now := f.pool.Stats()
		moved = finished || !now.Paused && now.Running < now.MaxWorkers || now.Succeeded+now.Failed > before.Succeeded+before.Failed
	}
}
