package pool

import (
	"sync/atomic"

	"github.com/sluice/sluice/internal/spin"
)

// streamLength is how many tasks must wait before the inbox opens. With fewer,
// opening and shutting it costs more than it saves.
const streamLength = 3

// cacheLinePad keeps the fields on either side of it off each other's cache
// lines, which processors fetch in pairs.
type cacheLinePad struct{ _ [128]byte }

// A lane is the tail of a queue whose order the pool knows. It holds plain tasks
// of priority 0, oldest first, and all of them come after whatever is in the queue
// itself. Any other task first spills the lane into the queue.
//
// It is an ordinary list under the pool's lock, with two shortcuts that let
// submitters and workers stream past each other without that lock:
//
//   - While the inbox is open, submitters append under a lock of their own,
//     against room that the pool has set aside.
//   - While the window is open, a worker whose plain task succeeded claims the next
//     with one compare-and-swap, and keeps its slot.
//
// Pool.lock shuts both and books what happened, so everything else sees exact
// counts. Neither shortcut ever puts a goroutine to sleep or wakes one.
type lane struct {
	// Written under Pool.mu. Submitters read it as a hint, and go by room.
	inboxOpen atomic.Bool

	_ cacheLinePad

	// The writing end. It is guarded by inbox while that is open, and else by
	// Pool.mu. room is always guarded by inbox, and is 0 while that is shut.
	inbox spin.Mutex
	room  int
	tail  *chunk
	free  []Task // what is left of tail

	spares spares

	_ cacheLinePad

	// The reading end, guarded by Pool.mu.
	len        int // tasks that are booked as in the lane
	windowOpen bool
	pushed     bool // since the pool was locked
	granted    int  // room, when it was last set
	head       *chunk
	at         int // the index in head of the first task
}

// offer adds t through the inbox, if that is open and has room.
func (l *lane) offer(t Task) bool {
	if !l.inboxOpen.Load() {
		return false
	}
	l.inbox.Lock()
	ok := l.room > 0
	if ok {
		l.room--
		l.write(t)
	}
	l.inbox.Unlock()
	return ok
}

// push adds t while the inbox is shut.
func (l *lane) push(t Task) {
	l.write(t)
	if l.head == nil {
		l.head = l.tail
	}
	l.len++
	l.pushed = true
}

func (l *lane) write(t Task) {
	if len(l.free) == 0 {
		l.extend()
	}
	l.free[0] = t
	l.free = l.free[1:]
}

func (l *lane) extend() {
	c := l.spares.get()
	if c == nil {
		size := firstChunk
		if l.tail != nil {
			size = min(4*len(l.tail.tasks), fullChunk)
		}
		c = &chunk{tasks: make([]Task, size)}
	}
	if l.tail != nil {
		l.tail.next = c
	}
	l.tail, l.free = c, c.tasks
}

// collect books the tasks that have come through the inbox, and returns their
// number. The inbox may then take what is left of room.
func (l *lane) collect(room int) int {
	l.inbox.Lock()
	arrived := l.granted - l.room
	l.room = max(0, room-arrived)
	l.granted = l.room
	l.inbox.Unlock()
	if open := l.granted > 0; open != l.inboxOpen.Load() {
		l.inboxOpen.Store(open)
	}
	l.len += arrived
	return arrived
}

// pop removes the first task. The lane is not empty, and the window is shut.
func (l *lane) pop() Task {
	if old := l.head; l.at == len(old.tasks) {
		l.head, l.at = old.next, 0
		old.next, old.spent = nil, true
		l.recycle(old)
	}
	l.at++
	l.len--
	return l.head.take(l.at - 1)
}

// openWindow lets workers claim the booked tasks of the head chunk.
func (l *lane) openWindow() {
	if end := min(l.at+l.len, len(l.head.tasks)); end > l.at {
		l.head.window.Store(uint32(l.at<<16 | end))
		l.windowOpen = true
	}
}

// shutWindow books the claims, and returns their number.
func (l *lane) shutWindow() int {
	claimed := int(l.head.window.Swap(0)>>16) - l.at
	l.at += claimed
	l.len -= claimed
	l.windowOpen = false
	return claimed
}

// hold makes *held the chunk c, which may be nil, and lets go of the one before.
func (l *lane) hold(held **chunk, c *chunk) {
	if c != nil {
		c.holders++
	}
	if old := *held; old != nil {
		old.holders--
		l.recycle(old)
	}
	*held = c
}

func (l *lane) recycle(c *chunk) {
	if c.spent && c.holders == 0 && len(c.tasks) == fullChunk {
		c.spent = false
		l.spares.put(c)
	}
}

// fitsLane reports whether t is a task of the kind that the lane takes.
func (p *Pool) fitsLane(t Task) bool { return p.hasLane && t.priority == 0 && t.job() == nil }

// laneRoomLocked returns how many more tasks the lane may take. Its first tasks
// count as having the free slots, though they take them only when a worker comes.
func (p *Pool) laneRoomLocked() int {
	b := &p.backlog
	if b.negative && b.live > 0 {
		return 0
	}
	return b.capacity + p.freeLocked() - b.live - p.lane.len
}

// collectLocked books the inbox's tasks as accepted, and sets its room anew.
func (p *Pool) collectLocked(room int) { p.counts.accepted += uint64(p.lane.collect(room)) }

// topUpLocked collects from an open inbox, and gives it the room that has come free.
func (p *Pool) topUpLocked() {
	if p.lane.inboxOpen.Load() {
		p.collectLocked(p.laneRoomLocked())
	}
}

// shutWindowLocked books a success for each claim, since that is what ended the
// claiming worker's task before.
func (p *Pool) shutWindowLocked() {
	claimed := uint64(p.lane.shutWindow())
	p.counts.succeeded += claimed
	p.pace.picked += claimed
}

// spillLocked moves the lane's tasks to where they would be without it.
func (p *Pool) spillLocked() {
	for p.lane.len > 0 {
		p.seatLocked(p.lane.pop())
	}
}

// openInboxLocked follows a push to the lane. It opens the inbox if tasks are
// streaming in, and none that comes through it could need to be refused or put in
// line. None needs to be given a worker either: the lane has tasks, so one has just
// been recruited if a slot is free.
func (p *Pool) openInboxLocked() {
	p.lane.pushed = false
	if p.lane.len >= streamLength && p.state == open && p.line.live == 0 {
		if room := p.laneRoomLocked(); room > 0 {
			p.collectLocked(room)
		}
	}
}
