// Consumer handles each account's events in order, and different accounts in
// parallel. When an event fails, the later ones of its account are set aside, so
// that none is applied out of order. The other accounts go on.
package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log"
	"slices"
	"sync"

	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue/fair"
)

type event struct {
	account string
	amount  int
}

var errStopped = errors.New("an earlier event of the account failed")

// consume gives each event to apply, or else to setAside with the reason. An event
// that fails goes to both. They are called concurrently for different accounts.
func consume(ctx context.Context, events iter.Seq[event],
	apply func(context.Context, event) error, setAside func(event, error),
) error {
	p, err := pool.New(pool.Config{
		MaxWorkers: 8,
		Queue:      fair.NewSerial(pool.Task.Key, fair.Config{}),
		Capacity:   1000,
	})
	if err != nil {
		return err
	}

	// An account counts as stopped from the start of an event until its success,
	// so a panic stops it too. The queue lets no other of its events in between.
	var stopped sync.Map
	for e := range events {
		err = p.Submit(ctx, func(ctx context.Context) error {
			if _, was := stopped.LoadOrStore(e.account, true); was {
				return errStopped
			}
			if err := apply(ctx, e); err != nil {
				return err
			}
			stopped.Delete(e.account)
			return nil
		}, pool.Key(e.account), pool.Notify(func(r pool.Report) {
			if r.Err != nil {
				setAside(e, r.Err)
			}
		}))
		if err != nil { // ctx ended while the account had no room
			defer setAside(e, err) // after the events before it
			break
		}
	}
	return errors.Join(err, p.Close())
}

func main() {
	events := []event{{"a", 50}, {"b", 20}, {"a", -80}, {"b", -5}, {"a", 100}, {"b", 10}}
	balances := map[string]*int{"a": new(0), "b": new(0)}

	// A balance needs no lock: only one event of its account runs at a time.
	apply := func(_ context.Context, e event) error {
		balance := balances[e.account]
		if *balance+e.amount < 0 {
			return errors.New("overdrawn")
		}
		*balance += e.amount
		return nil
	}
	setAside := func(e event, err error) {
		fmt.Printf("set aside %+d for %s: %v\n", e.amount, e.account, err)
	}
	if err := consume(context.Background(), slices.Values(events), apply, setAside); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("a has %d, b has %d\n", *balances["a"], *balances["b"])
}
