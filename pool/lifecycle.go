package pool

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/list"
)

// A pool's state only moves down this list.
type state uint8

const (
	// open accepts tasks. Only an open pool can be paused.
	open state = iota

	// draining accepts only nested tasks. It follows Shutdown.
	draining

	// closed accepts nothing, and nothing waits in it. It follows Abort, a fault
	// of the queue, or the end of a draining pool's last task. The pool has
	// terminated once its tasks, hooks and workers have ended too.
	closed
)

// Wait blocks until no task is queued or running and all hooks have returned, or
// until ctx ends. The pool stays open. A nested call returns an error, since it
// would wait for itself.
func (p *Pool) Wait(ctx context.Context) error {
	switch {
	case ctx == nil:
		return errWaitNilContext
	case p.scopeOf(ctx) != nil:
		return errSelfWait
	}
	p.lock()
	return p.unlockAndWait(ctx, &p.watchers, p.idleLocked())
}

// unlockAndWait unlocks the pool and, unless the wait is over already, sleeps
// among waiters.
func (p *Pool) unlockAndWait(ctx context.Context, waiters *list.List[waiter], over bool) error {
	if over {
		p.unlock()
		return nil
	}
	w := newWaiter() // too rare to be worth recycling
	waiters.PushBack(&w.nodes[0], w)
	if woken, _ := p.unlockAndSleep(w, patience{ctx: ctx}); !woken {
		return ctx.Err()
	}
	return nil
}

// Shutdown refuses new work and waits for the rest. From the call on, new and
// blocked submitters get [ErrClosed], and a paused pool resumes. Nested submits
// are still accepted, so that running work can finish.
//
// It returns nil once every accepted task has ended, its hooks have returned and
// the workers have left. If ctx ends first it returns the context's error, and the
// drain goes on. A nested call starts the shutdown and returns an error at once.
// Shutdown may be called again, and concurrently.
func (p *Pool) Shutdown(ctx context.Context) error {
	if ctx == nil {
		return errWaitNilContext
	}
	nested := p.scopeOf(ctx) != nil
	p.lock()
	p.refuseLocked(draining)
	p.reviewLocked()
	if nested {
		p.unlock()
		return errSelfWait
	}
	return p.unlockAndWait(ctx, &p.closers, p.terminatedLocked())
}

// Close is [Pool.Shutdown] with no deadline. A task or a hook must not call it,
// since it would wait for itself.
func (p *Pool) Close() error { return p.Shutdown(context.Background()) }

// Abort closes the pool, to nested submits too. It cancels the running tasks'
// contexts with the cause [ErrAborted] and drops the tasks that wait. Whoever
// waits for one of those gets ErrAborted. The others, from Submit and TrySubmit,
// are returned in queue order, and do not go to OnError.
//
// Abort does not wait for the running tasks. A later [Pool.Shutdown] does.
func (p *Pool) Abort() []Task {
	p.lock()
	defer p.unlockAndReport()
	p.spillLocked()
	p.abort(ErrAborted)
	p.started.interrupt(ErrAborted)
	return p.closeLocked(errAbortedUnstarted, dropReturned)
}

// Resize sets the most tasks that execute at once. More workers start at once if
// tasks wait. Running tasks are never interrupted, so after a cut no task starts
// until fewer than maxWorkers run. It is an error to go below 1 or MinWorkers.
func (p *Pool) Resize(maxWorkers int) error {
	switch {
	case maxWorkers < 1:
		return fmt.Errorf("pool: cannot resize to %d: maxWorkers is below 1", maxWorkers)
	case maxWorkers < p.minWorkers:
		return fmt.Errorf("pool: cannot resize to %d: maxWorkers is below MinWorkers (%d)", maxWorkers, p.minWorkers)
	}
	p.lock()
	defer p.unlockAndReport()
	p.maxWorkers.Store(int64(maxWorkers))
	p.setPausedLocked(p.pausedLocked())
	p.dismissLocked(p.crew.workers - maxWorkers)
	return nil
}

// Pause stops tasks from starting until [Pool.Resume]. Running tasks go on, and
// submitted ones queue up. Pauses do not stack. From Shutdown or Abort on, Pause
// does nothing.
func (p *Pool) Pause() {
	p.lock()
	defer p.unlock()
	p.setPausedLocked(p.state == open)
}

// Resume lets tasks start again after [Pool.Pause].
func (p *Pool) Resume() {
	p.lock()
	defer p.unlockAndReport()
	p.setPausedLocked(false)
}

func (p *Pool) pausedLocked() bool { return p.slots == 0 }

func (p *Pool) setPausedLocked(paused bool) {
	slots := 0
	if !paused {
		slots = int(min(p.maxWorkers.Load(), unlimited))
		p.wakeAllLocked(&p.lenders)
	}
	if slots < p.slots {
		p.spillLocked() // the lane's first tasks were counting on the free slots
	}
	p.slots = slots
}

// refuseLocked moves the pool on to a state that refuses outsiders.
func (p *Pool) refuseLocked(to state) {
	p.state = max(p.state, to)
	p.turnAwayLocked(&p.blocked, p.refusal)
	p.setPausedLocked(false)
}

// closeLocked closes the pool and drops all that waits. It returns the tasks that
// have no owner, which it drops as the given kind.
func (p *Pool) closeLocked(reason error, kind dropKind) []Task {
	p.refuseLocked(closed)
	// Owned jobs go first and one at a time, since each may take its group with it.
	p.cancelAllLocked(slices.DeleteFunc(p.waitingJobsLocked(), func(j *job) bool { return !j.owned() }), reason)

	tasks := p.backlog.drain()
	for ; p.line.live > 0; p.lined-- {
		tasks = append(tasks, p.line.first().task)
		p.line.removeFirst()
	}
	for _, t := range tasks {
		p.dropAsLocked(drop{t, reason, kind})
	}
	return tasks
}

// breakDownLocked closes the pool after a fault of its queue, once.
func (p *Pool) breakDownLocked() {
	if p.brokenDown {
		return
	}
	p.brokenDown = true
	p.refusal = &reasonedError{errBroken, p.backlog.fault}
	p.postLocked(drop{err: p.refusal, kind: dropFault})
	p.closeLocked(p.refusal, dropOrdinary)

	// The queue may have kept some. The jobs among them can still be reached, and
	// the plain tasks only counted.
	p.cancelAllLocked(p.waitingJobsLocked(), p.refusal)
	p.counts.dropped += uint64(max(0, p.backlog.live))
	p.backlog.live = 0
}

func (p *Pool) idleLocked() bool {
	return p.running+p.aside+p.backlog.live+p.lane.len+p.lined+p.reporting == 0
}

func (p *Pool) terminatedLocked() bool {
	return p.state == closed && p.idleLocked() && p.crew.workers+p.crew.leaving == 0
}

// reviewLocked is the one place that decides whether the pool is broken, idle or
// terminated, and tells those who wait for that.
func (p *Pool) reviewLocked() {
	if p.backlog.fault != nil {
		p.breakDownLocked()
	}
	if p.lane.inboxOpen.Load() && p.idleLocked() {
		p.collectLocked(0) // the last task may have submitted another
	}
	if p.idleLocked() {
		p.wakeAllLocked(&p.watchers)
		if p.state == draining {
			p.state = closed
		}
	}
	if p.state != closed {
		return
	}
	if p.ready.Len() == 0 {
		p.dismissLocked(p.crew.workers)
	}
	if p.crew.reaping {
		p.crew.reaper.Stop()
		p.crew.reaping = false
	}
	if p.terminatedLocked() {
		p.wakeAllLocked(&p.closers)
	}
}
