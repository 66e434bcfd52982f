package pool

// streamLength is how many tasks in a row must fit the lane, with as many waiting for a
// worker, before the inbox opens. With fewer, opening and shutting it costs more than
// it saves.
const streamLength = 3

// slotFree reports whether a task could start now.
func (p *Pool) slotFree() bool { return p.free > 0 && !p.paused }

// A standing is the claim that a task has to a place.
type standing uint8

const (
	newcomer standing = iota
	restless          // it has room, and wants a free slot, from which nothing crowds it out
	entitled          // it has room whatever is left, and goes behind those that wait
)

// place gives t a slot, or room in which to wait, if it can. Only a queue with a bound of its
// own can refuse a task that is entitled.
func (p *Pool) place(t Task, s standing) bool {
	j := t.job()
	if p.state >= stopping && p.setAside(t) {
		return true
	}
	if j != nil && j.plan != nil {
		if old := p.unique.find(j); old != nil {
			p.replace(old, j)
			return true
		}
	}
	if p.order != orderUnknown {
		if p.lane.IsOpen() {
			p.collect(0)
		}
		if !p.fitsLane(t) || p.negative && p.backlog.Len() > 0 {
			p.streak = 0
		} else if p.streak = min(p.streak+1, streamLength); p.streak == streamLength && !p.slotFree() {
			return (s == entitled || p.room() > 0) && p.pushLane(t)
		}
	}
	early := j.early()
	if s != entitled && !early && p.mayStart(t, s) {
		if j != nil {
			j.counted = j
		}
		p.start(t)
		return true
	}
	a, apart := p.accountOf(t)
	// Even with capacity 0, a task that a limit holds back must be where the queue sees it.
	if s != entitled && !p.hasRoom(t, a, apart) && (early || p.capacity+p.places > 0 || !p.slotFree() || !p.backlog.Finishes()) {
		return false
	}
	if early {
		p.enter(t, a, jobDelayed)
		return true
	}
	if p.lane.Len() > 0 {
		p.spill()
	}
	return p.store(t, a)
}

// mayStart reports whether t can take a free slot. If so, the queue counts it as
// running. A free slot means that the queue has nothing that may start, so t passes nobody.
func (p *Pool) mayStart(t Task, s standing) bool {
	return p.slotFree() && (s != newcomer || p.inert()+p.lines.stalled == 0 || !p.crowdedOut(t)) &&
		p.backlog.Start(t)
}

// readmit places an accepted task that is entitled to room, or else puts it in line.
func (p *Pool) readmit(t Task) {
	if !p.place(t, entitled) {
		p.lineUp(&ticket{task: t, entitled: true}, nil)
	}
}

// store pushes t into the queue.
func (p *Pool) store(t Task, a *account) bool {
	if j := t.job(); j != nil {
		if !p.pushEntry(j) {
			return false
		}
	} else if !p.backlog.Push(t) {
		return false
	}
	p.notePriority(t)
	p.enter(t, a, jobQueued)
	return true
}

// notePriority follows a push, and keeps track of whether the lane may be the queue's tail.
func (p *Pool) notePriority(t Task) {
	if p.order == orderPriority && (t.priority < 0 || p.backlog.Len() == 1) {
		p.negative = t.priority < 0
	}
}

// pushEntry pushes an entry that stands for j, beside any that it has. A job whose key
// has been kept for it goes first.
func (p *Pool) pushEntry(j *job) bool {
	e := j
	if j.counted != nil {
		e = j.counted
	} else if j.pushed { // the queue may still have that entry, as a tombstone
		e = &job{extras: j.extras, fn: j.work(), priority: j.priority, member: j.member}
		e.job = e
	}
	e.pushed, e.standsFor = true, j
	if j.counted != nil {
		j.counted = nil
		p.backlog.Requeue(e.task())
	} else if !p.backlog.Push(e.task()) {
		e.standsFor = nil
		return false
	}
	e.twin, j.entry = j.entry, e
	return true
}

func isTombstone(t Task) bool {
	if j := t.job(); j != nil {
		return j.standsFor == nil
	}
	c, _ := t.origin.(*cohort)
	return c != nil && c.err != nil
}

// bury makes tombstones of j's entries.
func (p *Pool) bury(j *job) {
	n := 0
	for ; j.entry != nil; n++ {
		e := j.entry
		j.entry, j.buried, e.standsFor, e.twin = e.twin, true, nil, nil
		if e != j && e.governed {
			e.forget()
		}
	}
	p.backlog.Bury(n)
}

// unlink returns the job for which e stood, now that e has left the queue.
func unlink(e *job) *job {
	j := e.standsFor
	link := &j.entry
	for *link != e {
		link = &(*link).twin
	}
	*link, e.twin, e.standsFor = e.twin, nil, nil
	return j
}

// takeOut calls next, which removes an item from the queue, until a task has left by it.
func (p *Pool) takeOut(next func() (Task, bool)) (Task, bool) {
	for {
		t, ok := next()
		if !ok {
			return t, false
		}
		if e := t.job(); e != nil {
			j := unlink(e)
			if j.entry != nil {
				continue
			}
			t = j.task()
		}
		p.leave(t, jobQueued)
		return t, true
	}
}

// pop takes the next task that may start out of the queue, or else out of the lane.
func (p *Pool) pop() (Task, bool) {
	if p.backlog.Len() > 0 && p.backlog.Sheds() {
		p.shed()
	}
	if p.backlog.Len() == 0 {
		return p.popLane()
	}
	t, ok := p.backlog.Pop()
	if !ok {
		if p.backlog.Len() > 0 {
			p.awaitQueue()
		}
		return t, false
	}
	return p.popped(t), true
}

// popped returns the task that the queue has let go by popping the item t.
func (p *Pool) popped(t Task) Task {
	if e := t.job(); e != nil {
		j := unlink(e)
		if j.counted = e; j.entry != nil {
			p.bury(j)
		}
		t = j.task()
	}
	p.leave(t, jobQueued)
	return t
}

// shed drops what the queue has given up on, and reports whether there was anything.
func (p *Pool) shed() (shed bool) {
	for p.backlog.Sheds() {
		t, ok := p.takeOut(p.backlog.Shed)
		if !ok {
			break
		}
		p.drop(t, ErrEvicted)
		shed = true
	}
	return shed
}

// dispatch moves tasks forward as far as they can go. A free slot goes to a running task
// that needs one, or else to the queue's next task, and the room that this makes goes to
// the lines.
func (p *Pool) dispatch() {
	for {
		if p.free > 0 && p.resumers.Len() > 0 {
			p.free--
			p.regain(p.resumers.Front())
			continue
		}
		if p.backlog.Fault() != nil {
			if p.ending.brokenDown {
				return
			}
			p.breakDown() // that may end waits, which then need a slot
			continue
		}
		if p.slotFree() {
			if t, ok := p.pop(); ok {
				p.start(t)
				continue
			}
		}
		moved := p.lines.tickets > 0 && p.backlog.Fault() == nil && p.admitNext()
		if !moved && p.backlog.Fault() == nil {
			return
		}
	}
}

// start gives t a free slot. From here on it counts as running, and the next worker to
// come by picks it up, unless its caller is to run it.
func (p *Pool) start(t Task) {
	p.free--
	p.started(t)
	if j := t.job(); j != nil && j.inCaller {
		p.callUp(j)
	} else {
		p.ready.PushBack(t)
	}
}

// started records that t has a slot.
func (p *Pool) started(t Task) {
	p.running++
	if j := t.job(); j != nil {
		if j.state = jobStarted; j.member != nil {
			j.member.started.PushBack(&j.node, j)
		}
	}
}
