package lanes

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/list"
)

const (
	// evictTries is the most lanes that one eviction asks before the newcomer's own.
	evictTries = 16

	// An inner queue does not say when it will have an item to shed, and asking all
	// would take linear time. So in each shedPeriod, the next shedRound are asked.
	shedPeriod = time.Millisecond
	shedRound  = 256
)

// losses is what a Set keeps for the items that leave without starting.
type losses[T any] struct {
	// The lanes that have items, the first to lose one first. Most queues never
	// evict, so the heap is built by the first eviction.
	victims  heap[lane[T]]
	evicting bool
	changes  int64

	refused *lane[T] // it has an inner queue, and refused the latest Push

	shedders  list.List[lane[T]] // the lanes with items that may shed, next to ask first
	roundLeft int
	nextRound time.Duration
}

// listLosses is called when the number of items of l has changed.
func (s *Set[T]) listLosses(l *lane[T]) {
	if s.evicting {
		l.victim.leave()
		s.listVictim(l)
	}
	if l.inner != nil && l.inner.Sheds() && (l.n == 0 || !l.sheds) {
		l.round.Remove()
		if l.sheds = l.n > 0; l.sheds {
			s.shedders.PushBack(&l.round, l)
		}
	}
}

func (s *Set[T]) listVictim(l *lane[T]) {
	switch {
	case l.n == 0 || l.inner != nil && !l.inner.Evicts():
	case s.config.Key == nil:
		s.victims.push(&l.victim, l, rank{minor: int64(l.level)})
	default:
		s.victims.push(&l.victim, l, rank{-float64(l.n), -l.changed})
	}
}

// Evict is [queue.Evicter.Evict]. It asks the keys that hold more than the newcomer's,
// or the priorities below it, and then its own lane. If that lane is full, no other
// victim would make room.
func Evict[T any](s *Set[T], newcomer T) (victim T, ok bool) { return s.evict(newcomer, false) }

// EvictOwn is [queue.Keyer.EvictOwn].
func (s *Set[T]) EvictOwn(newcomer T) (victim T, ok bool) {
	if s.config.Serial {
		return victim, false
	}
	return s.evict(newcomer, true)
}

func (s *Set[T]) evict(newcomer T, sameKey bool) (victim T, ok bool) {
	name, own := s.find(newcomer)
	alone := own != nil && (own.n >= own.bound() || own == s.refused)
	s.refused = nil
	switch {
	case s.config.Key != nil:
		alone, sameKey = alone || sameKey, false // a whole lane has one key
	case sameKey && !alone && own != nil && own.inner.Terms(newcomer).Queued > 0:
		// The key may be at its bound in this priority, unless it has no item here.
		if victim, ok = s.evictFrom(own, newcomer, true); ok {
			return victim, true
		}
	}
	if !alone {
		victim, ok = s.evictOther(newcomer, name, own, sameKey)
	}
	if !ok && own != nil && own.n > 0 {
		return s.evictFrom(own, newcomer, sameKey)
	}
	return victim, ok
}

func (s *Set[T]) evictOther(newcomer T, name id, own *lane[T], sameKey bool) (victim T, ok bool) {
	if !s.evicting {
		s.evicting = true
		for l := range s.lanes.all {
			s.listVictim(l)
		}
	}
	asked := make([]*lane[T], 0, evictTries)
	for !ok && len(asked) < evictTries && s.victims.len() > 0 {
		l := s.victims.first().value
		if s.config.Key == nil && l.level >= name.level || s.config.Key != nil && own != nil && l.n <= own.n {
			break
		}
		if victim, ok = s.evictFrom(l, newcomer, sameKey); !ok {
			l.victim.leave()
			asked = append(asked, l)
		}
	}
	for _, l := range asked {
		s.listVictim(l)
	}
	return victim, ok
}

func (s *Set[T]) evictFrom(l *lane[T], newcomer T, sameKey bool) (victim T, ok bool) {
	switch {
	case l.inner == nil:
		victim, ok = l.items.PopBack()
	case sameKey:
		victim, ok = l.inner.EvictOwn(newcomer)
	default:
		victim, ok = l.inner.Evict(newcomer)
	}
	s.recount(l)
	return victim, ok
}

// recount files l if it has lost items.
func (s *Set[T]) recount(l *lane[T]) {
	if l.len() != l.n {
		s.file(l)
	}
}

// Shed is [queue.Shedder.Shed]. It always asks the lane that Pop would take from and
// one that has just refused an item, and the others in rounds.
func Shed[T any](s *Set[T]) (item T, ok bool) {
	if s.shedders.Len() == 0 {
		return item, false
	}
	s.catchUp()
	if item, ok = s.shedFrom(s.first()); !ok {
		item, ok = s.shedFrom(s.refused)
	}
	if s.now >= s.nextRound {
		s.nextRound, s.roundLeft = s.now+shedPeriod, min(shedRound, s.shedders.Len())
	}
	for !ok && s.roundLeft > 0 && s.shedders.Len() > 0 {
		l := s.shedders.Front()
		if item, ok = s.shedFrom(l); !ok {
			s.roundLeft--
			if l.sheds {
				l.round.Remove()
				s.shedders.PushBack(&l.round, l)
			}
		}
	}
	return item, ok
}

func (s *Set[T]) shedFrom(l *lane[T]) (item T, ok bool) {
	if l != nil {
		item, ok = l.inner.Shed()
		s.recount(l)
	}
	return item, ok
}

// RemoveFunc removes the items for which remove returns true. It goes along the line
// and then through the lanes that are held back. A lane keeps its place.
func (s *Set[T]) RemoveFunc(remove func(T) bool) {
	ready := s.line.Values()
	for _, e := range s.ranked.entries {
		ready = append(ready, e.value)
	}
	slices.SortFunc(ready, func(a, b *lane[T]) int { return cmp.Compare(a.ticket, b.ticket) })
	for _, l := range slices.Concat(ready, s.held.Values(), s.watched.Values()) {
		if l.inner != nil {
			l.inner.RemoveFunc(remove)
		} else {
			l.items.RemoveFunc(remove)
		}
		s.recount(l)
	}
}
