package pool_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/sluice/sluice/pool"
)

func ExampleStartBy() {
	p, err := pool.New(pool.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	p.Pause() // no worker will come in time
	fmt.Println(p.Do(context.Background(), say("too late"), pool.StartBy(time.Now().Add(time.Millisecond))))
	// Output: pool: task not started in time
}

func ExampleTimeout() {
	p, err := pool.New(pool.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	fmt.Println(p.Do(context.Background(), func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	}, pool.Timeout(time.Millisecond)))
	// Output: context deadline exceeded
}

// The reminder waits in the queue, and leaves the only worker free.
func ExampleStartAt() {
	p, err := pool.New(pool.Config{MaxWorkers: 1})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	ctx := context.Background()
	if err := p.Submit(ctx, say("reminder"), pool.StartAt(time.Now().Add(24*time.Hour))); err != nil {
		log.Fatal(err)
	}
	if err := p.Do(ctx, say("welcome")); err != nil {
		log.Fatal(err)
	}
	fmt.Println(p.Stats().Delayed, "delayed")
	p.Abort() // Close alone would wait for the reminder
	// Output:
	// welcome
	// 1 delayed
}

// Only some errors are worth another attempt.
func ExampleRetry() {
	p, err := pool.New(pool.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	errBusy := errors.New("server is busy")
	whileBusy := pool.Retry(func(attempt int, err error) (time.Duration, bool) {
		fmt.Println("attempt", attempt, "failed:", err)
		return time.Millisecond, errors.Is(err, errBusy)
	})
	replies := []error{errBusy, errors.New("no such user")}
	fmt.Println(p.Do(context.Background(), func(context.Context) (reply error) {
		reply, replies = replies[0], replies[1:]
		return reply
	}, whileBusy))
	// Output:
	// attempt 1 failed: server is busy
	// attempt 2 failed: no such user
	// no such user
}

func ExampleBackoff() {
	p, err := pool.New(pool.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	calls := 0
	err = p.Do(context.Background(), func(context.Context) error {
		calls++
		return errors.New("connection refused")
	}, pool.Retry(pool.Backoff(4, time.Millisecond, time.Second))) // waits up to 1, 2 and 4 ms
	fmt.Println(calls, "calls:", err)
	// Output: 4 calls: connection refused
}

// Each attempt asks another replica.
func ExampleAttempt() {
	p, err := pool.New(pool.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	replicas := []string{"east", "west", "north"}
	fmt.Println(p.Do(context.Background(), func(ctx context.Context) error {
		number, _ := pool.Attempt(ctx)
		replica := replicas[number-1]
		fmt.Println("asking", replica)
		if replica == "east" {
			return errors.New("unreachable")
		}
		return nil
	}, pool.Retry(pool.Backoff(len(replicas), 0, 0))))
	// Output:
	// asking east
	// asking west
	// <nil>
}

// A document that changes three times before its turn is indexed once.
func ExampleUnique() {
	p, err := pool.New(pool.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	p.Pause()
	for _, version := range []string{"draft", "revision", "final text"} {
		if err := p.Submit(context.Background(), say("indexed the "+version), pool.Unique("report.txt")); err != nil {
			log.Fatal(err)
		}
	}
	p.Resume()
	// Output: indexed the final text
}
