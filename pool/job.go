package pool

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/list"
	"github.com/sluice/sluice/internal/timers"
)

// A job is the record of a task that the pool must be able to find without the queue:
// to cancel it, wait for it or time it. Any other task is plain.
type job struct {
	extras
	member    *cohort     // the group or map that it belongs to
	submitted timers.Time // if the task is timed
	cancelled atomic.Bool // by its future

	// A tombstone may outlast its task, so a job that leaves one lets go of its work
	// when it ends. mu orders that with a queue's call of Task.Func.
	mu    sync.Mutex
	fn    Func  // nil if the owner is a producer
	shown bool  // a user may have kept its Task
	owner owner // nil if nobody waits for this task by itself

	state    jobState
	inCaller bool // Do's: its caller runs it
	extra    bool // it runs in its submitter, on top of the limit
	excess   bool // it is counted in parent.excess
	buried   bool // it has left a tombstone
	pushed   bool // its own entry has been used

	priority int
	parent   *parent        // the task that submitted it, if it is nested
	node     list.Node[job] // in a cohort
	watch    *cohort        // while it waits: member, or else whichever watches its context
	ticket   *ticket        // while it is in a line
	waiters  list.List[waiter]
	heir     *parent   // gets its slot when it ends
	host     *parent   // the task in whose place in the queue's limits it runs
	run      *run      // while it runs
	past     *attempts // nil until it is retried

	// The queue holds entries, which stand for jobs. An entry is a job too: mostly the
	// same one, but a copy after a retry, and an older one after Unique replaced that.
	standsFor *job // nil if the entry is a tombstone
	entry     *job // the first that stands for this job
	twin      *job // the next that stands for the same
	counted   *job // the entry that the queue counts as running
}

// An owner receives the result of a task: a call of Do, a future, a group or a map.
type owner interface {
	// claim is told of the error of a task that ran, before the hooks and without the
	// lock. It reports whether OnError need not hear of it.
	claim(err error) bool

	// ended is told the result under the lock, after the hooks.
	ended(err error, ran bool)
}

// A producer is an owner that runs its task, to keep the typed value.
type producer interface {
	produce(context.Context) error
	discarding() Func // the same work, with no effect on the owner
	forget()          // lets go of the work
}

type jobState uint8

const (
	jobFresh   jobState = iota // not accepted yet, or between two of the other states
	jobHeld                    // in its group's line, for the limit
	jobLined                   // in a line, for room
	jobDelayed                 // has room, and waits for its time
	jobQueued                  // in the queue
	jobStarted                 // has a slot
	jobDropped                 // will not run; its hooks may be running
	jobEnded                   // its owner has the result
)

func (j *job) waiting() bool { return jobHeld <= j.state && j.state <= jobQueued }

// early reports whether the job waits for its time.
func (j *job) early() bool { return j != nil && j.plan != nil && j.plan.due != 0 }

// timed reports whether anyone will ask how long the job took.
func (p *Pool) timed(x *extras) bool {
	return p.hooked || x != nil && x.plan != nil && x.plan.notify != nil
}

// newTask returns a task for Submit or Do, with no more of a record than it needs. It
// needs no lock.
func (p *Pool) newTask(ctx context.Context, fn Func, kinds optionKind, priority int, opts []Option) Task {
	switch {
	case p.hooked || kinds&(optionStartBy|optionStartAt|optionNotify|optionUnique) != 0:
		j := &job{fn: fn}
		p.prepare(j, ctx, kinds, priority, opts)
		return j.task()
	case kinds&^optionPriority != 0:
		x := &extras{ctx: ctx}
		x.apply(kinds, opts)
		return Task{fn, priority, x}
	}
	return Task{fn, priority, ctx}
}

// prepare fills in a new job. It needs no lock.
func (p *Pool) prepare(j *job, ctx context.Context, kinds optionKind, priority int, opts []Option) {
	j.ctx, j.job, j.priority = ctx, j, priority
	j.governed = j.owner != nil || j.member != nil
	if kinds&^optionPriority != 0 {
		j.apply(kinds, opts)
	}
	if kinds&(optionStartBy|optionStartAt) != 0 {
		now, plan := time.Now(), j.plan
		if plan.startAt.After(now) {
			plan.due = p.timers.At(plan.startAt, now)
		}
		if !plan.startBy.IsZero() {
			plan.expiry = p.timers.At(plan.startBy, now)
		}
	}
	if p.timed(&j.extras) {
		j.submitted = p.timers.Now()
	}
}

// promote returns the job of t, which it makes if t is plain.
func promote(t Task) *job {
	if j := t.job(); j != nil {
		return j
	}
	j := &job{fn: t.fn, priority: t.priority, member: t.cohort()}
	if x := t.extras(); x != nil {
		j.extras = *x
	}
	j.ctx, j.governed = t.context()
	j.job = j
	return j
}

func (j *job) task() Task {
	if j.governed {
		return Task{nil, j.priority, &j.extras}
	}
	return Task{j.fn, j.priority, &j.extras}
}

// work returns the job's function for users to call, or nil once it has been let go.
func (j *job) work() Func {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.shown = true
	if producer, ok := j.owner.(producer); ok {
		return producer.discarding()
	}
	return j.fn
}

// obstacle returns the reason why the job must not start, if there is one. It needs
// no lock.
func (p *Pool) obstacle(j *job) error {
	if j.governed {
		if err := contextError(j.ctx); err != nil {
			return notRun(err)
		}
		if j.cancelled.Load() {
			return errCancelled
		}
	}
	if j.plan != nil && j.plan.expiry != timers.Never && p.timers.Now() >= j.plan.expiry {
		return ErrExpired
	}
	return nil
}

// enter records that t has begun to wait, in the given state. leave undoes it. Between
// the two, the pool can reach t's job, and watches its context and its times.
func (p *Pool) enter(t Task, a *account, state jobState) {
	p.count(t, a, state)
	j := t.job()
	if j == nil {
		if c := t.cohort(); c != nil {
			c.plain++
			p.watch(c)
		}
		return
	}
	j.state = state
	p.join(j)
	if j.plan != nil {
		p.setAlarm(j)
		if j.plan.unique {
			p.unique.add(j)
		}
	}
}

func (p *Pool) leave(t Task, state jobState) {
	p.uncount(t, state)
	j := t.job()
	if j == nil {
		if c := t.cohort(); c != nil {
			c.plain--
		}
		return
	}
	j.state = jobFresh
	p.part(j)
	if j.excess {
		j.excess = false
		p.relieve(j.parent)
	}
	if j.plan != nil {
		p.timers.Remove(&j.plan.alarm)
		if j.plan.unique {
			p.unique.remove(j)
		}
	}
}

// withdraw takes a waiting job from wherever it waits.
func (p *Pool) withdraw(j *job) {
	switch j.state {
	case jobQueued:
		p.bury(j)
	case jobHeld, jobLined:
		p.removeTicket(j.ticket)
	}
	p.leave(j.task(), j.state)
}

// resolve gives t's result to its owners.
func (p *Pool) resolve(t Task, err error, ran bool) {
	if j := t.job(); j != nil {
		j.state = jobEnded
		j.node.Remove()
		p.wakeAll(&j.waiters, nil)
		owner := j.owner
		if j.buried && j.governed {
			j.forget()
		}
		if owner != nil {
			owner.ended(err, ran)
		}
	}
	if c := t.cohort(); c != nil {
		p.membersEnded(c, 1, err, ran)
	}
}

func (j *job) forget() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if producer, ok := j.owner.(producer); ok {
		producer.forget()
	}
	j.fn, j.owner = nil, nil
}
