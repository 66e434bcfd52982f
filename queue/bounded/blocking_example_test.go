package bounded_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sluice/sluice/queue/bounded"
	"github.com/sluice/sluice/queue/priority"
)

// A blocking queue is like a channel, but with an order of your choice.
func ExampleNewBlocking() {
	ctx := context.Background()
	longestFirst := priority.New(func(word string) int { return len(word) })
	q := bounded.NewBlocking(longestFirst, 3)

	for _, word := range []string{"weir", "reservoir", "sluice"} {
		if err := q.Put(ctx, word); err != nil {
			log.Fatal(err)
		}
	}
	q.Close()

	for {
		word, err := q.Take(ctx)
		if err != nil {
			fmt.Println(err)
			break
		}
		fmt.Println(word)
	}
	// Output:
	// reservoir
	// sluice
	// weir
	// bounded: queue is closed
}
