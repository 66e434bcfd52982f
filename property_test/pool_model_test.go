package property_test

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/emirpasic/gods/queues/linkedlistqueue"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
)

// A reference is the model of a pool: the guarantees, written as one sequential
// program over lists. This file has its tasks' admission and their end.
//
// Tasks end only when the test tells them to, so a step has one right outcome,
// unless it sets two goroutines going whose order matters, or the guarantees leave
// a choice. The model notices that, and says that it has raced.
type reference struct {
	setup
	stats            pool.Stats // but for Workers
	slotsInUse       int        // less those that caller-runs tasks have brought
	mostWorkers      int        // that can have been needed at once
	stopping, closed bool
	ceilings         map[lineID]int // the standing of the last accepted task to join

	tasks    []*task
	queue    []*task // in order of arrival
	line     []*task // those that wait for room; each lineID's are in order of admission
	aside    []*task // what Stop will return
	returned []*task
	spied    *linkedlistqueue.Queue // of sighting: what the real queue gave out
	asked    []policy.Overflow      // what a custom policy should have been asked
	waits    []*wait
	moves    []func() // of goroutines that this step has woken
	leavers  int      // unstarted tasks whose context this step has ended, which need not go at once
	step     int
	events   int

	raced     bool
	complaint string // about what the spy saw
}

func where[T any](all []T, keep func(T) bool) (kept []T) {
	for _, v := range all {
		if keep(v) {
			kept = append(kept, v)
		}
	}
	return kept
}

func without(tasks []*task, t *task) []*task {
	return where(tasks, func(other *task) bool { return other != t })
}

func (r *reference) later(move func()) { r.moves = append(r.moves, move) }
func (r *reference) raceIf(open bool)  { r.raced = r.raced || open }

// next returns a number that is higher than all before.
func (r *reference) next() int {
	r.events++
	return r.events
}

// settle draws all the consequences of a step.
func (r *reference) settle() {
	for {
		r.dispatch()
		r.reviewEnd()
		if r.reviewWaits(); len(r.moves) == 0 {
			break
		}
		r.raceIf((len(r.moves) > 1 || r.leavers > 1) && !r.closed)
		move := r.moves[0]
		r.moves = r.moves[1:]
		move()
	}
	r.raceIf(r.atStandstill())
	if s, ok := r.nextSighting(); ok {
		r.complaint = fmt.Sprintf("the pool took %v out of the queue by %s for no reason", s.task, s.how)
	}
	r.stats.Delayed = len(where(r.tasks, func(t *task) bool { return t.want.phase == delayed }))
	r.mostWorkers = max(r.mostWorkers, r.stats.MaxWorkers+r.stats.Running-r.slotsInUse, r.stats.Running)
	r.step, r.leavers = r.step+1, 0
}

func (r *reference) idle() bool     { return r.stats.Running+r.stats.Queued == len(r.aside) }
func (r *reference) slotFree() bool { return !r.stats.Paused && r.slotsInUse < r.stats.MaxWorkers }

// submit takes t in, and calls answer when its submitter may go on.
func (r *reference) submit(t *task, answer func(refusal fate)) {
	t.want.phase, t.want.answer, t.want.submit = entering, answer, time.Now()
	if t.startAt.After(time.Now()) {
		t.want.due = t.startAt
	}
	by := t.call.by
	if r.serial && by != nil && t.via.owned() && t.key == "" {
		t.key = by.key // it is a part of its parent
	}
	if g := t.group; g != nil {
		full := g.full()
		if g.want.pending++; g.want.settled {
			g.want.settled, g.want.ended = false, false
		}
		if full && r.objections(t) == nil {
			r.meetLimit(t)
			return
		}
	}
	if t.via == viaDo && by != nil && r.objections(t) == nil && !t.early() && r.mayLend(by, t) {
		r.accept(t) // it needs no room
		t.answer(nil)
		r.passSlot(r.waitOf(by))
		return
	}
	r.admit(t)
}

// objections returns the reasons to refuse t, whatever room there is.
func (r *reference) objections(t *task) (reasons fate) {
	object := func(applies bool, reason error) {
		if applies {
			reasons = append(reasons, notRunFor(reason)...)
		}
	}
	by := t.call.by
	object(r.closed || r.stats.Closing && (by == nil || t.early() && !r.stopping), pool.ErrClosed)
	object(t.via.owned() && t.governor().cancelled, context.Canceled)
	object(t.expired(), pool.ErrExpired)
	object(t.group != nil && t.group.want.failure != nil, nil)
	object(by != nil && t.via.owned() && !r.mayWait(by, t), pool.ErrDeadlock)
	return reasons
}

// admit grows first, queues second and overflows last.
func (r *reference) admit(t *task) {
	replaces := func() bool { twin := r.twinOf(t); return twin != nil && twin.want.phase != setAside }
	for !r.decide(t, replaces() || r.leads(t) && r.fits(t)) {
		if !r.shed() {
			r.overflow(t)
			return
		}
		r.dispatch()
	}
}

// decide refuses t if it must, or else places it if it fits.
func (r *reference) decide(t *task, fits bool) bool {
	if reasons := r.objections(t); reasons != nil {
		r.refuse(t, reasons)
		return true
	}
	if fits {
		r.accept(t)
		r.place(t)
		t.answer(nil)
	}
	return fits
}

func (r *reference) overflow(t *task) {
	action, by := r.actionFor(t.priority, t.key), t.call.by
	switch {
	case t.via == viaTrySubmit || t.tries:
		action = policy.Reject
	case t.via == viaDo && by != nil: // it has a slot to run on
		action = policy.Block
	case r.policy == mixedPolicy:
		r.raceIf(r.leavers > 0)
		r.asked = append(r.asked, policy.Overflow{Priority: t.priority, Key: t.key, Queued: r.stats.Queued, Blocked: r.stats.Blocked})
	}
	switch {
	case action == panicAction:
		r.refuse(t, notRunFor(errPolicy))
	case t.via == viaMap && t.group.want.pending > 1 && (action == policy.Reject || action == policy.Evict):
		r.postpone(t)
	case action == policy.Reject:
		r.refuseAsFull(t)
	case action == policy.Evict:
		victim := r.victimFor(t)
		if victim != nil {
			r.drop(victim, notRunFor(pool.ErrEvicted))
		}
		if !r.decide(t, victim != nil || r.fits(t)) {
			r.refuse(t, notRunFor(pool.ErrFull))
		}
	case action == policy.CallerRuns && !r.stats.Paused && !r.serial && !t.early() && (by == nil || !by.want.onExtra):
		r.accept(t)
		r.start(t)
		t.want.inCaller, t.want.onExtra = true, true
	case by != nil && t.early():
		r.decide(t, true)
	default:
		r.lineUp(t, &r.line)
	}
}

// refuseAsFull does not fail the group of a TryGo.
func (r *reference) refuseAsFull(t *task) {
	if r.turnAway(t, notRunFor(pool.ErrFull)); t.tries {
		r.vacate(t.group)
	} else {
		r.leaveGroup(t)
	}
}

func (r *reference) accept(t *task) {
	if !t.want.accepted {
		t.want.accepted = true
		r.stats.Accepted++
		r.stats.Queued++
	}
}

func (t *task) answer(refusal fate) {
	if answer := t.want.answer; answer != nil {
		t.want.answer, t.want.answered, t.want.refusal = nil, true, refusal
		answer(refusal)
	}
}

func (r *reference) start(t *task) {
	w := &t.want
	if w.phase, w.start, w.startStep, w.since = underway, time.Now(), r.step, r.next(); w.attempts == 0 {
		w.firstStart = w.start
	}
	w.attempts++
	w.keepsKey, w.cause = false, nil
	r.stats.Queued--
	r.stats.Running++
}

// interrupt ends the context of t, if t is running.
func (r *reference) interrupt(t *task, cause fate) {
	if t.want.phase != underway {
		return
	}
	t.want.doomed = t.want.doomed || !cause.has(context.DeadlineExceeded)
	if t.want.cause == nil {
		t.want.cause = cause
		// Whether its worker reaches it before the news does is open.
		r.raceIf(t.want.startStep == r.step)
	}
}

// finish ends an attempt of t.
func (r *reference) finish(t *task, how ending) {
	w := &t.want
	inCaller, inline, heir := w.inCaller, w.inline, w.heir
	w.inCaller, w.onExtra, w.inline, w.heir = false, false, false, nil
	w.ran += time.Since(w.start)
	r.stats.Running--
	switch {
	case heir != nil:
		heir.regain()
	case !inCaller:
		r.slotsInUse--
	}

	if how == fails && w.attempts <= t.retries && !w.doomed {
		r.retry(t)
	} else {
		outcome := map[ending]fate{fails: {{taskError, t.err, nil}}, panics: {{taskPanic, t.err, nil}}, exits: {{taskError, nil, nil}}}[how]
		r.stats.Succeeded += uint64(count(outcome == nil))
		r.stats.Failed += uint64(count(outcome != nil))
		w.unclaimed = how != succeeds && !t.via.owned() || how == panics && t.via == viaGo && t.group.want.real
		r.end(t, outcome)
		r.leaveGroup(t)
	}
	w.borrowed = false

	if how == exits && (inCaller || t.via == viaDo) {
		t.call.end(nil)
		return
	}
	t.answer(nil)
	// The heir's goroutine is there already, and goes on at once unless it has results to yield.
	if inline && t.via != viaMap {
		r.passSlot(heir)
	}
}

// retry makes t wait again. It is never refused for room.
func (r *reference) retry(t *task) {
	w := &t.want
	r.stats.Retried++
	r.stats.Queued++
	if w.phase, w.keepsKey = entering, r.serial && !w.borrowed; t.delay > 0 {
		w.due = time.Now().Add(t.delay)
	}
	r.raceIf(t.expired()) // it may get a slot, or give way, before it is dropped
	switch newer := r.twinOf(t); {
	case r.closed || t.group != nil && t.group.want.failure != nil || t.via == viaMap && r.mapHasEnded(t.call):
		r.drop(t, notRunFor(nil))
	case newer != nil:
		if moves := newer.early() || t.priority > newer.priority || w.keepsKey; moves && newer.want.phase != setAside {
			r.withdraw(newer, false)
			newer.absorb(t)
			r.readmit(newer)
		}
		newer.absorb(t)
		r.drop(t, notRunFor(pool.ErrReplaced))
	default:
		r.readmit(t)
	}
}

// twinOf returns the waiting task that has the key and the Unique id of t.
func (r *reference) twinOf(t *task) *task {
	if t.unique {
		for _, other := range r.tasks {
			if other != t && other.unique && other.key == t.key && other.waiting() {
				return other
			}
		}
	}
	return nil
}

// absorb gives t the earlier time and the higher priority, and any key that old has kept.
func (t *task) absorb(old *task) {
	if old.want.due.Before(t.want.due) {
		t.want.due = old.want.due
	}
	if t.priority = max(t.priority, old.priority); old.want.keepsKey {
		t.want.keepsKey, old.want.successor = true, t
	}
}

// replace puts t in the place of old.
func (r *reference) replace(old, t *task) {
	was, raised := old.want.phase, t.priority > old.priority
	t.absorb(old)
	t.want.raised = old.want.raised || raised
	if was == delayed || raised && was != setAside {
		if r.withdraw(old, true); was == inLine {
			r.join(t, &r.line)
		} else {
			r.readmit(t)
		}
	} else {
		list := map[phase][]*task{inQueue: r.queue, inLine: r.line, setAside: r.aside}[was]
		list[slices.Index(list, old)] = t
		t.want.phase, t.want.line, t.want.since, t.want.standing = was, old.want.line, old.want.since, old.want.standing
		if old.want.phase = entering; was == inQueue {
			old.want.successor = t
		}
	}
	r.drop(old, notRunFor(pool.ErrReplaced))
}

func (r *reference) end(t *task, outcome fate) {
	t.want.phase, t.want.fate, t.want.stop, t.want.keepsKey = over, outcome, time.Now(), false
	r.wake(func(w *wait) bool { return w.target == t })
}

func (r *reference) refuse(t *task, reasons fate) {
	r.turnAway(t, reasons)
	r.leaveGroup(t)
}

// turnAway is refuse, but t's group does not hear of it yet.
func (r *reference) turnAway(t *task, reasons fate) {
	r.withdraw(t, false)
	r.stats.Rejected++
	r.end(t, reasons)
	t.answer(reasons)
}

// drop ends a waiting task. One that has run before has failed.
func (r *reference) drop(t *task, reasons fate) {
	r.withdraw(t, false)
	r.stats.Queued--
	t.want.unclaimed = !t.via.owned() && !t.want.returned && !reasons.has(pool.ErrReplaced)
	retried := t.want.attempts > 0
	if retried {
		r.stats.Failed++
		reasons = fate{{taskError, reasons[0].is, t.err}}
	} else {
		r.stats.Dropped++
	}
	r.end(t, reasons)
	if (r.onDone || retried) && t.via == viaGo && t.group.want.failure == nil {
		r.later(func() { r.leaveGroup(t) }) // after the hook, and the pool goes on meanwhile
		return
	}
	r.leaveGroup(t)
}

// dismiss ends t if it waits or is blocked.
func (r *reference) dismiss(t *task, reasons fate) {
	if t.waiting() {
		r.drop(t, reasons)
	} else if t.want.phase == inLine {
		r.refuse(t, reasons)
	}
}
