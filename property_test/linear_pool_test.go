package property_test

import (
	"context"
	"errors"
	"math/bits"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
)

// poolState is the sequential model of a pool's admission and start order. Beside
// the calls it has three events: "begin" when a task's function is entered, "end"
// when its slot is freed, and "evicted" when OnError hears of that.
type poolState struct {
	lineup
	workers, capacity int
	evicts            bool
	paused, closed    bool
	running, evicted  uint64 // sets of ids
}

func (s poolState) slotFree() bool { return !s.paused && bits.OnesCount64(s.running) < s.workers }

func (s poolState) after(e event) (poolState, bool) {
	bit, possible := uint64(1)<<e.item, true
	switch e.call {
	case "Submit", "TrySubmit":
		possible = errors.Is(e.err, s.admit(e.item, s.evicts && e.call == "Submit"))
	case "begin":
		possible = s.running&bit != 0
	case "end":
		possible, s.running = s.running&bit != 0, s.running&^bit
	case "evicted":
		possible, s.evicted = s.evicted&bit != 0, s.evicted&^bit
	case "Stats":
		possible = e.running == bits.OnesCount64(s.running) && e.length == len(s.ids)
	case "Wait":
		possible = s.running|s.evicted == 0 && s.ids == ""
	case "Pause", "Resume":
		s.paused = e.call == "Pause" && !s.closed
	case "Resize":
		s.workers = e.item
	case "Shutdown":
		s.closed, s.paused = true, false
	}
	for s.ids != "" && s.slotFree() {
		s.running |= 1 << s.take(0)
	}
	return s, possible
}

// admit returns what a submit that does not wait would. One that waits is one that
// takes effect at a moment when this returns no ErrFull.
func (s *poolState) admit(id int, evict bool) error {
	if s.closed {
		return pool.ErrClosed
	}
	if n := len(s.ids); !s.slotFree() && n == s.capacity {
		if !evict || n == 0 || s.byPriority() && priorityOf(int(s.ids[n-1])) >= priorityOf(id) {
			return pool.ErrFull
		}
		victim := n - 1
		if s.order == "fifo" {
			victim = 0
		}
		s.evicted |= 1 << s.take(victim)
	}
	s.push(id)
	return nil
}

// A submission is one line of a submitter's script.
type submission struct {
	try      bool
	priority int
	yields   int // how often the task lets others run before it ends
}

func TestPoolAdmissionAndStartOrderAreLinearizable(t *testing.T) {
	for _, s := range strategiesNamed("default", "fifo", "lifo", "priority") {
		t.Run(s.name, rapid.MakeCheck(func(t *rapid.T) {
			action := pick(t, "policy", policy.Reject, policy.Block, policy.Evict)
			initial := poolState{
				lineup: lineup{order: s.name}, workers: rapid.IntRange(1, 3).Draw(t, "workers"),
				capacity: s.fit(pick(t, "capacity", 4, 0, 1, 2, 8)), evicts: action == policy.Evict,
			}
			priorities := pick(t, "priorities", []int{0}, []int{0, 0, 0, 1, -1, 0}, []int{0, 1, -1})
			scripts := rapid.SliceOfN(rapid.SliceOfN(rapid.Custom(func(t *rapid.T) submission {
				return submission{oneIn(t, 4, "try"), pick(t, "priority", priorities...), pick(t, "yields", 0, 1, 4)}
			}), 3, 7), 1, 3).Draw(t, "submitters")
			controls := rapid.SliceOfN(rapid.SampledFrom([]string{
				"yield", "Stats", "Wait", "Pause", "Resume", "Resize", "Shutdown", "yield", "Stats",
			}), 0, 6).Draw(t, "controls")
			for range replays {
				config := pool.Config{MaxWorkers: initial.workers, Queue: s.newQueue(initial.capacity, nil), Overflow: action}
				requireLinearizable(t, initial, recordPool(t, config, scripts, controls))
			}
		}))
	}
}

// recordPool races the submitters, their tasks and one goroutine that controls the pool.
func recordPool(t *rapid.T, config pool.Config, scripts [][]submission, controls []string) *history {
	h := new(history)
	config.OnError = func(victim pool.Task, _ error) {
		h.record(func() event { return event{call: "evicted", item: identify[int](victim)} })
	}
	p := openPool(t, config)

	// A task's slot is freed at a moment that no caller sees: after its function
	// returns, and before Close does.
	var returnedAt [64]int64
	together(len(scripts)+1, func(client int) {
		if client == len(scripts) {
			control(h, p, append(controls[:len(controls):len(controls)], "Resume"))
			return
		}
		for i, s := range scripts[client] {
			id, call, submit := idFor(7*client+i, s.priority), "Submit", p.Submit
			if s.try {
				call, submit = "TrySubmit", p.TrySubmit
			}
			fn := identifiable(id, func(context.Context) error {
				h.record(func() event { return event{call: "begin", item: id} })
				for range s.yields {
					runtime.Gosched()
				}
				returnedAt[id] = h.now()
				return nil
			})
			h.record(func() event {
				return event{call: call, item: id, err: submit(context.Background(), fn, pool.Priority(s.priority))}
			})
		}
	})
	require.NoError(t, p.Close())
	closedAt := h.now()
	for id, at := range returnedAt {
		if at > 0 {
			h.add(event{call: "end", item: id}, at, closedAt)
		}
	}
	h.record(func() event { return event{call: "Wait"} }) // Close has waited, so nothing may be left
	return h
}

func control(h *history, p *pool.Pool, calls []string) {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	paused := false
	for i, call := range calls {
		if call == "yield" || call == "Wait" && paused {
			runtime.Gosched()
			continue
		}
		h.record(func() event {
			e := event{call: call}
			switch call {
			case "Stats":
				stats := p.Stats()
				e.running, e.length = stats.Running, stats.Queued
			case "Wait":
				e.err = p.Wait(context.Background())
			case "Pause":
				p.Pause()
				paused = true
			case "Resume":
				p.Resume()
				paused = false
			case "Resize":
				e.item = 1 + i%3
				e.err = p.Resize(e.item)
			case "Shutdown":
				e.err = p.Shutdown(ended)
			}
			return e
		})
	}
}

func TestLinearizablePoolModelRejectsWrongHistories(t *testing.T) {
	of := func(call string) func(int) event {
		return func(id int) event { return event{call: call, item: id} }
	}
	submit, begin, end, evicted := of("Submit"), of("begin"), of("end"), of("evicted")
	refused := func(err error) event { return event{call: "TrySubmit", item: 9, err: err} }
	// Task 7 runs, and 1, 2 and 4 fill the queue. Of these only 2 has a higher priority.
	full := func(more ...event) []event {
		return append([]event{submit(7), submit(1), submit(2), submit(4)}, more...)
	}
	for _, c := range []struct {
		name, order  string
		before       []event
		right, wrong event
	}{
		{"FIFO order", "fifo", full(end(7)), begin(1), begin(2)},
		{"LIFO order", "lifo", full(end(7)), begin(4), begin(1)},
		{"priority order", "priority", full(end(7)), begin(2), begin(1)},
		{"ties", "default", full(end(7), end(2)), begin(1), begin(4)},
		{"limit", "fifo", full(), begin(7), begin(1)},
		{"capacity", "fifo", full(), refused(pool.ErrFull), event{call: "TrySubmit", item: 9}},
		{"early refusal", "fifo", full(end(7)), submit(9), refused(pool.ErrFull)},
		{"victim", "lifo", full(submit(9)), evicted(1), evicted(4)},
		{"pause", "fifo", full(event{call: "Pause"}, end(7)), event{call: "Stats", length: 3}, begin(1)},
		{"shutdown", "fifo", []event{{call: "Shutdown"}}, refused(pool.ErrClosed), submit(9)},
		{"early Wait", "fifo", []event{submit(7)}, end(7), event{call: "Wait"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			initial := poolState{lineup: lineup{order: c.order}, workers: 1, capacity: 3, evicts: true}
			requireTellsApart(t, initial, c.before, c.right, c.wrong)
		})
	}
}
