// Etl reads rows from a source that can fail, transforms them in parallel, and
// loads them in their original order. Whatever goes wrong, the rows that were
// loaded are the first ones, with no gap, so a later run can resume after them.
package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log"
	"strings"

	"github.com/sluice/sluice/pool"
)

// run stops at the first error in the order of the rows, and returns how many it
// loaded. Only transform runs on the pool: source and load stay in the caller's
// goroutine, so they can use a database cursor or a transaction.
func run[In, Out any](ctx context.Context, p *pool.Pool, source iter.Seq2[In, error],
	transform func(context.Context, In) (Out, error), load func(Out) error,
) (loaded int, err error) {
	// To Map, a source that fails has simply ended: it finishes the rows that it
	// has. The error waits here until those are loaded.
	var sourceErr error
	rows := func(yield func(In) bool) {
		for row, err := range source {
			if sourceErr = err; err != nil || !yield(row) {
				return
			}
		}
	}

	// Leaving the loop cancels the rows in flight, and waits for those that run.
	for out, err := range pool.Map(ctx, p, rows, transform) {
		if err != nil {
			return loaded, fmt.Errorf("transform row %d: %w", loaded+1, err)
		}
		if err := load(out); err != nil {
			return loaded, fmt.Errorf("load row %d: %w", loaded+1, err)
		}
		loaded++
	}
	if sourceErr != nil {
		return loaded, fmt.Errorf("read row %d: %w", loaded+1, sourceErr)
	}
	return loaded, nil
}

func main() {
	p, err := pool.New(pool.Config{MaxWorkers: 4})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	source := func(yield func(string, error) bool) {
		for _, row := range []string{"weir", "lock", "gate"} {
			if !yield(row, nil) {
				return
			}
		}
		yield("", errors.New("connection lost"))
	}
	transform := func(_ context.Context, row string) (string, error) { return strings.ToUpper(row), nil }
	load := func(row string) error {
		_, err := fmt.Println(row)
		return err
	}
	loaded, err := run(context.Background(), p, source, transform, load)
	fmt.Printf("loaded %d rows, then: %v\n", loaded, err)
}
