package property_test

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice/sluice/pool"
)

// This file has the model's account of where tasks wait, and of who goes next.

// A key gets a place only while it holds fewer than shareFactor times the places left.
const shareFactor = 4

// held returns the tasks of those keys that have a place: all of them, and the delayed ones.
func (r *reference) held(ofKey func(string) bool) (places, early int) {
	for _, t := range r.tasks {
		if ofKey(t.key) {
			places += count(t.want.phase == inQueue || t.want.phase == delayed)
			early += count(t.want.phase == delayed)
		}
	}
	return places, early
}

func anyKey(string) bool { return true }

func (t *task) hasKey(key string) bool { return t.key == key }

// room returns the number of places left.
func (r *reference) room() int {
	_, early := r.held(anyKey)
	return r.capacity - len(r.queue) - early
}

// need returns how many places must be left for t to get one.
func (r *reference) need(t *task) int {
	if !r.keyed {
		return 1
	}
	places, _ := r.held(t.hasKey)
	return places/shareFactor + 1
}

// fits reports whether t can have a slot or a place, or needs neither since Stop will return it.
func (r *reference) fits(t *task) bool {
	return r.takesSlot(t) || r.room() >= r.need(t) || r.stopping && !t.via.owned()
}

// takesSlot reports whether the newcomer t starts at once. Delayed tasks leave slots free,
// so they keep newcomers from those too, once they hold more than their share.
func (r *reference) takesSlot(t *task) bool {
	if !r.slotFree() || t.early() || !r.mayStart(t) {
		return false
	}
	_, early := r.held(anyKey)
	_, ownEarly := r.held(t.hasKey)
	return early <= r.capacity && (ownEarly == 0 || r.need(t)-1 <= max(0, r.room()))
}

// mayStart is false on a serial queue while another task of t's key runs, will run again, or
// is ahead.
func (r *reference) mayStart(t *task) bool {
	return !r.serial || t.want.keepsKey || !slices.ContainsFunc(r.tasks, func(other *task) bool {
		ahead := other.want.phase == inQueue && (t.want.phase != inQueue || other.want.since < t.want.since)
		return other.key == t.key && (ahead || other.want.phase == underway || other.want.keepsKey)
	})
}

// place gives an accepted task a slot, or else a place.
func (r *reference) place(t *task) {
	if r.twinOf(t) == nil && (!r.stopping || r.claimed(t)) && r.takesSlot(t) {
		r.startOnSlot(t)
	} else {
		r.readmit(t)
	}
}

// readmit gives an accepted task a place, whatever room is left.
func (r *reference) readmit(t *task) {
	switch twin := r.twinOf(t); {
	case twin != nil:
		r.replace(twin, t)
	case r.stopping && !t.via.owned():
		t.want.phase, t.want.keepsKey, r.aside = setAside, false, append(r.aside, t)
	case r.stopping && !r.claimed(t):
		r.drop(t, notRunFor(pool.ErrClosed))
	case t.early():
		t.want.phase = delayed
	default:
		t.want.phase, t.want.since, r.queue = inQueue, r.next(), append(r.queue, t)
		r.nudge(t)
	}
}

// A lineID tells lines apart. Each group has one for its limit. For room each key has its own,
// and so have the tasks that are not due, to which a free slot is of no use.
type lineID struct {
	list  *[]*task
	key   string
	early bool
}

func (r *reference) lineOf(t *task, list *[]*task) lineID {
	id := lineID{list: list, early: list == &r.line && t.early()}
	if list == &r.line && r.keyed {
		id.key = t.key
	}
	return id
}

// standing returns the priority with which t would join a line, and those that would be ahead of
// it. On a serial queue nothing overtakes an accepted task, so that caps the priority.
func (r *reference) standing(t *task, list *[]*task) (priority int, ahead []*task) {
	id := r.lineOf(t, list)
	others := where(*list, func(other *task) bool { return r.lineOf(other, list) == id })
	if priority = t.priority; r.serial && slices.ContainsFunc(others, (*task).waiting) {
		priority = min(priority, r.ceilings[id])
	}
	return priority, where(others, func(other *task) bool { return other.want.standing >= priority })
}

func (r *reference) leads(t *task) bool {
	_, ahead := r.standing(t, &r.line)
	return ahead == nil
}

func (r *reference) lineUp(t *task, line *[]*task) {
	switch {
	case t.call.by != nil:
		r.accept(t)
		r.join(t, line)
		t.answer(nil)
	case t.call.cancelled:
		r.refuse(t, notRunFor(context.Canceled))
	default:
		r.join(t, line)
	}
}

// join puts t behind those of its standing or higher.
func (r *reference) join(t *task, line *[]*task) {
	t.want.standing, _ = r.standing(t, line)
	*line = append(*line, t)
	slices.SortStableFunc(*line, func(a, b *task) int { return b.want.standing - a.want.standing })
	t.want.phase, t.want.line, t.want.since = inLine, line, r.next()
	if !t.want.accepted {
		r.stats.Blocked++
		return
	}
	r.ceilings[r.lineOf(t, line)] = t.want.standing
	if line == &r.line {
		r.nudge(t)
	}
}

// heads returns the first task of each line for room: the one that needs the fewest places
// first, then by priority, and then by arrival.
func (r *reference) heads() (heads []*task) {
	for _, t := range r.line {
		if !slices.ContainsFunc(heads, func(head *task) bool { return r.lineOf(head, &r.line) == r.lineOf(t, &r.line) }) {
			heads = append(heads, t)
		}
	}
	slices.SortStableFunc(heads, func(a, b *task) int { return r.need(a) - r.need(b) })
	return heads
}

// nextInLine returns the task that is to leave the lines for room now, if any.
func (r *reference) nextInLine() *task {
	heads := r.heads()
	if heads == nil {
		return nil
	}
	// When a task in line that has lost its claim is dropped is open.
	r.raceIf(r.stopping && slices.ContainsFunc(heads, func(t *task) bool { return !r.claimed(t) }))
	if first := heads[0]; r.room() >= r.need(first) {
		return first
	}
	// A slot that is free goes to any key that can use it. An accepted task that its key holds
	// back moves into the queue, so that it starts as soon as it may.
	_, allEarly := r.held(anyKey)
	able := where(heads, func(t *task) bool {
		places, early := r.held(t.hasKey)
		return r.takesSlot(t) || r.keyed && r.slotFree() && t.want.accepted && places == early && allEarly <= r.capacity
	})
	// Whether a blocked submitter needs room to replace a task that came later is open.
	r.raceIf(len(able) > 1 || slices.ContainsFunc(heads, func(t *task) bool { return r.twinOf(t) != nil }))
	if able == nil {
		return nil
	}
	return able[0]
}

// withdraw takes t from wherever it waits. Unless the queue has given t out, one
// that is no Remover keeps its place while any other task waits.
func (r *reference) withdraw(t *task, givenOut bool) {
	was := t.want.phase
	t.want.phase = entering
	switch was {
	case inLine:
		*t.want.line = without(*t.want.line, t)
		r.stats.Blocked -= count(!t.want.accepted)
	case setAside:
		r.aside = without(r.aside, t)
	case inQueue:
		if givenOut || !r.keepsCancelled {
			r.queue = without(r.queue, t)
		} else { // the task may come again, so a copy stays
			r.queue[slices.Index(r.queue, t)] = new(*t)
		}
		if r.queued() == nil {
			r.queue = nil
		}
	}
}

func (r *reference) queued() []*task {
	return where(r.queue, func(t *task) bool { return t.want.phase == inQueue })
}

// dispatch gives free slots to the tasks whose waits are over, and then to the queue. It
// gives any room to the lines.
func (r *reference) dispatch() {
	for r.resumeOne() || r.startOne() || r.admitOne() {
	}
}

func (r *reference) startOne() bool {
	if !r.slotFree() || len(r.queue) == 0 {
		return false
	}
	shed := r.shed() // that may end a wait
	t := r.pop()
	if t != nil {
		r.startOnSlot(t)
	}
	return t != nil || shed
}

func (r *reference) admitOne() bool {
	t := r.nextInLine()
	if t != nil {
		r.withdraw(t, false)
		r.accept(t)
		r.place(t)
		t.answer(nil)
	}
	return t != nil
}

func (r *reference) rankOf(t *task) int { return r.rank(t.priority, t.key, t.want.since) }

// inOrder returns what the queue holds, in the order that its rank gives.
func (r *reference) inOrder() []*task {
	return slices.SortedStableFunc(slices.Values(r.queue), func(a, b *task) int { return r.rankOf(b) - r.rankOf(a) })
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
		r.queue = without(r.queue, t)
	}
	return nil
}

func (r *reference) victimFor(newcomer *task) *task {
	queued := r.queued()
	switch {
	case queued == nil || r.victim == noVictim:
		return nil
	case r.keyed && r.room() > 0: // a key that is at its share loses its own newest
		if own := where(queued, func(t *task) bool { return t.key == newcomer.key }); own != nil {
			return own[len(own)-1]
		}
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

type sighting struct {
	how  exit
	task *task
}

// nextSighting returns the spy's first news of a task that has yet to start or end.
func (r *reference) nextSighting() (sighting, bool) {
	for first, ok := r.spied.Peek(); ok; first, ok = r.spied.Peek() {
		s := first.(sighting)
		for s.task.want.successor != nil {
			s.task = s.task.want.successor
		}
		if s.task.want.phase < underway {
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
	r.raceIf(s.how == evicted && s.task.want.attempts > 0) // that may be what an earlier attempt has left
	if r.spied.Dequeue(); s.how != how || !slices.Contains(candidates, s.task) {
		r.complaint = fmt.Sprintf("one of %v was due to leave the queue by %s, but the spy saw %v by %q", candidates, how, s.task, s.how)
		return candidates[0]
	}
	return s.task
}
