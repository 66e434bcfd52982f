package fifo_test

import (
	"fmt"

	"github.com/sluice/sluice/queue/fifo"
)

func ExampleNew() {
	q := fifo.New[string]()
	q.Push("first")
	q.Push("second")
	fmt.Println(q.Pop())
	// Output: first true
}
