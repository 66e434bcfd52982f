package pool

// On a queue whose order the pool knows, the lane is the queue's tail. It holds plain
// tasks of priority 0, oldest first, and all of them come after whatever is in the queue
// itself. Any other task first spills the lane into the queue.
//
// While tasks stream in, the lane's inbox is open, and submitters do not take the pool's
// lock. It is open only while nothing could refuse a task or put it in line, and while
// either no slot is free or a worker is on its way. So it never has to wake anyone.

// fitsLane reports whether t is of the kind that the lane takes. It needs no lock.
func (p *Pool) fitsLane(t Task) bool {
	if p.order == orderUnknown || t.priority != 0 {
		return false
	}
	x := t.extras()
	return x == nil || x.job == nil && x.key == ""
}

func (p *Pool) pushLane(t Task) bool {
	p.lane.Push(t)
	if c := t.cohort(); c != nil {
		c.plain++
		p.watch(c)
	}
	return true
}

func (p *Pool) popLane() (t Task, ok bool) {
	if !p.lane.Ready() {
		if p.lane.Len() == 0 {
			return t, false
		}
		p.topUp()
	}
	t = p.lane.Pop()
	if c, ok := t.origin.(*cohort); ok {
		c.plain--
	}
	return t, true
}

// spill moves the lane's tasks to where they would be without it.
func (p *Pool) spill() {
	if p.lane.IsOpen() {
		p.collect(0)
	}
	for t, ok := p.popLane(); ok; t, ok = p.popLane() {
		p.store(t, nil) // these queues refuse nothing
	}
}

// openInbox follows the acceptance of a task that fits the lane. If that was a member of
// c, then c's members may use the inbox too.
func (p *Pool) openInbox(c *cohort) {
	if p.state != open || p.lines.tickets > 0 || p.ready.Len()+p.backlog.Len()+p.lane.Len() < streamLength {
		return
	}
	if room := p.inboxRoom(); room > 0 {
		if c != nil && c.limit <= 0 {
			p.watch(c)
			p.lane.Invite(c)
		}
		p.collect(room)
	}
}

// inboxRoom returns how many more tasks could get a slot or a place.
func (p *Pool) inboxRoom() int {
	if p.slotFree() {
		return p.room() + p.free
	}
	return p.room()
}

// topUp collects from an open inbox, and gives it the room that has come free.
func (p *Pool) topUp() {
	p.toppedUp = p.counts.succeeded
	p.collect(p.inboxRoom())
}

// collect records the inbox's tasks as accepted, and sets its room anew.
func (p *Pool) collect(room int) {
	arrived, c, members := p.lane.Collect(room)
	p.counts.accepted += uint64(arrived)
	if members > 0 {
		c.pending += members
		c.plain += members
		p.watch(c)
	}
}
