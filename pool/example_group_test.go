package pool_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/pool"
)

func ExampleGroup() {
	p, err := pool.New(pool.Config{MaxWorkers: 2})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	ctx := context.Background()
	g := p.Group(ctx)
	// An error from Go fails the group, so Wait reports it too.
	_ = g.Go(ctx, func(ctx context.Context) error {
		<-ctx.Done() // the other member's failure ends this
		return ctx.Err()
	})
	_ = g.Go(ctx, func(context.Context) error { return errors.New("disk is full") })
	fmt.Println(g.Wait())
	// Output: disk is full
}

func ExampleGroup_SetLimit() {
	p, err := pool.New(pool.Config{MaxWorkers: 8})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	ctx := context.Background()
	g := p.Group(ctx)
	g.SetLimit(1) // the other seven workers stay free for other work
	for _, table := range []string{"users", "orders", "invoices"} {
		if err := g.Go(ctx, say("copied "+table)); err != nil {
			log.Fatal(err)
		}
	}
	if err := g.Wait(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// copied users
	// copied orders
	// copied invoices
}

func ExampleMap() {
	p, err := pool.New(pool.Config{MaxWorkers: 4})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	parse := func(_ context.Context, field string) (int, error) { return strconv.Atoi(field) }
	for n, err := range pool.Map(context.Background(), p, strings.FieldsSeq("3 1 four 15"), parse) {
		fmt.Println(n, err)
	}
	// Output:
	// 3 <nil>
	// 1 <nil>
	// 0 strconv.Atoi: parsing "four": invalid syntax
	// 15 <nil>
}

// The loop that feeds a group can stop as soon as a member has failed.
func ExampleGroup_Context() {
	p, err := pool.New(pool.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	ctx, uploads := context.Background(), make(chan string, 1)
	uploads <- "photo.jpg" // and the channel stays open

	g := p.Group(ctx)
	for g.Context().Err() == nil {
		select {
		case name := <-uploads:
			_ = g.Go(ctx, func(context.Context) error { return fmt.Errorf("store %s: disk is full", name) })
		case <-g.Context().Done():
		}
	}
	fmt.Println(g.Wait())
	// Output: store photo.jpg: disk is full
}

// Prefetching is optional, so pages that do not fit under the limit are skipped.
func ExampleGroup_TryGo() {
	p, err := pool.New(pool.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	ctx, network := context.Background(), make(chan struct{})
	g := p.Group(ctx)
	g.SetLimit(2)
	for _, page := range []string{"index", "about", "contact"} {
		err := g.TryGo(ctx, func(context.Context) error {
			<-network
			return nil
		})
		if errors.Is(err, pool.ErrFull) {
			fmt.Println("skipped", page)
		}
	}
	close(network)
	fmt.Println(g.Wait())
	// Output:
	// skipped contact
	// <nil>
}

func ExampleMapSlice() {
	p, err := pool.New(pool.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	ctx := context.Background()
	parse := func(_ context.Context, field string) (int, error) { return strconv.Atoi(field) }
	fmt.Println(pool.MapSlice(ctx, p, []string{"3", "1", "4"}, parse))
	fmt.Println(pool.MapSlice(ctx, p, []string{"3", "one", "4"}, parse))
	// Output:
	// [3 1 4] <nil>
	// [] strconv.Atoi: parsing "one": invalid syntax
}

// Here the next request comes only after the reply to the last. Map would wait for
// that request before it yielded the reply.
func ExampleMapChan() {
	p, err := pool.New(pool.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	requests := make(chan string, 1)
	requests <- "hello"
	answer := func(_ context.Context, request string) (string, error) { return strings.ToUpper(request), nil }
	for reply, err := range pool.MapChan(context.Background(), p, requests, answer) {
		fmt.Println(reply, err)
		if reply == "HELLO" {
			requests <- "goodbye"
			close(requests)
		}
	}
	// Output:
	// HELLO <nil>
	// GOODBYE <nil>
}

// The first mirror to answer wins. Leaving the loop cancels the others.
func ExampleUnordered() {
	p, err := pool.New(pool.Config{MaxWorkers: 3})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	latency := map[string]time.Duration{"far": time.Hour, "near": time.Millisecond, "busy": time.Minute}
	ping := func(ctx context.Context, mirror string) (string, error) {
		select {
		case <-time.After(latency[mirror]):
			return mirror, nil
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
	for mirror, err := range pool.Map(context.Background(), p, maps.Keys(latency), ping, pool.Unordered()) {
		if err == nil {
			fmt.Println(mirror)
			break
		}
	}
	// Output: near
}

// Frames are large, so no more than two are in memory, however many workers there are.
func ExampleWindow() {
	p, err := pool.New(pool.Config{MaxWorkers: 16})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	render := func(_ context.Context, name string) ([]byte, error) { return make([]byte, 1<<20), nil }
	written := 0
	for frame, err := range pool.Map(context.Background(), p, strings.FieldsSeq("a b c d e"), render, pool.Window(2)) {
		if err != nil {
			log.Fatal(err)
		}
		written += len(frame)
	}
	fmt.Println(written>>20, "MiB")
	// Output: 5 MiB
}
