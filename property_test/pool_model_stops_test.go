package property_test

import (
	"slices"

	"github.com/sluice/sluice/pool"
)

// This file has the model's account of Resume, Shutdown, Stop and Abort.

func (r *reference) resume() {
	r.stats.Paused = false
	r.wake(func(w *wait) bool { return w.slot == suspended })
}

func (r *reference) shutdown() {
	r.stats.Closing = true
	r.resume()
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

// claimed reports whether a running task waits for t, or submitted t in order to.
func (r *reference) claimed(t *task) bool {
	awaited := slices.ContainsFunc(r.waits, func(w *wait) bool { return w.target == t && w.call.by != nil && w.slot != wanted })
	// Whether a member has a claim to those that it adds to an outsider's group is open.
	r.raceIf(t.call.nested() && !t.governor().nested())
	return t.via.owned() && (awaited || t.governor().nested())
}

// takeAll takes the waiting tasks from the queue in its order, then from the lines, and then
// by their times.
func (r *reference) takeAll() (tasks []*task) {
	take := func(more ...*task) {
		for _, t := range more {
			r.raceIf(t.want.raised) // which of its two places counts here is open
			r.withdraw(t, true)
			tasks = append(tasks, t)
		}
	}
	for s, ok := r.nextSighting(); ok && s.task.want.phase == inQueue; s, ok = r.nextSighting() {
		r.spied.Dequeue()
		take(s.task)
	}
	if r.rank != nil {
		take(where(r.inOrder(), (*task).waiting)...)
	}
	take(slices.SortedStableFunc(slices.Values(r.queued()), func(a, b *task) int { return count(b.want.keepsKey) - count(a.want.keepsKey) })...)
	for len(r.line) > 0 {
		take(r.heads()[0])
	}
	take(slices.SortedStableFunc(slices.Values(where(r.tasks, func(t *task) bool { return t.waiting() && t.want.phase != setAside })),
		func(a, b *task) int { return a.want.due.Compare(b.want.due) })...)
	return tasks
}

func (r *reference) stop() {
	sorted := r.stopping || r.closed
	r.stopping = true
	if r.shutdown(); sorted {
		return
	}
	// Which of the members that wait for a limit come first afterwards is open.
	r.raceIf(slices.ContainsFunc(r.tasks, func(t *task) bool { return t.waiting() && t.group != nil && t.group.want.line != nil }))
	for _, t := range r.takeAll() {
		if t.via == viaGo && t.group.want.failure != nil {
			r.drop(t, notRunFor(pool.ErrClosed))
		} else {
			r.readmit(t)
		}
		// The model cannot tell whether the queue takes it back, nor the spy name it then.
		r.raceIf(t.want.phase == inQueue && (r.ownBound || r.serial || r.rank == nil && (t.via == viaAsync || t.via == viaMap)))
	}
}

// reviewEnd closes a pool that has drained, or that has stopped while a call waits for that.
func (r *reference) reviewEnd() {
	closers := where(r.waits, func(w *wait) bool { return w.call.closes })
	switch {
	case r.closed || !r.stats.Closing:
	case !r.stopping:
		r.closed = r.idle()
	case r.stats.Running == 0 && closers != nil:
		r.close(pool.ErrClosed, slices.ContainsFunc(closers, func(w *wait) bool { return w.call.stops }))
	}
}

// close drops all that waits. With handBack, the tasks that have no owner are to be returned.
func (r *reference) close(reason error, handBack bool) {
	r.closed = true
	for _, t := range slices.Concat(r.aside, r.takeAll()) {
		if t.want.returned = handBack && !t.via.owned(); t.want.returned {
			r.returned = append(r.returned, t)
		}
		r.drop(t, notRunFor(reason))
	}
}

// abort returns what Abort should.
func (r *reference) abort() (returned []*task) {
	r.shutdown()
	for _, t := range r.tasks {
		if r.interrupt(t, errorOf(pool.ErrAborted)); t.want.phase == underway && t.via == viaGo {
			t.group.want.ended = true
			r.raceIf(r.holdsCreator(t.group))
		}
	}
	r.close(pool.ErrAborted, true)
	returned, r.returned = r.returned, nil
	return returned
}
