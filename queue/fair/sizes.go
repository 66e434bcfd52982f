package fair

import "github.com/sluice/sluice/internal/ring"

// sizes groups the lanes by their number of items, to find the largest. A heap
// would make every Push and Pop logarithmic in the number of keys; here they
// move one lane to the neighbouring group.
type sizes[T any] struct {
	// Group i lists the lanes that hold i+1 items, the latest to come first. The
	// last group is not empty.
	groups ring.Ring[list[T]]
}

// move regroups a lane that used to hold was items, and has grown by at most one.
func (s *sizes[T]) move(l *lane[T], was int) {
	size := l.items.Len()
	if size == was {
		return
	}
	if was > 0 {
		s.groups.At(was - 1).remove(&l.inSizes)
	}
	if size > s.groups.Len() {
		s.groups.PushBack(list[T]{})
	}
	if size > 0 {
		s.groups.At(size - 1).pushFront(&l.inSizes)
	}
	for s.groups.Len() > 0 && s.largest() == nil {
		s.groups.PopBack()
	}
}

// largest returns a lane that holds most items, or nil.
func (s *sizes[T]) largest() *lane[T] {
	if s.groups.Len() == 0 {
		return nil
	}
	return s.groups.At(s.groups.Len() - 1).front()
}
