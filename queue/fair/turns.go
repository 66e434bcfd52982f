package fair

// turns is the weighted round robin under both queues. They differ in when a
// lane rejoins the line after a pop: at once, or when its item is finished.
type turns[T any] struct {
	key    func(T) string
	weight func(string) int // may be nil
	lanes  lanes[T]
	line   list[T] // holds no empty lane
	n      int     // items in all lanes
}

func newTurns[T any](key func(T) string, config Config) turns[T] {
	if key == nil {
		panic("fair: key function is nil")
	}
	return turns[T]{key: key, weight: config.Weight, lanes: lanes[T]{byKey: map[string]*lane[T]{}}}
}

// push adds item to its key's lane, and returns the lane.
func (t *turns[T]) push(item T) *lane[T] {
	key := t.key(item)
	l := t.lanes.find(key)
	if l == nil {
		l = t.lanes.open(key)
		t.line.pushBack(&l.inLine)
	}
	l.items.PushBack(item)
	t.n++
	return l
}

// pop takes the first lane out of the line, and the oldest item out of that
// lane. The lane is nil if the line is empty.
func (t *turns[T]) pop() (item T, l *lane[T]) {
	if l = t.line.front(); l == nil {
		return item, nil
	}
	if l.popsLeft > 0 {
		l.popsLeft--
	} else if t.weight != nil {
		l.popsLeft = max(1, t.weight(l.key)) - 1
	}
	t.line.remove(&l.inLine)
	item, _ = l.items.PopFront()
	t.n--
	return item, l
}

// rejoin takes back a lane that pop returned.
func (t *turns[T]) rejoin(l *lane[T]) {
	switch {
	case l.items.Len() == 0:
		t.lanes.close(l)
	case l.popsLeft > 0:
		t.line.pushFront(&l.inLine)
	default:
		t.line.pushBack(&l.inLine)
	}
}

// removeFrom removes the items of l for which remove returns true.
func (t *turns[T]) removeFrom(l *lane[T], remove func(T) bool) {
	size := l.items.Len()
	l.items.RemoveFunc(remove)
	t.n -= size - l.items.Len()
}

// dropIfEmpty is called after items have left a lane that stands in the line.
func (t *turns[T]) dropIfEmpty(l *lane[T]) {
	if l.items.Len() == 0 {
		t.line.remove(&l.inLine)
		t.lanes.close(l)
	}
}
