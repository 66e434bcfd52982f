package property_test

import "slices"

// This file has the model's account of waiting, and of the slot rule:
//
//   - If the awaited task has not started, it runs on the waiter's slot.
//   - If it is running, the slot goes to the queue's next task, and the waiter is its heir.
//   - A task has one heir. Further waiters keep their slots, as does one whose task is not due.
//   - A wait that ends early gets the next free slot.

// A wait is a call that goes on once something is done.
type wait struct {
	call      *call
	done      func() bool
	then      func()
	impatient bool // it is over when its context ends

	// It waits for one task at a time, or for a group's members, or else for the pool.
	nextTarget func() *task
	target     *task
	group      *group
	eager      bool // it looks again whenever a member ends
	inline     bool // a task that borrows its slot runs in its goroutine

	awake, slept bool
	slot         slotState
	heirOf       *task
}

// A slotState tells where the slot of a waiting task is.
type slotState int

const (
	kept      slotState = iota // there is nobody to pass it to
	suspended                  // there is, once the pool resumes
	passed
	wanted // it was passed on, and the waiter needs one to go on
)

func (r *reference) await(w *wait) {
	w.awake = true
	r.waits = append(r.waits, w)
}

func (w *wait) over() bool { return w.done() || w.impatient && w.call.cancelled }

// waitOf returns the wait that t is in, if any.
func (r *reference) waitOf(t *task) *wait {
	if i := slices.IndexFunc(r.waits, func(w *wait) bool { return w.call.by == t }); i >= 0 {
		return r.waits[i]
	}
	return nil
}

// wake makes the chosen waits look again. One whose slot is gone must first get another.
func (r *reference) wake(chosen func(*wait) bool) {
	for _, w := range where(r.waits, chosen) {
		switch {
		case w.slot != passed:
			w.awake = true
		case w.heirOf == nil:
			w.slot = wanted
		case !w.heirOf.want.inline:
			w.slot, w.heirOf.want.heir, w.heirOf = wanted, nil, nil
		}
	}
}

// nudge follows the moment from which t may start.
func (r *reference) nudge(t *task) {
	r.wake(func(w *wait) bool {
		return w.call.by != nil && w.slot == kept && (w.target == t || t.group != nil && w.group == t.group)
	})
}

func (w *wait) regain() { w.slot, w.heirOf, w.awake = kept, nil, true }

// resumeOne gives a free slot to a waiter that wants one, even in a paused pool.
func (r *reference) resumeOne() bool {
	waiters, free := where(r.waits, func(w *wait) bool { return w.slot == wanted }), r.stats.MaxWorkers-r.slotsInUse
	if waiters == nil || free <= 0 {
		return false
	}
	r.raceIf(len(waiters) > free)
	r.slotsInUse++
	waiters[0].regain()
	return true
}

// atStandstill reports whether a waiter has no slot to count on, while all slots are with waiters
// that keep them. One of those must then pass its slot on after all, and which is open.
func (r *reference) atStandstill() bool {
	keepers := where(r.waits, func(w *wait) bool { return w.call.by != nil && w.slot == kept })
	adrift := slices.ContainsFunc(r.waits, func(w *wait) bool { return w.slot >= passed && w.heirOf == nil })
	return adrift && keepers != nil && len(keepers) >= r.slotsInUse && !r.slotFree()
}

// reviewWaits ends the waits that are over, and lets those that have woken pass their slots on.
func (r *reference) reviewWaits() {
	for _, w := range slices.Clone(r.waits) {
		switch {
		case w.slot >= passed:
		case w.call.want.over || w.over():
			if r.waits = where(r.waits, func(other *wait) bool { return other != w }); !w.call.want.over {
				w.then()
			}
		case !w.awake:
		case w.call.by != nil && r.wouldPass(w):
			r.later(func() { r.passSlot(w) })
			w.awake = false
		default:
			r.passSlot(w)
		}
	}
}

// candidates returns, of the tasks that w waits for, the first that is due to start and the first
// that runs and has no heir. The slot of a caller-runs task cannot be inherited.
func (r *reference) candidates(w *wait) (unstarted, running *task) {
	var awaited []*task
	if w.nextTarget != nil {
		w.target = w.nextTarget()
		awaited = []*task{w.target}
	} else if w.group != nil {
		awaited = slices.SortedFunc(slices.Values(w.group.members), func(a, b *task) int { return b.want.since - a.want.since })
	}
	for _, t := range awaited {
		switch want := &t.want; {
		case want.phase == inQueue || want.phase == inLine && want.accepted && want.line == &r.line:
			// Members in line that the queue has turned down are in no promised order.
			r.raceIf(unstarted != nil && w.call.by != nil && want.phase == inLine && (r.ownBound || r.serial))
			unstarted = t
		case want.phase == underway && want.heir == nil && !want.inCaller:
			running = t
		}
	}
	return unstarted, running
}

func (r *reference) wouldPass(w *wait) bool {
	unstarted, running := r.candidates(w)
	return unstarted != nil && !r.stats.Paused || unstarted == nil && running != nil
}

// passSlot applies the slot rule to w, which then sleeps.
func (r *reference) passSlot(w *wait) {
	if w.over() {
		return
	}
	by := w.call.by
	unstarted, running := r.candidates(w)
	w.awake, w.slept, w.slot = false, true, kept
	if t := w.target; t != nil && t.via == viaDo && t.want.phase == entering {
		unstarted = t
	}
	switch {
	case by == nil:
	case unstarted != nil && r.stats.Paused:
		w.slot = suspended
	case unstarted != nil && r.mayLend(by, unstarted):
		r.withdraw(unstarted, false)
		r.start(unstarted)
		unstarted.want.borrowed = true
		w.inherit(unstarted, w.inline || r.serial) // on a serial queue the two must not run side by side
	case unstarted != nil: // the queue holds it back
		w.slot = passed
		r.slotsInUse--
	case running != nil:
		w.inherit(running, running.via == viaDo)
		r.slotsInUse--
	}
}

func (w *wait) inherit(t *task, inline bool) {
	w.slot, w.heirOf = passed, t
	t.want.heir, t.want.inline, t.want.onExtra = w, inline, inline && w.call.by.want.onExtra
}

func (r *reference) startOnSlot(t *task) {
	r.start(t)
	r.slotsInUse++
	if w := r.waitOf(t.call.by); t.via == viaDo && t.call.by != nil && w != nil {
		if w.slot == passed {
			w.inherit(t, true)
		} else {
			w.awake = true
		}
	}
}

// mayLend reports whether t may run in the place of by. On a serial queue it must be of its key.
func (r *reference) mayLend(by, t *task) bool {
	return !r.stats.Paused && (!r.serial || t.key == by.key)
}

// mayWait is false if a serial queue could hold t back until by has ended: a task with a key may
// wait only for its own parts.
func (r *reference) mayWait(by, t *task) bool {
	return !r.serial || by.key == "" || t.key == by.key && t.call.by == by && t.call.nested()
}
