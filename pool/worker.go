package pool

import (
	"context"
	"runtime/pprof"

	"github.com/sluice/sluice/internal/list"
	"github.com/sluice/sluice/internal/spin"
)

// Tuning
var (
	LingerFor    = 2048
	LingerProfit = uint64(16)
	LingerRest   = uint64(256)
)

// A worker runs tasks one after another. It is busy (it has a task), searching
// (it is on its way to look for one), idle (asleep), or reporting drops.
type worker struct {
	pool      *Pool
	run       run
	busy      bool
	searching bool
	chunk     *chunk // the stretch of the lane that it may claim from
	waiter    waiter
	node      list.Node[worker] // in crew.idle
	_         cacheLinePad
}

// work is the worker's loop.
func (w *worker) work() {
	retired := false
	defer func() {
		if !retired { // a task or a hook called Goexit: carry on in a new goroutine
			go w.work()
		}
	}()
	for w.claim() || w.next() {
		w.pool.perform(&w.run)
	}
	retired = true
}

// claim takes the next task through the lane's window. A worker holds a chunk
// only after a plain task, so a success needs no more than counting.
func (w *worker) claim() bool {
	if w.chunk == nil || w.run.err != nil {
		return false
	}
	t, ok := w.chunk.claim()
	if ok {
		w.run.task = t
	}
	return ok
}

// next books the task that has just ended and finds another, sleeping for as long
// as there is none. It returns false if the worker is to exit, which is when it has
// no task and:
//
//   - the pool is closed, or
//   - there are more workers than Resize has left room for, or
//   - it was dismissed while idle, for one of those reasons or by IdleTimeout.
func (w *worker) next() bool {
	p := w.pool
	p.mu.Lock()
	if w.chunk != nil && p.lane.windowOpen {
		// The window has only moved on. Shutting it would send all the other
		// workers here in turn.
		p.lane.hold(&w.chunk, p.lane.head)
		if w.claim() {
			p.mu.Unlock()
			return true
		}
	}
	for lingered := false; ; p.mu.Lock() {
		w.checkInLocked()
		if p.dispatchDueLocked() {
			p.dispatchLocked()
		}
		switch {
		case p.drops != nil:
			// Reporting them here makes slow hooks slow the shedding down.
			p.unlockAndReport()
		case !lingered && w.shouldLingerLocked():
			w.lingerLocked()
			lingered = true
		case w.takeLocked(lingered):
			p.unlock()
			return true
		case p.state == closed || int64(p.crew.workers) > p.maxWorkers.Load():
			p.crew.workers--
			p.unlock()
			return false
		default:
			p.parkLocked(w)
			p.unlock()
			if !w.sleep() {
				return false
			}
			lingered = false
		}
	}
}

// checkInLocked books what the worker did since it last held the lock. It does
// the work of Pool.lock, but leaves the inbox open where it can.
func (w *worker) checkInLocked() {
	p := w.pool
	if p.lane.windowOpen {
		p.shutWindowLocked()
	}
	if w.chunk != nil {
		p.lane.hold(&w.chunk, nil)
	}
	if w.searching {
		w.searching = false
		p.crew.searching--
	}
	if p.crew.lingerer == w {
		p.crew.lingerer = nil
	}
	if w.busy {
		if p.lane.inboxOpen && w.run.task.job() != nil {
			p.collectLocked(0) // its group may put another task in line
		}
		w.busy = false
		p.running--
		p.finishLocked(&w.run)
	}
}

// takeLocked gives the worker a task that has a slot, or the lane's first if a
// slot is free.
func (w *worker) takeLocked(lingered bool) bool {
	p := w.pool
	if p.lane.len == 0 && p.lane.inboxOpen {
		p.collectLocked(p.laneRoomLocked())
	}
	if lingered && p.counts.accepted-p.crew.acceptedBefore < LingerProfit {
		p.crew.lingerFrom = p.counts.accepted + LingerRest
	}
	switch {
	case p.ready.Len() > 0:
		w.run.task, _ = p.ready.PopFront()
	case p.lane.len > 0 && p.running < p.slots:
		p.running++
		w.run.task = p.lane.pop()
		if p.line.live == 0 { // else each task that leaves must let a submitter in
			p.lane.openWindow()
			p.lane.hold(&w.chunk, p.lane.head)
		}
	default:
		return false
	}
	w.busy = true
	return true
}

func (w *worker) shouldLingerLocked() bool {
	p := w.pool
	return p.ready.Len() == 0 && p.lane.len == 0 && p.running < p.slots &&
		p.counts.accepted >= p.crew.lingerFrom && p.crew.lingerer == nil && p.state == open
}

// lingerLocked unlocks and waits for about two microseconds.
func (w *worker) lingerLocked() {
	p := w.pool
	p.crew.lingerer, p.crew.acceptedBefore = w, p.counts.accepted
	w.searchLocked()
	p.unlock()
	spin.Pause(LingerFor)
}

func (w *worker) searchLocked() {
	w.searching = true
	w.pool.crew.searching++
}

// sleep waits until the idle worker is recruited, or returns false once it has
// been dismissed.
func (w *worker) sleep() bool {
	w.run.scopes.rest()
	pprof.SetGoroutineLabels(context.Background())
	<-w.waiter.signal
	if w.searching {
		return true
	}
	p := w.pool
	p.lock()
	p.crew.leaving--
	p.unlock()
	return false
}
