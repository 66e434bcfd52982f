// Package list provides a doubly linked list whose nodes live inside the values
// that they link, so that joining and leaving allocate nothing. gods' lists and
// container/list allocate a node for each element.
package list

// A Node links one value into at most one list.
type Node[T any] struct {
	prev, next *Node[T]
	list       *List[T]
	value      *T
}

// A List is a sequence of values. The zero value is empty. All its operations
// but Values and All take O(1) time.
type List[T any] struct {
	front, back *Node[T]
	n           int
}

// Len returns the number of values.
func (l *List[T]) Len() int { return l.n }

// Front returns the oldest value, or nil.
func (l *List[T]) Front() *T { return l.front.get() }

// Back returns the newest value, or nil.
func (l *List[T]) Back() *T { return l.back.get() }

// Values returns a snapshot of the values, oldest first.
func (l *List[T]) Values() []*T {
	values := make([]*T, 0, l.n)
	for n := l.front; n != nil; n = n.next {
		values = append(values, n.value)
	}
	return values
}

// PushBack adds value through its node n, which is in no list.
func (l *List[T]) PushBack(n *Node[T], value *T) {
	n.prev, n.list, n.value = l.back, l, value
	if l.back == nil {
		l.front = n
	} else {
		l.back.next = n
	}
	l.back = n
	l.n++
}

// PushFront is PushBack for the other end.
func (l *List[T]) PushFront(n *Node[T], value *T) {
	n.next, n.list, n.value = l.front, l, value
	if l.front == nil {
		l.back = n
	} else {
		l.front.prev = n
	}
	l.front = n
	l.n++
}

// All yields the values, oldest first. The loop may remove the current one.
func (l *List[T]) All(yield func(*T) bool) {
	for n := l.front; n != nil; {
		next := n.next
		if !yield(n.value) {
			return
		}
		n = next
	}
}

// Listed reports whether n is in a list.
func (n *Node[T]) Listed() bool { return n.list != nil }

// Remove takes n out of its list, if it is in one.
func (n *Node[T]) Remove() {
	l := n.list
	if l == nil {
		return
	}
	if n.prev == nil {
		l.front = n.next
	} else {
		n.prev.next = n.next
	}
	if n.next == nil {
		l.back = n.prev
	} else {
		n.next.prev = n.prev
	}
	l.n--
	n.prev, n.next, n.list = nil, nil, nil
}

func (n *Node[T]) get() *T {
	if n == nil {
		return nil
	}
	return n.value
}
