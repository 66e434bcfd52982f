package pool

import (
	"errors"
	"fmt"
	"math"

	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/queue/bounded"
	"github.com/sluice/sluice/queue/fifo"
	"github.com/sluice/sluice/queue/priority"
)

// unlimited stands for a count that cannot be reached. Two of it add up without
// overflow.
const unlimited = math.MaxInt / 2

var (
	errStuck   = errors.New("it holds tasks and will not pop them")
	errRefuses = errors.New("it is empty and refuses a task")
)

// A backlog is the pool's only way to the queue. It counts the tasks in it, hides
// the tombstones of withdrawn jobs, and turns the queue's panics into a fault.
// Pool.mu guards it.
type backlog struct {
	live int // tasks that still wait
	dead int // tombstones

	queue    queue.Queue[Task]
	capacity int   // from the bounded wrappers, which are taken off
	fault    error // why the queue is broken, if it is
	doubtful Task  // one that the queue may have stored before its Push panicked

	remover  queue.Remover[Task]
	shedder  queue.Shedder[Task]
	evicter  queue.Evicter[Task]
	finisher queue.Finisher[Task]
	out      int // tasks popped from a finisher and not yet finished

	// On these two kinds of queue the pool knows where a new task of priority 0
	// would go, so it can use the lane.
	isFIFO, isDefault bool
	negative          bool // the default queue may hold a priority below 0
}

// init adopts Config.Queue, or says what is wrong with it.
func (b *backlog) init(q queue.Queue[Task], mustEvict bool) (err error) {
	defer func() {
		if value := recover(); value != nil { // a nil pointer, most likely
			err = fmt.Errorf("pool: Config.Queue cannot be used: %w", newPanicError(value))
		}
	}()
	b.capacity = unlimited
	if q == nil {
		q, b.capacity, b.isDefault = priority.New(Task.Priority), defaultCapacity, true
	}
	for {
		wrapper, ok := q.(*bounded.Queue[Task])
		if !ok {
			break
		}
		q, b.capacity = wrapper.Unwrap(), min(b.capacity, wrapper.Cap())
	}
	b.queue = q
	_, b.isFIFO = q.(*fifo.Queue[Task])
	b.remover, _ = queue.As[queue.Remover[Task]](q)
	b.shedder, _ = queue.As[queue.Shedder[Task]](q)
	b.evicter, _ = queue.As[queue.Evicter[Task]](q)
	b.finisher, _ = queue.As[queue.Finisher[Task]](q)

	inner, bounded := queue.As[*bounded.Queue[Task]](q) // under a user's wrapper
	switch {
	case q.Len() != 0:
		return fmt.Errorf("pool: Config.Queue is not empty (length %d)", q.Len())
	case mustEvict && b.evicter == nil:
		return errors.New("pool: Config.Overflow is policy.Evict, but Config.Queue is not a queue.Evicter")
	case b.finisher != nil && (b.capacity == 0 || bounded && inner.Cap() == 0):
		return errors.New("pool: Config.Queue is a queue.Finisher with capacity 0, so no task could ever start")
	}
	return nil
}

// contain is deferred around calls of the queue.
func (b *backlog) contain() {
	if value := recover(); value != nil {
		b.fail(newPanicError(value))
	}
}

func (b *backlog) fail(err error) {
	if b.fault == nil {
		b.fault = err
	}
}

// push adds t if there is room.
func (b *backlog) push(t Task) (pushed bool) {
	// A tombstone that cannot be swept keeps its place, or they could pile up.
	if b.live >= b.capacity || b.remover == nil && b.live+b.dead >= b.capacity {
		return false
	}
	if b.fault != nil {
		return false
	}
	defer func() {
		if pushed {
			return
		}
		if value := recover(); value != nil {
			b.fail(newPanicError(value))
			b.doubtful = t
		}
	}()
	for !b.queue.Push(t) {
		// The queue has a bound of its own, and tombstones count against that.
		if b.dead == 0 || b.remover == nil || b.fault != nil {
			return false
		}
		b.sweep()
	}
	if b.isDefault && (t.priority < 0 || b.live == 0) {
		b.negative = t.priority < 0
	}
	b.live++
	return true
}

// pop returns the next task, if one may start.
func (b *backlog) pop() (Task, bool) {
	defer b.contain()
	for b.live > 0 {
		t, ok := b.queue.Pop()
		if !ok {
			if b.out == 0 {
				b.fail(errStuck)
			}
			break
		}
		if b.took(t) {
			if b.finisher != nil {
				b.out++
			}
			return t, true
		}
		if b.finisher != nil {
			b.finisher.Finish(t)
		}
	}
	return Task{}, false
}

// finish tells a finisher that a task from pop has ended.
func (b *backlog) finish(t Task) {
	defer b.contain()
	b.out--
	if b.fault == nil {
		b.finisher.Finish(t)
	}
}

// shed returns a task that the queue has given up on.
func (b *backlog) shed() (Task, bool) { return b.giveUp(b.shedder.Shed) }

// evict returns the task that the queue would sooner lose than newcomer.
func (b *backlog) evict(newcomer Task) (Task, bool) {
	if b.evicter == nil {
		return Task{}, false
	}
	return b.giveUp(func() (Task, bool) { return b.evicter.Evict(newcomer) })
}

// giveUp calls next until it yields a task that still waits.
func (b *backlog) giveUp(next func() (Task, bool)) (Task, bool) {
	defer b.contain()
	for b.live > 0 {
		if t, ok := next(); !ok || b.took(t) {
			return t, ok
		}
	}
	return Task{}, false
}

func isTombstone(t Task) bool {
	j := t.job()
	return j != nil && j.state != jobQueued
}

// took books an item that has left the queue, and reports whether it was live.
func (b *backlog) took(t Task) bool {
	if isTombstone(t) {
		b.dead--
		return false
	}
	b.live--
	if b.dead > b.live {
		b.sweep()
	}
	return true
}

// forget books that a queued job has become a tombstone.
func (b *backlog) forget() {
	b.live--
	b.dead++
	if b.dead > b.live {
		b.sweep()
	}
}

// sweep removes the tombstones, if the queue offers a way.
func (b *backlog) sweep() {
	defer b.contain()
	switch {
	case b.fault != nil:
	case b.remover != nil:
		b.remover.RemoveFunc(isTombstone)
		b.dead = 0
	case b.live == 0:
		for ; b.dead > 0; b.dead-- {
			b.queue.Pop()
		}
	}
}
