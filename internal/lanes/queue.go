package lanes

import (
	"time"

	"github.com/sluice/sluice/queue"
)

// Len returns the number of items stored, whether or not they may start.
func (s *Set[T]) Len() int { return s.n }

// Unbounded reports whether Push is known never to refuse an item.
func (s *Set[T]) Unbounded() bool { return s.config.Limits == nil && s.config.Inner == nil }

// Push adds item, unless its lane is full.
func (s *Set[T]) Push(item T) bool {
	if s.resting.len() > 0 {
		s.catchUp()
	}
	l, _ := s.visit(item)
	if l.inner != nil {
		return s.pushInner(l, item)
	}
	if l.n >= l.maxQueued && !l.makeRoom(s.cancelled) {
		s.count(l) // after a Requeue it may have lost an item and still be full
		return false
	}
	l.items.PushBack(item)
	if l.n == 0 {
		s.file(l)
	} else {
		s.count(l)
	}
	return true
}

func (s *Set[T]) pushInner(l *lane[T], item T) bool {
	defer s.file(l) // even if the inner queue panics
	if l.n >= l.maxQueued && !l.makeRoom(s.cancelled) || !l.inner.Push(item) {
		s.refused = l
		return false
	}
	s.refused = nil
	if !l.shared && s.cancelled != nil && l.inner.Schedules() {
		l.shared = l.inner.Terms(item).Shared
	}
	return true
}

// Pop removes and returns the next item that may start.
func (s *Set[T]) Pop() (T, bool) {
	item, ok, _ := s.PopIf(nil)
	return item, ok
}

// PopIf is [queue.Offerer.PopIf].
func (s *Set[T]) PopIf(accept func(T) bool) (item T, ok, declined bool) {
	timely := s.timed.len()+s.resting.len() > 0
	if timely {
		s.catchUp()
	}
	for polled := false; ; {
		l := s.first()
		if l == nil {
			if polled || s.watched.Len() == 0 {
				return item, false, false
			}
			for polled = true; s.watched.Len() > 0; {
				s.file(s.watched.Front())
			}
			continue
		}
		if l.inner == nil && s.cancelled != nil && s.cancelled(*l.items.At(0)) {
			l.items.PopFront()
			s.file(l)
			continue
		}
		if l.rated {
			if !timely {
				s.readClock()
				timely = true
			}
			if due := l.bucket.Holds(1); due > s.now {
				s.hold(l)
				s.timed.push(&l.seat, l, rank{minor: int64(due)})
				continue
			}
		}
		if l.popsLeft == 0 {
			s.weigh(l)
		}
		switch {
		case l.inner != nil:
			item, ok, declined = l.inner.PopIf(accept)
		case accept == nil || accept(*l.items.At(0)):
			item, ok = l.items.PopFront()
		default:
			declined = true
		}
		switch {
		case ok:
			s.offered = nil
			s.useTurn(l)
			s.run(l)
			return item, true, false
		case declined:
			s.count(l)
			s.offered = l
			return item, false, true
		}
		s.awaitInner(l)
	}
}

// first returns the ready lane that goes next, or nil.
func (s *Set[T]) first() *lane[T] {
	if s.offered != nil {
		return s.offered
	}
	l := s.line.Front()
	if s.ranked.len() > 0 {
		if e := s.ranked.first(); l == nil || e.major == 0 && e.minor < l.ticket {
			return e.value
		}
	}
	return l
}

// hold sets a ready lane aside until it next changes.
func (s *Set[T]) hold(l *lane[T]) {
	s.withdraw(l)
	l.node.Remove()
	l.seat.leave()
	s.held.PushBack(&l.node, l)
}

// awaitInner sets aside a lane whose inner queue has just popped nothing.
func (s *Set[T]) awaitInner(l *lane[T]) {
	due := l.inner.Due()
	if s.count(l); l.n == 0 {
		s.file(l)
		return
	}
	s.hold(l)
	if l.shared && l.running > 0 {
		l.node.Remove()
		s.watched.PushBack(&l.node, l)
	}
	if !due.IsZero() {
		s.timed.push(&l.seat, l, rank{minor: int64(s.since(due))})
	}
}

func (s *Set[T]) weigh(l *lane[T]) {
	if s.config.Weight != nil {
		l.weight = max(1, s.config.Weight(l.key))
	}
}

// useTurn books one pop of the lane's turn. The lane has been weighed.
func (s *Set[T]) useTurn(l *lane[T]) {
	if l.popsLeft == 0 {
		l.popsLeft = max(1, l.weight)
	}
	if l.popsLeft--; l.popsLeft == 0 && s.config.Key != nil {
		s.sendBack(l)
	}
}

// run books the start of an item. If l has a rate, the clock has been read.
func (s *Set[T]) run(l *lane[T]) {
	if l.rated {
		l.bucket.Take(s.now)
	}
	if s.attached || l.needsFinish() {
		l.running++
	}
	s.latest = l
	s.file(l)
}

// Attach is [queue.Scheduler.Attach].
func (s *Set[T]) Attach(cancelled func(T) bool) {
	s.attached, s.cancelled = true, cancelled
	for l := range s.lanes.all {
		if l.inner != nil {
			l.inner.Attach(cancelled)
		}
	}
}

// Start is [queue.Scheduler.Start].
func (s *Set[T]) Start(item T) bool {
	timely := s.resting.len() > 0
	if timely {
		s.catchUp()
	}
	l, _ := s.visit(item)
	if l.running >= l.maxRunning {
		return false
	}
	if l.rated && !timely {
		s.readClock()
	}
	if l.weight == 0 || s.config.Serial && l.popsLeft == 0 {
		s.weigh(l)
	}
	if (l.rated || s.config.Serial) && !s.mayPass(l) || l.inner != nil && !l.inner.Start(item) {
		if l.len() != l.n || l.n == 0 {
			s.file(l)
		}
		return false
	}
	if s.config.Serial {
		s.useTurn(l)
	}
	s.run(l)
	return true
}

// mayPass reports whether a newcomer may start ahead of the stored items of l: never
// on a serial key, and under a rate only if there are tokens for them all.
func (s *Set[T]) mayPass(l *lane[T]) bool {
	if l.rated && l.bucket.Holds(1) > s.now {
		return false
	}
	if l.n == 0 {
		return true
	}
	l.trim(s.cancelled)
	n := l.len()
	return n == 0 || !s.config.Serial && l.bucket.Holds(n+1) <= s.now
}

// Finish is [queue.Finisher.Finish].
func (s *Set[T]) Finish(item T) {
	l := s.runningLane(item)
	if l == nil {
		return
	}
	if l.inner != nil {
		l.inner.Finish(item)
	}
	s.end(l)
}

// Requeue is [queue.Scheduler.Requeue].
func (s *Set[T]) Requeue(item T) {
	l := s.runningLane(item)
	switch {
	case l == nil:
		name, _ := s.find(item)
		panic(s.misuse("Requeue for %s, which has no unfinished item", name))
	case l.inner != nil:
		l.inner.Requeue(item)
	default:
		l.items.PushFront(item)
	}
	s.count(l)
	s.end(l)
}

// runningLane returns the lane of a running item, or nil if it was not counted. If
// all are counted it panics instead: the key that was meant would be stuck for ever.
func (s *Set[T]) runningLane(item T) *lane[T] {
	name, l := s.find(item)
	if l != nil && l.running > 0 {
		return l
	}
	if s.attached || s.config.Serial {
		panic(s.misuse("Finish for %s, which has no unfinished item", name))
	}
	return nil
}

// end books the end of a running item.
func (s *Set[T]) end(l *lane[T]) {
	l.running--
	switch {
	case !s.config.Serial:
	case l.popsLeft > 0:
		s.front--
		l.ticket = s.front
	default:
		s.sendBack(l)
	}
	s.file(l)
}

// Due is [queue.Scheduler.Due].
func (s *Set[T]) Due() time.Time {
	if s.timed.len() == 0 {
		return time.Time{}
	}
	return s.epoch.Add(time.Duration(s.timed.first().minor))
}

// RememberUntil is [queue.Rememberer.RememberUntil].
func (s *Set[T]) RememberUntil() time.Time {
	if s.resting.len() == 0 {
		return time.Time{}
	}
	return s.epoch.Add(s.rested)
}

// Terms is [queue.Scheduler.Terms].
func (s *Set[T]) Terms(item T) (terms queue.Terms) {
	serial := s.config.Serial
	if s.Unbounded() {
		return queue.Terms{Limited: serial, Capped: serial, Ordered: serial}
	}
	l, opened := s.visit(item)
	if opened {
		defer s.file(l)
	}
	if l.inner != nil {
		terms = l.inner.Terms(item)
	}
	if s.config.Key != nil {
		terms.Limited = terms.Limited || s.config.Limits != nil
		terms.Capped = terms.Capped || l.maxRunning != unlimited
		terms.Ordered = terms.Ordered || serial
		terms.Timed = terms.Timed || l.rated
		// A bound that the inner queue names is for one of its keys, not for this one.
		if terms.Queued = l.bound(); terms.Queued == unlimited {
			terms.Queued = 0
		}
	}
	return terms
}

// Key is [queue.Keyer.Key]. A priority is no key, so there the inner queue answers.
func (s *Set[T]) Key(item T) (key string, ok bool) {
	if s.config.Key != nil {
		return s.config.Key(item), true
	}
	return s.innerKey(item)
}

func (s *Set[T]) innerKey(item T) (key string, ok bool) {
	l, opened := s.visit(item)
	if opened {
		defer s.file(l)
	}
	return l.inner.Key(item)
}

// visit returns the item's lane. If it had to be opened, the caller must file it.
func (s *Set[T]) visit(item T) (l *lane[T], opened bool) {
	name, l := s.find(item)
	if opened = l == nil; opened {
		l = s.open(name)
	}
	s.latest = l
	return l, opened
}
