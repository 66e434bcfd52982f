package pool_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/sluice/sluice/pool"
)

func ExamplePool_Wait() {
	p, err := pool.New(pool.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	ctx := context.Background()
	for _, stage := range []string{"compile", "link"} {
		if err := p.Submit(ctx, say(stage)); err != nil {
			log.Fatal(err)
		}
		if err := p.Wait(ctx); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println(p.Stats().Succeeded, "succeeded")
	// Output:
	// compile
	// link
	// 2 succeeded
}

// Give the tasks a grace period, and then cancel those that remain.
func ExamplePool_Shutdown() {
	p, err := pool.New(pool.Config{})
	if err != nil {
		log.Fatal(err)
	}
	err = p.Submit(context.Background(), func(ctx context.Context) error {
		<-ctx.Done()
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}

	grace, cancel := context.WithTimeout(context.Background(), time.Millisecond)
	defer cancel()
	if err := p.Shutdown(grace); err != nil {
		fmt.Println("still draining:", err)
		p.Abort()
	}
	fmt.Println(p.Close())
	fmt.Println(p.Submit(context.Background(), say("too late")))
	// Output:
	// still draining: pool: tasks are left (1 running, 0 queued): context deadline exceeded
	// <nil>
	// pool: closed
}

func ExamplePool_Abort() {
	p, err := pool.New(pool.Config{MaxWorkers: 1})
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()

	var cause error
	for _, page := range []string{"index", "about", "contact"} {
		err = p.Submit(ctx, func(ctx context.Context) error {
			<-ctx.Done()
			cause = context.Cause(ctx)
			return nil
		}, pool.Value(page))
		if err != nil {
			log.Fatal(err)
		}
	}
	for _, task := range p.Abort() {
		fmt.Println("never started:", task.Value())
	}
	if err := p.Shutdown(ctx); err != nil { // waits for the one that did
		log.Fatal(err)
	}
	fmt.Println(cause)
	// Output:
	// never started: about
	// never started: contact
	// pool: aborted
}

// Stop is a checkpoint: another pool can go on with the tasks that it returns.
func ExamplePool_Stop() {
	p, err := pool.New(pool.Config{})
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	p.Pause()
	for rank, page := range []string{"about", "index"} {
		if err := p.Submit(ctx, say("fetched "+page), pool.Priority(rank)); err != nil {
			log.Fatal(err)
		}
	}
	left, err := p.Stop(ctx)
	fmt.Println(len(left), "left:", err)

	next, err := pool.New(pool.Config{MaxWorkers: 1})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = next.Close() }()
	for _, task := range left {
		if err := next.Submit(task.Context(), task.Func(), task.Options()...); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// 2 left: <nil>
	// fetched index
	// fetched about
}

// A task that would run for ever can end when its pool is closing.
func ExamplePool_Closing() {
	p, err := pool.New(pool.Config{})
	if err != nil {
		log.Fatal(err)
	}
	err = p.Submit(context.Background(), func(context.Context) error {
		for {
			select {
			case <-time.After(time.Hour):
				fmt.Println("hourly flush")
			case <-p.Closing():
				fmt.Println("last flush")
				return nil
			}
		}
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(p.Close())
	// Output:
	// last flush
	// <nil>
}
