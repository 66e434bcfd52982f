package lifo_test

import (
	"fmt"

	"github.com/sluice/sluice/queue/lifo"
)

func ExampleNew() {
	q := lifo.New[string]()
	q.Push("first")
	q.Push("second")
	fmt.Println(q.Pop())
	// Output: second true
}
