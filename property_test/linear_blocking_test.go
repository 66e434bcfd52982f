package property_test

import (
	"context"
	"errors"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/queue/bounded"
	"github.com/sluice/sluice/queue/fifo"
	"github.com/sluice/sluice/queue/lifo"
	"github.com/sluice/sluice/queue/priority"
)

// blockingState is the sequential model of bounded.Blocking.
type blockingState struct {
	lineup
	capacity int
	closed   bool
}

func (s blockingState) after(e event) (blockingState, bool) {
	n := len(s.ids)
	switch {
	case e.call == "Take" && e.err == nil:
		possible := n > 0 && s.take(0) == e.item
		return s, possible
	case n > s.capacity: // a hand-off is a Put and a Take with nothing between them
		return s, false
	case e.call == "Put" && e.err == nil:
		s.push(e.item)
		return s, !s.closed && n < max(1, s.capacity)
	case e.call == "Close":
		s.closed = true
		return s, true
	case e.call == "Len":
		return s, e.length == n
	}
	// The call failed, which it may only if it had to wait or the queue is closed.
	closed := errors.Is(e.err, bounded.ErrClosed)
	if closed != s.closed || !closed && !errors.Is(e.err, context.Canceled) {
		return s, false
	}
	if e.call == "Take" {
		return s, n == 0
	}
	return s, closed || n == s.capacity
}

var intQueues = map[string]func() queue.Queue[int]{
	"fifo":     func() queue.Queue[int] { return fifo.New[int]() },
	"lifo":     func() queue.Queue[int] { return lifo.New[int]() },
	"priority": func() queue.Queue[int] { return priority.New(priorityOf) },
}

func TestBlockingQueueIsLinearizable(t *testing.T) {
	for order, newQueue := range intQueues {
		t.Run(order, rapid.MakeCheck(func(t *rapid.T) {
			capacity := rapid.IntRange(0, 3).Draw(t, "capacity")
			calls := rapid.SampledFrom([]string{"Put", "Take", "Put", "Take", "Len", "Put", "Take"})
			scripts := rapid.SliceOfN(rapid.SliceOfN(calls, 3, 8), 2, 4).Draw(t, "scripts")
			closeAfter := rapid.IntRange(0, 30).Draw(t, "closeAfter")
			for range replays {
				h := recordBlocking(bounded.NewBlocking(newQueue(), capacity), scripts, closeAfter)
				requireLinearizable(t, blockingState{lineup: lineup{order: order}, capacity: capacity}, h)
			}
		}))
	}
}

// recordBlocking runs the scripts at once, closes the queue among them and empties it.
// Every second call is cancelled by a goroutine that races it.
func recordBlocking(q *bounded.Blocking[int], scripts [][]string, closeAfter int) *history {
	h := new(history)
	do := func(ctx context.Context, call string, id int) {
		h.record(func() event {
			e := event{call: call}
			switch call {
			case "Put":
				e.item, e.err = id, q.Put(ctx, id)
			case "Take":
				e.item, e.err = q.Take(ctx)
			case "Len":
				e.length = q.Len()
			case "Close":
				q.Close()
			}
			return e
		})
	}
	together(len(scripts)+1, func(client int) {
		if client == len(scripts) {
			for range closeAfter {
				runtime.Gosched()
			}
			do(context.Background(), "Close", 0)
			return
		}
		for i, call := range scripts[client] {
			ctx, cancel := context.WithCancel(context.Background())
			if (client+i)%2 == 0 {
				go cancel()
			}
			do(ctx, call, 8*client+i)
			cancel()
		}
	})
	for range q.Len() + 1 {
		do(context.Background(), "Take", 0)
	}
	return h
}

func TestLinearizableBlockingModelRejectsWrongHistories(t *testing.T) {
	put := func(id int) event { return event{call: "Put", item: id} }
	take := func(id int) event { return event{call: "Take", item: id} }
	closing := event{call: "Close"}
	for _, c := range []struct {
		name, order  string
		capacity     int
		before       []event
		right, wrong event
	}{
		{"FIFO order", "fifo", 2, []event{put(1), put(2)}, take(1), take(2)},
		{"LIFO order", "lifo", 2, []event{put(2), put(1)}, take(1), take(2)},
		{"priority order", "priority", 3, []event{put(1), put(2), put(0)}, take(2), take(1)},
		{"ties", "priority", 2, []event{put(1), put(4)}, take(1), take(4)},
		{"capacity", "fifo", 1, []event{put(1)}, event{call: "Put", err: context.Canceled}, put(2)},
		{"hand-off", "fifo", 0, []event{put(1)}, take(1), event{call: "Len", length: 1}},
		{"repeat", "fifo", 1, []event{put(1), take(1)}, event{call: "Len"}, take(1)},
		{"needless wait", "fifo", 1, []event{put(1)}, take(1), event{call: "Take", err: context.Canceled}},
		{"Put after Close", "fifo", 1, []event{closing}, event{call: "Put", err: bounded.ErrClosed}, put(1)},
		{"loss at Close", "fifo", 1, []event{put(1), closing}, take(1), event{call: "Take", err: bounded.ErrClosed}},
	} {
		t.Run(c.name, func(t *testing.T) {
			requireTellsApart(t, blockingState{lineup: lineup{order: c.order}, capacity: c.capacity}, c.before, c.right, c.wrong)
		})
	}
}

func requireTellsApart[S sequential[S]](t *testing.T, initial S, before []event, right, wrong event) {
	require.True(t, linearizable(initial, inSequence(append(before, right)...)), "the right history")
	require.False(t, linearizable(initial, inSequence(append(before, wrong)...)), "the wrong history")
}
