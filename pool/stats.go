package pool

// Stats is a snapshot of a pool, taken at one instant. It always satisfies
//
//	Accepted = Succeeded + Failed + Dropped + Running + Queued
type Stats struct {
	MaxWorkers int // the current limit
	Workers    int // workers, busy or idle, including those about to start
	Running    int // started tasks, including caller-runs tasks and those that lend their slot
	Queued     int // accepted tasks that have not started
	Blocked    int // submitters that wait for room, or for a group's limit

	Accepted  uint64 // tasks taken in since New
	Succeeded uint64 // tasks that ran and returned nil
	Failed    uint64 // tasks that ran and returned an error, panicked or called Goexit
	Dropped   uint64 // accepted tasks that never ran
	Rejected  uint64 // refusals, except for a nil argument
}

type counts struct{ accepted, succeeded, failed, dropped, rejected uint64 }

// Stats returns a snapshot of the pool.
func (p *Pool) Stats() Stats {
	p.lock()
	defer p.unlock()
	return p.statsLocked()
}

func (p *Pool) statsLocked() Stats {
	starting := min(p.lane.len, p.freeLocked())
	return Stats{
		MaxWorkers: int(p.maxWorkers.Load()),
		Workers:    max(p.crew.workers, p.running+starting),
		Running:    p.running + starting + p.aside,
		Queued:     p.backlog.live + p.lane.len - starting + p.lined,
		Blocked:    p.blocked.Len(),
		Accepted:   p.counts.accepted,
		Succeeded:  p.counts.succeeded,
		Failed:     p.counts.failed,
		Dropped:    p.counts.dropped,
		Rejected:   p.counts.rejected,
	}
}
