package priority_test

import (
	"fmt"
	"time"

	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/queue/fair"
	"github.com/sluice/sluice/queue/priority"
)

func ExampleNew() {
	type mail struct {
		subject string
		urgency int
	}
	q := priority.New(func(m mail) int { return m.urgency })
	q.Push(mail{"newsletter", 0})
	q.Push(mail{"password reset", 9})
	q.Push(mail{"survey", 0})

	for m, ok := q.Pop(); ok; m, ok = q.Pop() {
		fmt.Println(m.subject)
	}
	// Output:
	// password reset
	// newsletter
	// survey
}

// Earliest deadline first.
func ExampleNewFunc() {
	noon := time.Date(2030, time.May, 1, 12, 0, 0, 0, time.UTC)
	q := priority.NewFunc(time.Time.Compare)
	q.Push(noon)
	q.Push(noon.Add(-time.Hour))

	deadline, _ := q.Pop()
	fmt.Println(deadline.Format(time.Kitchen))
	// Output: 11:00AM
}

// Paid before free, and fair between the tenants within each.
func ExampleOver() {
	type job struct {
		tenant string
		plan   int
	}
	q := priority.Over(func(j job) int { return j.plan }, func(plan int) queue.Queue[job] {
		return fair.New(func(j job) string { return j.tenant }, fair.Config{})
	})
	const free, paid = 0, 1
	for _, j := range []job{{"eve", free}, {"ann", paid}, {"ann", paid}, {"bob", paid}} {
		q.Push(j)
	}

	for j, ok := q.Pop(); ok; j, ok = q.Pop() {
		fmt.Println(j.tenant)
		q.Finish(j)
	}
	// Output:
	// ann
	// bob
	// ann
	// eve
}
