package godsqueue_test

import (
	"fmt"

	"github.com/emirpasic/gods/queues/circularbuffer"
	"github.com/emirpasic/gods/stacks/arraystack"

	"github.com/sluice/sluice/queue/godsqueue"
)

// A full circular buffer refuses, where on its own it would overwrite.
func ExampleFromQueue() {
	q := godsqueue.FromQueue[string](circularbuffer.New(2))
	fmt.Println(q.Push("a"), q.Push("b"), q.Push("c"))
	fmt.Println(q.Pop())
	// Output:
	// true true false
	// a true
}

func ExampleFromStack() {
	q := godsqueue.FromStack[int](arraystack.New())
	q.Push(1)
	q.Push(2)
	fmt.Println(q.Pop())
	// Output: 2 true
}
