package property_test

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/emirpasic/gods/queues/circularbuffer"
	"github.com/emirpasic/gods/queues/linkedlistqueue"
	"github.com/emirpasic/gods/stacks/arraystack"

	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/queue/adaptive"
	"github.com/sluice/sluice/queue/bounded"
	"github.com/sluice/sluice/queue/fair"
	"github.com/sluice/sluice/queue/fifo"
	"github.com/sluice/sluice/queue/godsqueue"
	"github.com/sluice/sluice/queue/lifo"
	"github.com/sluice/sluice/queue/priority"
)

type taskQueue = queue.Queue[pool.Task]

const (
	noBound      = math.MaxInt // the capacity of a bare queue
	defaultBound = 4096
)

// A victimRule says which task a queue gives up under policy.Evict.
type victimRule int

const (
	noVictim     victimRule = iota
	oldestVictim            // the one that came first
	lastVictim              // the last in order, if the newcomer ranks strictly higher
	spiedVictim             // whichever the spy saw
)

// A strategy is a kind of queue, and what its documentation says of it.
type strategy struct {
	name  string
	build func(capacity int) taskQueue // nil for the default queue

	// rank gives the order: highest first, and oldest first among equals. It is
	// nil if the order depends on the queue's history, and must be read off a spy.
	rank   func(priority int, key string, arrival int) int
	victim victimRule

	ownBound       bool // build applies the capacity
	minCapacity    int
	keepsCancelled bool // it is no Remover
	keyed          bool // it is a Keyer
	serial         bool
}

func byArrival(int, string, int) int           { return 0 }
func byRecency(_ int, _ string, at int) int    { return at }
func byPriority(p int, _ string, _ int) int    { return p }
func byLowPriority(p int, _ string, _ int) int { return -p }
func byKeyLength(_ int, key string, _ int) int { return len(key) }

// taskKeys are the keys in use. Their lengths differ, and serve as weights.
var taskKeys = []string{"", "a", "bb"}

var byLengthWeights = fair.Config{Weight: func(key string) int { return len(key) }}

var strategies = []strategy{
	{name: "default", rank: byPriority, victim: lastVictim},
	{name: "fifo", rank: byArrival, victim: oldestVictim, build: func(int) taskQueue { return fifo.New[pool.Task]() }},
	{name: "lifo", rank: byRecency, victim: oldestVictim, build: func(int) taskQueue { return lifo.New[pool.Task]() }},
	{name: "priority", rank: byPriority, victim: lastVictim, build: func(int) taskQueue {
		return priority.New(pool.Task.Priority)
	}},
	{name: "priorityFunc", rank: byLowPriority, victim: lastVictim, build: func(int) taskQueue {
		return priority.NewFunc(func(a, b pool.Task) int { return cmp.Compare(a.Priority(), b.Priority()) })
	}},
	{name: "fair", keyed: true, victim: spiedVictim, build: func(int) taskQueue { return fair.New(pool.Task.Key, byLengthWeights) }},
	{name: "serial", keyed: true, serial: true, minCapacity: 1, build: func(int) taskQueue {
		return fair.NewSerial(pool.Task.Key, byLengthWeights)
	}},
	{name: "adaptive", victim: oldestVictim, build: func(int) taskQueue {
		return adaptive.New[pool.Task](adaptive.Config{Target: time.Millisecond, Interval: 5 * time.Millisecond})
	}},
	{name: "godsQueue", rank: byArrival, keepsCancelled: true, build: func(int) taskQueue {
		return godsqueue.FromQueue[pool.Task](linkedlistqueue.New())
	}},
	{name: "godsStack", rank: byRecency, keepsCancelled: true, build: func(int) taskQueue {
		return godsqueue.FromStack[pool.Task](arraystack.New())
	}},
	{name: "godsRing", rank: byArrival, keepsCancelled: true, ownBound: true, minCapacity: 1, build: func(n int) taskQueue {
		return godsqueue.FromQueue[pool.Task](circularbuffer.New(n))
	}},
	{name: "threeMethods", rank: byKeyLength, keepsCancelled: true, build: func(int) taskQueue { return new(longestKeyFirst) }},
	{name: "selfBounded", rank: byArrival, victim: oldestVictim, ownBound: true, build: func(n int) taskQueue {
		return &selfBounded{fifo.New[pool.Task](), n}
	}},
}

func strategiesWhere(keep func(strategy) bool) []strategy {
	return slices.DeleteFunc(slices.Clone(strategies), func(s strategy) bool { return !keep(s) })
}

func strategiesNamed(names ...string) []strategy {
	return strategiesWhere(func(s strategy) bool { return slices.Contains(names, s.name) })
}

// GoString keeps rapid's log of its draws short.
func (s strategy) GoString() string { return s.name }

// fit returns the capacity nearest to the one wanted that the strategy can have.
func (s strategy) fit(capacity int) int {
	switch {
	case s.build == nil:
		return defaultBound
	case s.ownBound && capacity == noBound:
		return 64
	}
	return max(capacity, s.minCapacity)
}

// newQueue returns a value for Config.Queue. wrap, unless it is nil, goes between
// the strategy and its bound.
func (s strategy) newQueue(capacity int, wrap func(taskQueue) taskQueue) taskQueue {
	if s.build == nil {
		return nil
	}
	q := s.build(capacity)
	if wrap != nil {
		q = wrap(q)
	}
	if s.ownBound || capacity == noBound {
		return q
	}
	return bounded.New(q, capacity)
}

// config returns a Config with the strategy's queue, as from newQueue. With byField,
// the bound is Config.Capacity wherever that can express it.
func (s strategy) config(capacity int, byField bool, wrap func(taskQueue) taskQueue) pool.Config {
	if byField && !s.ownBound && capacity > 0 {
		return pool.Config{Queue: s.newQueue(noBound, wrap), Capacity: capacity}
	}
	return pool.Config{Queue: s.newQueue(capacity, wrap)}
}

// longestKeyFirst is a custom queue with the three methods and no more.
type longestKeyFirst struct{ tasks []pool.Task }

func (q *longestKeyFirst) Len() int { return len(q.tasks) }

func (q *longestKeyFirst) Push(t pool.Task) bool {
	at := len(q.tasks)
	for at > 0 && len(q.tasks[at-1].Key()) < len(t.Key()) {
		at--
	}
	q.tasks = slices.Insert(q.tasks, at, t)
	return true
}

func (q *longestKeyFirst) Pop() (t pool.Task, ok bool) {
	if ok = len(q.tasks) > 0; ok {
		t, q.tasks[0] = q.tasks[0], t
		q.tasks = q.tasks[1:]
	}
	return t, ok
}

// selfBounded is a custom queue whose bound shows only when Push refuses.
type selfBounded struct {
	*fifo.Queue[pool.Task]
	room int
}

func (q *selfBounded) Push(t pool.Task) bool { return q.Len() < q.room && q.Queue.Push(t) }

// A wrapper passes everything on, the inner queue's capabilities included.
type wrapper struct{ taskQueue }

func (w wrapper) Unwrap() taskQueue { return w.taskQueue }

var errBrittle = errors.New("the queue broke")

// A brittle queue works for some pushes and pops. Then it panics, or is stuck:
// it takes tasks and pops none.
type brittle struct {
	wrapper
	callsLeft int
	stuck     bool
}

func (q *brittle) works() bool {
	q.callsLeft--
	if q.callsLeft < 0 && !q.stuck {
		panic(errBrittle)
	}
	return q.callsLeft >= 0
}

func (q *brittle) Push(t pool.Task) bool {
	q.works()
	return q.taskQueue.Push(t)
}

func (q *brittle) Pop() (pool.Task, bool) {
	if !q.works() {
		return pool.Task{}, false
	}
	return q.taskQueue.Pop()
}

// An exit is a way for a task to leave a queue.
type exit string

const (
	popped  exit = "Pop"
	evicted exit = "Evict"
	shed    exit = "Shed"
)

// spyOn returns q with the same capabilities, and tells saw of each task that q
// chooses to give out.
func spyOn(q taskQueue, saw func(exit, pool.Task)) taskQueue {
	s := spy{wrapper{q}, saw}
	if _, ok := q.(queue.Shedder[pool.Task]); ok {
		return sheddingSpy{evictingSpy{s}}
	}
	if _, ok := q.(queue.Evicter[pool.Task]); ok {
		return evictingSpy{s}
	}
	return s
}

type (
	spy struct {
		wrapper
		saw func(exit, pool.Task)
	}
	evictingSpy struct{ spy }
	sheddingSpy struct{ evictingSpy }
)

func (s spy) noting(how exit) func(pool.Task, bool) (pool.Task, bool) {
	return func(t pool.Task, ok bool) (pool.Task, bool) {
		if ok {
			s.saw(how, t)
		}
		return t, ok
	}
}

func (s spy) Pop() (pool.Task, bool) { return s.noting(popped)(s.taskQueue.Pop()) }

func (s evictingSpy) Evict(newcomer pool.Task) (pool.Task, bool) {
	return s.noting(evicted)(s.taskQueue.(queue.Evicter[pool.Task]).Evict(newcomer))
}

func (s sheddingSpy) Shed() (pool.Task, bool) {
	return s.noting(shed)(s.taskQueue.(queue.Shedder[pool.Task]).Shed())
}
