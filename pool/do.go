package pool

import (
	"context"

	"github.com/sluice/sluice/policy"
)

// Do waits for a turn, calls fn in the calling goroutine, and returns its error or the reason
// why it did not run. ctx governs the task: if it ends first, the task never runs and Do returns
// at once. If it ends later, the task's context ends with it.
//
// A panic in fn is returned as a [*PanicError]. If fn calls [runtime.Goexit], the caller's
// goroutine ends, as with any call.
func (p *Pool) Do(ctx context.Context, fn Func, opts ...Option) error {
	if err := checkArguments(ctx, p, fn == nil); err != nil {
		return err
	}
	kinds, priority := survey(opts)
	if err := kinds.check(taskOptions, "Do"); err != nil {
		return err
	}
	who := p.identify(ctx)
	if who != (caller{}) {
		ctx.Done() // or each Err would ask every ancestor in turn
		defer who.visit()()
	}
	if who.mark == nil && kinds&(planOptions&^optionTimeout) == 0 && !p.hooked && ctx.Err() == nil {
		if ran, err := p.doAtOnce(p.newTask(ctx, fn, kinds, priority, opts)); ran {
			return err
		}
	}

	c := new(call)
	j := &c.job
	j.fn, j.owner, j.inCaller = fn, c, true
	p.prepare(j, ctx, kinds, priority, opts)
	r := request{ctx: ctx, task: j.task(), caller: who}
	p.lock()
	defer p.unlockAndReport()
	if named, lender := p.lenderFor(who); lender != nil {
		lender.lendsFor(named, who)
		r.overflow = policy.Block // it needs no room, since it has a slot
		if p.doNested(&r, lender); j.state == jobEnded {
			return c.err
		}
	}
	if j.state == jobFresh {
		if err := p.admit(&r); err != nil {
			return err
		}
	}
	_ = p.awaitJob(&wait{ctx: ctx, caller: who, job: j, inline: true}) // a job of Do's always ends
	return c.err
}

// doAtOnce takes the lock, and runs t if it can have a slot now. Such a task needs no job.
func (p *Pool) doAtOnce(t Task) (ran bool, err error) {
	p.lock()
	defer p.unlockAndReport()
	if p.state != open || p.lines.tickets > 0 && !p.leads(t) || !p.mayStart(t, newcomer) {
		return false, nil
	}
	p.counts.accepted++
	p.free--
	p.running++
	return true, p.runHere(p.begin(p.spareRun(), t, true), nil)
}

// doNested runs the task on its caller's slot, if nothing speaks against that.
func (p *Pool) doNested(r *request, lender *parent) {
	j := r.task.job()
	if p.paused || j.early() || p.adoptChild(lender, j) != nil || !p.mayBorrow(lender, j) || p.vet(r) != nil {
		return
	}
	p.counts.accepted++
	p.lend(lender, j)
	lender.waits++
	defer func() {
		lender.waits--
		p.offerSlot(lender)
	}()
	_ = p.runHere(p.begin(p.spareRun(), r.task, true), lender)
}

// A call is the owner of a task from Do.
type call struct {
	job job
	err error
}

func (*call) claim(error) bool          { return true }
func (c *call) ended(err error, _ bool) { c.err = err }
