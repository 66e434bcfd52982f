package pool

import (
	"cmp"
	"slices"

	"github.com/sluice/sluice/internal/keys"
)

// takeAll takes every waiting task from where it waits: first those in the queue, in its
// order, then those in line, and then those that wait for their time. The members of a group
// that have no job are dropped with reason, since no task can be waiting for them.
func (p *Pool) takeAll(reason error) (tasks []Task) {
	p.spill()
	for _, c := range p.cohorts.occupied.Values() {
		if c.plain > 0 {
			p.cancelCohort(c, reason)
		}
	}
	stored := p.backlog.Drain()
	next := func() (t Task, ok bool) {
		if ok = len(stored) > 0; ok {
			t, stored = stored[0], stored[1:]
		}
		return t, ok
	}
	for t, ok := p.takeOut(next); ok; t, ok = p.takeOut(next) {
		tasks = append(tasks, t)
	}

	for p.lines.tickets > 0 {
		first, _ := p.lines.ranked.Min()
		k, _ := first.Value.First()
		p.removeTicket(k)
		p.leave(k.task, jobLined)
		tasks = append(tasks, k.task)
	}

	var rest []*job
	for c := range p.cohorts.occupied.All {
		rest = append(rest, c.jobs()...)
	}
	due := func(j *job) int64 {
		if j.early() {
			return int64(j.plan.due)
		}
		return 0
	}
	slices.SortStableFunc(rest, func(a, b *job) int { return cmp.Compare(due(a), due(b)) })
	for _, j := range rest {
		j.entry = nil // if it is queued still, a broken queue has kept it
		p.withdraw(j)
		tasks = append(tasks, j.task())
	}

	// What a broken queue has kept, and is plain, can only be counted.
	p.counts.dropped += uint64(p.places)
	p.places, p.accounts = 0, keys.Table[share]{}
	return tasks
}

// sortOut is the start of Stop.
func (p *Pool) sortOut() {
	held := make(map[*job]bool) // by their groups' limits
	for c := range p.cohorts.occupied.All {
		for j := range c.held.All {
			if j.state == jobHeld {
				held[j] = true
			}
		}
	}
	for _, t := range p.takeAll(ErrClosed) {
		if c := t.cohort(); c != nil && c.err != nil {
			p.drop(t, c.err)
		} else if p.setAside(t) {
			continue
		} else if held[t.job()] {
			p.lineUp(&ticket{task: t}, c)
		} else {
			p.readmit(t)
		}
	}
}

// setAside takes t off the hands of a stopping pool, unless a running task has a claim to it:
// by having submitted it to wait for it, or by waiting for it.
func (p *Pool) setAside(t Task) bool {
	j := t.job()
	if _, governed := t.context(); !governed {
		p.keep(t)
		return true
	}
	if j != nil && j.claimed() {
		return false
	}
	p.drop(t, ErrClosed)
	return true
}

// keep puts t among the tasks for Stop to return, where Unique still applies.
func (p *Pool) keep(t Task) {
	e, j := &p.ending, t.job()
	if j != nil {
		p.release(t, nil)
	}
	if j == nil || j.plan == nil || !j.plan.unique {
		e.aside = append(e.aside, t)
		return
	}
	id := uniqueID{j.key, j.plan.id}
	i, found := e.asideAt[id]
	if !found {
		if e.asideAt == nil {
			e.asideAt = make(map[uniqueID]int)
		}
		e.asideAt[id], e.aside = len(e.aside), append(e.aside, t)
		return
	}
	old := e.aside[i].job()
	if j.past != nil { // a retry is older than whatever waits
		j, old = old, j
	}
	j.absorb(old)
	e.aside[i] = j.task()
	p.drop(old.task(), ErrReplaced)
}

func (j *job) claimed() bool {
	for w := range j.waiters.All {
		if w.nested {
			return true
		}
	}
	return j.heir != nil || j.parent != nil && !j.parent.ended || j.member != nil && j.member.creator.live()
}

// close closes the pool, and drops all that waits with the given reason. With handBack, the
// tasks that have no owner are kept for Stop or Abort to return.
func (p *Pool) close(reason error, handBack bool) {
	e := &p.ending
	p.refuse(closed)
	e.reason = reason
	tasks := append(e.aside, p.takeAll(reason)...)
	e.aside, e.asideAt = nil, nil
	for _, t := range tasks {
		_, governed := t.context()
		returned := handBack && !governed
		if returned {
			e.returned = append(e.returned, t)
		}
		p.dropAs(drop{t, reason, returned})
	}
}

// breakDown closes the pool after a fault of its queue, once.
func (p *Pool) breakDown() {
	if e := &p.ending; !e.brokenDown {
		e.brokenDown = true
		e.refusal = &reasonedError{errBroken, p.backlog.Fault()}
		p.post(drop{err: e.refusal})
		p.close(e.refusal, false)
	}
}
