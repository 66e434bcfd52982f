package pool_test

import (
	"context"
	"fmt"
	"log"
	"strconv"

	"github.com/sluice/sluice/pool"
)

func ExampleConfig_onDone() {
	p, err := pool.New(pool.Config{
		OnDone: func(r pool.Report) { fmt.Printf("%s: started=%v err=%v\n", r.Task.Key(), r.Started, r.Err) },
	})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	ctx := context.Background()
	if err := p.Do(ctx, func(context.Context) error { return nil }, pool.Key("backup")); err != nil {
		log.Fatal(err)
	}
	p.Pause()
	if err := p.Submit(ctx, say("never runs"), pool.Key("restore")); err != nil {
		log.Fatal(err)
	}
	p.Abort()
	// Output:
	// backup: started=true err=<nil>
	// restore: started=false err=pool: task not run: pool: aborted
}

func ExampleConfig_wrap() {
	p, err := pool.New(pool.Config{
		Wrap: func(ctx context.Context, task pool.Task, next pool.Func) error {
			fmt.Println("begin", task.Key())
			defer fmt.Println("end", task.Key())
			return next(ctx)
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	if err := p.Do(context.Background(), say("copying"), pool.Key("backup")); err != nil {
		log.Fatal(err)
	}
	// Output:
	// begin backup
	// copying
	// end backup
}

// A message is acknowledged, or handed back, once its task has ended in whatever way.
func ExampleNotify() {
	p, err := pool.New(pool.Config{MaxWorkers: 1})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	for _, message := range []string{"42", "forty-two"} {
		handle := func(context.Context) error {
			_, err := strconv.Atoi(message)
			return err
		}
		settle := func(r pool.Report) {
			if r.Err != nil {
				fmt.Println("handed back", message)
			} else {
				fmt.Println("acknowledged", message)
			}
		}
		if err := p.Submit(context.Background(), handle, pool.Notify(settle)); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// acknowledged 42
	// handed back forty-two
}

// Code deep inside a task can learn whose task it is.
func ExampleCurrent() {
	p, err := pool.New(pool.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	logLine := func(ctx context.Context, text string) {
		if task, ok := pool.Current(ctx); ok {
			text = task.Key() + ": " + text
		}
		fmt.Println(text)
	}
	ctx := context.Background()
	logLine(ctx, "starting")
	err = p.Do(ctx, func(ctx context.Context) error {
		logLine(ctx, "invoice sent")
		return nil
	}, pool.Key("tenant-7"))
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// starting
	// tenant-7: invoice sent
}

// Nested tasks inherit no options, but a task can pass its own on.
func ExampleTask_Options() {
	p, err := pool.New(pool.Config{
		OnDone: func(r pool.Report) { fmt.Println(r.Task.Value(), r.Task.Key(), r.Task.Priority()) },
	})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	err = p.Do(context.Background(), func(ctx context.Context) error {
		order, _ := pool.Current(ctx)
		send := func(context.Context) error { return nil }
		return p.Do(ctx, send, append(order.Options(), pool.Value("receipt"))...)
	}, pool.Value("order"), pool.Key("tenant-7"), pool.Priority(2))
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// receipt tenant-7 2
	// order tenant-7 2
}

// A snapshot tells who has the workers of a pool that is stuck, and who waits for them.
func ExamplePool_Snapshot() {
	p, err := pool.New(pool.Config{MaxWorkers: 1})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	release := make(chan struct{})
	defer close(release)
	hang := func(context.Context) error {
		<-release
		return nil
	}
	for _, host := range []string{"slow", "slow", "slow", "quick"} {
		if err := p.Submit(context.Background(), hang, pool.Key(host)); err != nil {
			log.Fatal(err)
		}
	}

	s := p.Snapshot()
	fmt.Println("running longest:", s.Started[0].Task.Key())
	for _, k := range s.Keys {
		fmt.Printf("%s: %d running, %d queued\n", k.Key, k.Running, k.Queued)
	}
	// Output:
	// running longest: slow
	// slow: 1 running, 2 queued
	// quick: 0 running, 1 queued
}
