// Package lane provides a FIFO whose writing end can be opened to producers that
// do not hold its owner's lock, so that they and the consumers stream past each other.
package lane

import (
	"sync/atomic"

	"github.com/sluice/sluice/internal/ring"
	"github.com/sluice/sluice/internal/spin"
)

const (
	// chunk is the most items in one buffer, so that a long burst is never copied. Only
	// smaller buffers are used again.
	chunk = 10240
)

// A Lane is a FIFO with an inbox. While the inbox is open, Offer adds items against
// room that the owner has set aside. Those are in the lane from then on, but Len and
// Pop see them only after Collect. The owner serializes all calls but those of Offer.
//
// The zero value is empty, and its inbox is shut.
type Lane[T, Guest any] struct {
	open atomic.Bool // a hint: Offer goes by room

	_ [128]byte // processors fetch cache lines in pairs

	// The writing end: guarded by inbox while that is open, and else the owner's.
	// room is always guarded by inbox, and is 0 while that is shut.
	inbox  spin.Mutex
	room   int
	guest  *Guest
	guests int // items of guest since the last Collect
	in     []T
	full   ring.Ring[[]T] // buffers that come before in

	_ [128]byte

	// The reading end. When out is used up, it changes places with the next buffer.
	out     []T
	at      int // the index in out of the first item
	counted int // the items of full and in that Len counts
}

// Offer adds item if the inbox is open and has room. An item that has a guest gets in only if
// the inbox was opened for that guest.
func (l *Lane[T, Guest]) Offer(item T, guest *Guest) bool {
	if !l.open.Load() {
		return false
	}
	l.inbox.Lock()
	ok := l.room > 0 && (guest == nil || guest == l.guest)
	if ok {
		l.room--
		l.write(item)
		if guest != nil {
			l.guests++
		}
	}
	l.inbox.Unlock()
	return ok
}

// IsOpen reports whether items may have come in since the last Collect.
func (l *Lane[T, Guest]) IsOpen() bool { return l.open.Load() }

// Len returns the number of items that have been pushed or collected.
func (l *Lane[T, Guest]) Len() int { return len(l.out) - l.at + l.counted }

// Push adds item. The inbox must be shut.
func (l *Lane[T, Guest]) Push(item T) {
	l.write(item)
	l.counted++
}

func (l *Lane[T, Guest]) write(item T) {
	if len(l.in) == cap(l.in) {
		l.grow()
	}
	l.in = append(l.in, item)
}

func (l *Lane[T, Guest]) grow() {
	if len(l.in) == chunk {
		l.full.PushBack(l.in)
		l.in = make([]T, 0, chunk)
	} else {
		l.in = append(make([]T, 0, min(max(20, 4*len(l.in)), chunk)), l.in...)
	}
}

// Invite names the guest whose items Offer accepts. The inbox must be shut.
func (l *Lane[T, Guest]) Invite(guest *Guest) { l.guest = guest }

// Collect counts what has come through the inbox: how many items, and how many of
// them were the guest's. Those use up room first, and the inbox is then open for what
// is left, or shut if room is 0.
func (l *Lane[T, Guest]) Collect(room int) (arrived int, guest *Guest, guests int) {
	l.inbox.Grab()
	arrived, guest, guests = l.full.Len()*chunk+len(l.in)-l.counted, l.guest, l.guests
	l.room, l.counted, l.guests = max(0, room-arrived), l.counted+arrived, 0
	open := room > 0
	if !open {
		l.guest = nil
	}
	if l.at == len(l.out) {
		l.turn()
	}
	l.inbox.Unlock()
	if open != l.open.Load() {
		l.open.Store(open)
	}
	return arrived, guest, guests
}

// Ready reports whether Pop may be called. If it is false though Len is above 0, the
// inbox is open, and a Collect makes it true.
func (l *Lane[T, Guest]) Ready() bool { return l.at < len(l.out) || l.counted > 0 && !l.open.Load() }

// Pop removes and returns the oldest item.
func (l *Lane[T, Guest]) Pop() (item T) {
	if l.at == len(l.out) {
		l.turn()
	}
	item, l.out[l.at] = l.out[l.at], item
	l.at++
	return item
}

// Trim gives back the memory of a burst that has been popped.
func (l *Lane[T, Guest]) Trim() {
	if l.at == len(l.out) && cap(l.out) == chunk {
		l.out, l.at = nil, 0
	}
}

func (l *Lane[T, Guest]) turn() {
	l.Trim()
	if next, ok := l.full.PopFront(); ok {
		l.out = next
	} else {
		l.out, l.in = l.in, l.out[:0]
	}
	l.at, l.counted = 0, l.counted-len(l.out)
}
