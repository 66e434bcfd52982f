package pool

import (
	"context"
	"runtime/pprof"
	"time"
)

// A run is one task's turn on a slot: on a worker, in its caller, or on a slot
// that was lent. All three go through perform and finishLocked.
type run struct {
	task    Task
	err     error
	skipped bool          // the task was dropped at the last moment
	began   time.Duration // since Pool.epoch, if OnDone is set
	scopes  scopeCache
}

// perform runs r.task and then its hooks. It returns unless one of them calls
// Goexit, and even then r holds the result.
func (p *Pool) perform(r *run) {
	returned := false
	defer func() {
		if !returned {
			r.err = errGoexit
			if value := recover(); value != nil {
				r.err = newPanicError(value)
			}
		}
		if r.err != nil || p.onDone != nil {
			p.reportRun(r)
		}
	}()
	if j := r.task.job(); j != nil {
		r.err = p.callJob(r, j)
	} else {
		s := r.scopes.get(p, &r.task)
		pprof.SetGoroutineLabels(s.values)
		r.err = r.task.fn(s)
	}
	returned = true
}

func (p *Pool) callJob(r *run, j *job) error {
	if p.onDone != nil {
		r.began = time.Since(p.epoch)
	}
	// The cohort's watch and the expiry timer may be a moment late, and they stop
	// once the job has a slot. This check is what makes them exact.
	if err := j.obstacle(); err != nil {
		r.skipped = true
		return err
	}
	s := &j.scope
	if j.owned() {
		r.scopes.rest()
		s.pool, s.values, s.job = p, valuesOf(j.parent()), j
	} else {
		s = r.scopes.get(p, &r.task)
	}
	pprof.SetGoroutineLabels(s.values)

	var ctx context.Context = s
	if j.timing != nil && j.timing.timeout != 0 {
		timed, cancel := context.WithTimeout(s, j.timing.timeout)
		defer cancel()
		ctx = &timedScope{timed, s}
	}
	if j.producer != nil {
		return j.producer.produce(ctx)
	}
	return j.fn(ctx)
}

func (p *Pool) reportRun(r *run) {
	report := Report{Task: r.task, Err: r.err, Started: !r.skipped}
	if p.onDone != nil {
		report.Waited = r.began - r.task.job().submitted
		if report.Started {
			report.Ran = time.Since(p.epoch) - r.began
		}
	}
	p.callHooks(&report, true)
}

// finishLocked books the end of r, tells its owner and clears r. The caller has
// freed the slot under the same lock, so it is free by the time the owner learns.
func (p *Pool) finishLocked(r *run) {
	switch {
	case r.skipped:
		p.counts.dropped++
	case r.err != nil:
		p.counts.failed++
	default:
		p.counts.succeeded++
	}
	if p.backlog.finisher != nil {
		p.backlog.finish(r.task)
	}
	if r.task.job() != nil {
		p.resolveLocked(r.task, r.err)
	}
	r.task, r.err, r.skipped = Task{}, nil, false
}

// runAside runs a task that is counted in p.aside, in the calling goroutine.
func (p *Pool) runAside(t Task) {
	r := run{task: t}
	defer func() {
		p.lock()
		p.aside--
		p.finishLocked(&r)
		p.unlockAndReport()
	}()
	p.perform(&r)
}
