package lane

import "sync/atomic"

const (
	leaseSize = 128
	revoked   = -1
)

// A Lease lets one consumer take a lane's first items without the owner's lock, at the cost of one
// compare-and-swap each. The owner must revoke it before any other use of the lane but Offer.
type Lease[T any] struct {
	taken atomic.Int32 // or revoked
	next  int32        // the consumer's copy of taken
	size  int32
	items [leaseSize]T
}

// Grant moves into s the lane's first items, for as long as they fit. current is the item that the
// consumer has taken last.
func (l *Lane[T, Guest]) Grant(s *Lease[T], current T, fits func(*T) bool) {
	first := l.out[l.at:min(len(l.out), l.at+leaseSize-1)]
	n := 0
	for n < len(first) && fits(&first[n]) {
		n++
	}
	s.items[0] = current
	copy(s.items[1:], first[:n])
	clear(first[:n])
	l.at += n
	s.size, s.next = int32(n+1), 1
	s.taken.Store(1)
}

// Current returns the item that the consumer has taken last. Only the consumer calls it.
func (s *Lease[T]) Current() T { return s.items[s.next-1] }

// Take returns the next item, unless there is none or s has been revoked. Only the consumer calls it.
func (s *Lease[T]) Take() (item T, ok bool) {
	if s.next >= s.size || !s.taken.CompareAndSwap(s.next, s.next+1) {
		return item, false
	}
	// From here on Revoke reads the new item and those after it, but not the one before.
	s.items[s.next-1] = item
	s.next++
	return s.items[s.next-1], true
}

// Revoke puts the items that are left back in the lane. It returns how many Take has returned, or is
// about to, and the consumer's latest item.
func (l *Lane[T, Guest]) Revoke(s *Lease[T]) (taken int, current T) {
	next := s.taken.Swap(revoked)
	rest := s.items[next:s.size]
	l.at -= len(rest)
	copy(l.out[l.at:], rest)
	clear(rest)
	return int(next) - 1, s.items[next-1]
}

// Drop lets go of the consumer's latest item. The consumer calls it once s has been revoked, and with
// the owner's lock.
func (s *Lease[T]) Drop() {
	var none T
	s.items[s.next-1], s.size = none, 0
}
