package policy_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue/bounded"
	"github.com/sluice/sluice/queue/fifo"
)

// When the queue is full, an urgent task takes the oldest one's place, and any
// other is refused.
func ExampleFunc() {
	p, err := pool.New(pool.Config{
		Queue: bounded.New(fifo.New[pool.Task](), 1),
		Overflow: policy.Func(func(o policy.Overflow) policy.Action {
			if o.Priority > 0 {
				return policy.Evict
			}
			return policy.Reject
		}),
		OnError: func(task pool.Task, err error) { fmt.Println(task.Key(), "dropped:", err) },
	})
	if err != nil {
		log.Fatal(err)
	}
	submit := func(name string, priority int) {
		err := p.Submit(context.Background(), func(context.Context) error {
			fmt.Println(name, "ran")
			return nil
		}, pool.Key(name), pool.Priority(priority))
		if err != nil {
			fmt.Println(name, "refused:", err)
		}
	}

	p.Pause() // so that the queue fills
	submit("report", 0)
	submit("survey", 0)
	submit("alarm", 1)
	if err := p.Close(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// survey refused: pool: queue is full
	// report dropped: pool: task evicted from the queue
	// alarm ran
}
