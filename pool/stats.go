package pool

// Stats counts the tasks of a pool at one instant. It always satisfies
//
//	Accepted = Succeeded + Failed + Dropped + Running + Queued
type Stats struct {
	MaxWorkers int // the current limit
	Workers    int // workers, busy or idle, including those about to start
	Running    int // started tasks, including caller-runs tasks and those that wait for another
	Queued     int // accepted tasks that wait to start, or to start again
	Delayed    int // those of them that wait for their StartAt, or for a retry
	Blocked    int // submitters that wait for room, or for a group's limit

	Paused  bool // from Pause to Resume
	Closing bool // from Shutdown, Stop, Abort or a fault of the queue on

	Accepted  uint64 // tasks taken in since New
	Succeeded uint64 // tasks that ran and returned nil
	Failed    uint64 // tasks that ran and in the end returned an error, panicked or called Goexit
	Dropped   uint64 // accepted tasks that never ran
	Rejected  uint64 // refusals, except for a bad argument
	Retried   uint64 // failed attempts after which a task was to run again
}

type counts struct{ accepted, succeeded, failed, dropped, rejected, retried uint64 }

// add counts the end of an accepted task.
func (c *counts) add(err error, ran bool) {
	switch {
	case !ran:
		c.dropped++
	case err != nil:
		c.failed++
	default:
		c.succeeded++
	}
}

// Stats returns the pool's counts. It takes constant time.
func (p *Pool) Stats() Stats {
	p.lock()
	defer p.unlock()
	return p.stats()
}

func (p *Pool) stats() Stats {
	return Stats{
		MaxWorkers: int(p.maxWorkers.Load()),
		Workers:    p.crew.workers + max(0, p.ready.Len()-p.crew.idle.Len()-p.crew.searching),
		Running:    p.running,
		Queued:     p.queued() + len(p.ending.aside),
		Delayed:    p.lines.delayed,
		Blocked:    p.lines.blocked.Len(),
		Paused:     p.paused,
		Closing:    p.state != open,
		Accepted:   p.counts.accepted,
		Succeeded:  p.counts.succeeded,
		Failed:     p.counts.failed,
		Dropped:    p.counts.dropped,
		Rejected:   p.counts.rejected,
		Retried:    p.counts.retried,
	}
}

// queued returns the number of tasks that wait to start.
func (p *Pool) queued() int { return p.places + p.lane.Len() + p.lines.accepted }
