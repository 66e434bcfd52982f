package fair_test

import (
	"fmt"
	"path"

	"github.com/sluice/sluice/queue/fair"
)

// A tenant that comes late does not wait behind another's whole backlog.
func ExampleNew() {
	weights := map[string]int{"paid": 2}
	q := fair.New(path.Dir, fair.Config{Weight: func(tenant string) int { return weights[tenant] }})
	for _, job := range []string{"free/1", "free/2", "free/3", "paid/1", "paid/2", "paid/3"} {
		q.Push(job)
	}

	var order []string
	for job, ok := q.Pop(); ok; job, ok = q.Pop() {
		order = append(order, job)
	}
	fmt.Println(order)
	// Output: [free/1 paid/1 paid/2 free/2 paid/3 free/3]
}

// Each account's events run in order, and one at a time.
func ExampleNewSerial() {
	q := fair.NewSerial(path.Dir, fair.Config{})
	q.Push("ann/deposit")
	q.Push("ann/withdraw")
	q.Push("bob/deposit")

	fmt.Println(q.Pop())
	fmt.Println(q.Pop())
	_, ok := q.Pop()
	fmt.Println("another may start:", ok)

	q.Finish("ann/deposit")
	fmt.Println(q.Pop())
	// Output:
	// ann/deposit true
	// bob/deposit true
	// another may start: false
	// ann/withdraw true
}
