// Command quickstart is the README's program. It sends receipts on four workers,
// the most urgent first.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue/bounded"
	"github.com/sluice/sluice/queue/priority"
)

func main() {
	p, err := pool.New(pool.Config{
		MaxWorkers: 4,
		Queue:      bounded.New(priority.New(pool.Task.Priority), 1000), // urgent first, room for 1,000
		Overflow:   policy.Block,                                        // when full, Submit waits
	})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }() // finishes all that was accepted

	for order := range 10 {
		send := func(context.Context) error { fmt.Println("receipt", order); return nil }
		if err := p.Submit(context.Background(), send, pool.Priority(order%3)); err != nil {
			log.Print(err)
		}
	}
}
