package pool

import (
	"cmp"
	"context"
)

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
		p.runCalledUp(w, j)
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
		return p.borrow(w, pa, next)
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

// runCalledUp runs the task of a Do that has been given a slot of its own.
func (p *Pool) runCalledUp(w *wait, j *job) {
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
}

// borrow is the step of a wait in which the waiting job j runs on pa's slot.
func (p *Pool) borrow(w *wait, pa *parent, j *job) error {
	p.withdraw(j)
	p.lend(pa, j)
	// If a limit counts the two as one, the waiter must not go on beside the borrower.
	if here := w.inline && pa.run.stacked < maxStacked || j.inCaller || pa.pinned; !here {
		p.ready.PushBack(j.task())
		return p.sleepOn(w, p.passer(pa))
	}
	r := p.begin(p.spareRun(), j.task(), j.inCaller)
	if !j.inCaller {
		r.labels = w.labels()
	}
	_ = p.runHere(r, pa) // the job has the error
	return nil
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
