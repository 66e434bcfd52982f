package queuetest_test

import (
	"testing"

	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/queue/queuetest"
)

// A stack is a whole custom strategy.
type stack[T any] struct{ items []T }

func (s *stack[T]) Push(item T) bool {
	s.items = append(s.items, item)
	return true
}

func (s *stack[T]) Pop() (item T, ok bool) {
	last := len(s.items) - 1
	if last < 0 {
		return item, false
	}
	item, s.items[last] = s.items[last], item // the slice must not keep it alive
	s.items = s.items[:last]
	return item, true
}

func (s *stack[T]) Len() int { return len(s.items) }

// testStack is the stack's whole test. In a file of your own, call it TestStack.
func testStack(t *testing.T) {
	queuetest.Check(t, queuetest.Config[*queuetest.Item]{
		New:    func() queue.Queue[*queuetest.Item] { return new(stack[*queuetest.Item]) },
		Before: func(a, b *queuetest.Item) bool { return a.Seq > b.Seq },
	})
}

func Example() {
	var t *testing.T // from go test
	t.Run("stack", testStack)
}
