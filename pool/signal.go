package pool

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/list"
)

// A doneSignal is the real context behind a cancellable task's scope. It is made
// only when the task asks for Done, or for Err after the end, so a task that
// never listens pays nothing for being cancellable.
type doneSignal struct {
	context.Context
	cancel context.CancelCauseFunc

	// While it is live it is listed with the pool, for Abort, and with its group.
	inPool, inGroup list.Node[doneSignal]
}

// parent returns the context that governs the running job.
func (j *job) parent() context.Context {
	if j.owned() {
		return j.task().submitter()
	}
	return context.Background()
}

func (j *job) hasTimeout() bool { return j.timing != nil && j.timing.timeout != 0 }

func (j *job) deadline() (time.Time, bool) {
	deadline, ok := j.parent().Deadline()
	if j.hasTimeout() && (!ok || j.timing.deadline.Before(deadline)) {
		return j.timing.deadline, true
	}
	return deadline, ok
}

// cause returns why the pool has cancelled the running job, if it has.
func (p *Pool) cause(j *job) error {
	if p.aborted.Err() != nil {
		return ErrAborted
	}
	if err := j.group.failure(); err != nil {
		return err
	}
	if j.stopped.Load() {
		return context.Canceled
	}
	return nil
}

// mayHaveEnded returns false only if the running job's context is live.
func (p *Pool) mayHaveEnded(j *job) bool {
	return j.hasTimeout() || p.cause(j) != nil || j.parent().Err() != nil
}

// signalOf returns the running job's signal. The first call takes the pool's
// lock. So before the pool asks anything but Value of a caller's context under
// that lock, it calls Done outside it: that context may lead here.
func (p *Pool) signalOf(j *job) *doneSignal {
	if s := j.signal.Load(); s != nil {
		return s
	}
	s := newSignal(j)

	p.mu.Lock()
	defer p.mu.Unlock()
	if first := j.signal.Load(); first != nil {
		s.cancel(nil) // another goroutine of the task was faster
		return first
	}
	// Every cause arises under the lock, so it shows here or finds s listed.
	if cause := p.cause(j); cause != nil {
		s.cancel(cause)
	} else {
		p.signals.PushBack(&s.inPool, s)
		if j.group != nil {
			j.group.signals.PushBack(&s.inGroup, s)
		}
	}
	j.signal.Store(s)
	return s
}

func newSignal(j *job) *doneSignal {
	ctx, cancel := context.WithCancelCause(j.parent())
	if !j.hasTimeout() {
		return &doneSignal{Context: ctx, cancel: cancel}
	}
	ctx, release := context.WithDeadline(ctx, j.timing.deadline)
	return &doneSignal{Context: ctx, cancel: func(cause error) {
		cancel(cause)
		release()
	}}
}

// stopLocked cancels a started job's context, which also takes it off its parent.
func (p *Pool) stopLocked(j *job) {
	j.stopped.Store(true)
	if s := j.signal.Load(); s != nil {
		s.endLocked(context.Canceled)
	}
}

func (s *doneSignal) endLocked(cause error) {
	s.inPool.Remove()
	s.inGroup.Remove()
	s.cancel(cause)
}

func endAllLocked(signals *list.List[doneSignal], cause error) {
	for signals.Len() > 0 {
		signals.Front().endLocked(cause)
	}
}
