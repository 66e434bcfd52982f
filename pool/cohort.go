package pool

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/list"
)

// A cohort is the waiting jobs that end together: the members of a group, or the
// futures of one context. Every waiting job is in one, so the pool can reach it
// without the queue's help.
//
// While a cohort has jobs, one context.AfterFunc watches its context. So there is
// no goroutine for a waiting task, and nothing stays on the context afterwards.
type cohort struct {
	jobs list.List[job] // those that could start, oldest first
	held list.List[job] // those that a group's limit holds

	ctx  context.Context // nil if nothing is to be watched
	stop func() bool
	host *job // the future that ctx came from
	node list.Node[cohort]
}

func (c *cohort) empty() bool { return c.jobs.Len()+c.held.Len() == 0 }

func (c *cohort) members() []*job { return append(c.jobs.Values(), c.held.Values()...) }

// cohorts finds the cohort for a job.
type cohorts struct {
	occupied  list.List[cohort]
	unwatched cohort
	byDone    map[<-chan struct{}]*cohort // those of futures
	grown     bool                        // byDone is worth freeing once it is empty
}

func (cs *cohorts) of(j *job) *cohort {
	if j.group != nil {
		return &j.group.cohort
	}
	if !j.watch {
		return &cs.unwatched
	}
	c := cs.byDone[j.Done()]
	if c == nil {
		if cs.byDone == nil {
			cs.byDone = make(map[<-chan struct{}]*cohort)
		}
		c = &cohort{ctx: j.parent(), host: j}
		cs.byDone[j.Done()] = c
		cs.grown = cs.grown || len(cs.byDone) > 1024
	}
	return c
}

// watchLocked lists a job that has begun to wait, or that its group's limit has
// let go.
func (p *Pool) watchLocked(j *job) {
	if j.cohort == nil {
		j.cohort = p.cohorts.of(j)
		if j.cohort.empty() {
			p.cohorts.occupied.PushBack(&j.cohort.node, j.cohort)
			p.armLocked(j.cohort)
		}
		if startBy := j.task().StartBy(); !startBy.IsZero() {
			j.timing.expiry = time.AfterFunc(time.Until(startBy), func() { p.cancel(j, ErrExpired) })
		}
	}
	j.node.Remove()
	if j.state == jobHeld {
		j.cohort.held.PushBack(&j.node, j)
		return
	}
	j.cohort.jobs.PushBack(&j.node, j)
	if j.group != nil && j.group.lender != nil {
		p.wakeAllLocked(&j.group.waiters) // there is someone new to lend to
	}
}

func (p *Pool) armLocked(c *cohort) {
	if c.ctx == nil {
		return
	}
	c.stop = context.AfterFunc(c.ctx, func() {
		p.lock()
		p.cancelAllLocked(c.members(), notRun(contextError(c.ctx)))
		p.unlockAndReport()
	})
}

// unwatchLocked undoes watchLocked, for a job that waits no more.
func (p *Pool) unwatchLocked(j *job) {
	if j.timing != nil && j.timing.expiry != nil {
		j.timing.expiry.Stop()
		j.timing.expiry = nil
	}
	c, cs := j.cohort, &p.cohorts
	j.node.Remove()
	j.cohort = nil
	if !c.empty() {
		if j == c.host {
			p.rehostLocked(c)
		}
		return
	}
	c.node.Remove()
	if c.ctx != nil {
		c.stop() // if it is too late, the function finds the cohort empty
	}
	if j.watch {
		delete(cs.byDone, j.Done())
		if cs.grown && len(cs.byDone) == 0 {
			cs.byDone, cs.grown = nil, false
		}
	}
}

// rehostLocked moves the watch to the newest future's context. That ends with the
// old one, but may carry other values, and those of the old must be let go.
func (p *Pool) rehostLocked(c *cohort) {
	c.host = c.jobs.Back()
	if ctx := c.host.parent(); identify(&ctx) != identify(&c.ctx) {
		c.stop()
		c.ctx = ctx
		p.armLocked(c)
	}
}

// waitingJobsLocked returns every job that waits.
func (p *Pool) waitingJobsLocked() []*job {
	var jobs []*job
	for _, c := range p.cohorts.occupied.Values() {
		jobs = append(jobs, c.members()...)
	}
	return jobs
}
