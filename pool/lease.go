package pool

import (
	"context"

	"github.com/sluice/sluice/internal/lane"
)

// A worker that keeps up with a stream of plain tasks by itself gets a lease on the lane's first tasks,
// and goes from one to the next without the lock. Whoever takes the lock next revokes the lease and
// records what has happened, so no other code knows of it. Without leases the worker is slower than a
// submitter, the lane fills, and an empty task takes 36 ns rather than 25.

// leaseAfter is how many tasks a worker must have taken in a row, with no other use of the lock.
const leaseAfter = 16

func leasable(t *Task) bool {
	switch t.origin.(type) {
	case *extras, *cohort:
		return false
	}
	return true
}

// takeLease follows carryOn, if r's new task came from the lane.
func (p *Pool) takeLease(r *run) {
	if p.solo != r {
		p.solo, p.soloTasks = r, 0
	}
	if p.soloTasks = min(p.soloTasks+1, leaseAfter); p.soloTasks < leaseAfter || !p.lane.Ready() || !leasable(&r.task) {
		return
	}
	if r.lease == nil {
		r.lease = new(lane.Lease[Task])
	}
	p.lane.Grant(r.lease, r.task, leasable)
	p.lessee, r.leased, r.task = r, true, Task{}
}

// revoke ends the lease. Each task that its worker has left behind was a success.
func (p *Pool) revoke() {
	r := p.lessee
	taken, current := p.lane.Revoke(r.lease)
	p.lessee, r.task = nil, current
	p.counts.succeeded += uint64(taken)
	r.runner.Skip(taken)
}

// endLease is for the worker, once it has the lock again.
func (r *run) endLease() {
	r.leased = false
	r.lease.Drop()
}

// callLeased calls the tasks of r's lease, until one fails. It needs no lock.
func (r *run) callLeased() error {
	for t, ok := r.lease.Current(), true; ok; t, ok = r.lease.Take() {
		if err := t.fn(r.runner.Shared(t.origin.(context.Context), false)); err != nil {
			return err
		}
		r.runner.Advance()
	}
	return nil
}
