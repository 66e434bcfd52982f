package property_test

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/anishathalye/porcupine"
	"pgregory.net/rapid"
)

// replays is how often each generated script is run, since each run races anew.
const replays = 8

// An event is one call and its result. Unused fields are zero.
type event struct {
	call    string
	item    int // an id, or a size
	err     error
	length  int
	running int
}

// A history records concurrent calls. Its clock is a counter, which orders calls
// exactly where a real clock could give two the same time.
type history struct {
	clock      atomic.Int64
	mu         sync.Mutex
	operations []porcupine.Operation
}

func (h *history) now() int64 { return h.clock.Add(1) }

func (h *history) add(e event, from, to int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.operations = append(h.operations, porcupine.Operation{Input: e, Call: from, Return: to})
}

func (h *history) record(call func() event) {
	from := h.now()
	e := call()
	h.add(e, from, h.now())
}

func (h *history) String() string {
	var text strings.Builder
	for _, op := range h.operations {
		fmt.Fprintf(&text, "%4d to %4d %+v\n", op.Call, op.Return, op.Input)
	}
	return text.String()
}

// inSequence returns a history in which no calls overlap.
func inSequence(events ...event) *history {
	h := new(history)
	for _, e := range events {
		h.record(func() event { return e })
	}
	return h
}

// A sequential is a model's state. It is a value, because the checker goes back to
// earlier ones, and so it cannot hold a gods container.
type sequential[S any] interface {
	comparable
	after(event) (next S, possible bool)
}

func linearizable[S sequential[S]](initial S, h *history) bool {
	return porcupine.CheckOperations(porcupine.Model{
		Init: func() any { return initial },
		Step: func(state, input, _ any) (bool, any) {
			next, possible := state.(S).after(input.(event))
			return possible, next
		},
	}, h.operations)
}

func requireLinearizable[S sequential[S]](t *rapid.T, initial S, h *history) {
	if !linearizable(initial, h) {
		t.Fatalf("no order of these calls is right for %+v:\n%v", initial, h)
	}
}

// together runs client(0) to client(n-1) at once, and waits for them.
func together(n int, client func(i int)) {
	var (
		ready   atomic.Int32
		clients sync.WaitGroup
	)
	for i := range n {
		clients.Go(func() {
			// Woken from a channel, they would come too far apart to overlap.
			for ready.Add(1); int(ready.Load()) < n; {
				runtime.Gosched()
			}
			client(i)
		})
	}
	clients.Wait()
}

// A lineup is a queue of ids, one to a byte, in the order in which they will leave.
// An id tells its item's priority.
type lineup struct {
	order string // the name of a strategy
	ids   string
}

func priorityOf(id int) int { return id%3 - 1 }

// idFor returns the n-th id of the given priority.
func idFor(n, priority int) int { return 3*n + priority + 1 }

func (l lineup) byPriority() bool { return l.order != "fifo" && l.order != "lifo" }

func (l *lineup) push(id int) {
	at := len(l.ids)
	for at > 0 && (l.order == "lifo" || l.byPriority() && priorityOf(int(l.ids[at-1])) < priorityOf(id)) {
		at--
	}
	l.ids = l.ids[:at] + string([]byte{byte(id)}) + l.ids[at:]
}

func (l *lineup) take(at int) (id int) {
	id, l.ids = int(l.ids[at]), l.ids[:at]+l.ids[at+1:]
	return id
}
