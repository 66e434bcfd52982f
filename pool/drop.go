package pool

// maxReporters is how many goroutines the pool starts for the hooks of dropped tasks.
const maxReporters = 256

// A drop is a task that will not run, or not again, and whose hooks are due.
type drop struct {
	task     Task // the zero Task for the news of a broken queue
	err      error
	returned bool // the caller of Stop or Abort gets the task, so OnError does not
}

// reports keeps track of the hooks of dropped tasks.
type reports struct {
	pending   int    // drops whose hooks have not returned
	reporters int    // goroutines that were started for them
	overdue   []drop // those that wait for a reporter
}

// cancel drops j if it is still waiting.
func (p *Pool) cancel(j *job, err error) {
	if j.waiting() {
		p.withdraw(j)
		p.drop(j.task(), err)
	}
}

// drop ends an accepted task that waits nowhere.
func (p *Pool) drop(t Task, err error) { p.dropAs(drop{task: t, err: err}) }

func (p *Pool) dropAs(d drop) {
	j := d.task.job()
	if j != nil {
		j.state = jobDropped
		p.release(d.task, nil) // the key that it kept for a retry
	}
	retried := j != nil && j.past != nil
	p.counts.add(d.err, retried)
	if _, governed := d.task.context(); retried || p.timed(d.task.extras()) || !governed && !d.returned && d.err != ErrReplaced {
		p.post(d)
	} else {
		p.resolve(d.task, d.err, false) // no hook is due
	}
}

// post leaves d for whoever unlocks the pool.
func (p *Pool) post(d drop) {
	p.drops = append(p.drops, d)
	p.reports.pending++
}

// unlockAndReport is unlock for the last thing that a call does. It runs the hooks of the
// tasks that the call has dropped, so that the caller finds them done.
func (p *Pool) unlockAndReport() {
	p.settle()
	drops := p.drops
	if drops == nil {
		p.unlock()
		return
	}
	p.drops = nil
	p.unlock()
	p.reportDrops(drops)
}

// delegateDrops is for a goroutine that has more to do, and so must not get stuck in someone
// else's hook.
func (p *Pool) delegateDrops() {
	r := &p.reports
	if r.reporters == maxReporters {
		r.overdue = append(r.overdue, p.drops...)
	} else {
		r.reporters++
		go p.reportAll(p.drops)
	}
	p.drops = nil
}

// reportAll is a reporter's loop. It takes the lock.
func (p *Pool) reportAll(drops []drop) {
	defer func() { // also if a hook calls Goexit
		p.lock()
		defer p.unlock()
		r := &p.reports
		r.reporters--
		if n := min(len(r.overdue), maxReporters); n > 0 {
			p.drops = append(p.drops, r.overdue[:n]...)
			clear(r.overdue[:n])
			p.retryHeld()
			if r.overdue = r.overdue[n:]; len(r.overdue) == 0 {
				r.overdue = nil
			}
		}
	}()
	p.reportDrops(drops)
}

// reportDrops runs the hooks of each drop, and then tells its owner. It takes the lock.
func (p *Pool) reportDrops(drops []drop) {
	defer func() {
		if len(drops) > 0 { // a hook called Goexit
			p.lock()
			p.drops = append(p.drops, drops...)
			p.unlock()
		}
	}()
	for len(drops) > 0 {
		p.reportFirst(&drops)
	}
}

// reportFirst takes the first drop off the list, and adds those that follow from it.
func (p *Pool) reportFirst(drops *[]drop) {
	d := (*drops)[0]
	report := Report{Err: d.err}
	defer func() {
		p.lock()
		defer p.unlock()
		p.reports.pending--
		p.resolve(d.task, report.Err, report.Started)
		(*drops)[0] = drop{}
		*drops, p.drops = append((*drops)[1:], p.drops...), nil
	}()
	if d.task.origin == nil {
		p.callOnError(d.task, d.err)
		return
	}
	o := outcome{err: d.err, skipped: true}
	if p.timed(d.task.extras()) {
		o.from = p.timers.Now()
		o.to = o.from
	}
	report = reportOf(d.task, &o)
	p.callHooks(&report, !d.returned && d.err != ErrReplaced)
}
