package poolnats

import (
	"context"
	"maps"
	"slices"
	"sync"
)

// A ledger is the set of messages that a feeder holds. One goroutine adds to it
// and waits on it, so the room that it finds can only grow until it is used.
type ledger struct {
	limit int
	freed chan struct{} // holds a token if a message has left since the last wait

	mu      sync.Mutex
	members map[*delivery]struct{}
}

func newLedger(limit int) *ledger {
	return &ledger{limit: limit, freed: make(chan struct{}, 1), members: make(map[*delivery]struct{})}
}

func (l *ledger) add(d *delivery) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.members[d] = struct{}{}
}

func (l *ledger) remove(d *delivery) {
	l.mu.Lock()
	delete(l.members, d)
	l.mu.Unlock()
	select {
	case l.freed <- struct{}{}:
	default:
	}
}

func (l *ledger) list() []*delivery {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Keys(l.members))
}

func (l *ledger) room() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.limit - len(l.members)
}

// waitForRoom returns how many more messages fit, or 0 once ctx has ended.
func (l *ledger) waitForRoom(ctx context.Context) int {
	for ctx.Err() == nil {
		if room := l.room(); room > 0 {
			return room
		}
		select {
		case <-l.freed:
		case <-ctx.Done():
		}
	}
	return 0
}

func (l *ledger) waitUntilEmpty() {
	for l.room() < l.limit {
		<-l.freed
	}
}
