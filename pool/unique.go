package pool

import "maps"

// uniques finds the waiting job that has a given key and id.
type uniques struct {
	jobs map[uniqueID]*job
	peak int
}

type uniqueID struct{ key, id string }

// find returns the waiting job that j would replace, or nil. j may be nil.
func (u *uniques) find(j *job) *job {
	if j == nil || j.plan == nil || !j.plan.unique {
		return nil
	}
	return u.jobs[uniqueID{j.key, j.plan.id}]
}

func (u *uniques) add(j *job) {
	if u.jobs == nil {
		u.jobs = make(map[uniqueID]*job)
	}
	u.jobs[uniqueID{j.key, j.plan.id}] = j
	u.peak = max(u.peak, len(u.jobs))
}

func (u *uniques) remove(j *job) {
	delete(u.jobs, uniqueID{j.key, j.plan.id})
	if u.peak > max(1024, 8*len(u.jobs)) { // a map never shrinks
		jobs := make(map[uniqueID]*job, len(u.jobs))
		maps.Copy(jobs, u.jobs)
		u.jobs, u.peak = jobs, len(jobs)
	}
}

// absorb gives j the earlier time and the higher priority of itself and old.
func (j *job) absorb(old *job) {
	j.plan.due, j.priority = min(j.plan.due, old.plan.due), max(j.priority, old.priority)
}

// replace drops the waiting job old, and gives its place to the newcomer j.
func (p *Pool) replace(old, j *job) {
	raised, state := j.priority > old.priority, old.state
	j.absorb(old)
	j.counted, old.counted = old.counted, nil
	// A budget goes by the cost of the entry, which may not be that of the newcomer.
	if state == jobDelayed || state == jobQueued && p.backlog.Terms(old.task()).Shared ||
		state == jobLined && raised && !old.ticket.firm {
		p.withdraw(old)
		if state == jobLined {
			p.lineUp(&ticket{task: j.task()}, nil)
		} else {
			p.readmit(j.task())
		}
		p.drop(old.task(), ErrReplaced)
		return
	}
	if state == jobLined {
		j.ticket, old.ticket = old.ticket, nil
		j.ticket.task = j.task()
	}
	j.entry, old.entry = old.entry, nil
	for e := j.entry; e != nil; e = e.twin {
		e.standsFor = j
	}
	p.succeed(old, j)
	if state == jobQueued && raised {
		// The pool cannot know whether the queue goes by place or by priority. So the oldest
		// entry stays beside a new one, and whichever comes up first starts the task.
		if newer := j.entry; newer.twin != nil {
			unlink(newer)
			p.backlog.Bury(1)
		}
		p.spill()
		p.pushEntry(j)
	}
	p.drop(old.task(), ErrReplaced)
}

// succeed is leave for old and enter for j, which changes no count and keeps the age.
func (p *Pool) succeed(old, j *job) {
	j.state, j.stamp, j.parent, j.excess = old.state, old.stamp, old.parent, old.excess
	old.stamp = nil
	p.join(j)
	p.part(old)
	p.timers.Remove(&old.plan.alarm)
	p.setAlarm(j)
	p.unique.add(j)
}

// giveWay drops j, which was to be retried, in favour of the newer job that waits already.
func (p *Pool) giveWay(j, newer *job) {
	if newer.early() || j.priority > newer.priority || j.counted != nil {
		p.withdraw(newer)
		newer.absorb(j)
		if j.counted != nil {
			p.release(newer.task(), nil)
			newer.counted, j.counted = j.counted, nil
		}
		p.readmit(newer.task())
	}
	p.drop(j.task(), ErrReplaced)
}
