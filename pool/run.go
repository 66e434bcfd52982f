package pool

import (
	"context"
	"runtime/pprof"
	"time"

	"github.com/sluice/sluice/internal/lane"
	"github.com/sluice/sluice/internal/list"
	"github.com/sluice/sluice/internal/taskctx"
	"github.com/sluice/sluice/internal/timers"
)

// A run is one attempt of a task: on a worker, in a goroutine that waits for it, or in
// its submitter. All go through begin, perform and finish. Runs are used again and again.
type run struct {
	pool    *Pool
	runner  taskctx.Runner
	node    list.Node[run] // in Pool.runs
	depth   int            // tasks on its stack but a worker's own, or unknownDepth
	stacked int            // tasks below it that wait for it, and have lent it their slot

	// Set under the lock.
	task   Task
	busy   bool
	began  timers.Time  // roughly
	own    *taskctx.Own // the task's context, if it is not a shared one
	parent *parent
	isDo   bool            // its caller gets the result, and its goroutine keeps its labels
	extra  bool            // its slot is a caller-runs task's
	tops   bool            // it is that task
	labels context.Context // whose labels the goroutine gets back, or nil

	leased bool // it goes by lease, and only the lock's holder may touch task
	lease  *lane.Lease[Task]

	outcome // set by perform
}

// An outcome is how an attempt went.
type outcome struct {
	err     error
	skipped bool // the task was dropped at the last moment
	again   bool // it is to be retried
	delay   time.Duration
	from    timers.Time // when it started, if the task is timed
	to      timers.Time
}

const unknownDepth = -1

func (p *Pool) addRun(r *run) *run {
	r.pool, r.runner.Domain, r.runner.Holder = p, &p.domain, r
	p.runs.PushBack(&r.node, r)
	return r
}

// spareRun returns a run for runHere.
func (p *Pool) spareRun() (r *run) {
	if n := len(p.spareRuns); n > 0 {
		r, p.spareRuns = p.spareRuns[n-1], p.spareRuns[:n-1]
	} else {
		r = p.addRun(new(run))
	}
	r.depth, r.stacked = unknownDepth, 0
	return r
}

// begin gives r the started task t.
func (p *Pool) begin(r *run, t Task, isDo bool) *run {
	if !p.ticking {
		p.startTick()
	}
	r.task, r.busy, r.began = t, true, p.coarse
	x := t.extras()
	if x == nil && !isDo {
		return r
	}
	ctx, governed := t.context()
	r.isDo, governed = isDo, governed || isDo
	switch j := t.job(); {
	case x != nil && x.plan != nil && x.plan.timeout != 0:
		r.own = r.runner.Timed(ctx, governed, x.plan.timeout)
	case governed && (j == nil || j.member == nil || j.member.private):
		r.own = r.runner.Governed(ctx)
	}
	if j := t.job(); j != nil {
		j.run = r
	}
	if r.own != nil && p.ending.aborted {
		r.own.Interrupt(ErrAborted)
	}
	return r
}

// runHere performs r in the calling goroutine, with the lock released, and returns its error.
// If the slot is lender's, the call returns only when that has a slot again.
func (p *Pool) runHere(r *run, lender *parent) error {
	if lender != nil {
		if r.extra = lender.extra; !lender.ended {
			r.stacked = lender.run.stacked + 1
		}
	}
	p.unlock()
	defer func() { // also if the task calls Goexit
		if r.labels != nil {
			pprof.SetGoroutineLabels(r.labels)
		}
		r.runner.Rest()
		p.lock()
		heir := lender != nil && lender.heirOf == r.task.job()
		p.finish(r)
		if r.extra, r.tops, r.labels = false, false, nil; len(p.spareRuns) < maxSpares {
			p.spareRuns = append(p.spareRuns, r)
		} else {
			r.node.Remove()
		}
		if heir && lender.away { // a goroutine beside the task still has the slot
			p.awaitSlot(lender)
		}
	}()
	p.perform(r)
	return r.err
}

// perform runs r's task and then its hooks, without the lock. It returns unless one of them
// calls Goexit, and even then r holds the outcome.
func (p *Pool) perform(r *run) {
	returned := false
	defer func() {
		if !returned {
			r.err = errGoexit
			if value := recover(); value != nil {
				r.err = newPanicError(value)
			}
		}
		if r.leased && r.err != nil {
			p.lock()
			r.endLease()
			p.unlock()
		}
		if !r.leased && (r.err != nil || r.own != nil || r.task.extras() != nil) {
			p.conclude(r, returned)
		}
	}()
	if r.leased {
		r.err, returned = r.callLeased(), true
		return
	}
	switch origin := r.task.origin.(type) {
	case *extras:
		r.err = p.call(r, origin)
	case *cohort:
		if r.skipped = origin.ctx.Err() != nil; r.skipped {
			r.err = notRun(contextError(origin.ctx))
		} else {
			r.err = r.task.fn(r.runner.Shared(origin.ctx, true))
		}
	case context.Context:
		r.err = r.task.fn(r.enter(origin, false))
	}
	returned = true
}

// enter returns the context for r's task.
func (r *run) enter(ctx context.Context, governed bool) context.Context {
	if r.own == nil {
		return r.runner.Shared(ctx, governed)
	}
	r.own.Enter(r.isDo)
	return r.own
}

// call calls a task that has extras. It needs no lock.
func (p *Pool) call(r *run, x *extras) error {
	j := x.job
	if j == nil {
		return r.task.fn(r.enter(x.ctx, false))
	}
	if p.timed(x) {
		r.from = p.timers.Now()
	}
	// The cohort's watch and the alarm may be a moment late, and they stop once the job
	// has a slot. This check is what makes them exact.
	if err := p.obstacle(j); err != nil {
		r.skipped = true
		return err
	}
	ctx := r.enter(x.ctx, x.governed)
	switch {
	case p.wrap == nil && j.fn == nil:
		return j.owner.(producer).produce(ctx)
	case p.wrap == nil:
		return j.fn(ctx)
	case j.fn == nil:
		return p.wrap(ctx, r.task.whole(), j.owner.(producer).produce)
	}
	return p.wrap(ctx, r.task.whole(), j.fn)
}

// conclude follows an attempt, without the lock. It runs the hooks, unless there will be
// another attempt.
func (p *Pool) conclude(r *run, returned bool) {
	if r.own != nil {
		r.own.Exit()
	}
	timed := p.timed(r.task.extras())
	if r.to = r.from; timed && !r.skipped {
		r.to = p.timers.Now()
	}
	if r.err == nil && !timed {
		return
	}
	defer func() { // also if the retry function calls Goexit
		if !r.again {
			report := reportOf(r.task, &r.outcome)
			r.err = report.Err
			p.callHooks(&report, !r.isDo)
		}
	}()
	if r.err != nil && !r.skipped {
		if r.err = mayHaveRun(r.err); returned {
			p.askRetry(r)
		}
	}
}

// finish records the end of r, tells the task's owners, passes its slot on and clears r.
// All that happens under one lock, so the slot is free by the time an owner learns.
func (p *Pool) finish(r *run) {
	t, j, hasSlot := r.task, r.task.job(), true
	r.runner.Next()
	p.running--
	if r.parent != nil {
		hasSlot = p.endParent(r.parent)
	}
	var heir *parent
	if j != nil {
		heir, j.run = j.heir, nil
	}
	if r.again {
		p.retry(r)
	} else {
		p.release(t, r.parent)
		ran := !r.skipped || j != nil && j.past != nil
		p.counts.add(r.err, ran)
		p.resolve(t, r.err, ran)
	}
	switch {
	case heir != nil && hasSlot:
		p.regain(heir)
	case heir != nil && heir.passer != nil:
		p.wake(heir.passer, nil)
	case heir != nil:
		heir.disinherit()
	case hasSlot:
		p.free++
	}
	if r.tops {
		p.free--
	}
	r.task, r.busy, r.own, r.parent, r.isDo, r.outcome = Task{}, false, nil, nil, false, outcome{}
}

// release tells the queue that t no longer runs. If other tasks still run in the place of
// t, whose record is pa, the last of them does so.
func (p *Pool) release(t Task, pa *parent) {
	if !p.backlog.Finishes() {
		if j := t.job(); j != nil {
			j.counted = nil
		}
		return
	}
	if j := t.job(); j != nil {
		host, e := j.host, j.counted
		if j.host, j.counted = nil, nil; host != nil {
			if host.guests--; host.guests == 0 && host.owed.origin != nil {
				p.finishItem(host.owed)
				host.owed = Task{}
			}
		}
		if e == nil {
			return
		}
		t = e.task()
	}
	if pa != nil && pa.guests > 0 {
		pa.owed = t
	} else {
		p.finishItem(t)
	}
}

func (p *Pool) finishItem(t Task) {
	p.backlog.Finish(t)
	if p.lines.tickets > 0 { // the next task of its key may be able to start without room
		if p.lines.held.Len() > 0 && p.backlog.Terms(t).Shared {
			p.retrySomeHeld(heldPerFinish)
		}
		if key, apart := p.backlog.Key(t); apart {
			p.reopen(p.accounts.Find(key))
		} else if p.lines.common != nil {
			p.rank(&p.lines.common[0])
		}
	}
}
