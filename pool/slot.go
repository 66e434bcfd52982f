package pool

// The slot rule: a task that waits for another passes its slot on, and takes over that
// task's slot when it ends.
//
//   - If the awaited task has not started, it runs on the waiter's slot.
//   - If it is running, the slot goes to the queue's next task, and the waiter is its heir.
//   - A task has one heir. Further waiters keep their slots, or a queue of tasks that all
//     wait for one future would all start. So does a waiter whose task is not due.
//   - A wait that ends early gets the next free slot.
//
// So a waiting task always has a slot among the tasks that it waits for.

// lend starts j, which waits nowhere, on the slot of pa.
func (p *Pool) lend(pa *parent, j *job) {
	pa.pass(j)
	p.started(j.task())
	if p.backlog.Finishes() {
		j.host = pa.root()
		j.host.guests++
	}
}

// pass records that pa's slot has gone elsewhere. If to is not nil, pa is its heir.
func (pa *parent) pass(to *job) {
	if pa.away = true; to != nil {
		pa.heirOf, to.heir = to, pa
	}
}

// passer returns a waiter for the goroutine that has passed pa's slot on.
func (p *Pool) passer(pa *parent) *waiter {
	s := p.newWaiter()
	s.parent, pa.passer = pa, s
	return s
}

// disinherit undoes the inheritance that pass set up, if there is one.
func (pa *parent) disinherit() {
	if pa.heirOf != nil {
		pa.heirOf.heir, pa.heirOf = nil, nil
	}
}

// reclaim makes pa, whose wait is over, ask for the next free slot. If its wait was ended
// by a task, that task's slot is the one that it has been counting on.
func (p *Pool) reclaim(pa *parent, byTask bool) {
	pa.disinherit()
	p.unhelped.PushBack(&pa.unhelped, pa)
	if byTask {
		p.resumers.PushFront(&pa.node, pa)
	} else {
		p.resumers.PushBack(&pa.node, pa)
	}
}

// awaitSlot releases the lock until pa, whose slot is gone, has been given the next free one.
func (p *Pool) awaitSlot(pa *parent) {
	s := p.passer(pa)
	p.wake(s, nil)
	_ = p.sleep(s, func() bool { return s.Sleep(nil, nil) }, nil)
}

// regain gives pa a slot again, and lets the goroutine that passed it on go on.
func (p *Pool) regain(pa *parent) {
	pa.away = false
	p.dismissPasser(pa)
	p.recall(pa)
}

// dismissPasser wakes the goroutine that has passed pa's slot on, with no more ado.
func (p *Pool) dismissPasser(pa *parent) {
	pa.disinherit()
	pa.node.Remove()
	pa.unhelped.Remove()
	s := pa.passer
	if s == nil {
		return
	}
	if pa.passer, s.parent = nil, nil; s.woken {
		p.woken.Add(&s.Sleeper)
	} else {
		p.wake(s, nil)
	}
}

// callUp wakes the caller of a Do that has been given a slot. If the caller had passed its
// own slot on, it gets this one in the end.
func (p *Pool) callUp(j *job) {
	p.begin(p.spareRun(), j.task(), true)
	for s := range j.waiters.All {
		if pa := s.parent; pa != nil {
			p.dismissPasser(pa)
			pa.pass(j)
		}
		p.wake(s, nil)
	}
}

// offerSlot wakes one of the goroutines that could use pa's slot, if that is there. Each wakes
// the next in turn until one has taken it. pa may be nil.
func (p *Pool) offerSlot(pa *parent) {
	if pa == nil || pa.away || pa.ended {
		return
	}
	next := pa.sharers.Front()
	if next == nil && pa.proxy != nil && pa.proxy.swappedWith() == pa {
		next = pa.proxy.sharers.Front()
	}
	for r := pa.run; next == nil && pa.visits > 0 && r != nil; r, _ = p.above(r) {
		if r.parent != nil {
			next = r.parent.strangers.Front()
		}
	}
	if next != nil {
		p.wake(next, nil)
	}
}

// breakStandstill is for when tasks wait that have no slot and are nobody's heir. If all slots
// are with waiters that keep them, those may be waiting for just these tasks, so one passes its
// slot on after all. It reports whether it did.
func (p *Pool) breakStandstill() bool {
	inUse := p.limit() - p.free
	if p.free > 0 || p.paused || p.keepers.Len() < inUse {
		return false
	}
	kept := make(map[*parent]bool)
	var last *waiter
	for s := range p.keepers.All {
		if !s.keeps.away && !s.keeps.ended {
			kept[s.keeps], last = true, s
		}
	}
	if last == nil || len(kept) < inUse {
		return false
	}
	pa := last.keeps
	last.nodes[1].Remove()
	last.parent, pa.passer = pa, last // any change still wakes it
	pa.pass(nil)
	p.free++
	return true
}

// stall counts the tasks that have given up their slot to wait for one that the queue holds
// back. Only tasks without a key can, and beyond the capacity no more of those come in.
func (p *Pool) stall(n int) {
	p.lines.stalled += n
	p.reopen(p.accounts.Find(""))
}
