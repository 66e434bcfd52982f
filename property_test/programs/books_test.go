package programs

import (
	"errors"
	"time"

	"github.com/sluice/sluice/pool"
)

// A record is the books of one task that was offered to a pool.
type record struct {
	*execution
	*task
	step      step
	site      *site
	submitter *caller
	future    *pool.Future[int] // that it may wait for
	team      *team

	attempts  int
	running   bool
	succeeded bool
	accepted  bool // by Submit or Go
	settled   bool // its owner has been told that it is over

	notices, errors, returns int // calls of Notify and OnError, and returns from Stop and Abort
}

type recordKey struct{}

// offer opens the records of the tasks of s.
func (c *caller) offer(s step) (records []*record) {
	for _, t := range s.tasks {
		records = append(records, &record{
			execution: c.execution, task: t, step: s, site: c.sites[s.pool], submitter: c, future: c.future,
		})
	}
	c.locked(func() {
		c.note("%s task %d", s.verb, s.tasks[0].id)
		c.records = append(c.records, records...)
	})
	return records
}

// start returns the number of the attempt.
func (r *record) start() int {
	r.Lock()
	defer r.Unlock()
	r.note("task %d starts", r.id)
	r.expect(!r.running && !r.succeeded && r.attempts <= r.step.options.retries, "a task runs again only as a retry", r.id)
	r.expect(!r.settled, "no task starts once its fate has been told", r.id)
	r.running = true
	r.attempts++
	if g := r.team; g != nil {
		g.running++
		r.expect(g.limit == 0 || g.running <= g.limit, "a group's limit holds", r.id)
	}
	return r.attempts
}

func (r *record) finish(err error) {
	r.Lock()
	defer r.Unlock()
	r.note("task %d ends: %v", r.id, err)
	r.running, r.succeeded = false, err == nil
	if r.team != nil {
		r.team.running--
	}
}

// told checks what the pool says of r's fate.
func (r *record) told(err error) {
	r.note("the fate of task %d is told: %v", r.id, err)
	r.settled = true
	r.expect(!r.running, "a fate is told only after the task has returned", r.id)
	r.expect(r.succeeded == (err == nil), "nil means success", r.id, err)
	r.expect(errors.Is(err, pool.ErrNotRun) == (r.attempts == 0), "ErrNotRun is proof", r.id, err)
}

func (c *caller) remember(err error) {
	if _, panicked := errors.AsType[*pool.PanicError](err); err != nil && !panicked {
		c.heard = err
	}
}

// learn is for the result of Do or a future.
func (c *caller) learn(r *record, err error) {
	c.remember(err)
	c.locked(func() { r.told(err) })
}

// learnOfAdmission is for the result of Submit or Go.
func (c *caller) learnOfAdmission(r *record, err error) {
	if err != nil {
		c.learn(r, err)
	}
	c.locked(func() { r.accepted = err == nil })
}

// learnOfAll is for the result of a group or a map.
func (c *caller) learnOfAll(records []*record, err error) {
	c.remember(err)
	c.Lock()
	defer c.Unlock()
	for _, r := range records {
		c.note("the wait for task %d is over: %v", r.id, err)
		r.settled = true
		c.expect(!r.running, "no task runs on after its group or map", r.id)
		c.expect(r.succeeded || err != nil, "a group or map succeeds only if all its tasks did", r.id)
	}
}

func (r *record) notified(report pool.Report) {
	r.locked(func() {
		r.notices++
		r.told(report.Err)
		r.expect(report.Attempts == r.attempts && report.Started == (r.attempts > 0), "a report counts attempts", r.id, report)
	})
	time.Sleep(ticks(r.site.stuck))
}

func (e *execution) onError(t pool.Task, err error) {
	e.Lock()
	defer e.Unlock()
	if p, ok := errors.AsType[*pool.PanicError](err); ok {
		r, ours := p.Value.(*record)
		if e.expect(ours, "only tasks panic", err, string(p.Stack)); !ours || r.step.verb != "submit" {
			return // a group or a map had another failure to return
		}
	}
	r, ok := t.Context().Value(recordKey{}).(*record)
	if e.expect(ok, "OnError hears only of tasks that have no owner", err); ok {
		r.errors++
		r.told(err)
	}
}

func (e *execution) handedBack(tasks []pool.Task) {
	e.Lock()
	defer e.Unlock()
	for _, t := range tasks {
		r, ok := t.Context().Value(recordKey{}).(*record)
		if e.expect(ok, "only tasks that have no owner are handed back"); ok {
			e.note("task %d is handed back", r.id)
			e.expect(!r.running && !r.succeeded, "a task that is handed back has yet to succeed", r.id)
			r.returns++
			r.settled = true
		}
	}
}

// audit checks, once the pools are closed, that r had one fate.
func (r *record) audit() {
	o := r.step.options
	r.expect(!r.running, "no task runs after Close", r.id)
	r.expect(r.notices <= 1 && r.errors+r.returns <= 1, "a fate is told once", r.id)
	if !r.accepted {
		return
	}
	r.expect(!o.notify || r.notices == 1, "Notify hears of every accepted task", r.id)
	r.expect(!o.notify || r.errors == 0, "Notify hears in place of OnError", r.id)
	if r.step.verb == "submit" && o.unique == "" {
		r.expect(r.succeeded || r.notices+r.errors+r.returns > 0, "no task is lost", r.id)
	}
}
