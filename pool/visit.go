package pool

import (
	"cmp"

	"github.com/sluice/sluice/internal/taskctx"
)

// A task that waits for another pool is on a visit. It keeps its slot, but the tasks that it has made
// there may use that for their calls back into its own pool.

// borrowForResumers gives the tasks that need a slot to go on those of their ancestors that are
// waiting for another pool, and so perhaps for them.
func (p *Pool) borrowForResumers() {
	for p.unhelped.Len() > 0 {
		pa := p.unhelped.Front()
		pa.unhelped.Remove()
		var heirless *job
		for r := pa.run; r != nil; r, _ = p.above(r) {
			if host := p.parentOf(r); host.visits == 0 || host.away {
				host.needed = host.needed || host != pa
				if j := r.task.job(); heirless == nil && j != nil && j.heir == nil && !j.extra {
					heirless = j
				}
			} else {
				host.visited = true
				host.pass(heirless)
				p.regain(pa)
				break
			}
		}
	}
}

// recall follows a change by which pa's slot may be to be had for its descendants.
func (p *Pool) recall(pa *parent) {
	if pa.needed && pa.visits > 0 {
		pa.needed = false
		for other := range p.resumers.All {
			if !other.unhelped.Listed() {
				p.unhelped.PushBack(&other.unhelped, other)
			}
		}
	}
}

// visit is for a call that may wait. If a task of another pool is calling, it tells that pool
// so, until the result is called. Neither may be called with a lock.
func (c caller) visit() (leave func()) {
	if c.other == nil {
		return func() {}
	}
	return runOf(c.other).pool.host(c.other)
}

// visit is [caller.visit] for a call that has the lock, which it releases for a moment.
func (p *Pool) visit(c caller) (leave func()) {
	if c.other == nil {
		return func() {}
	}
	p.unlock()
	defer p.lock()
	end := c.visit()
	return func() {
		p.unlock()
		defer p.lock()
		end()
	}
}

// host lets the task of mark lend its slot to the tasks that it waits for in another pool.
func (p *Pool) host(mark taskctx.Mark) (leave func()) {
	p.lock()
	defer p.unlock()
	named, pa := p.lenderFor(caller{mark: mark})
	if pa = cmp.Or(pa, named); pa == nil {
		return func() {}
	}
	pa.visits++
	p.visits++
	pa.waits++
	p.recall(pa)
	p.offerSlot(pa)
	return func() {
		p.lock()
		defer p.unlock()
		p.visits--
		if pa.visits--; pa.visits == 0 && pa.away && pa.visited && !pa.ended {
			p.dismissPasser(pa) // the borrower keeps the slot, and the task gets the next free one
			p.awaitSlot(pa)
		}
		pa.waits--
	}
}
