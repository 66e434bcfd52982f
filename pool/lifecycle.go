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

	// stopping is the same, but starts only the tasks that a running one has a claim to,
	// and sets the others aside. It follows Stop.
	stopping

	// closed accepts nothing, and nothing waits in it. It follows Abort, a fault of the
	// queue, or the end of the last task in the two states before. The pool has terminated
	// once its tasks, hooks and workers have ended too.
	closed
)

// ending is what the pool needs in order to end.
type ending struct {
	watchers list.List[waiter] // calls of Wait
	closers  list.List[waiter] // calls of Shutdown and Stop
	stoppers int               // those of Stop
	closing  chan struct{}     // made on demand

	refusal  error            // for submitters, once the pool is not open
	reason   error            // for the tasks that are dropped, once it is closed
	aside    []Task           // tasks without an owner that a stopping pool will not start
	asideAt  map[uniqueID]int // the index of each unique one
	returned []Task           // those that have been dropped, for Stop or Abort to return

	aborted    bool
	brokenDown bool // the queue's fault has been dealt with
}

// Wait blocks until no task is queued or running and all hooks have returned, or
// until ctx ends. The pool stays open. A nested call returns [ErrDeadlock].
func (p *Pool) Wait(ctx context.Context) error {
	if ctx == nil {
		return errWaitNilContext
	}
	who := p.identify(ctx)
	p.lock()
	defer p.unlock()
	if p.parentFor(who) != nil {
		return errSelfWait
	}
	if !p.idle() && !p.sleepAmong(ctx, &p.ending.watchers) {
		return ctx.Err()
	}
	return nil
}

// sleepAmong reports whether the caller was woken before ctx ended.
func (p *Pool) sleepAmong(ctx context.Context, waiters *list.List[waiter]) bool {
	done, w := ctx.Done(), p.newWaiter()
	waiters.PushBack(&w.nodes[0], w)
	return p.sleep(w, func() bool { return w.Sleep(done, nil) }, nil) == nil
}

// Shutdown refuses new work and waits for the rest, delayed tasks and retries included.
// From the call on, new and blocked submitters get [ErrClosed], and a paused pool resumes.
// Nested submits are still accepted, so that running work can finish.
//
// It returns nil once every accepted task has ended, its hooks have returned and the workers
// have left. If ctx ends first, it returns an error that matches the context's and says what
// is left, and the drain goes on. A nested call starts the shutdown and returns [ErrDeadlock].
// Shutdown may be called again, and concurrently.
func (p *Pool) Shutdown(ctx context.Context) error {
	unclaimed, err := p.end(ctx, draining)
	for _, t := range slices.Backward(unclaimed) { // a Stop gave up just as they were ready
		if plan := t.plan(); plan == nil || plan.notify == nil {
			report := reportOf(t, &outcome{err: ErrClosed, skipped: true})
			defer p.callOnError(t, report.Err) // deferred in case one calls Goexit
		}
	}
	return err
}

// Close is [Pool.Shutdown] with no deadline. A task or a hook must not call it,
// since it would wait for itself.
func (p *Pool) Close() error { return p.Shutdown(context.Background()) }

// Stop is for a checkpoint. It refuses new work, lets the running tasks end uncancelled, and
// starts no others but those that they submit to wait for. It returns the tasks from Submit and
// TrySubmit that are left, those that were submitted or failed an attempt meanwhile included.
// They do not go to OnError. Whoever waits for any other task gets [ErrClosed].
//
// If ctx ends first, Stop returns an error as [Pool.Shutdown] does. [Pool.Abort] or another Stop
// then returns the tasks, and a Shutdown drops them.
func (p *Pool) Stop(ctx context.Context) ([]Task, error) { return p.end(ctx, stopping) }

// end takes the lock.
func (p *Pool) end(ctx context.Context, to state) (tasks []Task, err error) {
	if ctx == nil {
		return nil, errWaitNilContext
	}
	who, e := p.identify(ctx), &p.ending
	p.lock()
	defer p.unlock()
	p.refuse(to)
	if p.parentFor(who) != nil {
		return nil, errSelfWait
	}
	if to == stopping {
		e.stoppers++
		defer func() { e.stoppers-- }()
	}
	if !p.terminated() && !p.sleepAmong(ctx, &e.closers) {
		return nil, fmt.Errorf("pool: tasks are left (%d running, %d queued): %w", p.running, p.queued()+len(e.aside), ctx.Err())
	}
	if to == stopping || e.stoppers == 0 {
		tasks, e.returned = e.returned, nil
	}
	return tasks, nil
}

// Abort closes the pool, to nested submits too. It cancels the running tasks'
// contexts with the cause [ErrAborted] and drops the tasks that wait. Whoever
// waits for one of those gets ErrAborted. The others, from Submit and TrySubmit,
// are returned in queue order, and do not go to OnError.
//
// Abort does not wait for the running tasks. A later [Pool.Shutdown] does.
func (p *Pool) Abort() (tasks []Task) {
	p.lock()
	defer p.unlockAndReport()
	p.ending.aborted = true
	p.abort(ErrAborted)
	interrupt := func(t Task) {
		if c := t.cohort(); c != nil && !c.private {
			c.cancel(ErrAborted)
		}
	}
	for r := range p.runs.All {
		if interrupt(r.task); r.own != nil {
			r.own.Interrupt(ErrAborted)
		}
	}
	for i := range p.ready.Len() {
		interrupt(*p.ready.At(i))
	}
	p.close(errAbortedUnstarted, true)
	tasks, p.ending.returned = p.ending.returned, nil
	return tasks
}

// Closing returns a channel that is closed from [Pool.Shutdown], [Pool.Stop], [Pool.Abort] or
// a fault of the queue on. It tells whatever feeds the pool to stop.
func (p *Pool) Closing() <-chan struct{} {
	p.lock()
	defer p.unlock()
	e := &p.ending
	if e.closing == nil {
		if e.closing = make(chan struct{}); p.state != open {
			close(e.closing)
		}
	}
	return e.closing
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
	p.free += min(maxWorkers, unlimited) - p.limit()
	p.maxWorkers.Store(int64(maxWorkers))
	p.dismiss(p.crew.workers - maxWorkers)
	return nil
}

// Pause stops tasks from starting until [Pool.Resume]. Running tasks go on, and
// submitted ones queue up. Pauses do not stack. Once the pool is closing, Pause
// does nothing.
func (p *Pool) Pause() {
	p.lock()
	defer p.unlock()
	p.paused = p.state == open
}

// Resume lets tasks start again after [Pool.Pause].
func (p *Pool) Resume() {
	p.lock()
	defer p.unlockAndReport()
	p.resume()
}

func (p *Pool) resume() {
	p.paused = false
	p.wakeAll(&p.unpaused, nil)
}

// refuse moves the pool on to a state that refuses outsiders.
func (p *Pool) refuse(to state) {
	if p.state == open && p.ending.closing != nil {
		close(p.ending.closing)
	}
	stops := p.state < stopping && to == stopping
	p.state, p.streak = max(p.state, to), 0
	p.wakeAll(&p.lines.blocked, p.ending.refusal)
	if stops {
		p.sortOut() // while those who wait for Resume still show their claims
	}
	p.resume()
}

func (p *Pool) idle() bool { return p.running+p.queued()+p.reports.pending == 0 }

func (p *Pool) terminated() bool {
	return p.state == closed && p.idle() && p.crew.workers+p.crew.leaving+p.reports.reporters == 0
}

// review is the one place that decides whether the pool is broken, idle or terminated, and
// tells those who wait for that.
func (p *Pool) review() {
	e := &p.ending
	if p.backlog.Fault() != nil {
		p.dispatch()
	}
	if p.lane.IsOpen() && p.idle() {
		p.collect(0) // the last task may have submitted another
		p.dispatch()
	}
	if p.state == stopping && p.running == 0 && e.closers.Len() > 0 {
		p.close(ErrClosed, e.stoppers > 0)
	}
	if p.idle() {
		p.wakeAll(&e.watchers, nil)
		if p.state == draining {
			p.state, e.reason = closed, ErrClosed
		}
	}
	if p.state != closed {
		return
	}
	if p.ready.Len() == 0 {
		p.dismiss(p.crew.workers)
	}
	p.timers.Remove(&p.alarms.reap)
	p.timers.Remove(&p.alarms.queue)
	p.timers.Remove(&p.alarms.tick)
	p.timers.Remove(&p.alarms.poll)
	if p.ticking = false; p.terminated() {
		p.wakeAll(&e.closers, nil)
	}
}
