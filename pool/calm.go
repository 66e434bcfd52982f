package pool

import "github.com/sluice/sluice/internal/spin"

// A pool is calm while nothing is going on but tasks coming and going: no line, no pause, no
// waiter that needs a slot, and a queue that only orders. A task without extras then needs few
// of the steps of place, finish and dispatch, and has no consequences for unlock to draw. Without
// acceptCalmly and carryOn, which are those steps and no others, an empty task takes 110 ns rather
// than 69 on a priority queue, and 57 rather than 25 in the lane.

// isCalm is what Pool.calm is set to at each unlock.
func (p *Pool) isCalm() bool {
	return p.simple && p.ticking && p.state <= draining && !p.paused && p.free >= 0 &&
		p.lines.tickets|p.lines.delayed|p.resumers.Len()|len(p.reports.overdue) == 0
}

// acceptCalmly is accept for a task without extras, on a calm and open pool with an empty lane. If
// it succeeds, it unlocks.
func (p *Pool) acceptCalmly(t Task, fitsLane bool) bool {
	switch {
	case p.free > 0:
		p.free--
		p.running++
		p.ready.PushBack(t)
	case p.places+p.backlog.Clutter() < p.capacity && p.backlog.Push(t):
		p.places++
		p.notePriority(t)
	default:
		return false
	}
	if p.streak = 0; fitsLane {
		p.streak = 1
	}
	if p.counts.accepted++; p.ready.Len() > 0 && p.crew.searching == 0 {
		p.unlock()
	} else {
		p.mu.Unlock()
	}
	return true
}

// carryOn is finish, dispatch and begin for a worker of a calm pool. If its task was a plain
// success, and another plain task is next, it swaps the two and reports true. Otherwise it may
// have done a part of that.
func (w *worker) carryOn() bool {
	p, r := w.pool, &w.run
	c, member := r.task.origin.(*cohort)
	if r.err != nil || r.parent != nil || r.task.extras() != nil || member && (c.pending == 1 || c.line.Len() > 0) {
		return false
	}
	var (
		t            Task
		ok, fromLane bool
	)
	switch {
	case p.backlog.Len() > 0:
		if t, ok = p.backlog.Pop(); !ok {
			return false
		}
		if _, member := t.origin.(*cohort); member || t.extras() != nil || p.backlog.Fault() != nil {
			p.start(p.popped(t)) // on the slot that is about to be free
			return false
		}
		if p.places--; p.ready.Len() > 0 {
			p.ready.PushBack(t)
			t = p.ready.TakeFront()
		}
	case p.ready.Len() > 0:
		// The lane's first task has the slot that this frees. That is recorded by the worker
		// that is on its way, or by the next lock.
		t = p.ready.TakeFront()
		p.ready.Shrink()
		p.free++
		p.running--
	case p.lane.Ready() || p.refill():
		if t, _ = p.popLane(); p.counts.succeeded-p.toppedUp >= refillEvery && p.lane.IsOpen() {
			p.topUp()
		}
		fromLane = true
	default:
		return false
	}
	if member {
		c.pending--
	}
	p.counts.succeeded++
	r.runner.Next()
	if r.task, r.began = t, p.coarse; t.extras() != nil {
		p.begin(r, t, false)
	}
	if fromLane {
		p.takeLease(r)
	}
	w.noteTaken()
	return true
}

// A worker that takes each task as it comes takes the submitter's cache lines away each time, and
// keeps falling asleep. So it may pause when it has run out, for as long as several tasks come in
// during the pause. Without that an empty task in the lane takes 33 ns rather than 25.
const (
	lingerSteps = 4096 // of spin.Pause
	lingerGain  = 6    // tasks
)

// refillEvery is after how many tasks the inbox gets the room that they have left. Without that an
// empty task takes 66 ns rather than 56 with room for 100.
const refillEvery = 512

// refill collects from the inbox, and reports whether the lane has a task to pop.
func (p *Pool) refill() bool {
	if p.lane.IsOpen() {
		p.topUp()
	}
	return p.lane.Ready()
}

// noteTaken follows the taking of a task, and judges the pause before it, if there was one.
func (w *worker) noteTaken() {
	p := w.pool
	if w.lingered {
		w.lingered = false
		w.patience.Paid(p.counts.accepted-w.seen >= lingerGain)
	}
	if w.drained = p.ready.Len()+p.backlog.Len()+p.lane.Len() == 0; w.drained {
		w.seen = p.counts.accepted
	}
}

// linger is for a worker that has done the last task that it knew of. It needs no lock.
func (w *worker) linger() {
	if w.drained = false; w.patience.Try() {
		w.lingered = true
		spin.Pause(lingerSteps)
	}
}
