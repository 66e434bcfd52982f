package pool

// placeLocked gives t a slot or a place in the queue, if there is one. It drops
// nothing, and leaves the lines alone.
func (p *Pool) placeLocked(t Task) bool {
	if p.fitsLane(t) && p.laneRoomLocked() > 0 {
		p.lane.push(t)
		return true
	}
	if p.lane.len > 0 {
		if p.laneRoomLocked() <= 0 {
			return false
		}
		p.spillLocked()
	}
	return p.seatLocked(t)
}

// seatLocked is placeLocked without the lane.
func (p *Pool) seatLocked(t Task) bool {
	// A free slot means that the queue is empty, so t passes nobody. But only a
	// Finisher itself knows whether t may start.
	if p.running < p.slots && p.backlog.finisher == nil {
		p.startLocked(t)
		return true
	}
	if !p.backlog.push(t) {
		return false
	}
	p.advanceLocked(t, jobQueued)
	return true
}

// startLocked gives t a free slot. From here on it counts as running, and the next
// worker to come by picks it up.
func (p *Pool) startLocked(t Task) {
	p.running++
	p.advanceLocked(t, jobStarted)
	p.ready.PushBack(t)
}

func (p *Pool) dispatchDueLocked() bool {
	return p.line.live > 0 || p.backlog.live > 0 && p.running < p.slots
}

// dispatchLocked moves tasks forward as far as they can go: from the queue to the
// free slots, and from the line to the room that this makes.
func (p *Pool) dispatchLocked() {
	b := &p.backlog
	for b.fault == nil {
		if b.live > 0 && p.running < p.slots {
			if b.shedder != nil {
				p.shedLocked()
			}
			if t, ok := b.pop(); ok {
				p.startLocked(t)
				continue
			}
		}
		if b.fault == nil && (p.line.live == 0 || !p.admitFirstLocked()) {
			break
		}
	}
	if b.fault != nil {
		p.breakDownLocked()
	}
}

// admitFirstLocked tries to place the first task in the line, and reports whether
// the line has moved.
func (p *Pool) admitFirstLocked() bool {
	first := p.line.first()
	var refusal error
	if j := first.task.job(); j != nil && first.waiter != nil {
		refusal = j.obstacle()
	}
	if refusal == nil && !p.placeLocked(first.task) {
		if b := &p.backlog; b.finisher != nil && b.live+b.out == 0 {
			b.fail(errRefuses) // nothing is left that could make room
		}
		return false
	}
	p.line.removeFirst()
	if first.waiter == nil {
		p.lined--
		return true
	}
	if refusal == nil {
		p.counts.accepted++
	}
	p.callUpLocked(first.waiter, refusal)
	return true
}

// shedLocked drops what the queue has given up on, and reports whether there was
// anything.
func (p *Pool) shedLocked() (shed bool) {
	for p.backlog.shedder != nil {
		t, ok := p.backlog.shed()
		if !ok {
			break
		}
		p.dropLocked(t, ErrEvicted)
		shed = true
	}
	return shed
}
