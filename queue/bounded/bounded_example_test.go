package bounded_test

import (
	"fmt"

	"github.com/sluice/sluice/queue/bounded"
	"github.com/sluice/sluice/queue/lifo"
)

func ExampleNew() {
	q := bounded.New(lifo.New[string](), 2)
	fmt.Println(q.Push("a"), q.Push("b"), q.Push("c"))
	fmt.Println(q.Pop())
	// Output:
	// true true false
	// b true
}
