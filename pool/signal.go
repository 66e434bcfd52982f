package pool

import (
	"context"

	"github.com/sluice/sluice/internal/list"
)

// A doneSignal is the real context behind the scope of a job that has an owner. It
// is made only when the task asks for Done or is interrupted, so most tasks pay
// nothing for being cancellable.
type doneSignal struct {
	context.Context
	cancel context.CancelCauseFunc
}

// parent returns the context that governs a job that has an owner.
func (j *job) parent() context.Context { return j.task().submitter() }

// contextErr returns the Err of the started job's context.
func (j *job) contextErr() error {
	if j.signal.Load() == nil && !j.stopped.Load() && j.parent().Err() == nil {
		return nil
	}
	return j.listen().Err()
}

// listen returns the started job's signal. It takes no lock of the pool's, since a
// caller's context may lead here from under one.
func (j *job) listen() *doneSignal {
	if s := j.signal.Load(); s != nil {
		return s
	}
	s := new(doneSignal)
	s.Context, s.cancel = context.WithCancelCause(j.parent())
	if j.stopped.Load() {
		s.cancel(nil) // before anyone can see it live
	}
	// Either another goroutine was faster, or this races with stop. Each side of
	// that race writes and then reads, so at least one sees the other.
	if !j.signal.CompareAndSwap(nil, s) || j.stopped.Load() {
		s.cancel(nil)
	}
	return j.signal.Load()
}

// stop cancels the context of a job that has ended, which takes it off its parent.
func (j *job) stop() {
	j.stopped.Store(true)
	if s := j.signal.Load(); s != nil {
		s.cancel(nil)
	}
}

// interruptAll cancels the contexts of started jobs. It makes their signals now, so
// that nothing later can pass for the cause.
func interruptAll(started *list.List[job], cause error) {
	for _, j := range started.Values() {
		j.listen().cancel(cause)
	}
}

// startedJobs lists the started jobs that have an owner, for Abort to interrupt.
// A group lists its own members, since its failure interrupts just those.
type startedJobs struct {
	single list.List[job]
	groups list.List[Group] // those with a started member
}

func (s *startedJobs) add(j *job) {
	g := j.group
	if g == nil {
		s.single.PushBack(&j.node, j)
		return
	}
	if g.started.Len() == 0 {
		s.groups.PushBack(&g.node, g)
	}
	g.started.PushBack(&j.node, j)
}

func (s *startedJobs) remove(j *job) {
	j.node.Remove()
	if g := j.group; g != nil && g.started.Len() == 0 {
		g.node.Remove()
	}
}

func (s *startedJobs) interrupt(cause error) {
	interruptAll(&s.single, cause)
	for _, g := range s.groups.Values() {
		interruptAll(&g.started, cause)
	}
}
