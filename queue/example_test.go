package queue_test

import (
	"fmt"

	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/queue/bounded"
	"github.com/sluice/sluice/queue/fifo"
)

// A bounded queue has no Evict of its own, but the queue inside it does.
func ExampleAs() {
	var q queue.Queue[string] = bounded.New(fifo.New[string](), 1)
	q.Push("old")

	if evicter, ok := queue.As[queue.Evicter[string]](q); ok {
		fmt.Println(evicter.Evict("new"))
	}
	_, sheds := queue.As[queue.Shedder[string]](q)
	fmt.Println(sheds)
	// Output:
	// old true
	// false
}
