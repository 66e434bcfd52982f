package pool

import (
	"math"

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
	// counting on the order of a key. Later tickets rank no higher than ceiling.
	strict  bool
	ceiling int
}

func (l *line) join(t ticket) {
	if l.tickets == nil {
		l.tickets = priority.New(func(t ticket) int { return min(t.task.priority, l.ceiling) })
	}
	if l.live == 0 {
		l.ceiling = math.MaxInt
	}
	if l.strict && t.waiter == nil {
		l.ceiling = min(l.ceiling, t.task.priority)
	}
	l.tickets.Push(t)
	l.live++
}

// first returns the first ticket of a line that is not empty.
func (l *line) first() ticket {
	for {
		if t, _ := l.tickets.Peek(); !t.void() {
			return t
		}
		l.tickets.Pop()
		l.dead--
	}
}

// removeFirst removes the ticket that first has just returned.
func (l *line) removeFirst() {
	l.tickets.Pop()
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
		l.tickets.RemoveFunc(ticket.void)
		l.dead = 0
	}
}
