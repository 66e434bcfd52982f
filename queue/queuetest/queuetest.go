// Package queuetest checks an implementation of [queue.Queue].
//
// [Check] plays generated sequences of calls against fresh queues. When a queue
// breaks a rule, it shrinks the sequence, and reports the rule and the calls:
//
//	broken rule: Pop follows the expected order
//	Pop returned #1 while #0 was stored
//	calls:
//	    Push(#0 priority 0 key "") = true
//	    Push(#1 priority 0 key "") = true
//	    Pop() = #1, true
//
// The sequences come from pgregory.net/rapid, whose flags apply: -rapid.checks
// sets how many there are, -rapid.steps how long, and -rapid.nofailfile stops a
// failing one from being saved under testdata.
package queuetest

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/queue"
)

// An Item is what [Check] pushes. Its fields are there for a queue to order by,
// and must not be changed.
type Item struct {
	Seq      int       // counts up from 0 in order of arrival
	Priority int       // from -100 to 100, often tied
	Key      string    // one of a few, the empty one among them
	Arrival  time.Time // the time of the Push
	StartBy  time.Time // zero, or up to a second after Arrival
}

// Config describes the queue to check, whose items have type T.
type Config[T any] struct {
	// New returns a new, empty queue. It is called for each sequence.
	New func() queue.Queue[T]

	// Before, if set, reports whether Pop must return a before b when both are
	// stored. If it is false both ways round, either may come first; to demand
	// that ties leave oldest first, compare Seq last. A [queue.Finisher] is held
	// to the order only while no popped item is unfinished, and a
	// [queue.Scheduler] only where its Terms say that no limit can be in the way.
	Before func(a, b *Item) bool

	// Wrap returns a T that carries the pointer item, and Unwrap gets the pointer
	// back. Neither is needed if T is *Item. For a queue of pool tasks:
	//
	//	Wrap: func(item *queuetest.Item) pool.Task {
	//		return pool.NewTask(fn, pool.Value(item), pool.Priority(item.Priority))
	//	},
	//	Unwrap: func(task pool.Task) *queuetest.Item {
	//		return task.Value().(*queuetest.Item)
	//	},
	Wrap   func(item *Item) T
	Unwrap func(T) *Item
}

// Check fails the test unless the queue keeps the rules of [queue.Queue], and of
// each optional capability that [queue.As] finds in it: no item is lost, repeated,
// miscounted or kept alive after it has left. Which item Evict or Shed picks is
// the queue's own choice, and it may refuse a Push at any length.
//
// A [queue.Scheduler] is run with and without Attach, and is held to its own Terms
// and Due. Items that agree in Key and Priority must count as items of one key.
// Check does not know the size of a limit, or what a [queue.Rememberer] remembers.
//
// Each sequence runs in a [testing/synctest] bubble, where between a millisecond
// and an hour may pass from one call to the next. So a queue can read the clock,
// and Check must not itself be called in a bubble.
func Check[T any](t *testing.T, config Config[T]) {
	t.Helper()
	if err := config.complete(); err != nil {
		t.Fatal(err)
	}
	exercised := false
	// The optional calls wait for a second round, so that they are not blamed for
	// an item that Push or Pop had already lost.
	for _, optional := range []bool{false, true} {
		rapid.Check(t, func(t *rapid.T) {
			steps := scripts.Draw(t, "script")
			attach := optional && rapid.Bool().Draw(t, "attach")
			rapid.SyncTest(t, func(t *rapid.T) {
				r := &run[T]{config: config}
				r.watch(t, func() {
					r.start(optional, attach)
					r.play(steps)
				})
				exercised = exercised || r.exercised
			})
		})
	}
	if !exercised {
		t.Fatal(violation{ruleAccept, "every Push returned false"})
	}
}

// complete fills in the conversions that may be left out.
func (c *Config[T]) complete() error {
	identity := any(func(item *Item) *Item { return item })
	if c.Wrap == nil {
		c.Wrap, _ = identity.(func(*Item) T)
	}
	if c.Unwrap == nil {
		c.Unwrap, _ = identity.(func(T) *Item)
	}
	var missing string
	switch {
	case c.New == nil:
		missing = "New"
	case c.Wrap == nil:
		missing = "Wrap"
	case c.Unwrap == nil:
		missing = "Unwrap"
	default:
		return nil
	}
	return fmt.Errorf("queuetest: Config.%s is nil", missing)
}
