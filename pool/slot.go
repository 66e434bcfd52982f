package pool

import (
	"cmp"
	"context"
)

// The slot rule: a task that waits for another passes its slot on, and takes over that
// task's slot when it ends.
//
//   - If the awaited task has not started, it runs on the waiter's slot.
//   - If it is running, the slot goes to the queue's next task, and the waiter is its heir.
//   - A task has one heir. Further waiters keep their slots, or a queue of tasks that all
//     wait for one future would all start. So does a waiter whose task is not due.
//   - A wait that ends early gets the next free slot.
//
// So a waiting task always has a slot among the tasks that it waits for.

// maxStacked is how many awaited tasks run on one goroutine's stack, so that a long chain of
// futures cannot overflow it.
const maxStacked = 128

// A wait is what a call waits for: a job, or else a cohort's members, or else its
// task's excess to find room.
type wait struct {
	ctx    context.Context // may end the wait; may be nil
	caller caller
	job    *job
	cohort *cohort
	excess *parent

	eager  bool // the end of any member is of interest, not only that of the last
	prompt bool // and is of interest at once
	inline bool // the wait cannot end before its task does, so it may as well run that

	// block, if set, sleeps in place of ctx, and reports whether it received the signal.
	block func(signal <-chan struct{}) bool
}

// await is one step of a wait, so its callers loop. It releases the lock until something
// has happened. It returns an error if w.ctx has ended, or the wait is not allowed.
func (p *Pool) await(w *wait) error {
	if j := w.job; j != nil && j.inCaller && j.state == jobStarted {
		if j.heir == nil {
			if _, pa := p.lenderFor(w.caller); pa != nil && pa.run != j.run { // it has kept its own slot so far
				pa.pass(j)
				p.free++
			}
		}
		if heir := j.heir; heir != nil {
			heir.waits++
			defer func() { heir.waits-- }()
		}
		defer p.offerSlot(j.heir)
		_ = p.runHere(j.run, j.heir) // the job has the error
		return nil
	}
	if w.ctx != nil && w.ctx.Err() != nil {
		return contextError(w.ctx)
	}
	named, pa := p.lenderFor(w.caller)
	if task := cmp.Or(pa, named); task != nil {
		if w.job != nil {
			if err := p.mayWait(task, w.job, w.job.parent == task || w.job.parent == named); err != nil {
				return err
			}
		}
		task.waits++
		defer func() {
			task.waits--
			if w.caller.other != nil {
				_, pa = p.lenderFor(w.caller)
			}
			if p.offerSlot(named); pa != named {
				p.offerSlot(pa)
			}
		}()
	}
	next := w.unstarted()
	if pa != nil {
		pa.lendsFor(named, w.caller)
	}
	if pa != nil && pa.pinned && w.prompt && w.heirless() != nil {
		next = nil // it would have to run that one itself, and might sit on a result meanwhile
	}
	if pa != nil && next != nil && !p.paused && p.mayBorrow(pa, next) {
		p.withdraw(next)
		// If a limit counts the two as one, the waiter must not go on beside the borrower.
		if p.lend(pa, next); w.inline && pa.run.stacked < maxStacked || next.inCaller || pa.pinned {
			here := p.begin(p.spareRun(), next.task(), next.inCaller)
			if !next.inCaller {
				here.labels = w.labels()
			}
			_ = p.runHere(here, pa)
			return nil
		}
		p.ready.PushBack(next.task())
		return p.sleepOn(w, p.passer(pa))
	}

	var s *waiter
	switch running := w.heirless(); {
	case pa == nil:
		if s = p.newWaiter(); named != nil && w.caller.other != nil {
			named.strangers.PushBack(&s.nodes[1], s)
		} else if named != nil {
			named.sharers.PushBack(&s.nodes[1], s)
		}
	case next != nil && p.paused:
		s = p.newWaiter()
		p.unpaused.PushBack(&s.nodes[1], s)
	case next != nil || w.excess != nil: // only the queue can move the wait on
		pa.pass(nil)
		p.free++
		s = p.passer(pa)
		if s.eager = true; next != nil {
			p.stall(1)
			defer p.stall(-1)
		}
		p.adrift++
		defer func() { p.adrift-- }()
	case running != nil:
		pa.pass(running)
		p.free++
		s = p.passer(pa)
	default:
		s = p.newWaiter()
		s.keeps = pa
		p.keepers.PushBack(&s.nodes[1], s)
		p.offerSlot(pa)
	}
	return p.sleepOn(w, s)
}

// labels returns the context whose labels the waiting goroutine is taken to have.
func (w *wait) labels() context.Context {
	if w.ctx == nil && w.cohort != nil {
		return w.cohort.parent
	}
	return w.ctx
}

// unstarted returns a task that w waits for and that is due to start, or nil.
func (w *wait) unstarted() *job {
	if j := w.job; j != nil && (j.state == jobLined || j.state == jobQueued) {
		return j
	} else if j == nil && w.cohort != nil {
		return w.cohort.due.Front()
	}
	return nil
}

// heirless returns a running task that w waits for and whose slot is nobody's yet, or nil.
func (w *wait) heirless() *job {
	open := func(j *job) bool { return j.state == jobStarted && j.heir == nil && !j.extra }
	if w.job != nil && open(w.job) {
		return w.job
	} else if w.job == nil && w.cohort != nil {
		for j := range w.cohort.started.All {
			if open(j) {
				return j
			}
		}
	}
	return nil
}

// sleepOn puts s among the waiters for what w waits for, and sleeps.
func (p *Pool) sleepOn(w *wait, s *waiter) error {
	switch s.eager, s.nested = s.eager || w.eager, w.caller.live(); {
	case w.job != nil:
		w.job.waiters.PushBack(&s.nodes[0], s)
	case w.cohort != nil && !s.eager && s.keeps == nil:
		w.cohort.idlers.PushBack(&s.nodes[0], s)
	case w.cohort != nil:
		w.cohort.waiters.PushBack(&s.nodes[0], s)
	default:
		w.excess.producers.PushBack(&s.nodes[0], s)
	}
	_ = p.sleep(s, func() bool { // the caller's loop looks for itself why it woke
		switch {
		case w.block != nil:
			return w.block(s.Signal())
		case w.ctx != nil:
			return s.Sleep(w.ctx.Done(), nil)
		}
		return s.Sleep(nil, nil)
	}, w.job)
	return nil
}

// awaitJob waits until j has ended, or else until ctx does. If j's own context has ended
// too, the caller must find j dropped and its room free, however late the watch is.
func (p *Pool) awaitJob(w *wait) error {
	for j := w.job; j.state != jobEnded; {
		err := p.await(w)
		if err == nil {
			continue
		}
		obstacle := p.obstacle(j)
		if !j.inCaller && (obstacle == nil || j.state == jobStarted) {
			return mayHaveRun(err)
		}
		if obstacle == nil {
			obstacle = notRun(err)
		}
		p.cancel(j, obstacle)
		w.ctx, w.block = nil, nil // what is left are its hooks, or its turn in Do
		if j.state == jobDropped {
			w.caller = caller{}
		}
	}
	return nil
}

// lend starts j, which waits nowhere, on the slot of pa.
func (p *Pool) lend(pa *parent, j *job) {
	pa.pass(j)
	p.started(j.task())
	if p.backlog.Finishes() {
		j.host = pa.root()
		j.host.guests++
	}
}

// pass records that pa's slot has gone elsewhere. If to is not nil, pa is its heir.
func (pa *parent) pass(to *job) {
	if pa.away = true; to != nil {
		pa.heirOf, to.heir = to, pa
	}
}

// passer returns a waiter for the goroutine that has passed pa's slot on.
func (p *Pool) passer(pa *parent) *waiter {
	s := p.newWaiter()
	s.parent, pa.passer = pa, s
	return s
}

// disinherit undoes the inheritance that pass set up, if there is one.
func (pa *parent) disinherit() {
	if pa.heirOf != nil {
		pa.heirOf.heir, pa.heirOf = nil, nil
	}
}

// reclaim makes pa, whose wait is over, ask for the next free slot. If its wait was ended
// by a task, that task's slot is the one that it has been counting on.
func (p *Pool) reclaim(pa *parent, byTask bool) {
	pa.disinherit()
	p.unhelped.PushBack(&pa.unhelped, pa)
	if byTask {
		p.resumers.PushFront(&pa.node, pa)
	} else {
		p.resumers.PushBack(&pa.node, pa)
	}
}

// awaitSlot releases the lock until pa, whose slot is gone, has been given the next free one.
func (p *Pool) awaitSlot(pa *parent) {
	s := p.passer(pa)
	p.wake(s, nil)
	_ = p.sleep(s, func() bool { return s.Sleep(nil, nil) }, nil)
}

// regain gives pa a slot again, and lets the goroutine that passed it on go on.
func (p *Pool) regain(pa *parent) {
	pa.away = false
	p.dismissPasser(pa)
	p.recall(pa)
}

// dismissPasser wakes the goroutine that has passed pa's slot on, with no more ado.
func (p *Pool) dismissPasser(pa *parent) {
	pa.disinherit()
	pa.node.Remove()
	pa.unhelped.Remove()
	s := pa.passer
	if s == nil {
		return
	}
	if pa.passer, s.parent = nil, nil; s.woken {
		p.woken.Add(&s.Sleeper)
	} else {
		p.wake(s, nil)
	}
}

// callUp wakes the caller of a Do that has been given a slot. If the caller had passed its
// own slot on, it gets this one in the end.
func (p *Pool) callUp(j *job) {
	p.begin(p.spareRun(), j.task(), true)
	for s := range j.waiters.All {
		if pa := s.parent; pa != nil {
			p.dismissPasser(pa)
			pa.pass(j)
		}
		p.wake(s, nil)
	}
}

// offerSlot wakes one of the goroutines that could use pa's slot, if that is there. Each wakes
// the next in turn until one has taken it. pa may be nil.
func (p *Pool) offerSlot(pa *parent) {
	if pa == nil || pa.away || pa.ended {
		return
	}
	next := pa.sharers.Front()
	if next == nil && pa.proxy != nil && pa.proxy.swappedWith() == pa {
		next = pa.proxy.sharers.Front()
	}
	for r := pa.run; next == nil && pa.visits > 0 && r != nil; r, _ = p.above(r) {
		if r.parent != nil {
			next = r.parent.strangers.Front()
		}
	}
	if next != nil {
		p.wake(next, nil)
	}
}

// breakStandstill is for when tasks wait that have no slot and are nobody's heir. If all slots
// are with waiters that keep them, those may be waiting for just these tasks, so one passes its
// slot on after all. It reports whether it did.
func (p *Pool) breakStandstill() bool {
	inUse := p.limit() - p.free
	if p.free > 0 || p.paused || p.keepers.Len() < inUse {
		return false
	}
	kept := make(map[*parent]bool)
	var last *waiter
	for s := range p.keepers.All {
		if !s.keeps.away && !s.keeps.ended {
			kept[s.keeps], last = true, s
		}
	}
	if last == nil || len(kept) < inUse {
		return false
	}
	pa := last.keeps
	last.nodes[1].Remove()
	last.parent, pa.passer = pa, last // any change still wakes it
	pa.pass(nil)
	p.free++
	return true
}

// stall counts the tasks that have given up their slot to wait for one that the queue holds
// back. Only tasks without a key can, and beyond the capacity no more of those come in.
func (p *Pool) stall(n int) {
	p.lines.stalled += n
	p.reopen(p.accounts.Find(""))
}
