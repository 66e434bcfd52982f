package pool

import (
	"time"

	"github.com/sluice/sluice/internal/list"
)

// A crew is the pool's account of its workers. Pool.mu guards it.
type crew struct {
	workers   int // not counting those that are leaving
	searching int
	leaving   int // dismissed, and not yet gone

	// The newest idle worker is recruited first, so the oldest can retire.
	idle      list.List[worker]
	neverUsed int // the fewest idle workers since the reaper was set
	reaper    *time.Timer
	reaping   bool
}

func (p *Pool) newWorkerLocked() *worker {
	p.crew.workers++
	return &worker{pool: p, waiter: waiter{signal: make(chan struct{}, 1)}}
}

func (p *Pool) startIdleWorkers(n int) {
	for range n { // the pool is not shared yet
		w := p.newWorkerLocked()
		p.parkLocked(w)
		go func() {
			if w.sleep() {
				w.work()
			}
		}()
	}
}

// recruitLocked sends a worker on its way if a task needs one. It returns a new
// worker, for the caller to start once it has unlocked.
//
// It is called only when no worker is searching. That one recruits the next when
// it unlocks, so workers come in a chain for as long as tasks need them, and a
// thousand are not woken for work that two can do.
func (p *Pool) recruitLocked() *worker {
	c := &p.crew
	if p.ready.Len() == 0 && p.lane.len == 0 {
		if p.lane.inboxOpen.Load() {
			// Nobody is coming to look, so from now on submitters must take the
			// lock. One may have slipped in since the inbox was last collected.
			p.collectLocked(0)
		}
		if p.lane.len == 0 {
			return nil
		}
	}
	if w := c.idle.Back(); w != nil {
		w.searchLocked()
		p.unparkLocked(w)
		return nil
	}
	if c.workers >= max(p.slots, p.running) {
		return nil // one is reporting drops, and will be back
	}
	w := p.newWorkerLocked()
	w.searchLocked()
	return w
}

func (p *Pool) parkLocked(w *worker) {
	p.crew.idle.PushBack(&w.node, w)
	p.setReaperLocked()
}

func (p *Pool) unparkLocked(w *worker) {
	w.node.Remove()
	p.crew.neverUsed = min(p.crew.neverUsed, p.crew.idle.Len())
	p.wakeLocked(&w.waiter, nil)
}

// dismissLocked makes up to n idle workers exit, the longest idle first.
func (p *Pool) dismissLocked(n int) {
	c := &p.crew
	for range min(n, c.idle.Len()) {
		c.workers--
		c.leaving++
		p.unparkLocked(c.idle.Front())
	}
}

// setReaperLocked keeps the pool's one timer running while a worker could retire.
// A timer for each worker would have to be reset at every sleep.
func (p *Pool) setReaperLocked() {
	c := &p.crew
	if c.reaping || c.idle.Len() == 0 || c.workers <= p.minWorkers || p.state != open {
		return
	}
	c.reaping, c.neverUsed = true, c.idle.Len()
	if c.reaper == nil {
		c.reaper = time.AfterFunc(p.idleTimeout, p.reap)
	} else {
		c.reaper.Reset(p.idleTimeout)
	}
}

// reap retires the workers that slept through the whole of the last IdleTimeout.
func (p *Pool) reap() {
	p.lock()
	defer p.unlock()
	c := &p.crew
	c.reaping = false
	p.dismissLocked(min(c.neverUsed, c.workers-p.minWorkers))
	p.setReaperLocked()
	if !c.reaping {
		for p.lane.spares.get() != nil {
		}
	}
}
