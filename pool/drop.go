package pool

import "time"

// maxReporters is how many goroutines may be in the hooks of dropped tasks before
// the workers run those hooks themselves. So hooks that cannot keep up with a
// shedding queue slow the pool down, rather than pile up.
const maxReporters = 256

// A drop is an unstarted task whose hooks are due.
type drop struct {
	task Task
	err  error
	kind dropKind
}

type dropKind uint8

const (
	dropOrdinary dropKind = iota
	dropReturned          // Abort's caller gets the task, so OnError does not
	dropFault             // no task, but the news of a broken queue
)

// dropLocked ends an accepted task that is in no queue or line, and will not run.
func (p *Pool) dropLocked(t Task, err error) { p.dropAsLocked(drop{t, err, dropOrdinary}) }

func (p *Pool) dropAsLocked(d drop) {
	p.counts.dropped++
	p.advanceLocked(d.task, jobDropped)
	if p.onDone == nil && (d.kind == dropReturned || d.task.owned()) {
		p.resolveLocked(d.task, d.err) // no hook is due
		return
	}
	p.postLocked(d)
}

// postLocked leaves d for whoever unlocks the pool.
func (p *Pool) postLocked(d drop) {
	p.drops = append(p.drops, d)
	p.reporting++
}

// cancel drops j if it is still waiting.
func (p *Pool) cancel(j *job, err error) {
	p.lock()
	p.cancelLocked(j, err)
	p.unlockAndReport()
}

func (p *Pool) cancelLocked(j *job, err error) {
	if j.state.waiting() {
		p.withdrawLocked(j, jobDropped)
		p.dropLocked(j.task(), err)
	}
}

func (p *Pool) cancelAllLocked(jobs []*job, err error) {
	for _, j := range jobs {
		p.cancelLocked(j, err)
	}
}

// reportDrops runs the hooks of each drop, and then tells its owner.
func (p *Pool) reportDrops(drops []drop) {
	defer func() {
		if len(drops) > 0 { // a hook called Goexit
			go p.reportDrops(drops)
		}
	}()
	for len(drops) > 0 {
		p.reportFirst(&drops)
	}
}

// reportFirst takes the first drop off the list, and adds those that follow from it.
func (p *Pool) reportFirst(drops *[]drop) {
	d := (*drops)[0]
	defer func() {
		p.lock()
		p.reporting--
		p.resolveLocked(d.task, d.err)
		*drops = append((*drops)[1:], p.release()...)
	}()
	if d.kind == dropFault {
		p.callOnError(d.task, d.err)
		return
	}
	report := Report{Task: d.task, Err: d.err}
	if p.onDone != nil {
		report.Waited = time.Since(p.epoch) - d.task.job().submitted
	}
	p.callHooks(&report, d.kind == dropOrdinary)
}
