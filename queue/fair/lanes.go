package fair

import (
	"maps"

	"github.com/sluice/sluice/internal/ring"
)

const (
	// keepKeys is the number of keys below which the map is not worth shrinking.
	keepKeys = 1024

	// Spare lanes share an allowance, counted in places for items. Each lane is
	// charged a few more for itself.
	spareAllowance = 2 * ring.Keep
	laneCharge     = 16
)

// A lane holds the items of one key.
type lane[T any] struct {
	key      string
	items    ring.Ring[T]
	popsLeft int  // in the current turn; 0 between turns
	busy     bool // only in a Serial: a popped item is not yet finished
	inLine   link[T]
	inSizes  link[T]
}

func (l *lane[T]) charge() int { return laneCharge + l.items.Cap() }

// lanes finds the lane of a key, and owns the lanes' memory. A few closed lanes
// are kept, without their keys, so that keys come and go without allocating.
type lanes[T any] struct {
	byKey   map[string]*lane[T]
	peak    int // the most keys that this map has held
	spare   list[T]
	charged int // for the spare lanes
}

// find returns the lane of key, or nil.
func (s *lanes[T]) find(key string) *lane[T] { return s.byKey[key] }

// open returns an empty lane for key, which has none.
func (s *lanes[T]) open(key string) *lane[T] {
	l := s.spare.front()
	if l != nil {
		s.spare.remove(&l.inLine)
		s.charged -= l.charge()
	} else {
		l = new(lane[T])
		l.inLine.lane, l.inSizes.lane = l, l
	}
	l.key = key
	s.byKey[key] = l
	s.peak = max(s.peak, len(s.byKey))
	return l
}

// close forgets a lane that is empty and in no list.
func (s *lanes[T]) close(l *lane[T]) {
	delete(s.byKey, l.key)
	if s.charged+l.charge() <= spareAllowance {
		l.key, l.popsLeft = "", 0
		s.spare.pushFront(&l.inLine)
		s.charged += l.charge()
	}
	// A map never gives memory back, so it is replaced once it is mostly unused.
	// The deletions that led here pay for the copy.
	if s.peak > max(keepKeys, 8*len(s.byKey)) {
		smaller := make(map[string]*lane[T], len(s.byKey))
		maps.Copy(smaller, s.byKey)
		s.byKey, s.peak = smaller, len(smaller)
	}
}
