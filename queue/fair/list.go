package fair

// A link is a lane's place in one list.
type link[T any] struct {
	prev, next *link[T]
	lane       *lane[T]
}

// A list is a circular, doubly linked list of lanes. The zero value is empty.
// Unlike in container/list, the links are part of the lanes, so that a move from
// one list to another allocates nothing.
type list[T any] struct{ first *link[T] }

// front returns the first lane, or nil.
func (s *list[T]) front() *lane[T] {
	if s.first == nil {
		return nil
	}
	return s.first.lane
}

func (s *list[T]) pushBack(k *link[T]) {
	if s.first == nil {
		s.first, k.prev, k.next = k, k, k
		return
	}
	k.prev, k.next = s.first.prev, s.first
	k.prev.next, k.next.prev = k, k
}

func (s *list[T]) pushFront(k *link[T]) {
	s.pushBack(k)
	s.first = k
}

func (s *list[T]) remove(k *link[T]) {
	switch {
	case k.next == k:
		s.first = nil
	case s.first == k:
		s.first = k.next
	}
	k.prev.next, k.next.prev = k.next, k.prev
	k.prev, k.next = nil, nil
}

// all yields the lanes from the front. The loop may remove the current one.
func (s *list[T]) all(yield func(*lane[T]) bool) {
	if s.first == nil {
		return
	}
	for k, last := s.first, s.first.prev; ; {
		next := k.next
		if !yield(k.lane) || k == last {
			return
		}
		k = next
	}
}
