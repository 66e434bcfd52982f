package main

// faults are planted one at a time, and the ordinary tests must catch each.
var faults = []fault{
	// Wake-ups.
	{"no worker is recruited for a task that has a slot", edit{"pool/pool.go", "(p.ready.Len() > 0 || p.running < p.slots)", "p.running < p.slots"}},
	{"Resume leaves lenders asleep", edit{"pool/lifecycle.go", "p.wakeAllLocked(&p.lenders)", ""}},
	{"a returned slot is not lent again", edit{"pool/lend.go", "p.wakeLocked(next, nil)", ""}},
	{"a nested group wait misses a new member", edit{"pool/cohort.go", "p.wakeAllLocked(&j.group.waiters)", ""}},
	{"workers claim past blocked submitters", edit{"pool/worker.go", "p.lane.len > 0 && p.line.live == 0", "p.lane.len > 0"}},
	{"a raised limit lets nobody in", edit{"pool/group.go", "g.limit = n\n	g.releaseLocked()", "g.limit = n"}},

	// Order.
	{"ties in the heap are unstable", edit{"queue/priority/heap.go", "entry[T]{rank, h.seq, item}", "entry[T]{rank, h.seq % 7, item}"}},
	{"a level overtakes an equal item in the heap", edit{"queue/priority/priority.go", ".rank >= l.ranks[l.highest()]", ".rank > l.ranks[l.highest()]"}},
	{"an equal newcomer evicts", edit{"queue/priority/priority.go", "arrival.rank > l.ranks[i]", "arrival.rank >= l.ranks[i]"}},
	{"the lane runs after negative priorities", edit{"pool/lane.go", "b.negative && b.live > 0", "b.negative && b.live < 0"}},
	{"a job passes the lane", edit{"pool/dispatch.go", "		p.spillLocked()\n", ""}},
	{"a newcomer passes the line", edit{"pool/submit.go", "p.line.live > 0 || !p.placeLocked(t)", "!p.placeLocked(t)"}},
	{"the line ignores priority", edit{"pool/line.go", "{ return t.task.priority }", "{ return 0 }"}},
	{"a key's nested tasks are reordered by priority", edit{"pool/line.go", "!l.strict || t.waiter != nil", "true"}},
	{"a Finisher is bypassed", edit{"pool/dispatch.go", "p.running < p.slots && p.backlog.finisher == nil", "p.running < p.slots"}},

	// Limits.
	{"the queue takes one too many", edit{"pool/backlog.go", "if b.live >= b.capacity ||", "if b.live > b.capacity ||"}},
	{"the lane takes one too few", edit{"pool/lane.go", "- b.live - p.lane.len", "- b.live - p.lane.len - 1"}},
	{"the inbox is given room twice", edit{"pool/lane.go", "max(0, room-arrived)", "max(0, room)"}},
	{"Pause takes back slots that the lane had counted on", edit{"pool/lifecycle.go", "if slots < p.slots {", "if false {"}},
	{"a group admits one too many", edit{"pool/group.go", "g.line.live >= g.limit", "g.line.live > g.limit"}},
	{"a slot is lent twice", edit{"pool/lend.go", "l.out = true", ""}},
	{"a caller runs while the pool is paused", edit{"pool/submit.go", " && !p.pausedLocked()", ""}},
	{"Map reads one item too far", edit{"pool/map.go", "+ 63)", "+ 64)"}},

	// Cancellation and stopping.
	{"a task is not checked again as it starts", edit{"pool/run.go", "err := j.obstacle(); err != nil", "err := j.obstacle(); false"}},
	{"a blocked job is not checked again as it is admitted", edit{"pool/dispatch.go", "refusal = j.obstacle()", ""}},
	{"shutdown is not checked again after a policy is asked", edit{"pool/submit.go",
		"		if decided, err := p.tryLocked(ctx, t); decided {\n			return false, err\n		}\n", ""}},
	{"the inbox opens while the pool drains", edit{"pool/lane.go", " && p.state == open", ""}},
	{"Shutdown strands blocked submitters", edit{"pool/lifecycle.go", "p.turnAwayLocked(&p.blocked, p.refusal)", ""}},
	{"Shutdown does not wait for the hooks of dropped tasks", edit{"pool/lifecycle.go", "+p.lined+p.reporting", "+p.lined"}},
	{"a nested submit is accepted after Abort", edit{"pool/submit.go", "p.state == closed || p.scopeOf(ctx) == nil", "p.scopeOf(ctx) == nil"}},
	{"Abort misses the tasks that have an owner", edit{"pool/lifecycle.go", "p.started.interrupt(ErrAborted)", ""}},
	{"a finished task's context stays on its parent", edit{"pool/job.go", "j.stop()", ""}},
	{"a tombstone of a Finisher is not finished", edit{"pool/backlog.go", "		if b.finisher != nil {\n			b.finisher.Finish(t)\n		}\n", ""}},
	{"Goexit costs a worker", edit{"pool/worker.go", "go w.work()", ""}},
	{"a failure in the lane counts as a success", edit{"pool/worker.go", "w.chunk == nil || w.run.err != nil", "w.chunk == nil"}},

	// Leaks.
	{"a watch stays on the parent context", edit{"pool/cohort.go", "c.stop() //", "//"}},
	{"an expiry timer outlives its task", edit{"pool/cohort.go", "j.timing.expiry.Stop()", ""}},
	{"the lane keeps finished closures", edit{"pool/chunk.go", "c.tasks[i] = Task{}", ""}},
	{"an idle worker keeps its last context", edit{"pool/worker.go", "w.run.scopes.rest()", ""}},
	{"tombstones are never swept", edit{"pool/backlog.go", "	b.dead++\n	if b.dead > b.live {", "	b.dead++\n	if b.live == 0 {"}},
	{"the reaper fires only once", edit{"pool/crew.go", "	p.setReaperLocked()\n	if !c.reaping {", "	if !c.reaping {"}},
}
