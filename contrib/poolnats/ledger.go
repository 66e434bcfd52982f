package poolnats

import (
	"container/list"
	"context"
	"sync"
)

// A ledger is the messages that a feeder holds, in order of arrival. One goroutine
// adds to it and waits for room, so the room that it finds can only grow until it
// is used. One other goroutine calls next.
type ledger struct {
	limit int
	added signal
	freed signal

	mu      sync.Mutex
	members list.List
	unread  *list.Element // the first that next has not returned
}

func newLedger(limit int) *ledger {
	return &ledger{limit: limit, added: make(signal, 1), freed: make(signal, 1)}
}

func (l *ledger) add(d *delivery) {
	l.mu.Lock()
	d.entry = l.members.PushBack(d)
	if l.unread == nil {
		l.unread = d.entry
	}
	l.mu.Unlock()
	l.added.raise()
}

func (l *ledger) remove(d *delivery) {
	l.mu.Lock()
	if l.unread == d.entry {
		l.unread = d.entry.Next()
	}
	l.members.Remove(d.entry)
	l.mu.Unlock()
	l.freed.raise()
}

// next returns each message once, unless it has left by then, and nil once ctx has ended.
func (l *ledger) next(ctx context.Context) *delivery {
	for ctx.Err() == nil {
		l.mu.Lock()
		if entry := l.unread; entry != nil {
			l.unread = entry.Next()
			l.mu.Unlock()
			return entry.Value.(*delivery)
		}
		l.mu.Unlock()
		l.added.wait(ctx)
	}
	return nil
}

func (l *ledger) list() []*delivery {
	l.mu.Lock()
	defer l.mu.Unlock()
	return from(l.members.Front())
}

// rest returns the messages that next has not returned.
func (l *ledger) rest() []*delivery {
	l.mu.Lock()
	defer l.mu.Unlock()
	return from(l.unread)
}

func from(entry *list.Element) (all []*delivery) {
	for ; entry != nil; entry = entry.Next() {
		all = append(all, entry.Value.(*delivery))
	}
	return all
}

func (l *ledger) len() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.members.Len()
}

// waitForRoom returns how many more messages fit, once fewer than below are held.
// It returns 0 once ctx has ended.
func (l *ledger) waitForRoom(ctx context.Context, below int) int {
	for ctx.Err() == nil {
		if held := l.len(); held < below {
			return l.limit - held
		}
		l.freed.wait(ctx)
	}
	return 0
}

// A signal holds a token if it has been raised since the last wait.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func (s signal) wait(ctx context.Context) {
	select {
	case <-s:
	case <-ctx.Done():
	}
}
