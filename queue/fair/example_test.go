package fair_test

import (
	"fmt"
	"path"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/queue/fair"
	"github.com/sluice/sluice/queue/lifo"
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

// A host may have two calls running and three waiting.
func ExampleLimits() {
	q := fair.New(path.Dir, fair.Config{Limits: func(host string) fair.Limits {
		return fair.Limits{Running: 2, Queued: 3}
	}})
	fmt.Println(q.Push("slow/1"), q.Push("slow/2"), q.Push("slow/3"), q.Push("slow/4"), q.Push("quick/1"))
	for call, ok := q.Pop(); ok; call, ok = q.Pop() {
		fmt.Println(call)
	}

	q.Finish("slow/1")
	fmt.Println(q.Pop())
	// Output:
	// true true true false true
	// slow/1
	// quick/1
	// slow/2
	// slow/3 true
}

// Each host is called once an hour. Due tells the owner when to ask again.
func ExampleLimits_rate() {
	q := fair.New(path.Dir, fair.Config{Limits: func(host string) fair.Limits {
		return fair.Limits{Rate: rate.Every(time.Hour)}
	}})
	for _, page := range []string{"a/1", "a/2", "b/1"} {
		q.Push(page)
	}
	for page, ok := q.Pop(); ok; page, ok = q.Pop() {
		fmt.Println(page)
	}
	fmt.Println(q.Len(), "more in", time.Until(q.Due()).Round(time.Hour))
	// Output:
	// a/1
	// b/1
	// 1 more in 1h0m0s
}

// Fair between tenants, and newest first within each.
func ExampleOver() {
	q := fair.Over(path.Dir, fair.Config{}, func(tenant string) queue.Queue[string] { return lifo.New[string]() })
	for _, job := range []string{"ann/1", "ann/2", "ann/3", "bob/1", "bob/2"} {
		q.Push(job)
	}

	var order []string
	for job, ok := q.Pop(); ok; job, ok = q.Pop() {
		order = append(order, job)
	}
	fmt.Println(order)
	// Output: [ann/3 bob/2 ann/2 bob/1 ann/1]
}
