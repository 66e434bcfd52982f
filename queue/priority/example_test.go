package priority_test

import (
	"fmt"
	"time"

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
