// Package timers keeps any number of deadlines on one runtime timer.
package timers

import (
	"math"
	"time"

	"github.com/sluice/sluice/internal/heap"
)

// A Time is the time since a [Set] was started, on the monotonic clock.
type Time int64

// Never is later than any other time.
const Never Time = math.MaxInt64

// Add returns t+d. A negative d counts as 0, and a sum that would overflow is Never.
func (t Time) Add(d time.Duration) Time { return t + min(Time(max(d, 0)), Never-t) }

// Sub returns the time from u to t.
func (t Time) Sub(u Time) time.Duration { return time.Duration(t - u) }

// An Alarm is one deadline, with the value that it is for.
type Alarm[T any] = heap.Node[T]

// A Set holds alarms. Its owner serializes all calls but those of Now and At.
type Set[T any] struct {
	epoch  time.Time
	ring   func()
	alarms heap.Heap[T]
	added  int64
	timer  *time.Timer
	armed  Time // when timer fires, or Never
}

// Start sets the clock to 0. ring is called in a goroutine of its own when an alarm
// may be due, and must then call Expire.
func (s *Set[T]) Start(ring func()) { s.epoch, s.ring, s.armed = time.Now(), ring, Never }

// Now reads the clock.
func (s *Set[T]) Now() Time { return Time(time.Since(s.epoch)) }

// At converts t, given the present as from [time.Now]. A time in the past becomes
// the present.
func (s *Set[T]) At(t, now time.Time) Time { return Time(now.Sub(s.epoch)).Add(t.Sub(now)) }

// Add sets a for the given time, or moves it there. Alarms for the same time expire
// in the order in which they were added.
func (s *Set[T]) Add(a *Alarm[T], when Time) {
	s.added++
	s.alarms.Set(a, heap.Key{First: int64(when), Second: s.added})
	s.arm(when)
}

// Remove takes a out, if it is set. The timer may then ring for nothing once, which
// is cheaper than moving it, but an empty set has no timer running.
func (s *Set[T]) Remove(a *Alarm[T]) {
	s.alarms.Remove(a)
	if s.alarms.Len() == 0 && s.armed != Never {
		s.timer.Stop()
		s.armed = Never
	}
}

// Expire removes the alarms that are due, and calls due for each, the earliest
// first. due may add and remove alarms.
func (s *Set[T]) Expire(due func(a *Alarm[T], now Time)) {
	s.armed = Never
	for now := s.Now(); s.alarms.Len() > 0; {
		a, key := s.alarms.Min()
		if Time(key.First) > now {
			s.arm(Time(key.First))
			return
		}
		s.Remove(a)
		due(a, now)
	}
}

func (s *Set[T]) arm(when Time) {
	if when >= s.armed {
		return
	}
	s.armed = when
	if wait := when.Sub(s.Now()); s.timer == nil {
		s.timer = time.AfterFunc(wait, s.ring)
	} else {
		s.timer.Reset(wait)
	}
}
