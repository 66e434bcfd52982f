// Package lanes is the queue behind package fair and priority.Over. It gives each
// key, or each priority, a lane of its own, and chooses the lane that goes next.
//
// Every change to a lane ends in [Set.file], which puts the lane where its state
// belongs. Whether a rate or an inner queue will let an item go is found out only in
// Pop: a lane counts as ready until then, and again after each change.
package lanes

import (
	"fmt"
	"hash/maphash"
	"time"

	"github.com/sluice/sluice/internal/argument"
	"github.com/sluice/sluice/internal/inner"
	"github.com/sluice/sluice/internal/list"
	"github.com/sluice/sluice/queue"
)

// keepLevels is the number of priorities that keep their inner queues while idle. In
// a pool that keeps up, a priority would otherwise need a new one for each task.
const keepLevels = 16

// Config describes a Set. It has either Key or Level.
type Config[T any] struct {
	// Key names an item's lane. The lanes take turns.
	Key       func(T) string
	Weight    func(key string) int    // may be nil
	Limits    func(key string) Limits // may be nil
	NewBucket func() Bucket
	Serial    bool

	// Level names an item's lane. The highest goes first.
	Level func(T) int

	// Inner makes the queue of a lane. If it is nil, each lane is a FIFO.
	Inner func(key string, level int) queue.Queue[T]
}

// A Set is a [queue.Scheduler], Keyer, Offerer and Rememberer. Not every queue that
// embeds it may evict or shed, so [Evict] and [Shed] are functions.
type Set[T any] struct {
	config    Config[T]
	cancelled func(T) bool // may be nil
	attached  bool
	lanes     table[T]
	latest    *lane[T] // the last to be visited or to start an item, or nil
	n         int      // items in all lanes

	// The lanes that are ready, by their share of the running items and then by
	// ticket. Most have nothing running and come in order, and those need no heap.
	line        list.List[lane[T]]
	ranked      heap[lane[T]]
	front, back int64    // the outermost tickets given so far
	offered     *lane[T] // its item was declined, so it stays next

	// The lanes that have items and are not ready. Each is in one of the lists, and
	// in the heap too if it waits for a time.
	held    list.List[lane[T]]
	watched list.List[lane[T]] // a cancellation may set these free, and nobody tells
	timed   heap[lane[T]]

	// The lanes that are idle, by the time when they may be forgotten.
	resting heap[lane[T]]
	rested  time.Duration // the latest such time

	epoch time.Time
	now   time.Duration // since epoch, when the clock was last read

	losses[T]
}

// Init prepares s, which must not be copied afterwards.
func Init[T any](s *Set[T], config Config[T]) {
	s.config = config
	s.lanes.resize(8)
}

// find returns the name of the item's lane, and the lane or nil. The calls for one item
// often come together, so the lane of the latest is tried before anything is hashed.
func (s *Set[T]) find(item T) (name id, l *lane[T]) {
	if l = s.latest; s.config.Key != nil {
		if name.key = s.config.Key(item); l != nil && l.key == name.key {
			return l.id, l
		}
		name.hash = maphash.String(seed, name.key)
	} else {
		if name.level = s.config.Level(item); l != nil && l.level == name.level {
			return l.id, l
		}
		name.hash = maphash.Comparable(seed, name.level)
	}
	return name, s.lanes.find(name)
}

// open returns a new lane, which the caller must file. The user's functions are
// called first, so that a panic in one leaves nothing behind.
func (s *Set[T]) open(name id) *lane[T] {
	var limits Limits
	if s.config.Limits != nil {
		limits = s.config.Limits(name.key)
	}
	if s.config.Serial {
		limits.Running = 1
	}
	var q *inner.Queue[T]
	if s.config.Inner != nil {
		q = s.newInner(name)
	}
	l := s.lanes.add(name)
	l.inner, l.shared, l.weight, l.ticket = q, false, 0, int64(^name.level)
	l.maxRunning, l.maxQueued = orUnlimited(limits.Running), orUnlimited(limits.Queued)
	if l.rated = limits.Rate > 0; l.rated {
		if l.bucket == nil {
			l.bucket = s.config.NewBucket()
		}
		l.bucket.Reset(limits.Rate, limits.Burst)
	}
	return l
}

func (s *Set[T]) newInner(name id) *inner.Queue[T] {
	q := s.config.Inner(name.key, name.level)
	switch {
	case argument.IsNil(q):
		panic(s.misuse("inner returned nil for %s", name))
	case q.Len() != 0:
		panic(s.misuse("inner returned a queue that is not empty for %s", name))
	}
	adapted := inner.New(q)
	if s.attached {
		adapted.Attach(s.cancelled)
	}
	return adapted
}

// misuse returns the message of a panic about the lane name.
func (s *Set[T]) misuse(format string, name id) string {
	if s.config.Key == nil {
		return "priority: " + fmt.Sprintf(format, fmt.Sprint("priority ", name.level))
	}
	return "fair: " + fmt.Sprintf(format, fmt.Sprintf("key %q", name.key))
}

// count books a change in the number of items of l.
func (s *Set[T]) count(l *lane[T]) {
	n := l.len()
	if n == l.n {
		return
	}
	// A key that gets its first item joins the line at the back, with a new turn. A
	// serial key stands aside while it runs, and gets its place in Finish.
	if l.n == 0 && s.config.Key != nil && (!s.config.Serial || l.running == 0) {
		l.popsLeft = 0
		s.sendBack(l)
	}
	s.n += n - l.n
	s.changes++
	l.n, l.changed = n, s.changes
	if s.evicting || l.inner != nil {
		s.listLosses(l)
	}
}

func (s *Set[T]) sendBack(l *lane[T]) {
	s.back++
	l.ticket = s.back
}

// file counts the items of l, and moves it to where it now belongs.
func (s *Set[T]) file(l *lane[T]) {
	s.count(l)
	l.node.Remove()
	l.seat.leave()
	switch {
	case l.n == 0:
		s.withdraw(l)
		if l.running == 0 {
			s.retire(l)
		}
	case l.running >= l.maxRunning:
		s.withdraw(l)
		s.held.PushBack(&l.node, l)
	case l.running > 0 && s.attached && s.config.Key != nil:
		s.ranked.push(&l.seat, l, rank{float64(l.running) / float64(max(1, l.weight)), l.ticket})
	case s.line.Len() == 0 || s.line.Back().ticket < l.ticket:
		s.line.PushBack(&l.node, l)
	case l.ticket < s.line.Front().ticket:
		s.line.PushFront(&l.node, l)
	default:
		s.ranked.push(&l.seat, l, rank{0, l.ticket})
	}
}

// withdraw is called when l is no longer ready.
func (s *Set[T]) withdraw(l *lane[T]) {
	if s.offered == l {
		s.offered = nil
	}
}

// retire forgets an idle lane, or lets it rest if it has something to remember.
func (s *Set[T]) retire(l *lane[T]) {
	var until time.Duration
	l.popsLeft = 0
	if l.rated {
		until = l.bucket.Full()
	}
	if l.inner != nil {
		if t := l.inner.RememberUntil(); !t.IsZero() {
			until = max(until, s.since(t))
		}
	}
	switch {
	case until > s.now:
		s.resting.push(&l.seat, l, rank{minor: int64(until)})
		s.rested = max(s.rested, until)
	case s.config.Key != nil || s.lanes.n > keepLevels:
		s.forget(l)
	}
}

func (s *Set[T]) forget(l *lane[T]) {
	if s.refused == l {
		s.refused = nil
	}
	if s.latest == l {
		s.latest = nil
	}
	s.lanes.delete(l)
}

// since returns t as a time of this Set.
func (s *Set[T]) since(t time.Time) time.Duration {
	if s.epoch.IsZero() {
		s.epoch = time.Now()
	}
	return t.Sub(s.epoch)
}

// readClock sets now. It reads only the monotonic clock, where time.Now reads two.
func (s *Set[T]) readClock() {
	if s.epoch.IsZero() {
		s.epoch = time.Now()
	}
	s.now = time.Since(s.epoch)
}

// catchUp reads the clock, readies the lanes that are due, and forgets those that
// have rested.
func (s *Set[T]) catchUp() {
	s.readClock()
	for s.timed.len() > 0 && s.timed.first().minor <= int64(s.now) {
		s.file(s.timed.first().value)
	}
	for s.resting.len() > 0 && s.resting.first().minor <= int64(s.now) {
		l := s.resting.first().value
		l.seat.leave()
		s.forget(l)
	}
}
