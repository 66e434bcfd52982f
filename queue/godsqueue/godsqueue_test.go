package godsqueue_test

import (
	"io"
	"runtime"
	"testing"
	"weak"

	"github.com/emirpasic/gods/queues"
	"github.com/emirpasic/gods/queues/arrayqueue"
	"github.com/emirpasic/gods/queues/circularbuffer"
	"github.com/emirpasic/gods/queues/linkedlistqueue"
	"github.com/emirpasic/gods/queues/priorityqueue"
	"github.com/emirpasic/gods/stacks/linkedliststack"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/queue/godsqueue"
)

func drain[T any](q *godsqueue.Queue[T]) (items []T) {
	for item, ok := q.Pop(); ok; item, ok = q.Pop() {
		items = append(items, item)
	}
	return items
}

func TestNilItemsAndEarlierValuesAreKept(t *testing.T) {
	for name, container := range map[string]queues.Queue{
		"array":           arrayqueue.New(),
		"list":            linkedlistqueue.New(),
		"buffer":          circularbuffer.New(4),
		"embedded buffer": struct{ *circularbuffer.Queue }{circularbuffer.New(4)},
	} {
		t.Run(name, func(t *testing.T) {
			container.Enqueue(nil)
			container.Enqueue(io.EOF)
			q := godsqueue.FromQueue[error](container)
			require.Equal(t, 2, q.Len())
			require.True(t, q.Push(nil))
			require.True(t, q.Push(io.ErrShortWrite))
			assert.Equal(t, []error{nil, io.EOF, nil, io.ErrShortWrite}, drain(q))
		})
	}
}

func TestStackKeepsNilItemsAndEarlierValues(t *testing.T) {
	s := linkedliststack.New()
	s.Push(1)
	q := godsqueue.FromStack[any](s)
	q.Push(nil)
	assert.Equal(t, []any{nil, 1}, drain(q))
}

func TestComparatorSeesNilItems(t *testing.T) {
	rank := map[any]int{nil: 1, io.EOF: 2, io.ErrShortWrite: 3}
	q := godsqueue.FromQueue[error](priorityqueue.NewWith(func(a, b any) int {
		require.NotZero(t, rank[a]*rank[b], "compared %v and %v", a, b)
		return rank[a] - rank[b]
	}))
	q.Push(io.ErrShortWrite)
	q.Push(nil)
	q.Push(io.EOF)
	assert.Equal(t, []error{nil, io.EOF, io.ErrShortWrite}, drain(q))
}

func TestContainerCanBeHandedOn(t *testing.T) {
	container := arrayqueue.New()
	godsqueue.FromQueue[int](container).Push(1)
	assert.Equal(t, []int{1}, drain(godsqueue.FromQueue[int](container)))
}

func TestValueOfAnotherTypePanics(t *testing.T) {
	container := linkedlistqueue.New()
	container.Enqueue("one")
	container.Enqueue(nil)
	q := godsqueue.FromQueue[int](container)
	assert.PanicsWithValue(t, "godsqueue: the container holds a value of type string, not int", func() { q.Pop() })
	assert.PanicsWithValue(t, "godsqueue: the container holds a value of type <nil>, not int", func() { q.Pop() })
}

// Three pops leave copies of the last value beyond the array's end, and a queue
// that stays shorter never overwrites them all.
func TestArrayQueueLetsGoOfPoppedItems(t *testing.T) {
	type payload [64]byte
	container := arrayqueue.New()
	var last weak.Pointer[payload]
	for range 10 {
		p := new(payload)
		container.Enqueue(p)
		last = weak.Make(p)
	}
	q := godsqueue.FromQueue[*payload](container)
	for i := range 10 {
		q.Pop()
		if i >= 3 {
			q.Push(new(payload))
		}
	}
	runtime.GC()
	assert.Nil(t, last.Value())
	assert.Equal(t, 7, q.Len())
}
