package pool_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"strconv"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue/fair"
	"github.com/sluice/sluice/queue/fifo"
	"github.com/sluice/sluice/queue/priority"
)

// This pool has one worker and room for three waiting tasks. It runs the most
// urgent first, and refuses what does not fit.
func Example() {
	p, err := pool.New(pool.Config{
		MaxWorkers: 1,
		Capacity:   3,
		Overflow:   policy.Reject,
	})
	if err != nil {
		log.Fatal(err)
	}

	p.Pause() // so that the tasks meet in the queue
	for rank, mail := range []string{"newsletter", "receipt", "password reset", "survey"} {
		err := p.Submit(context.Background(), func(context.Context) error {
			fmt.Println("sent the", mail)
			return nil
		}, pool.Priority(rank))
		if errors.Is(err, pool.ErrFull) {
			fmt.Println("no room for the", mail)
		}
	}
	if err := p.Close(); err != nil { // resumes, and finishes what was accepted
		log.Fatal(err)
	}
	// Output:
	// no room for the survey
	// sent the password reset
	// sent the receipt
	// sent the newsletter
}

// A task may wait for tasks that it submits, even on one worker, if it passes on
// its own context.
func Example_nesting() {
	p, err := pool.New(pool.Config{MaxWorkers: 1})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	var sum func(ctx context.Context, numbers []int) (int, error)
	sum = func(ctx context.Context, numbers []int) (int, error) {
		if len(numbers) == 1 {
			return numbers[0], nil
		}
		half := len(numbers) / 2
		left := pool.Async(ctx, p, func(ctx context.Context) (int, error) { return sum(ctx, numbers[:half]) })
		b, errB := sum(ctx, numbers[half:])
		a, errA := left.Wait(ctx)
		return a + b, errors.Join(errA, errB)
	}
	fmt.Println(sum(context.Background(), []int{1, 2, 3, 4, 5, 6, 7, 8}))
	// Output: 36 <nil>
}

// Capacity bounds any queue. When this one is full, the oldest reading gives way.
func ExampleConfig_capacity() {
	p, err := pool.New(pool.Config{
		MaxWorkers: 1,
		Queue:      fifo.New[pool.Task](),
		Capacity:   2,
		Overflow:   policy.Evict,
		OnError:    func(task pool.Task, _ error) { fmt.Println("lost", task.Value()) },
	})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	p.Pause()
	for _, reading := range []string{"19 °C", "20 °C", "21 °C"} {
		if err := p.Submit(context.Background(), say("stored "+reading), pool.Value(reading)); err != nil {
			log.Fatal(err)
		}
	}
	p.Resume()
	// Output:
	// lost 19 °C
	// stored 20 °C
	// stored 21 °C
}

func ExamplePool_Submit() {
	p, err := pool.New(pool.Config{
		OnError: func(task pool.Task, err error) { fmt.Println(task.Key(), "failed:", err) },
	})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	request, hangUp := context.WithCancel(context.Background())
	err = p.Submit(request, func(ctx context.Context) error {
		<-request.Done()
		fmt.Println("the request is over; the task's context says", ctx.Err())
		return errors.New("mailbox is full")
	}, pool.Key("receipt"))
	if err != nil {
		log.Fatal(err)
	}
	hangUp()
	// Output:
	// the request is over; the task's context says <nil>
	// receipt failed: mailbox is full
}

func ExamplePool_TrySubmit() {
	p, err := pool.New(pool.Config{MaxWorkers: 1, Capacity: 1})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	release := make(chan struct{})
	defer close(release)
	for range 3 { // one runs, one waits, and one is too many
		fmt.Println(p.TrySubmit(context.Background(), func(context.Context) error {
			<-release
			return nil
		}))
	}
	// Output:
	// <nil>
	// <nil>
	// pool: queue is full
}

func ExamplePool_Do() {
	p, err := pool.New(pool.Config{MaxWorkers: 4})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	var port int
	err = p.Do(context.Background(), func(context.Context) (err error) {
		port, err = strconv.Atoi("8080")
		return err
	})
	fmt.Println(port, err)
	// Output: 8080 <nil>
}

func ExampleAsync() {
	p, err := pool.New(pool.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	ctx := context.Background()
	name := pool.Async(ctx, p, func(context.Context) (string, error) { return "gate", nil })
	width := pool.Async(ctx, p, func(context.Context) (int, error) { return 12, nil })
	fmt.Println(name.Wait(ctx))
	fmt.Println(width.Wait(ctx))
	// Output:
	// gate <nil>
	// 12 <nil>
}

func ExampleFuture_Cancel() {
	p, err := pool.New(pool.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	p.Pause()
	ctx := context.Background()
	report := pool.Async(ctx, p, func(context.Context) (string, error) { return "never built", nil })
	report.Cancel()
	_, err = report.Wait(ctx)
	fmt.Println(errors.Is(err, context.Canceled), errors.Is(err, pool.ErrNotRun))
	// Output: true true
}

func ExampleDetach() {
	p, err := pool.New(pool.Config{MaxWorkers: 1})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	idle := make(chan error)
	err = p.Submit(context.Background(), func(ctx context.Context) error {
		fmt.Println("the task:", p.Wait(ctx))
		go func() { idle <- p.Wait(pool.Detach(ctx)) }()
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("a goroutine beside it:", <-idle)
	// Output:
	// the task: pool: deadlock: a task cannot wait for its own pool to finish
	// a goroutine beside it: <nil>
}

func ExamplePriority() {
	p, err := pool.New(pool.Config{MaxWorkers: 1})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	ctx := context.Background()
	p.Pause()
	if err := p.Submit(ctx, say("tidy up"), pool.Priority(-1)); err != nil {
		log.Fatal(err)
	}
	if err := p.Submit(ctx, say("routine")); err != nil {
		log.Fatal(err)
	}
	if err := p.Submit(ctx, say("alarm"), pool.Priority(10)); err != nil {
		log.Fatal(err)
	}
	p.Resume()
	// Output:
	// alarm
	// routine
	// tidy up
}

func ExampleKey() {
	p, err := pool.New(pool.Config{MaxWorkers: 1, Queue: fair.New(pool.Task.Key, fair.Config{})})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	p.Pause()
	for _, tenant := range []string{"busy", "busy", "busy", "quiet"} {
		if err := p.Submit(context.Background(), say(tenant), pool.Key(tenant)); err != nil {
			log.Fatal(err)
		}
	}
	p.Resume()
	// Output:
	// busy
	// quiet
	// busy
	// busy
}

func ExampleValue() {
	smallestFirst := func(a, b pool.Task) int { return cmp.Compare(a.Value().(float64), b.Value().(float64)) }
	p, err := pool.New(pool.Config{MaxWorkers: 1, Queue: priority.NewFunc(smallestFirst)})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	p.Pause()
	for _, size := range []float64{2.5, 40, 0.1} {
		if err := p.Submit(context.Background(), say(fmt.Sprint(size, " MB")), pool.Value(size)); err != nil {
			log.Fatal(err)
		}
	}
	p.Resume()
	// Output:
	// 0.1 MB
	// 2.5 MB
	// 40 MB
}

func ExamplePool_Resize() {
	p, err := pool.New(pool.Config{MaxWorkers: 1})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	release := make(chan struct{})
	defer close(release)
	for range 5 {
		err = p.Submit(context.Background(), func(context.Context) error {
			<-release
			return nil
		})
		if err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println(p.Stats().Running, "running")
	if err := p.Resize(3); err != nil {
		log.Fatal(err)
	}
	fmt.Println(p.Stats().Running, "running")
	// Output:
	// 1 running
	// 3 running
}

func ExamplePool_Pause() {
	p, err := pool.New(pool.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	p.Pause()
	if err := p.Submit(context.Background(), say("ran")); err != nil {
		log.Fatal(err)
	}
	fmt.Println(p.Stats().Queued, "queued")
	p.Resume()
	// Output:
	// 1 queued
	// ran
}

func ExamplePanicError() {
	p, err := pool.New(pool.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	err = p.Do(context.Background(), func(context.Context) error { panic("out of range") })
	if panicked, ok := errors.AsType[*pool.PanicError](err); ok {
		fmt.Println(panicked.Value)
	}
	// Output: out of range
}

// A queue of tasks can be tried out with no pool.
func ExampleNewTask() {
	q := priority.New(pool.Task.Priority)
	q.Push(pool.NewTask(say("later"), pool.Key("report")))
	q.Push(pool.NewTask(say("now"), pool.Key("alarm"), pool.Priority(5)))

	first, _ := q.Pop()
	fmt.Println(first.Key(), first.Priority())
	// Output: alarm 5
}

// say returns a task that prints text.
func say(text string) pool.Func {
	return func(context.Context) error {
		_, err := fmt.Println(text)
		return err
	}
}
