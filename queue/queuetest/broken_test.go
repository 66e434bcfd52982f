package queuetest_test

import (
	"maps"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/queue/bounded"
	"github.com/sluice/sluice/queue/fair"
	"github.com/sluice/sluice/queue/fifo"
	"github.com/sluice/sluice/queue/queuetest"
)

// A faulty queue is a FIFO with every capability. It is sound but for the fault
// that it is named after.
type faulty struct {
	*fifo.Queue[item]
	fault string
	kept  item
	drift int // added to Len
	stuck bool
}

func (q *faulty) is(fault string) bool { return q.fault == fault }

func (q *faulty) Push(it item) bool {
	third := q.Queue.Len() == 2
	switch {
	case q.is("refuses everything"):
		return false
	case q.is("drops a push") && third:
		return true
	case q.is("drops a push and counts it") && third:
		q.drift++
		return true
	case q.is("stores twice") && third:
		q.Queue.Push(it)
	case q.is("stores what it refuses") && third:
		return !q.Queue.Push(it)
	case q.is("overwrites and refuses") && third:
		q.Queue.Pop()
		return !q.Queue.Push(it)
	case q.is("miscounts") && third:
		q.drift++
	case q.is("misorders") && third:
		q.rotate()
	case q.is("panics") && third:
		panic("out of luck")
	}
	return q.Queue.Push(it)
}

func (q *faulty) rotate() {
	if first, ok := q.Queue.Pop(); ok {
		q.Queue.Push(first)
	}
}

func (q *faulty) Pop() (item, bool) {
	if q.stuck {
		return nil, false
	}
	it, ok := q.Queue.Pop()
	switch {
	case q.is("pops nil when empty"):
		return it, true
	case q.is("pops twice") && ok && q.kept == nil:
		q.kept = it
		q.Queue.Push(it)
	case q.is("keeps a popped item"):
		q.kept = it
	}
	return it, ok
}

func (q *faulty) Len() int { return q.Queue.Len() + q.drift }

func (q *faulty) Evict(newcomer item) (item, bool) {
	victim, ok := q.Queue.Pop()
	switch {
	case q.is("evicts in secret"):
		return nil, false
	case q.is("evicts the newcomer"):
		return newcomer, true
	case q.is("adds the newcomer"):
		q.Queue.Push(newcomer)
	case q.is("keeps the victim"):
		q.kept = victim
	}
	return victim, ok
}

func (q *faulty) RemoveFunc(remove func(item) bool) {
	switch {
	case q.is("removes nothing"):
		return
	case q.is("removes too much"):
		q.Queue.Pop()
	case q.is("asks about an empty slot"):
		remove(nil)
	case q.is("reorders in removing"):
		q.rotate()
	}
	q.Queue.RemoveFunc(remove)
}

func (q *faulty) Shed() (item, bool) {
	it, ok := q.Queue.Pop()
	switch {
	case q.is("sheds and still stores") && ok:
		q.Queue.Push(it)
	case q.is("sheds old items in secret") && ok && time.Since(it.Arrival) > time.Minute:
		return nil, false
	}
	return it, ok
}

func (q *faulty) Finish(item) { q.stuck = q.is("sticks after Finish") }

// The message that each fault must get.
var faults = map[string]string{
	"refuses everything":         "broken rule: Push accepts an item",
	"drops a push":               "broken rule: no accepted item is lost",
	"drops a push and counts it": "broken rule: no accepted item is lost",
	"stores twice":               "broken rule: no item leaves twice",
	"pops twice":                 "broken rule: no item leaves twice",
	"stores what it refuses":     "broken rule: a Push that returns false",
	"overwrites and refuses":     "broken rule: a Push that returns false",
	"miscounts":                  "broken rule: Len is the number",
	"misorders":                  "broken rule: Pop follows the expected order",
	"reorders in removing":       "broken rule: Pop follows the expected order",
	"pops nil when empty":        "broken rule: only items that were pushed",
	"keeps a popped item":        "broken rule: the queue keeps no reference",
	"keeps the victim":           "broken rule: the queue keeps no reference",
	"evicts in secret":           "broken rule: Evict removes",
	"evicts the newcomer":        "broken rule: Evict removes",
	"adds the newcomer":          "broken rule: Evict removes",
	"removes nothing":            "broken rule: RemoveFunc removes",
	"removes too much":           "broken rule: RemoveFunc removes",
	"asks about an empty slot":   "broken rule: RemoveFunc removes",
	"sheds and still stores":     "broken rule: Shed removes",
	"sheds old items in secret":  "broken rule: Shed removes",
	"sticks after Finish":        "broken rule: once every popped item is finished",
	"panics":                     "out of luck",

	"hides a fault in a wrapper": "broken rule: Evict removes",
	"finishes but cannot remove": "broken rule: a queue with Finish has RemoveFunc",
	"starts with an item":        "broken rule: New returns a new, empty queue",
	"is nil":                     "broken rule: New returns a new, empty queue",
	"has no constructor":         "queuetest: Config.New is nil",
	"has no conversion":          "queuetest: Config.Wrap is nil",
}

type halfFinisher interface {
	store
	Finish(item)
}

func newFaulty(fault string) store {
	q := &faulty{Queue: fifo.New[item](), fault: fault}
	if _, ok := schedulerFaults[fault]; ok {
		return &faultyScheduler{fault: fault}
	}
	switch fault {
	case "drops a push and counts it":
		return struct{ store }{q} // in a Finisher this looks the same as holding an item back
	case "hides a fault in a wrapper":
		return bounded.New(newFaulty("evicts in secret"), 3)
	case "finishes but cannot remove":
		return struct{ halfFinisher }{fair.NewSerial(keyOf, fair.Config{})}
	case "starts with an item":
		q.Push(new(queuetest.Item))
	case "is nil":
		q = nil
	}
	return q
}

const faultVariable = "QUEUETEST_FAULT"

// TestFaultyQueue passes with no fault. A failing Check ends its test, so the
// other tests run this one in a process of its own to give it a fault.
func TestFaultyQueue(t *testing.T) {
	switch fault := os.Getenv(faultVariable); fault {
	case "has no constructor":
		queuetest.Check(t, config{})
	case "has no conversion":
		queuetest.Check(t, queuetest.Config[int]{New: func() queue.Queue[int] { return fifo.New[int]() }})
	default:
		queuetest.Check(t, config{Before: oldest, New: func() store { return newFaulty(fault) }})
	}
}

// failure returns what Check prints about a queue with the fault.
func failure(t *testing.T, fault string, flags ...string) string {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), self, append(flags, "-test.run=^TestFaultyQueue$", "-rapid.seed=1")...)
	cmd.Dir = t.TempDir() // for rapid's fail file
	cmd.Env = append(os.Environ(), faultVariable+"="+fault, "RAPID_CHECKS=100")
	output, err := cmd.CombinedOutput()
	var exit *exec.ExitError
	require.ErrorAs(t, err, &exit, "Check passed:\n%s", output)
	require.NotContains(t, string(output), "flaky")
	return string(output)
}

func TestFailureNamesTheRule(t *testing.T) {
	all := maps.Clone(faults)
	maps.Copy(all, schedulerFaults)
	for fault, message := range all {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			assert.Contains(t, failure(t, fault, "-rapid.shrinktime=0"), message)
		})
	}
}

func TestFailureShowsTheShrunkCalls(t *testing.T) {
	pushes := `Push(#0 priority 0 key "") = true Push(#1 priority 0 key "") = true Push(#2 priority 0 key "")`
	for fault, calls := range map[string]string{
		"misorders": pushes + " = true Pop() = #1, true",
		"miscounts": pushes + " = true Len() = 4",
		"panics":    pushes,
	} {
		t.Run(fault, func(t *testing.T) {
			words := strings.Fields(failure(t, fault))
			assert.Contains(t, strings.Join(words, " "), "calls: "+calls+" FAIL")
		})
	}
}
