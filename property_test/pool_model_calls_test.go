package property_test

import (
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/pool"
)

// This file has the model's account of the calls that wait, cancel and stop.

func (c *call) end(outcome fate) {
	c.want.over, c.want.fate = true, outcome
	if c.by != nil {
		c.by.want.busy = false
	}
}

// A wait is a call that returns once something is done.
type wait struct {
	call      *call
	done      func() bool
	result    func() fate
	impatient bool // it leaves when its context ends

	borrowers func() []*task // whom it may lend to if it is nested, the first choice first
	lent      *task
	lending   bool // it is about to lend
}

func (r *reference) await(w *wait) { r.waits = append(r.waits, w) }

func (r *reference) reviewWaits() {
	for _, w := range r.waits {
		switch {
		case w.lending || w.lent != nil && w.lent.want.phase != over:
		case w.done():
			w.call.end(w.result())
		case w.impatient && w.call.cancelled:
			w.call.end(errorOf(context.Canceled))
		case r.borrowerFor(w) != nil:
			w.lending = true
			r.later(func() { r.lend(w) })
		}
	}
	r.waits = slices.DeleteFunc(r.waits, func(w *wait) bool { return w.call.want.over })
}

func (r *reference) borrowerFor(w *wait) *task {
	if w.call.by != nil && !r.paused {
		if waiting := where(w.borrowers(), (*task).waiting); waiting != nil {
			return waiting[0]
		}
	}
	return nil
}

func (r *reference) lend(w *wait) {
	w.lending = false
	if w.lent = r.borrowerFor(w); w.lent != nil {
		r.withdraw(w.lent, false)
		r.start(w.lent)
	}
}

func (r *reference) awaitTask(c *call, t *task, impatient bool) {
	if c.by != nil && r.serial && t.want.phase != over {
		c.end(errorOf(nil))
		return
	}
	r.await(&wait{
		call: c, impatient: impatient,
		done:      func() bool { return t.want.phase == over },
		result:    func() fate { return t.want.fate },
		borrowers: func() []*task { return []*task{t} },
	})
}

func (r *reference) awaitGroup(c *call, g *group) {
	r.await(&wait{
		call:      c,
		done:      func() bool { return g.want.pending == 0 },
		result:    func() fate { g.want.settled = true; return g.want.failure },
		borrowers: func() []*task { return tasksOf(&g.want.eligible) },
	})
}

// awaitPool is Wait and Shutdown.
func (r *reference) awaitPool(c *call) {
	if c.by != nil {
		c.end(errorOf(nil))
		return
	}
	r.await(&wait{call: c, done: r.idle, result: func() fate { return nil }, impatient: true})
}

// submitFrom submits the tasks of c in turn, from the i-th on.
func (r *reference) submitFrom(c *call, i int) {
	t := c.tasks[i]
	r.submit(t, func(fate) {
		switch last := i == len(c.tasks)-1; {
		case t.via == viaMap && (last || c.cancelled || r.endsMap(t) || r.mapHasEnded(c)):
			r.awaitGroup(c, t.group)
		case t.via == viaDo:
			r.awaitTask(c, t, false)
		case last:
			c.end(nil)
		default:
			r.later(func() { r.submitFrom(c, i+1) })
		}
	})
}

// endsMap reports whether the fate of an item is the last that its Map yields.
func (r *reference) endsMap(item *task) bool {
	f := item.want.fate
	return !item.want.started && (f.has(pool.ErrClosed) || f.has(pool.ErrAborted) || r.serial && f.has(nil))
}

func (r *reference) mapHasEnded(c *call) bool {
	i := slices.IndexFunc(c.tasks, func(t *task) bool { return t.want.phase != over || r.endsMap(t) })
	return i >= 0 && c.tasks[i].want.phase == over
}

func (g *group) full() bool {
	return g.want.limit > 0 && g.want.pending-g.want.line.Size() >= g.want.limit
}

func (r *reference) leaveGroup(t *task) {
	if g := t.group; g != nil {
		g.want.pending--
		if t.via == viaGo && t.want.fate != nil {
			r.failGroup(g, t.want.fate)
		}
		r.releaseMembers(g)
	}
}

// releaseMembers lets members out of the group's line, as far as its limit allows.
func (r *reference) releaseMembers(g *group) {
	for g.want.failure == nil && !g.want.line.Empty() && !g.full() {
		t := tasksOf(&g.want.line)[0]
		r.withdraw(t, false)
		if t.want.accepted {
			r.join(t, &r.line)
		} else {
			r.later(func() { r.admit(t) })
		}
	}
}

func (r *reference) failGroup(g *group, failure fate) {
	if g.want.failure != nil {
		// Stopping fails several members at once, and any of them may be first.
		if r.closing && g.want.failStep == r.step && !failure.has(nil) {
			g.want.failure = slices.Concat(g.want.failure, failure)
		}
		return
	}
	g.want.failure, g.want.failStep = failure, r.step
	for _, t := range g.members {
		r.interrupt(t, errorOf(nil))
		r.dismiss(t, notRunFor(nil))
	}
}

// cancelTask is the end of a context that governs t alone, or of its future.
func (r *reference) cancelTask(t *task) {
	r.interrupt(t, errorOf(context.Canceled))
	r.dismiss(t, notRunFor(context.Canceled))
}

func (r *reference) cancel(g *governor, governed []*task) {
	g.cancelled = true
	r.leavers = len(where(governed, func(t *task) bool { return t.want.phase == inLine || t.want.phase == inQueue }))
}

func (r *reference) cancelCall(c *call) {
	r.cancel(c.governor, c.tasks)
	for _, t := range c.tasks {
		switch {
		case t.via.owned() && t.via != viaGo:
			// Items are dropped one by one, so one in line may take a place first.
			r.raced = r.raced || t.via == viaMap && r.keepsCancelled && t.want.phase == inLine && t.want.accepted
			r.cancelTask(t)
		case !t.want.accepted:
			r.dismiss(t, notRunFor(context.Canceled))
		}
	}
}

func (r *reference) cancelGroup(g *group) {
	r.cancel(g.governor, g.members)
	if !g.want.settled {
		r.failGroup(g, errorOf(context.Canceled))
	}
}

// nextDeadline returns the first StartBy to come, or limit if that is sooner.
func (r *reference) nextDeadline(limit time.Time) time.Time {
	for _, t := range r.tasks {
		if t.startBy.After(time.Now()) && t.startBy.Before(limit) {
			limit = t.startBy
		}
	}
	return limit
}

// observeClock applies the time limits that have passed.
func (r *reference) observeClock() {
	for _, t := range r.tasks {
		if t.timeout > 0 && time.Since(t.want.start) >= t.timeout {
			r.interrupt(t, errorOf(context.DeadlineExceeded))
		}
		if !t.startBy.IsZero() && !t.startBy.After(time.Now()) {
			r.dismiss(t, notRunFor(pool.ErrExpired))
		}
	}
}

func (r *reference) shutdown() {
	r.closing, r.paused = true, false
	for _, t := range r.tasks {
		if t.want.phase == inLine && !t.want.accepted {
			r.turnAway(t, notRunFor(pool.ErrClosed))
			if t.via == viaGo {
				r.later(func() { r.leaveGroup(t) })
			} else {
				r.leaveGroup(t)
			}
		}
	}
}

// abort returns what Abort should.
func (r *reference) abort() (returned []*task) {
	r.shutdown()
	r.closed = true
	for _, t := range r.tasks {
		r.interrupt(t, errorOf(pool.ErrAborted))
	}
	aborted := notRunFor(pool.ErrAborted)
	for _, t := range r.tasks {
		if t.via.owned() {
			r.dismiss(t, aborted)
		}
	}
	giveBack := func(t *task) {
		t.want.returned = true
		r.drop(t, aborted)
		returned = append(returned, t)
	}
	for t := r.pop(); t != nil; t = r.pop() {
		giveBack(t)
	}
	for _, t := range slices.Concat(r.queued(), tasksOf(&r.line)) {
		giveBack(t)
	}
	return returned
}
