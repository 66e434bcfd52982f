package pool

import (
	"cmp"

	"github.com/sluice/sluice/internal/list"
)

// maxExcess is how many tasks a task may submit beyond the room, or a group may have beyond
// its limit, before the submitter waits. It goes on when half of them have moved up.
const maxExcess = 4096

// A parent is the record of a running task that uses its own pool. It is made by the first
// nested call that needs it.
type parent struct {
	run   *run // until it has ended
	ended bool
	extra bool // it runs on the slot of a caller-runs task
	waits int  // calls in which it waits

	// Its slot.
	away    bool              // it has been passed on
	passer  *waiter           // the goroutine that did so, while it sleeps
	heirOf  *job              // whose slot it will get
	node    list.Node[parent] // in Pool.resumers
	sharers list.List[waiter] // its other goroutines, which would pass it on next

	visits  int  // its waits for another pool
	visited bool // the slot was last passed on by a task of another pool
	needed  bool // a descendant may be among the resumers

	unhelped list.Node[parent] // in Pool.unhelped

	strangers      list.List[waiter] // tasks of other pools that would pass its slot on
	proxy, proxyOf *parent           // the last to stand in for it, and whom it last stood in for

	// Back-pressure.
	excess    int // tasks that it has submitted and that have no room yet
	producers list.List[waiter]

	// Its place in the queue's limits.
	key     string
	keyed   bool    // it may wait only for its own parts
	limited bool    // the queue limits its key
	shared  bool    // tasks of any key may wait for it to end
	pinned  bool    // some may, so it must never wait for the queue to move
	host    *parent // the task in whose place it runs, or nil if it has its own
	guests  int     // tasks that run in its place
	owed    Task    // to be finished when they have ended, if it has ended before
}

func (pa *parent) root() *parent { return cmp.Or(pa.host, pa) }

func (p *Pool) parentOf(r *run) *parent {
	if r.parent != nil {
		return r.parent
	}
	pa, j := &parent{run: r, extra: r.extra}, r.task.job()
	if j != nil && j.host != nil {
		h := j.host
		pa.host, pa.key, pa.keyed, pa.limited, pa.shared, pa.pinned = h, h.key, h.keyed, h.limited, h.shared, h.pinned
	} else if p.backlog.Finishes() {
		terms := p.backlog.Terms(r.task)
		pa.key, _ = p.backlog.Key(r.task)
		pa.keyed, pa.limited, pa.shared = pa.key != "", terms.Limited, terms.Shared
		pa.pinned = terms.Capped || terms.Shared
		if j != nil && j.governed && j.parent != nil { // that one may be waiting for this
			pa.keyed = pa.keyed || j.parent.keyed
			pa.pinned = pa.pinned || j.parent.pinned || terms.Limited
		}
	}
	r.parent = pa
	return pa
}

// adoptChild records that pa submits j, for which it will wait. On a queue that limits keys,
// a child without a key is a part of its parent, and takes its key.
func (p *Pool) adoptChild(pa *parent, j *job) error {
	j.parent = pa
	if pa.limited && j.key == "" {
		if key, _ := p.backlog.Key(Task{nil, j.priority, &extras{ctx: j.ctx, key: pa.key, value: j.value}}); key == pa.key {
			j.key = key
		}
	}
	return p.mayWait(pa, j, true)
}

// mayWait returns an error if the queue could hold j back until pa has ended.
func (p *Pool) mayWait(pa *parent, j *job, child bool) error {
	switch {
	case p.backlog.Opaque():
		return errOpaque
	case !p.backlog.Finishes() || !pa.limited && !p.backlog.Terms(j.task()).Limited:
		return nil
	}
	if part := p.mayBorrow(pa, j); pa.keyed && (!child || !part) || pa.shared && !part {
		return errOtherKey
	}
	return nil
}

// mayBorrow reports whether j may run in pa's place, whatever the queue would say.
func (p *Pool) mayBorrow(pa *parent, j *job) bool {
	if !p.backlog.Finishes() || !p.backlog.Terms(j.task()).Limited {
		return true
	}
	key, _ := p.backlog.Key(j.task())
	return !p.backlog.Opaque() && (key == "" || key == pa.key)
}

// overflowInto accepts a nested task where an outsider would block: in the line for c's
// limit or, if c is nil, for room.
func (p *Pool) overflowInto(c *cohort, r *request) {
	switch j := r.task.job(); {
	case c != nil:
		p.lineUp(&ticket{task: r.task}, c)
	case j.early(): // in line it could miss its time
		r.parent.excess++
		j.parent, j.excess = r.parent, true
		p.readmit(r.task)
	default:
		r.parent.excess++
		p.lineUp(&ticket{task: r.task, producer: r.parent}, nil)
	}
}

// relieve records that one task of pa's excess has moved up.
func (p *Pool) relieve(pa *parent) {
	if pa.excess--; pa.excess <= maxExcess/2 {
		p.wakeAll(&pa.producers, nil)
	}
}

// holdProducer makes a task wait that has submitted too much, unless that could deadlock the
// pool. The task is accepted already, so the end of r.ctx only cuts the wait short.
func (p *Pool) holdProducer(r *request) {
	pa, c := r.parent, r.task.cohort()
	w := wait{ctx: r.ctx, caller: r.caller}
	switch {
	case r.try:
	case pa.excess >= maxExcess && !pa.pinned:
		defer p.visit(r.caller)()
		for w.excess = pa; pa.excess > maxExcess/2 && p.await(&w) == nil; {
		}
	case c != nil && c.line.Len() >= maxExcess && c.stalled+1 < c.limit:
		// The caller may be a member, so one place under the limit is left for another.
		c.stalled++
		defer func() { c.stalled-- }()
		defer p.visit(r.caller)()
		for w.cohort, w.excess = c, pa; c.line.Len() > maxExcess/2 && c.stalled < c.limit && p.await(&w) == nil; {
		}
	}
}

// endParent records that the task of pa has ended, and reports whether it has a slot to free.
func (p *Pool) endParent(pa *parent) bool {
	pa.ended, pa.run = true, nil
	p.dismissPasser(pa)
	p.wakeAll(&pa.sharers, nil)
	p.wakeAll(&pa.strangers, nil)
	pa.proxy, pa.proxyOf = nil, nil
	return !pa.away
}
