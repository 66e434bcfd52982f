package pool

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"weak"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/queue/bounded"
	"github.com/sluice/sluice/queue/fifo"
	"github.com/sluice/sluice/queue/priority"
)

// An order is what the pool knows of where a new task of priority 0 would go.
type order uint8

const (
	orderUnknown  order = iota
	orderFIFO           // last
	orderPriority       // last, unless a priority is below 0
)

// adopt makes cfg.Queue the pool's, or says what is wrong with it. The pool is not
// shared yet.
func (p *Pool) adopt(cfg Config) (err error) {
	q := cfg.Queue
	if q == nil {
		p.order, p.capacity = orderPriority, min(cmp.Or(cfg.Capacity, defaultCapacity), unlimited)
		p.backlog.Adopt(priority.New(Task.Priority), isTombstone, newPanicError)
		return nil
	}
	defer func() {
		if value := recover(); value != nil { // a nil pointer, most likely
			err = fmt.Errorf("pool: Config.Queue cannot be used: %w", newPanicError(value))
		}
	}()

	// The pool applies the bounds itself, so that tombstones do not count against them.
	bound := cfg.Capacity > 0
	p.capacity = min(cmp.Or(cfg.Capacity, unlimited), unlimited)
	for wrapper, ok := q.(*bounded.Queue[Task]); ok; wrapper, ok = q.(*bounded.Queue[Task]) {
		q, p.capacity, bound = wrapper.Unwrap(), min(p.capacity, wrapper.Cap()), true
	}
	if _, ok := q.(*fifo.Queue[Task]); ok {
		p.order = orderFIFO
	}

	owners.Lock()
	defer owners.Unlock()
	id := addressOf(q)
	if other := owners.of[id].Value(); other != nil && other.usesQueue() {
		return errors.New("pool: Config.Queue belongs to another pool, which is not closed")
	}
	_, evicts := queue.As[queue.Evicter[Task]](q)
	finisher, finishes := queue.As[queue.Finisher[Task]](q)
	_, schedules := finisher.(queue.Scheduler[Task])
	inner, hidden := queue.As[*bounded.Queue[Task]](q) // under a user's wrapper
	switch {
	case q.Len() != 0:
		return fmt.Errorf("pool: Config.Queue is not empty (length %d)", q.Len())
	case cfg.Overflow == policy.Evict && !evicts:
		return errors.New("pool: Config.Overflow is policy.Evict, but Config.Queue is not a queue.Evicter")
	case finishes && (p.capacity == 0 && !schedules || hidden && inner.Cap() == 0):
		return errors.New("pool: Config.Queue is a queue.Finisher with capacity 0, so no task could ever start")
	case cfg.Overflow != policy.Block && !bound && neverFull(q):
		return errors.New("pool: Config.Overflow could never apply, since Config.Queue has no bound: set Config.Capacity")
	}
	p.backlog.Adopt(q, isTombstone, newPanicError)
	if id != 0 {
		owners.of[id] = weak.Make(p)
		runtime.AddCleanup(p, disown, id)
	}
	return nil
}

// neverFull reports whether q is a built-in queue that takes every item. A user's type
// that embeds one would have its method too, but may have another Push.
func neverFull(q queue.Queue[Task]) bool {
	builtIn, ok := q.(interface{ Unbounded() bool })
	t := reflect.TypeOf(q)
	return ok && t.Kind() == reflect.Pointer && builtIn.Unbounded() &&
		strings.HasPrefix(t.Elem().PkgPath(), reflect.TypeFor[queue.Terms]().PkgPath()+"/")
}

// owners knows the last pool of each queue, and keeps neither alive.
var owners = struct {
	sync.Mutex
	of map[uintptr]weak.Pointer[Pool]
}{of: make(map[uintptr]weak.Pointer[Pool])}

func disown(id uintptr) {
	owners.Lock()
	defer owners.Unlock()
	if owners.of[id].Value() == nil {
		delete(owners.of, id)
	}
}

// addressOf returns the address of the innermost queue in q that has one, or 0.
func addressOf(q queue.Queue[Task]) (address uintptr) {
	for q != nil {
		if v := reflect.ValueOf(q); v.Kind() == reflect.Pointer && v.Type().Elem().Size() > 0 {
			address = v.Pointer()
		}
		wrapper, ok := q.(interface{ Unwrap() queue.Queue[Task] })
		if !ok {
			break
		}
		q = wrapper.Unwrap()
	}
	return address
}

// usesQueue reports whether the pool may still call its queue. It takes the lock.
func (p *Pool) usesQueue() bool {
	p.lock()
	defer p.unlock()
	return p.state != closed || !p.backlog.Idle()
}
