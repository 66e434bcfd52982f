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
// It is a hash table with linear probing. A map would hash a key again to add it and
// to delete it, which many keys need for every item, and would never shrink.
type table[T any] struct {
	cells   []cell[T] // as many as a power of two, and at least half are free
	n       int
	spares  []*lane[T]
	charged int // for the spare lanes
}

// A cell repeats the hash, so that probing and resizing touch no other lane.
type cell[T any] struct {
	hash uint64
	lane *lane[T]
}

func (t *table[T]) mask() uint64 { return uint64(len(t.cells) - 1) }

// find returns the lane of name, or nil.
func (t *table[T]) find(name id) *lane[T] {
	for i := name.hash; ; i++ {
		c := t.cells[i&t.mask()]
		if c.lane == nil || c.hash == name.hash && c.lane.level == name.level && c.lane.key == name.key {
			return c.lane
		}
	}
}

// add returns an empty lane for name, which has none.
func (t *table[T]) add(name id) (l *lane[T]) {
	if last := len(t.spares) - 1; last >= 0 {
		l, t.spares[last] = t.spares[last], nil
		t.spares = t.spares[:last]
		t.charged -= laneCharge + l.items.Cap()
	} else {
		l = new(lane[T])
	}
	l.id = name
	t.insert(cell[T]{name.hash, l})
	if t.n++; 2*t.n > len(t.cells) || len(t.cells) < keepLanes && 8*t.n > len(t.cells) {
		t.resize(2 * len(t.cells)) // a small table can afford to collide less
	}
	return l
}

func (t *table[T]) insert(c cell[T]) {
	i := c.hash
	for t.cells[i&t.mask()].lane != nil {
		i++
	}
	t.cells[i&t.mask()] = c
}

// delete forgets a lane that is empty, and in no list or heap.
func (t *table[T]) delete(l *lane[T]) {
	mask := t.mask()
	gap := l.hash & mask
	for t.cells[gap].lane != l {
		gap = (gap + 1) & mask
	}
	// A later cell moves into the gap if a search for it would pass the gap.
	for i := (gap + 1) & mask; t.cells[i].lane != nil; i = (i + 1) & mask {
		if (i-t.cells[i].hash)&mask >= (i-gap)&mask {
			t.cells[gap], gap = t.cells[i], i
		}
	}
	t.cells[gap] = cell[T]{}
	if charged := t.charged + laneCharge + l.items.Cap(); charged <= spareAllowance {
		l.key, l.inner = "", nil
		t.spares, t.charged = append(t.spares, l), charged
	}
	if t.n--; len(t.cells) > max(keepLanes, 16*t.n) {
		t.resize(len(t.cells) / 4)
	}
}

func (t *table[T]) resize(size int) {
	old := t.cells
	t.cells = make([]cell[T], size)
	for _, c := range old {
		if c.lane != nil {
			t.insert(c)
		}
	}
}

// all yields the lanes in no particular order.
func (t *table[T]) all(yield func(*lane[T]) bool) {
	for _, c := range t.cells {
		if c.lane != nil && !yield(c.lane) {
			return
		}
	}
}
