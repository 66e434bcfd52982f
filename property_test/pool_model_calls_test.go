package property_test

import (
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/pool"
)

// This file has the model's account of the calls that wait and cancel.

func (c *call) end(outcome fate) {
	c.want.over, c.want.fate = true, outcome
	if c.by != nil {
		c.by.want.busy = false
	}
}

// awaitTask is Do and Future.Wait.
func (r *reference) awaitTask(c *call, t *task, impatient bool) {
	ended := func() bool { return t.want.phase == over }
	if c.by != nil && !ended() && !r.mayWait(c.by, t) && (!impatient || !c.cancelled) {
		c.end(errorOf(pool.ErrDeadlock))
		return
	}
	r.await(&wait{
		call: c, done: ended, impatient: impatient, inline: !impatient, nextTarget: func() *task { return t },
		then: func() {
			// A wait that was cut short may get a slot while the hooks of a dropped task run.
			r.raceIf(ended() && impatient && c.cancelled && t.want.stop.Equal(time.Now()) && len(t.want.fate) > 0 && t.want.fate[0].last != nil)
			if c.end(t.want.fate); !ended() {
				c.end(errorOf(context.Canceled))
			}
		},
	})
}

func (r *reference) awaitGroup(c *call, g *group) {
	r.await(&wait{
		call: c, group: g, inline: true, done: func() bool { return g.want.pending == 0 },
		then: func() {
			g.want.ended, g.want.settled = true, g.want.failure == nil
			c.end(g.want.failure)
		},
	})
}

// awaitPool is Wait, Shutdown and Stop.
func (r *reference) awaitPool(c *call) {
	if c.by != nil {
		c.end(errorOf(pool.ErrDeadlock))
		return
	}
	done := func() bool { return r.idle() && (r.closed || !c.closes) }
	r.await(&wait{call: c, done: done, impatient: true, then: func() {
		if c.end(nil); !done() {
			c.end(errorOf(context.Canceled))
		} else if c.stops {
			c.want.left, r.returned = r.returned, nil
		} else if !c.closes {
			r.later(func() {}) // a submitter that this step has woken may come before the last hook returns
		}
	}})
}

// submitFrom submits the tasks of c in turn, from the i-th on.
func (r *reference) submitFrom(c *call, i int) {
	t := c.tasks[i]
	r.submit(t, func(fate) {
		switch last := i == len(c.tasks)-1; {
		case t.via == viaMap && (last || c.cancelled || r.endsMap(t) || r.mapHasEnded(c)):
			r.awaitItems(c)
		case t.via == viaDo:
			r.awaitTask(c, t, false)
		case last:
			c.end(nil)
		default:
			r.later(func() { r.submitFrom(c, i+1) })
		}
	})
}

// awaitItems waits for the items of a Map, one after another.
func (r *reference) awaitItems(c *call) {
	open := func() []*task {
		return where(c.tasks, func(t *task) bool { return t.want.phase != unsubmitted && t.want.phase != over })
	}
	r.await(&wait{
		call: c, inline: true, done: func() bool { return open() == nil }, then: func() { c.end(nil) },
		nextTarget: func() *task { return open()[0] },
	})
}

// postpone makes a Map wait for an item in flight, rather than have t refused or evict.
func (r *reference) postpone(t *task) {
	c, g := t.call, t.group
	t.want.phase = unsubmitted
	g.want.pending--
	w := &wait{call: c, group: g, eager: true, impatient: true}
	w.done = func() bool { return w.slept && w.awake }
	w.then = func() {
		r.later(func() {
			r.raceIf(r.stats.Closing && r.onDone) // it may try again before the hook of a dropped item has run
			if c.cancelled || r.mapHasEnded(c) {
				r.awaitItems(c)
			} else {
				r.submitFrom(c, slices.Index(c.tasks, t))
			}
		})
	}
	r.await(w)
}

// endsMap reports whether the fate of an item is the last that its Map yields.
func (r *reference) endsMap(item *task) bool {
	f := item.want.fate
	return item.want.attempts == 0 && (f.has(pool.ErrClosed) || f.has(pool.ErrAborted) || f.has(pool.ErrDeadlock))
}

func (r *reference) mapHasEnded(c *call) bool {
	i := slices.IndexFunc(c.tasks, func(t *task) bool { return t.want.phase != over || r.endsMap(t) })
	return i >= 0 && c.tasks[i].want.phase == over
}

func (g *group) full() bool {
	return g.want.limit > 0 && g.want.pending-len(g.want.line) >= g.want.limit
}

// meetLimit is for a member that finds its group full. The task that made the group waits as an
// outsider does, but passes its slot on.
func (r *reference) meetLimit(t *task) {
	switch g := t.group; {
	case t.tries:
		r.refuseAsFull(t)
	case !g.nested() || g.by != t.call.by:
		r.lineUp(t, &g.want.line)
	default:
		g.want.pending--
		done := func() bool { return !g.full() || g.want.failure != nil || t.expired() }
		r.await(&wait{call: t.call, group: g, eager: true, impatient: true, done: done, then: func() {
			r.later(func() {
				gaveUp := !done()
				if g.want.pending++; gaveUp {
					r.refuse(t, notRunFor(context.Canceled))
				} else {
					r.admit(t)
				}
			})
		}})
	}
}

func (r *reference) leaveGroup(t *task) {
	if g := t.group; g != nil {
		if t.via == viaGo && t.want.fate != nil {
			r.failGroup(g, t)
		}
		r.vacate(g)
	}
}

// vacate follows the end of a member.
func (r *reference) vacate(g *group) {
	g.want.pending--
	r.releaseMembers(g)
	r.wake(func(w *wait) bool {
		return w.group == g && (g.want.pending == 0 || w.eager || w.slot != suspended && w.heirOf == nil)
	})
}

// releaseMembers lets members out of the group's line, as far as its limit allows.
func (r *reference) releaseMembers(g *group) {
	for g.want.failure == nil && len(g.want.line) > 0 && !g.full() {
		t := g.want.line[0]
		switch r.withdraw(t, false); {
		case !t.want.accepted:
			r.later(func() { r.admit(t) })
		case t.early():
			r.readmit(t)
		default:
			r.join(t, &r.line)
		}
	}
}

// failGroup records the failure of the member t. The first real failure is the verdict, and a
// drop or a refusal is real only while the group's context is live.
func (r *reference) failGroup(g *group, t *task) {
	w, failure := &g.want, t.want.fate
	ownFailure := t.want.attempts > 0 && failure[0].last == nil
	first, real := w.failure == nil, ownFailure || !g.contextEnded()
	switch {
	case first || real && !w.real:
		w.failure, w.real, w.failStep = failure, real, r.step
	case w.failStep == r.step && (r.stats.Closing || !w.real): // several fail at once, and any may be first
		w.failure = slices.Concat(w.failure, where(failure, func(s errorShape) bool { return s.is != nil || s.last != nil }))
	}
	if t.want.attempts > 0 || !r.stopping || r.closed { // Stop cancels no running member
		w.ended = true
		for _, member := range g.members {
			r.interrupt(member, errorOf(nil))
		}
	}
	for _, member := range where(g.members, func(*task) bool { return first }) {
		r.leavers += 2 * count(member.want.phase == inLine && !member.want.accepted) // it leaves in its own time
		r.dismiss(member, notRunFor(nil))
	}
}

// cancelTask is the end of a context that governs t alone, or of its future.
func (r *reference) cancelTask(t *task) {
	r.interrupt(t, errorOf(context.Canceled))
	r.dismiss(t, notRunFor(context.Canceled))
}

func (r *reference) cancel(g *governor, governed []*task) {
	g.cancelled = true
	r.leavers = len(where(governed, func(t *task) bool { return t.want.phase == inLine || t.waiting() }))
}

func (r *reference) cancelCall(c *call) {
	r.cancel(c.governor, c.tasks)
	r.wake(func(w *wait) bool { return w.call == c && w.impatient })
	for _, t := range c.tasks {
		switch {
		case t.via.owned() && t.via != viaGo:
			// Items are dropped one by one, so one in line may take a place first. And a nested
			// Map may or may not take a slot back before it waits for the items that run.
			r.raceIf(t.via == viaMap && c.by != nil)
			r.cancelTask(t)
		case !t.want.accepted:
			r.dismiss(t, notRunFor(context.Canceled))
		}
	}
}

// holdsCreator reports whether the task that made g waits at its limit. When that one learns of
// the end of g's context is open.
func (r *reference) holdsCreator(g *group) bool {
	return slices.ContainsFunc(r.waits, func(w *wait) bool { return w.group == g && w.eager })
}

// cancelGroup fails the group only if that drops or refuses a member.
func (r *reference) cancelGroup(g *group) {
	r.cancel(g.governor, g.members)
	r.raceIf(r.holdsCreator(g))
	for _, t := range g.members {
		r.interrupt(t, errorOf(context.Canceled))
	}
	for _, t := range g.members {
		r.dismiss(t, notRunFor(context.Canceled))
	}
}

// nextDeadline returns the first StartBy or due time to come, or limit if that is sooner.
func (r *reference) nextDeadline(limit time.Time) time.Time {
	for _, t := range r.tasks {
		for _, at := range []time.Time{t.startBy, t.want.due} {
			if at.After(time.Now()) && at.Before(limit) {
				limit = at
			}
		}
	}
	return limit
}

// observeClock applies the times that have come.
func (r *reference) observeClock() {
	due := where(r.tasks, func(t *task) bool { return t.early() && !t.want.due.After(time.Now()) })
	r.raceIf(len(where(due, (*task).waiting)) > 1)
	for _, t := range r.tasks {
		if t.timeout > 0 && time.Since(t.want.start) >= t.timeout {
			r.interrupt(t, errorOf(context.DeadlineExceeded))
		}
		if t.expired() && t.want.phase != setAside {
			r.wake(func(w *wait) bool { return t.want.phase == entering && w.call == t.call })
			r.dismiss(t, notRunFor(pool.ErrExpired))
		}
	}
	for _, t := range due {
		switch t.want.due = (time.Time{}); {
		case t.want.phase == delayed:
			r.withdraw(t, false)
			r.readmit(t)
		case t.want.phase == inLine && t.want.line == &r.line:
			r.withdraw(t, false)
			r.join(t, &r.line)
		}
	}
}
