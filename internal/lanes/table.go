package lanes

import (
	"hash/maphash"

	"github.com/sluice/sluice/internal/ring"
)

const (
	// keepLanes is the size below which a table or a heap is not worth shrinking.
	keepLanes = 1024

	// Spare lanes share an allowance, counted in places for items. Each lane is
	// charged a few more for itself.
	spareAllowance = 2 * ring.Keep
	laneCharge     = 16
)

// Keys may come from outsiders, who must not be able to choose collisions.
var seed = maphash.MakeSeed()

// An id names a lane, by its key or by its priority.
type id struct {
	hash  uint64
	key   string
	level int
}

// A table finds the lane of an id, and owns the lanes' memory. A few closed lanes
// are kept, without their keys, so that keys come and go without allocating.
//
// It is a hash table chained through the lanes. A map would hash a key again to add
// it and to delete it, which many keys need for every item, and would never shrink.
type table[T any] struct {
	chains  []*lane[T] // as many as a power of two
	n       int
	spare   *lane[T]
	charged int // for the spare lanes
}

func (t *table[T]) chain(hash uint64) **lane[T] { return &t.chains[hash&uint64(len(t.chains)-1)] }

// find returns the lane of name, or nil.
func (t *table[T]) find(name id) *lane[T] {
	l := *t.chain(name.hash)
	for l != nil && (l.hash != name.hash || l.level != name.level || l.key != name.key) {
		l = l.next
	}
	return l
}

// add returns an empty lane for name, which has none.
func (t *table[T]) add(name id) *lane[T] {
	l := t.spare
	if l != nil {
		t.spare = l.next
		t.charged -= laneCharge + l.items.Cap()
	} else {
		l = new(lane[T])
	}
	l.id = name
	t.link(l)
	if t.n++; 2*t.n > len(t.chains) {
		t.resize(2 * len(t.chains))
	}
	return l
}

func (t *table[T]) link(l *lane[T]) {
	chain := t.chain(l.hash)
	l.next, *chain = *chain, l
}

// delete forgets a lane that is empty, and in no list or heap.
func (t *table[T]) delete(l *lane[T]) {
	link := t.chain(l.hash)
	for *link != l {
		link = &(*link).next
	}
	*link = l.next
	if charged := t.charged + laneCharge + l.items.Cap(); charged <= spareAllowance {
		l.key, l.inner = "", nil
		l.next, t.spare, t.charged = t.spare, l, charged
	}
	if t.n--; len(t.chains) > max(keepLanes, 16*t.n) {
		t.resize(len(t.chains) / 4)
	}
}

func (t *table[T]) resize(size int) {
	old := *t
	t.chains = make([]*lane[T], size)
	for l := range old.all {
		t.link(l)
	}
}

// all yields the lanes in no particular order.
func (t *table[T]) all(yield func(*lane[T]) bool) {
	for _, l := range t.chains {
		for l != nil {
			next := l.next
			if !yield(l) {
				return
			}
			l = next
		}
	}
}
