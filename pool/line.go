package pool

import (
	"github.com/sluice/sluice/internal/ring"
	"github.com/sluice/sluice/queue/priority"
)

// A ticket is a place in a line. It has a waiter if a submitter is blocked on it.
// Otherwise its task is nested, and accepted already.
type ticket struct {
	task   Task
	waiter *waiter
}

func (t ticket) void() bool {
	if t.waiter != nil {
		return t.waiter.woken
	}
	j := t.task.job()
	return j != nil && !j.state.waiting()
}

// A line holds tasks that wait for room, or for a group's limit, by priority and
// then by arrival. Like the backlog, it lets void tickets lie until they outnumber
// the rest. Pool.mu guards it. The zero value is empty.
type line struct {
	live, dead int
	tickets    *priority.Queue[ticket]

	// In a strict line nothing overtakes an accepted task, whose submitter may be
	// counting on the order of a key. It moves to fixed, with those ahead of it.
	strict bool
	fixed  ring.Ring[ticket] // comes before tickets
}

func (l *line) join(t ticket) {
	if l.tickets == nil {
		l.tickets = priority.New(func(t ticket) int { return t.task.priority })
	}
	l.live++
	if !l.strict || t.waiter != nil {
		l.tickets.Push(t)
		return
	}
	for ahead, ok := l.tickets.Peek(); ok && ahead.task.priority >= t.task.priority; ahead, ok = l.tickets.Peek() {
		l.tickets.Pop()
		l.fixed.PushBack(ahead)
	}
	l.fixed.PushBack(t)
}

// first returns the first ticket of a line that is not empty.
func (l *line) first() ticket {
	for {
		t, _ := l.tickets.Peek()
		if l.fixed.Len() > 0 {
			t = *l.fixed.At(0)
		}
		if !t.void() {
			return t
		}
		l.pop()
		l.dead--
	}
}

func (l *line) pop() {
	if _, ok := l.fixed.PopFront(); !ok {
		l.tickets.Pop()
	}
}

// removeFirst removes the ticket that first has just returned.
func (l *line) removeFirst() {
	l.pop()
	l.live--
	l.sweep()
}

// forget books that a ticket has become void.
func (l *line) forget() {
	l.live--
	l.dead++
	l.sweep()
}

func (l *line) sweep() {
	if l.dead > l.live {
		l.fixed.RemoveFunc(ticket.void)
		l.tickets.RemoveFunc(ticket.void)
		l.dead = 0
	}
}
