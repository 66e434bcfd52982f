package property_test

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/emirpasic/gods/lists/arraylist"
	"github.com/emirpasic/gods/queues/linkedlistqueue"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
)

// A reference is the model of a pool: the guarantees, written as one sequential
// program over lists. This file has its tasks' way from admission to their end.
//
// Tasks end only when the test tells them to, so a step has one right outcome,
// unless it sets two goroutines going whose order matters. The model notices that,
// and says that it has raced.
type reference struct {
	setup
	stats           pool.Stats // but for Workers
	slotsInUse      int
	paused          bool
	closing, closed bool

	tasks    []*task
	queue    arraylist.List         // in order of arrival
	line     arraylist.List         // in order of admission
	spied    *linkedlistqueue.Queue // of sighting: what the real queue gave out
	asked    []policy.Overflow      // what a custom policy should have been asked
	waits    []*wait
	moves    []func() // of goroutines that this step has woken
	leavers  int      // unstarted tasks whose context this step has ended, which need not go at once
	step     int
	arrivals int

	raced     bool
	complaint string // about what the spy saw
}

type sighting struct {
	how  exit
	task *task
}

func tasksOf(l *arraylist.List) (tasks []*task) {
	l.Each(func(_ int, t any) { tasks = append(tasks, t.(*task)) })
	return tasks
}

func where[T any](all []T, keep func(T) bool) (kept []T) {
	for _, v := range all {
		if keep(v) {
			kept = append(kept, v)
		}
	}
	return kept
}

func (r *reference) later(move func()) { r.moves = append(r.moves, move) }

// settle draws all the consequences of a step.
func (r *reference) settle() {
	for {
		r.dispatch()
		r.closed = r.closed || r.closing && r.idle()
		r.reviewWaits()
		if len(r.moves) == 0 {
			break
		}
		r.raced = r.raced || (len(r.moves) > 1 || r.leavers > 1) && !r.closed
		move := r.moves[0]
		r.moves = r.moves[1:]
		move()
	}
	if s, ok := r.nextSighting(); ok {
		r.complaint = fmt.Sprintf("the pool took %v out of the queue by %s for no reason", s.task, s.how)
	}
	r.step, r.leavers = r.step+1, 0
}

func (r *reference) idle() bool     { return r.stats.Running+r.stats.Queued == 0 }
func (r *reference) slotFree() bool { return !r.paused && r.slotsInUse < r.stats.MaxWorkers }

// submit takes t in, and calls answer when its submitter may go on.
func (r *reference) submit(t *task, answer func(refusal fate)) {
	t.want.phase, t.want.answer, t.want.submit = entering, answer, time.Now()
	if g := t.group; g != nil {
		full := g.full()
		g.want.pending++
		g.want.settled = false
		if g.cancelled {
			r.failGroup(g, errorOf(context.Canceled))
		}
		if full && r.objections(t) == nil {
			r.lineUp(t, &g.want.line)
			return
		}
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
	nested := t.call.by != nil
	object(r.closed || r.closing && !nested, pool.ErrClosed)
	object(t.via.owned() && t.governor().cancelled, context.Canceled)
	object(!t.startBy.IsZero() && !t.startBy.After(time.Now()), pool.ErrExpired)
	object(t.group != nil && t.group.want.failure != nil, nil)
	object(r.serial && t.via.owned() && (nested || t.governor().by != nil), nil)
	return reasons
}

// governor returns the context whose values t has.
func (t *task) governor() *governor {
	if t.group != nil {
		return t.group.governor
	}
	return t.call.governor
}

// admit grows first, queues second and overflows last.
func (r *reference) admit(t *task) {
	for !r.decide(t, r.line.Empty()) {
		if !r.shed() {
			r.overflow(t)
			return
		}
		r.dispatch()
	}
}

// decide refuses t if it must, or else places it if it may and can.
func (r *reference) decide(t *task, mayPlace bool) bool {
	if reasons := r.objections(t); reasons != nil {
		r.refuse(t, reasons)
		return true
	}
	if !mayPlace || !r.hasRoom() {
		return false
	}
	r.accept(t)
	r.place(t)
	t.answer(nil)
	return true
}

func (r *reference) overflow(t *task) {
	action := r.actionFor(t.priority, t.key)
	if t.via == viaTrySubmit {
		action = policy.Reject
	} else if r.policy == mixedPolicy {
		r.asked = append(r.asked, policy.Overflow{Priority: t.priority, Key: t.key, Queued: r.stats.Queued, Blocked: r.stats.Blocked})
	}
	switch {
	case action == panicAction:
		r.refuse(t, notRunFor(errPolicy))
	case action == policy.Reject:
		r.refuse(t, notRunFor(pool.ErrFull))
	case action == policy.Evict:
		if victim := r.victimFor(t); victim != nil {
			r.drop(victim, notRunFor(pool.ErrEvicted))
		}
		if !r.decide(t, true) {
			r.refuse(t, notRunFor(pool.ErrFull))
		}
	case action == policy.CallerRuns && !r.paused && !r.serial:
		r.accept(t)
		r.start(t)
		t.want.inCaller = true
	default:
		r.lineUp(t, &r.line)
	}
}

func (r *reference) lineUp(t *task, line *arraylist.List) {
	switch {
	case t.call.by != nil:
		r.accept(t)
		r.join(t, line)
		t.answer(nil)
	case t.call.cancelled:
		r.refuse(t, notRunFor(context.Canceled))
	default:
		r.stats.Blocked++
		r.join(t, line)
	}
}

// join puts t behind those of its priority or higher. On a serial queue nothing
// overtakes an accepted task, so that fixes the places up to its own.
func (r *reference) join(t *task, line *arraylist.List) {
	ahead := tasksOf(line)
	at := len(ahead)
	for at > 0 && ahead[at-1].priority < t.priority && !ahead[at-1].want.fixed {
		at--
	}
	line.Insert(at, t)
	t.want.phase, t.want.line = inLine, line
	if r.serial && t.want.accepted {
		for _, t := range tasksOf(line)[:at+1] {
			t.want.fixed = true
		}
	}
	if line == &r.line && t.want.accepted {
		t.becomeEligible()
	}
}

func (t *task) becomeEligible() {
	if g := t.group; g != nil && !g.want.eligible.Contains(t) {
		g.want.eligible.Add(t)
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

func (r *reference) hasRoom() bool {
	return r.slotFree() && !r.serial || r.queue.Size() < r.capacity
}

func (r *reference) place(t *task) {
	if r.slotFree() && !r.serial {
		r.startOnSlot(t)
		return
	}
	r.arrivals++
	t.want.phase, t.want.arrival = inQueue, r.arrivals
	r.queue.Add(t)
	t.becomeEligible()
}

// withdraw takes t out of the queue or line that it is in. Unless the queue has
// given t out, one that is no Remover keeps its place while any other task waits.
func (r *reference) withdraw(t *task, givenOut bool) {
	was := t.want.phase
	t.want.phase = entering
	switch was {
	case inLine:
		t.want.line.Remove(t.want.line.IndexOf(t))
		if !t.want.accepted {
			r.stats.Blocked--
		}
	case inQueue:
		if givenOut || !r.keepsCancelled {
			r.queue.Remove(r.queue.IndexOf(t))
		}
		if r.queued() == nil {
			r.queue.Clear()
		}
	}
}

func (r *reference) queued() []*task {
	return where(tasksOf(&r.queue), func(t *task) bool { return t.want.phase == inQueue })
}

// dispatch moves tasks from the queue to free slots, and from the line to any room.
func (r *reference) dispatch() {
	for {
		if r.slotFree() && !r.queue.Empty() {
			r.shed()
			if t := r.pop(); t != nil {
				r.startOnSlot(t)
				continue
			}
		}
		if r.line.Empty() || !r.hasRoom() {
			return
		}
		t := tasksOf(&r.line)[0]
		r.withdraw(t, false)
		r.accept(t)
		r.place(t)
		t.answer(nil)
	}
}

func (r *reference) rankOf(t *task) int { return r.rank(t.priority, t.key, t.want.arrival) }

// inOrder returns what the queue holds, in the order that its rank gives.
func (r *reference) inOrder() []*task {
	tasks := tasksOf(&r.queue)
	slices.SortStableFunc(tasks, func(a, b *task) int { return r.rankOf(b) - r.rankOf(a) })
	return tasks
}

// pop takes the next task that may start out of the queue, if there is one.
func (r *reference) pop() *task {
	if r.rank == nil {
		t := r.follow(popped, where(r.queued(), r.mayStart))
		if t != nil {
			r.withdraw(t, true)
		}
		return t
	}
	for _, t := range r.inOrder() {
		if t.want.phase == inQueue {
			r.withdraw(t, true)
			return t
		}
		r.queue.Remove(r.queue.IndexOf(t))
	}
	return nil
}

// mayStart is false on a serial queue while a task of t's key runs or is ahead.
func (r *reference) mayStart(t *task) bool {
	return !r.serial || !slices.ContainsFunc(r.tasks, func(other *task) bool {
		ahead := other.want.phase == inQueue && other.want.arrival < t.want.arrival
		return other.key == t.key && (ahead || other.want.phase == underway)
	})
}

func (r *reference) victimFor(newcomer *task) *task {
	queued := r.queued()
	switch {
	case queued == nil || r.victim == noVictim:
		return nil
	case r.victim == lastVictim:
		if last := r.inOrder()[len(queued)-1]; r.rankOf(last) < r.rankOf(newcomer) {
			return last
		}
		return nil
	case r.victim == spiedVictim:
		return r.follow(evicted, queued)
	}
	return queued[0]
}

func (r *reference) shed() (some bool) {
	for s, ok := r.nextSighting(); ok && s.how == shed && s.task.want.phase == inQueue; s, ok = r.nextSighting() {
		r.drop(s.task, notRunFor(pool.ErrEvicted))
		some = true
	}
	return some
}

// nextSighting returns the spy's first news of a task that has yet to start or end.
func (r *reference) nextSighting() (sighting, bool) {
	for first, ok := r.spied.Peek(); ok; first, ok = r.spied.Peek() {
		if s := first.(sighting); s.task.want.phase < underway {
			return s, true
		}
		r.spied.Dequeue()
	}
	return sighting{}, false
}

// follow returns the candidate that the real queue chose, or nil if there are none.
func (r *reference) follow(how exit, candidates []*task) *task {
	if candidates == nil {
		return nil
	}
	s, _ := r.nextSighting()
	if s.how != how || !slices.Contains(candidates, s.task) {
		r.complaint = fmt.Sprintf("one of %v was due to leave the queue by %s, but the spy saw %v by %q", candidates, how, s.task, s.how)
		return candidates[0]
	}
	return s.task
}

func (r *reference) startOnSlot(t *task) {
	r.start(t)
	t.want.hasSlot = true
	r.slotsInUse++
}

func (r *reference) start(t *task) {
	t.want.phase, t.want.started, t.want.start, t.want.startStep = underway, true, time.Now(), r.step
	r.stats.Queued--
	r.stats.Running++
}

// interrupt ends the context of t, if t is running.
func (r *reference) interrupt(t *task, cause fate) {
	if t.want.phase == underway && t.want.cause == nil {
		t.want.cause = cause
		// Whether its worker reaches it before the news does is open.
		r.raced = r.raced || t.want.startStep == r.step
	}
}

func (r *reference) finish(t *task, how ending) {
	outcome := map[ending]fate{fails: {{taskError, t.err}}, panics: {{taskPanic, t.err}}, exits: {{taskError, nil}}}[how]
	if outcome == nil {
		r.stats.Succeeded++
	} else {
		r.stats.Failed++
	}
	r.stats.Running--
	if t.want.hasSlot {
		r.slotsInUse--
	}
	t.end(outcome)
	r.leaveGroup(t)
	if t.want.inCaller && how == exits {
		t.call.end(nil)
		return
	}
	t.answer(nil)
}

func (t *task) end(outcome fate) { t.want.phase, t.want.fate, t.want.stop = over, outcome, time.Now() }

func (r *reference) refuse(t *task, reasons fate) {
	r.turnAway(t, reasons)
	r.leaveGroup(t)
}

// turnAway is refuse, but t's group does not hear of it yet.
func (r *reference) turnAway(t *task, reasons fate) {
	r.withdraw(t, false)
	r.stats.Rejected++
	t.end(reasons)
	t.answer(reasons)
}

func (r *reference) drop(t *task, reasons fate) {
	r.withdraw(t, false)
	r.stats.Queued--
	r.stats.Dropped++
	t.end(reasons)
	if r.onDone && t.via == viaGo && t.group.want.failure == nil {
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
