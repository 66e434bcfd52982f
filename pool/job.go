package pool

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/list"
)

// A job is the record of a task that has a waiting caller or a time limit, or
// that is timed for OnDone. Any other task is plain: it has no record, and only
// the queue knows where it is.
type job struct {
	context.Context // the submitter's, or a *tag around it
	fn              Func
	priority        int
	timing          *timing       // nil without time limits
	submitted       time.Duration // since Pool.epoch, if OnDone is set
	producer        producer      // runs in place of fn, if the task yields a value

	// The owners: an outcome for Do and Async, a group for Go, both for Map and
	// neither for Submit. If there is one, the submitter's context governs the task.
	outcome *outcome
	group   *Group

	scope   scope                      // the running task's context, if it has an owner
	signal  atomic.Pointer[doneSignal] // made on demand
	stopped atomic.Bool                // the job was cancelled by its future, or has ended

	// Guarded by Pool.mu.
	state  jobState
	watch  bool           // no caller watches the context, so the pool must
	cohort *cohort        // while waiting
	node   list.Node[job] // in its cohort, and then among the started jobs
}

// A producer is the typed part of a task that yields a value.
type producer interface {
	produce(context.Context) error // run, and store the value for the owner
	discarding() Func              // the same work, with no effect on the owner
}

// A job's state only moves down this list, and may skip any step.
type jobState uint8

const (
	jobFresh   jobState = iota // not accepted yet
	jobHeld                    // accepted; in its group's line, for the limit
	jobLined                   // accepted; in the pool's line, for room
	jobQueued                  // in the queue
	jobStarted                 // has a slot
	jobDropped                 // will not run; its hooks may be running
	jobEnded                   // its owner has the result
)

func (s jobState) waiting() bool { return jobHeld <= s && s <= jobQueued }

// init makes j the record of t, and returns the task that carries it.
func (j *job) init(t Task, timed *timing) Task {
	j.Context, j.fn, j.priority, j.timing = t.origin, t.fn, t.priority, timed
	return j.task()
}

func (j *job) task() Task { return Task{fn: j.fn, priority: j.priority, origin: j} }

func (j *job) owned() bool { return j.outcome != nil || j.group != nil }

// obstacle returns the reason why the job must not start, if there is one. It
// needs no lock.
func (j *job) obstacle() error {
	if j.owned() {
		if err := contextError(j.Context); err != nil {
			return notRun(err)
		}
		if err := j.group.failure(); err != nil {
			return notRun(err)
		}
		if j.stopped.Load() {
			return errCancelled
		}
	}
	if j.timing != nil && !j.timing.startBy.IsZero() && time.Until(j.timing.startBy) <= 0 {
		return ErrExpired
	}
	return nil
}

// advanceLocked moves t's job, if it has one, to a later state.
func (p *Pool) advanceLocked(t Task, to jobState) {
	if j := t.job(); j != nil {
		p.advanceJobLocked(j, to)
	}
}

// advanceJobLocked keeps a job in a cohort for exactly as long as it waits.
func (p *Pool) advanceJobLocked(j *job, to jobState) {
	from := j.state
	j.state = to
	switch {
	case from == jobFresh && to.waiting(), from == jobHeld && to == jobLined:
		p.watchLocked(j)
	case from.waiting() && !to.waiting():
		p.unwatchLocked(j)
	}
	if to == jobStarted && j.owned() {
		p.started.add(j)
	}
}

// withdrawLocked takes a waiting job out of the running for a worker. Its entry
// in the queue or line stays behind as a tombstone, which is skipped when it comes
// up and swept when tombstones outnumber the rest. So this takes amortized O(1)
// time, unless the queue has a bound of its own: see backlog.push.
func (p *Pool) withdrawLocked(j *job, to jobState) {
	from := j.state
	p.advanceJobLocked(j, to)
	switch from {
	case jobQueued:
		p.backlog.forget()
	case jobLined:
		p.lined--
		p.line.forget()
	case jobHeld:
		p.lined--
		j.group.line.forget()
	}
}

// resolveLocked gives t's result to its owner, if it has one.
func (p *Pool) resolveLocked(t Task, err error) {
	j := t.job()
	if j == nil {
		return
	}
	if j.state == jobStarted && j.owned() {
		p.started.remove(j)
		j.stop()
	}
	j.state = jobEnded
	if j.outcome != nil {
		p.settleOutcomeLocked(j.outcome, err)
	}
	if j.group != nil {
		j.group.memberEndedLocked(err)
	}
}
