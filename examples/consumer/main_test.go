package main

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func Example() {
	main()
	// Output:
	// set aside -80 for a: overdrawn
	// set aside +100 for a: an earlier event of the account failed
	// a has 50, b has 25
}

// A history is what became of one account's events, whose amounts count up from 0.
// Nothing but the queue guards it.
type history struct{ applied, aside []int }

func count(from, to int) (numbers []int) {
	for n := from; n < to; n++ {
		numbers = append(numbers, n)
	}
	return numbers
}

// replay consumes n events of each of three accounts. An event takes a second.
func replay(ctx context.Context, n int) (map[string]*history, error) {
	accounts := map[string]*history{"sound": {}, "fails": {}, "panics": {}}
	var events []event
	for amount := range n {
		events = append(events, event{"sound", amount}, event{"fails", amount}, event{"panics", amount})
	}
	return accounts, consume(ctx, slices.Values(events), func(_ context.Context, e event) error {
		time.Sleep(time.Second)
		switch e {
		case event{"fails", 10}:
			return errors.New("no")
		case event{"panics", 20}:
			panic("no")
		}
		accounts[e.account].applied = append(accounts[e.account].applied, e.amount)
		return nil
	}, func(e event, _ error) {
		accounts[e.account].aside = append(accounts[e.account].aside, e.amount)
	})
}

func TestAFailureStopsOnlyItsAccount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const n = 500 // more in all than the queue holds
		start := time.Now()
		accounts, err := replay(t.Context(), n)
		require.NoError(t, err)
		assert.Equal(t, map[string]*history{
			"sound":  {count(0, n), nil},
			"fails":  {count(0, 10), count(10, n)},
			"panics": {count(0, 20), count(20, n)},
		}, accounts)
		assert.Equal(t, n*time.Second, time.Since(start), "accounts run in parallel")
	})
}

func TestCancellingLosesNoEventThatWasRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		accounts, err := replay(ctx, 500)
		require.ErrorIs(t, err, context.DeadlineExceeded)

		read := 0
		for name, h := range accounts {
			all := slices.Concat(h.applied, h.aside)
			assert.Equal(t, count(0, len(all)), all, name)
			read += len(all)
		}
		// An account gets a place while it has fewer than four times the places left.
		assert.Equal(t, 3+3*308+1, read, "running, queued and refused")
	})
}
