package pool

import (
	"context"
	"runtime/pprof"

	"github.com/sluice/sluice/internal/list"
	"github.com/sluice/sluice/internal/park"
	"github.com/sluice/sluice/internal/spin"
)

// A worker runs tasks one after another. It is busy (it has a task), searching (it is on
// its way to look for one) or idle (asleep). A task that has passed its slot on keeps its
// worker, so there can be more workers than slots.
type worker struct {
	pool      *Pool
	run       run
	searching bool
	drained   bool   // it has taken the last task that it knew of
	lingered  bool   // and has paused since
	seen      uint64 // counts.accepted at that time
	patience  spin.Patience
	sleeper   park.Sleeper
	node      list.Node[worker] // in crew.idle
	_         [128]byte         // keeps workers off each other's cache lines
}

// A crew is the pool's account of its workers.
type crew struct {
	workers   int // not counting those that are leaving
	searching int
	leaving   int // dismissed, and not yet gone

	// The newest idle worker is recruited first, so the oldest can retire.
	idle      list.List[worker]
	neverUsed int // the fewest idle workers since the alarm to reap was set
}

// work is the worker's loop.
func (w *worker) work() {
	retired := false
	defer func() {
		if !retired { // a task or a hook called Goexit: carry on in a new goroutine
			go w.work()
		}
	}()
	for w.next() {
		w.pool.perform(&w.run)
	}
	retired = true
}

// next finishes the task that has just ended and finds another, sleeping for as long as there
// is none. It returns false if the worker is to exit. It takes the lock, but leaves the
// inbox open.
func (w *worker) next() bool {
	p, r := w.pool, &w.run
	if w.drained {
		w.linger()
	}
	p.acquire()
	if r.leased {
		r.endLease()
	}
	if r.busy {
		if p.calm && w.carryOn() {
			p.mu.Unlock()
			return true
		}
		p.finish(r)
	}
	for p.solo = nil; ; p.acquire() {
		if w.searching {
			w.searching = false
			p.crew.searching--
		}
		if p.lane.IsOpen() && p.ready.Len()+p.backlog.Len()+p.lane.Len() == 0 {
			p.topUp()
		}
		p.settle()
		if t, ok := p.ready.PopFront(); ok {
			p.begin(r, t, false)
			w.noteTaken()
			p.unlock()
			return true
		}
		w.noteTaken()
		w.drained = false
		r.runner.Rest()
		p.lane.Trim()
		if p.state == closed || p.crew.workers-p.waitingTasks() > p.limit() {
			p.crew.workers--
			r.node.Remove()
			p.unlock()
			return false
		}
		p.park(w)
		p.unlock()
		if !w.sleep() {
			return false
		}
	}
}

// limit returns MaxWorkers. It needs no lock.
func (p *Pool) limit() int { return int(min(p.maxWorkers.Load(), unlimited)) }

// waitingTasks returns the number of running tasks that have no slot.
func (p *Pool) waitingTasks() int { return max(0, p.running-(p.limit()-p.free)) }

// sleep waits until the idle worker is recruited, or returns false once it has been
// dismissed. It needs no lock.
func (w *worker) sleep() bool {
	pprof.SetGoroutineLabels(context.Background())
	if w.sleeper.Sleep(nil, nil); w.searching {
		return true
	}
	p := w.pool
	p.lock()
	p.crew.leaving--
	p.unlock()
	return false
}

func (p *Pool) newWorker() *worker {
	p.crew.workers++
	w := &worker{pool: p, sleeper: park.New()}
	p.addRun(&w.run)
	return w
}

func (p *Pool) startIdleWorkers(n int) {
	for range n { // the pool is not shared yet
		w := p.newWorker()
		p.park(w)
		go func() {
			if w.sleep() {
				w.work()
			}
		}()
	}
}

func (p *Pool) search(w *worker) {
	w.searching = true
	p.crew.searching++
}

// recruit sends a worker on its way if a task needs one. It returns a new worker, for the
// caller to start once it has unlocked.
//
// It is called only when no worker is searching. That one recruits the next when it unlocks,
// so workers come in a chain for as long as tasks need them, and a thousand are not woken
// for work that two can do.
func (p *Pool) recruit() *worker {
	if p.ready.Len() == 0 {
		// Nobody is coming to look, so from now on submitters must take the lock. One may
		// have slipped in since the inbox was last collected.
		p.collect(0)
		if p.dispatch(); p.ready.Len() == 0 {
			return nil
		}
	}
	if w := p.crew.idle.Back(); w != nil {
		p.search(w)
		p.unpark(w)
		return nil
	}
	w := p.newWorker()
	p.search(w)
	return w
}

func (p *Pool) park(w *worker) {
	p.crew.idle.PushBack(&w.node, w)
	p.setReaper()
}

func (p *Pool) unpark(w *worker) {
	w.node.Remove()
	p.crew.neverUsed = min(p.crew.neverUsed, p.crew.idle.Len())
	p.woken.Add(&w.sleeper)
}

// dismiss makes up to n idle workers exit, the longest idle first.
func (p *Pool) dismiss(n int) {
	c := &p.crew
	for range min(n, c.idle.Len()) {
		w := c.idle.Front()
		c.workers--
		c.leaving++
		w.run.node.Remove()
		p.unpark(w)
	}
}

// setReaper keeps one alarm set while a worker could retire. One for each worker would
// have to be moved at every sleep.
func (p *Pool) setReaper() {
	if c := &p.crew; !p.alarms.reap.Listed() && c.idle.Len() > 0 && c.workers > p.minWorkers && p.state != closed {
		c.neverUsed = c.idle.Len()
		p.timers.Add(&p.alarms.reap, p.timers.Now().Add(p.idleTimeout))
	}
}

// reap retires the workers that slept through the whole of the last IdleTimeout.
func (p *Pool) reap() {
	p.dismiss(min(p.crew.neverUsed, p.crew.workers-p.minWorkers))
	p.setReaper()
}
