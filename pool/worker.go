package pool

import (
	"context"
	"runtime/pprof"

	"github.com/sluice/sluice/internal/list"
	"github.com/sluice/sluice/internal/spin"
)

// A worker runs tasks one after another. It is busy (it has a task), searching
// (it is on its way to look for one), idle (asleep), or reporting drops.
type worker struct {
	pool      *Pool
	run       run
	busy      bool
	searching bool
	holding   *hold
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
	if w.chunk != nil && p.lane.windowOpen && !w.crowdedLocked() {
		// The window has only moved on. Shutting it would send all the other
		// workers here in turn.
		p.lane.hold(&w.chunk, p.lane.head)
		if w.claim() {
			p.pace.runner = w
			p.mu.Unlock()
			return true
		}
	}
	for ; ; p.mu.Lock() {
		w.checkInLocked()
		if p.dispatchDueLocked() {
			p.dispatchLocked()
		}
		if p.drops != nil && p.reporters.Load() >= maxReporters {
			p.unlockAndReport()
			continue
		}
		if pause := w.holdBackLocked(); pause > 0 {
			p.unlock()
			spin.Pause(pause)
			continue
		}
		if !w.surplusLocked() && w.takeLocked() {
			p.unlock()
			return true
		}
		if p.state == closed || int64(p.crew.workers) > p.maxWorkers.Load() {
			p.crew.workers--
			w.run.scopes = scopeCache{} // pace.runner may keep w
			p.unlock()
			return false
		}
		p.parkLocked(w)
		p.unlock()
		if !w.sleep() {
			return false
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
	if w.holding != nil {
		w.endHoldLocked()
	}
	if w.busy {
		if p.lane.inboxOpen.Load() && w.run.task.job() != nil {
			p.collectLocked(0) // its group may put another task in line
		}
		w.busy = false
		p.running--
		p.finishLocked(&w.run)
	}
}

// takeLocked gives the worker a task that has a slot, or the lane's first if a
// slot is free.
func (w *worker) takeLocked() bool {
	p := w.pool
	if p.lane.len == 0 {
		p.topUpLocked()
	}
	switch {
	case p.ready.Len() > 0:
		w.run.task, _ = p.ready.PopFront()
	case p.lane.len > 0 && p.running < p.slots:
		p.running++
		w.run.task = p.lane.pop()
		// While there is a line, each task that leaves must let a submitter in.
		if p.lane.len > 0 && p.line.live == 0 {
			p.lane.openWindow()
			p.lane.hold(&w.chunk, p.lane.head)
		}
	default:
		return false
	}
	w.busy, p.pace.runner = true, w
	p.pace.picked++
	return true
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
