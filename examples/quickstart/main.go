// Command quickstart is the README's program. One tenant floods a pool with slow
// calls, and another is served at once all the same.
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue/fair"
)

func main() {
	ctx := context.Background()
	limits := func(string) fair.Limits { return fair.Limits{Running: 6} } // no tenant gets all 8 workers
	p, err := pool.New(pool.Config{
		MaxWorkers: 8,
		Capacity:   1000,
		Queue:      fair.New(pool.Task.Key, fair.Config{Limits: limits}),
	})
	check(err)

	slow := func(context.Context) error { time.Sleep(time.Second); return nil }
	for range 100 {
		check(p.Submit(ctx, slow, pool.Key("noisy")))
	}
	greet := func(context.Context) error { fmt.Println("served at once"); return nil }
	check(p.Do(ctx, greet, pool.Key("quiet"))) // first come, first served would take 12 s

	left, err := p.Stop(ctx) // lets the 6 running tasks end, and returns the other 94
	check(err)
	fmt.Println(len(left), "tasks left for the next run")
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
