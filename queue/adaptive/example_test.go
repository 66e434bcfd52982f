package adaptive_test

import (
	"fmt"
	"time"

	"github.com/sluice/sluice/queue/adaptive"
)

// An owner sheds before each Pop, as a pool does. While it keeps up, there is
// nothing to shed and the oldest item leaves first.
func ExampleNew() {
	q := adaptive.New[string](adaptive.Config{Target: time.Second, Interval: time.Minute})
	q.Push("first")
	q.Push("second")

	for q.Len() > 0 {
		if request, stale := q.Shed(); stale {
			fmt.Println("give up on", request)
			continue
		}
		request, _ := q.Pop()
		fmt.Println("serve", request)
	}
	// Output:
	// serve first
	// serve second
}
