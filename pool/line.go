package pool

import (
	"math"

	"github.com/sluice/sluice/internal/heap"
	"github.com/sluice/sluice/internal/keys"
	"github.com/sluice/sluice/internal/list"
	"github.com/sluice/sluice/internal/waitline"
)

// A ticket is a place in a line. It has a waiter if a submitter is blocked on it.
// Otherwise its task is accepted already.
type ticket struct {
	task     Task
	waiter   *waiter
	producer *parent // counts the task in its excess
	line     *line
	place    waitline.Ticket[*ticket]
	firm     bool
	entitled bool // the task has room, but the queue has refused it
}

// A line holds the tasks that wait for a group's limit, or for room. Each key that the
// queue keeps apart has its own, so that a key at its bound holds up no other.
type line struct {
	waitline.Line[*ticket]
	cohort   *cohort  // whose limit it is for, or nil
	account  *account // whose room it is for, or nil for the common room
	entitled int      // tickets that are
	rank     heap.Node[*line]
	node     list.Node[line] // in lines.untried
}

// lines keeps track of the lines for room.
type lines struct {
	tickets  int // in those lines
	accepted int // accepted tasks in any line, a group's too
	delayed  int // tasks that have room, and wait for their time
	entitled int // tickets that are
	stalled  int // running tasks that wait for a task which the queue holds back
	arrivals int64

	common  *[2]line         // as in share
	ranked  heap.Heap[*line] // by the room that they need, and then by their first tickets
	untried list.List[line]  // those whose first task might take a free slot, and need no room
	held    list.List[line]  // those whose first task could not, for a rate, a budget or a crowd
	blocked list.List[waiter]
}

// lineFor returns the line in which t would wait for room.
func (p *Pool) lineFor(t Task) *line {
	both, a := &p.lines.common, (*account)(nil)
	if key, apart := p.backlog.Key(t); apart {
		a = p.accounts.Get(key)
		both = &a.Data.lines
	}
	if *both == nil {
		*both = &[2]line{{account: a}, {account: a}}
	}
	if t.job().early() {
		return &(*both)[1]
	}
	return &(*both)[0]
}

// leads reports whether the newcomer t need not stand behind those in line.
func (p *Pool) leads(t Task) bool {
	return p.unique.find(t.job()) != nil || p.lineFor(t).Leads(t.priority)
}

// addTicket puts k in the line for c's limit or, if c is nil, in its line for room.
func (p *Pool) addTicket(k *ticket, c *cohort) {
	if c != nil {
		k.line = &c.line
	} else {
		k.line = p.lineFor(k.task)
		p.lines.tickets++
		if a := k.line.account; a != nil {
			p.accounts.Hold(a)
		}
	}
	if k.entitled {
		p.lines.entitled++
		k.line.entitled++
	}
	if j := k.task.job(); j != nil {
		j.ticket = k
	}
	// The submitter of an accepted task may be counting on the order of its key.
	k.firm = k.waiter == nil && (p.backlog.Opaque() || p.backlog.Terms(k.task).Ordered)
	k.place.Value = k
	p.lines.arrivals++
	priority := k.task.priority
	if k.entitled { // it has had room for longer than the others have wanted it
		priority = math.MaxInt
	}
	k.line.Join(&k.place, priority, p.lines.arrivals, k.firm)
	p.rank(k.line)
}

func (p *Pool) removeTicket(k *ticket) {
	l := k.line
	l.Leave(&k.place, k.firm)
	k.line = nil
	if k.entitled {
		l.entitled--
		if p.lines.entitled--; p.inert() == p.capacity {
			p.retryHeld()
		}
	}
	if j := k.task.job(); j != nil && j.ticket == k { // else it has replaced a task in line
		j.ticket = nil
	}
	if k.producer != nil {
		p.relieve(k.producer)
	}
	if l.cohort == nil {
		p.lines.tickets--
		if p.rank(l); l.account != nil {
			p.accounts.Release(l.account)
		}
	}
}

// rank files a line for room anew, after its first ticket or its key's places changed.
func (p *Pool) rank(l *line) {
	if l.cohort != nil {
		return
	}
	if l.Len() == 0 {
		p.lines.ranked.Remove(&l.rank)
		l.node.Remove()
		return
	}
	first, key := l.First()
	key.First, l.rank.Value = int64(p.need(l.account, first.task)), l
	p.lines.ranked.Set(&l.rank, key)
	l.node.Remove()
	p.lines.untried.PushBack(&l.node, l)
}

// reopen gives the lines of a key another chance. a may be nil.
func (p *Pool) reopen(a *account) {
	if a != nil && a.Data.lines != nil {
		p.rank(&a.Data.lines[0])
		p.rank(&a.Data.lines[1])
	}
}

// lineUp puts an accepted task in line: for c's limit or, if c is nil, for room.
func (p *Pool) lineUp(k *ticket, c *cohort) {
	if k.task.cohort() != nil { // its group must be able to find it
		k.task = promote(k.task).task()
	}
	state := jobLined
	if c != nil {
		state = jobHeld
	}
	p.addTicket(k, c)
	a, _ := p.accountOf(k.task)
	p.enter(k.task, a, state)
}

// block makes a submitter wait in line, as lineUp says, until its turn comes or it is
// refused. It releases the lock meanwhile.
func (p *Pool) block(r *request, c *cohort) error {
	w, member := p.newWaiter(), r.task.cohort()
	done, memberDone := r.ctx.Done(), (<-chan struct{})(nil)
	if member != nil {
		if memberDone = member.ctx.Done(); memberDone == done {
			memberDone = nil
		}
		if r.eager {
			member.waiters.PushBack(&w.nodes[1], w)
		}
	}
	w.ticket = ticket{task: r.task, waiter: w}
	p.lines.blocked.PushBack(&w.nodes[0], w)
	p.addTicket(&w.ticket, c)
	if j := r.task.job(); j != nil && j.plan != nil {
		p.setAlarm(j)
	}

	answer := p.sleep(w, func() bool {
		defer r.caller.visit()()
		return w.Sleep(done, memberDone)
	}, nil)
	switch j := r.task.job(); {
	case answer == errAdmitted || j != nil && j.state != jobFresh:
		return nil
	case answer == nil:
		return errLater
	case answer != errGaveUp:
		return answer
	case r.ctx.Err() != nil:
		return notRun(contextError(r.ctx))
	}
	return notRun(contextError(member.ctx))
}

// admitted tells a blocked submitter that its task is in. A caller of Do would only go to sleep
// again until its task starts, so it sleeps on.
func (p *Pool) admitted(w *waiter) {
	j := w.ticket.task.job()
	if j == nil || !j.inCaller || !j.waiting() {
		p.wake(w, errAdmitted)
		return
	}
	p.removeTicket(&w.ticket)
	w.nodes[0].Remove()
	j.waiters.PushBack(&w.nodes[0], w)
}

// admitNext lets one task in from a line, if there is one that has room or can start.
// It reports whether anything has changed.
func (p *Pool) admitNext() bool {
	if p.lines.ranked.Len() > 0 {
		if first, key := p.lines.ranked.Min(); key.First != never && p.admitFirst(first.Value) {
			return true
		}
	}
	if p.crowded() && p.lines.entitled == 0 { // no line could take a free slot
		return false
	}
	for p.slotFree() && p.lines.untried.Len() > 0 {
		l := p.lines.untried.Front()
		if l.node.Remove(); p.admitFirst(l) {
			return true
		}
		// The queue knows nothing of a task that has no room, so it will not say when a rate
		// or a budget lets that one go.
		k, _ := l.First()
		if terms := p.backlog.Terms(k.task); (terms.Timed || terms.Shared || p.crowded()) && !l.node.Listed() {
			p.lines.held.PushBack(&l.node, l)
			if terms.Timed && !p.alarms.poll.Listed() {
				p.timers.Add(&p.alarms.poll, p.timers.Now().Add(keys.Grain))
			}
		}
	}
	return false
}

// retryHeld gives the lines that a rate, a budget or a crowd has held back another chance.
func (p *Pool) retryHeld() { p.retrySomeHeld(p.lines.held.Len()) }

// heldPerFinish is how many lines are tried, in turn, when a task gives back its share of a budget.
const heldPerFinish = 16

func (p *Pool) retrySomeHeld(n int) {
	for range min(n, p.lines.held.Len()) {
		l := p.lines.held.Front()
		l.node.Remove()
		p.lines.untried.PushBack(&l.node, l)
	}
}

// admitFirst is admitNext for one line.
func (p *Pool) admitFirst(l *line) bool {
	k, _ := l.First()
	t, a := k.task, l.account
	if p.room() <= 0 && !p.slotFree() && !k.entitled {
		return false
	}
	s := newcomer
	if l.entitled > 0 { // the crowd may be this task, or be behind it
		s = restless
	}
	if k.waiter != nil {
		if c := t.cohort(); c != nil && c.err != nil {
			p.wake(k.waiter, c.err)
			return true
		}
		if j := t.job(); j != nil && j.plan != nil { // it passes from the ticket to the task
			p.timers.Remove(&j.plan.alarm)
		}
		if p.place(t, s) {
			p.counts.accepted++
			p.admitted(k.waiter)
			return true
		}
		if j := t.job(); j != nil && j.plan != nil {
			p.setAlarm(j)
		}
	} else {
		// A task that a limit holds back must be in the queue, to be let go by it. It
		// may be what the tasks that fill the room are waiting for.
		stuck := k.entitled || p.slotFree() && a != nil && a.Data.places == a.Data.delayed && !p.crowdedOut(t)
		if stuck || p.hasRoom(t, a, a != nil) || p.slotFree() && (s == restless || !p.crowdedOut(t)) {
			p.leave(t, jobLined)
			if p.place(t, s) || stuck && p.place(t, entitled) {
				p.removeTicket(k)
				return true
			}
			owner, _ := p.accountOf(t)
			p.enter(t, owner, jobLined)
		}
	}
	switch {
	case !p.hasRoom(t, a, a != nil):
	case p.backlog.Finishes() && p.backlog.Idle() && !p.paused && p.free > 0:
		p.backlog.Fail(errRefuses) // nothing is left that could make room
	case a != nil && a.Data.places > 0:
		_, key := l.First() // the queue refuses this key, until it has fewer tasks
		key.First = never
		p.lines.ranked.Set(&l.rank, key)
		return true
	}
	return false
}
