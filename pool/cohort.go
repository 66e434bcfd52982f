package pool

import (
	"context"

	"github.com/sluice/sluice/internal/list"
	"github.com/sluice/sluice/internal/taskctx"
)

// A cohort is a set of tasks that are cancelled together: the members of a group or a
// map, or the waiting futures of one context. Every waiting job is in one, so the pool
// can reach it without the queue's help.
//
// One context.AfterFunc watches a cohort's context, so a waiting task has no goroutine.
type cohort struct {
	ctx  context.Context // nil if nothing is to be watched
	stop func() bool     // the watch, once it is set
	node list.Node[cohort]

	due     list.List[job] // those that could start, oldest first
	held    list.List[job] // those that wait for the limit, or for their time
	started list.List[job] // only members are listed here

	// The rest is for a cohort with members.
	owner   owner
	parent  context.Context         // ctx is derived from it
	cancel  context.CancelCauseFunc // ends ctx
	creator caller                  // the task that made it, if any
	source  any                     // the function of a map
	private bool                    // each member has a context of its own

	line line // keeps what members read as they start apart from what changes as they end

	err     error             // refuses and drops members, once it is set
	pending int               // members that have neither ended nor been refused
	plain   int               // those of them that wait and have no job
	limit   int               // on those of them that are not in line
	waiters list.List[waiter] // those that the end of any member concerns
	idlers  list.List[waiter] // those that wait for the last

	stalled   int  // tasks that wait for the line to get shorter
	creatorIn bool // the creator waits for the limit
	closing   int  // calls that wait for all members
}

// cohorts finds the cohort for a job that is nobody's member.
type cohorts struct {
	occupied  list.List[cohort] // those that may have waiting tasks
	unwatched *cohort           // made on demand
	byDone    map[<-chan struct{}]*cohort
	grown     bool // byDone is worth freeing once it is empty
}

// open readies a cohort for members that take their context from ctx. It needs no lock.
func (c *cohort) open(p *Pool, ctx context.Context, owner owner) {
	c.ctx, c.cancel = context.WithCancelCause(ctx)
	c.owner, c.parent, c.creator, c.line.cohort = owner, ctx, p.identify(ctx), c
}

// close ends the context of a cohort that has no members left.
func (c *cohort) close(cause error) {
	if c.stop != nil {
		c.stop()
	}
	c.cancel(cause)
}

// watch is called when a task of c begins to wait.
func (p *Pool) watch(c *cohort) {
	if c.node.Listed() {
		return
	}
	p.cohorts.occupied.PushBack(&c.node, c)
	if c.stop == nil && c.ctx != nil {
		c.stop = context.AfterFunc(c.ctx, func() {
			err := notRun(contextError(c.ctx))
			p.lock()
			defer p.unlock()
			p.cancelCohort(c, err)
		})
	}
}

// join lists a job that has begun to wait.
func (p *Pool) join(j *job) {
	c, cs := j.member, &p.cohorts
	if c == nil {
		if j.governed && !j.inCaller && j.ctx.Done() != nil { // a caller in Do watches for itself
			if c = cs.byDone[j.ctx.Done()]; c == nil {
				if cs.byDone == nil {
					cs.byDone = make(map[<-chan struct{}]*cohort)
				}
				c = &cohort{ctx: taskctx.Canceller(j.ctx)}
				cs.byDone[j.ctx.Done()] = c
				cs.grown = cs.grown || len(cs.byDone) > 1024
			}
		} else if c = cs.unwatched; c == nil {
			c = new(cohort)
			cs.unwatched = c
		}
	}
	j.watch = c
	p.watch(c)
	if j.state == jobHeld || j.state == jobDelayed {
		c.held.PushBack(&j.node, j)
		return
	}
	c.due.PushBack(&j.node, j)
	p.nudge(&j.waiters)
	p.nudge(&c.waiters)
}

// part undoes join. Nothing stays on a context that has no waiting future.
func (p *Pool) part(j *job) {
	c, cs := j.watch, &p.cohorts
	j.node.Remove()
	if j.watch = nil; c.owner != nil || c.ctx == nil || c.due.Len()+c.held.Len() > 0 {
		return
	}
	c.node.Remove()
	c.stop() // if it is too late, the function finds the cohort empty
	delete(cs.byDone, c.ctx.Done())
	if cs.grown && len(cs.byDone) == 0 {
		cs.byDone, cs.grown = nil, false
	}
}

// jobs returns the waiting jobs of c.
func (c *cohort) jobs() []*job { return append(c.due.Values(), c.held.Values()...) }

// cancelCohort drops the tasks of c that wait, and refuses any more.
func (p *Pool) cancelCohort(c *cohort, err error) {
	if c.err != nil {
		return
	}
	if p.lane.IsOpen() {
		p.collect(0)
	}
	if c.plain > 0 {
		p.spill() // only the queue can hold tombstones
	}
	c.err = err
	if n := c.plain; n > 0 {
		c.plain = 0
		p.places -= n
		p.counts.dropped += uint64(n)
		p.backlog.Bury(n)
		p.membersEnded(c, n, err, false)
	}
	for _, j := range c.jobs() {
		p.cancel(j, err)
	}
}

// membersEnded tells c's owner and waiters that n members have ended with err.
func (p *Pool) membersEnded(c *cohort, n int, err error, ran bool) {
	c.pending -= n
	if err != nil {
		c.owner.ended(err, ran)
	}
	if c.line.Len() > 0 {
		p.applyLimit(c)
	}
	if c.pending == 0 {
		c.node.Remove()
		p.wakeAll(&c.idlers, nil)
	}
	p.wakeAll(&c.waiters, nil)
}

// awaitMembers waits until c has no member left. It releases the lock meanwhile.
func (p *Pool) awaitMembers(c *cohort) {
	if c.closing++; c.creatorIn {
		p.wakeAll(&c.waiters, nil)
	}
	defer func() { c.closing-- }()
	for w := (wait{caller: c.creator, cohort: c, inline: true}); c.pending > 0 || c.creatorIn; {
		_ = p.await(&w) // it has no context, and each member was allowed as it came
	}
}
