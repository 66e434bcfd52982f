package queuetest

import (
	"fmt"
	"time"

	"pgregory.net/rapid"
)

type action int

const (
	push action = iota
	pop
	finish
	evict
	remove
	shed
	sleep
	start
	requeue
	cancel
	evictOwn
	decline
	stall
)

// A step is one action, most often repeated. Runs of pushes and pops take a queue
// through growing and shrinking in a script short enough to shrink quickly.
type step struct {
	action action
	n      int     // how often, or which: see run.step
	traits []trait // for new items, used in rotation
}

// A trait is the generated part of an Item.
type trait struct {
	priority int
	key      string
	patience time.Duration // 0 for no StartBy
}

// A script does not depend on the queue: a step that the queue has no capability
// for is passed over.
type script []step

// GoString keeps the script out of rapid's log, where the calls say it better.
func (s script) GoString() string { return fmt.Sprintf("%d steps", len(s)) }

var (
	actions = rapid.SampledFrom([]action{
		push, pop, finish, evict, remove, shed, sleep, push, pop, push,
		start, requeue, cancel, evictOwn, decline, stall, push,
	})
	counts = rapid.IntRange(1, 40)
	pauses = []time.Duration{
		time.Hour, time.Millisecond, 10 * time.Millisecond, 100 * time.Millisecond, time.Second, time.Minute,
	}

	priorities = rapid.IntRange(-100, 100)
	keys       = rapid.SampledFrom([]string{"", "a", "b", "c", "d"})
	patiences  = rapid.IntRange(0, 1000)
	traits     = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) trait {
		return trait{
			priority: priorities.Draw(t, "priority"),
			key:      keys.Draw(t, "key"),
			patience: time.Duration(patiences.Draw(t, "patience")) * time.Millisecond,
		}
	}), 1, -1)

	scripts = rapid.Custom(func(t *rapid.T) (steps script) {
		t.Repeat(map[string]func(*rapid.T){"step": func(t *rapid.T) {
			s := step{action: actions.Draw(t, "action"), n: counts.Draw(t, "n")}
			if s.action == push || s.action == evict || s.action == start || s.action == evictOwn {
				s.traits = traits.Draw(t, "traits")
			}
			steps = append(steps, s)
		}})
		return steps
	})
)
