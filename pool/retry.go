package pool

import (
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/timers"
)

// attempts is the past of a task that has been retried.
type attempts struct {
	count  int
	err    error         // of the last
	waited time.Duration // before the first
	ran    time.Duration // in all
	ended  timers.Time   // the last, if the task is timed
}

// askRetry sets r.again if r's failed task gets another attempt. It needs no lock.
func (p *Pool) askRetry(r *run) {
	plan, j := r.task.plan(), r.task.job()
	if plan == nil || plan.retry == nil || p.domain.Life.Err() != nil || j != nil && j.cancelled.Load() {
		return
	}
	if ctx, governed := r.task.context(); governed && ctx.Err() != nil {
		return
	}
	attempt := 1
	if j != nil && j.past != nil {
		attempt += j.past.count
	}
	defer func() {
		if value := recover(); value != nil {
			r.err = mayHaveRun(&reasonedError{r.err, fmt.Errorf("Retry failed: %w", newPanicError(value))})
		}
	}()
	r.delay, r.again = plan.retry(attempt, r.err)
}

// retry makes r's task wait again.
func (p *Pool) retry(r *run) {
	j := r.task.job()
	if j == nil {
		j = promote(r.task)
		j.counted = j
	}
	if j.past == nil {
		j.past = &attempts{waited: r.from.Sub(j.submitted)}
	}
	j.past.count++
	j.past.err, j.past.ended = r.err, r.to
	j.past.ran += r.to.Sub(r.from)
	p.counts.retried++

	j.node.Remove()
	j.state, j.extra = jobFresh, false
	if r.delay > 0 {
		j.plan.due = p.timers.Now().Add(r.delay)
	}
	// On a serial queue the task keeps its key, so that nothing overtakes it.
	if j.counted == nil || r.parent != nil && r.parent.guests > 0 || !p.backlog.Terms(j.task()).Ordered {
		p.release(j.task(), r.parent)
	}
	switch newer := p.unique.find(j); {
	case p.state == closed:
		p.drop(j.task(), p.ending.reason)
	case j.member != nil && j.member.err != nil:
		p.drop(j.task(), j.member.err)
	case j.cancelled.Load():
		p.drop(j.task(), errCancelled)
	case newer != nil:
		p.giveWay(j, newer)
	default:
		p.readmit(j.task())
	}
}
