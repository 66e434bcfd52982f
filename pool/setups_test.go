package pool_test

import (
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/emirpasic/gods/queues/linkedlistqueue"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/queue/adaptive"
	"github.com/sluice/sluice/queue/bounded"
	"github.com/sluice/sluice/queue/fair"
	"github.com/sluice/sluice/queue/fifo"
	"github.com/sluice/sluice/queue/godsqueue"
	"github.com/sluice/sluice/queue/lifo"
	"github.com/sluice/sluice/queue/priority"
	"github.com/sluice/sluice/queue/weighted"
)

const defaultCapacity = 4096

type taskQueue = queue.Queue[pool.Task]

// A trait is something that only some strategies do.
type trait uint

const (
	sized      trait = 1 << iota // the test chooses the capacity
	evicts                       // it is an Evicter
	removes                      // it is a Remover
	serializes                   // the tasks of a key run one at a time
	bare                         // it is a Finisher and not a Scheduler, so it allows no nested wait
	keyed                        // it keeps keys apart, and has limits for them
	refuses                      // it shows its bound only in Push, so a task outside it takes no room
	budgeted                     // its tasks share a budget
	ranks                        // higher priorities go first
	reverses                     // the newest goes first
	allocates                    // storing a task allocates
)

// A setup is a strategy and a policy.
type setup struct {
	name     string
	traits   trait
	newQueue func(capacity int) taskQueue
	overflow policy.Policy
}

type setups []setup

var (
	strategies = setups{
		{name: "default", traits: evicts | removes | ranks, newQueue: func(int) taskQueue { return nil }},
		wrapped("fifo", evicts|removes, func() taskQueue { return fifo.New[pool.Task]() }),
		wrapped("lifo", evicts|removes|reverses, func() taskQueue { return lifo.New[pool.Task]() }),
		wrapped("priority", evicts|removes|ranks, func() taskQueue { return priority.New(pool.Task.Priority) }),
		wrapped("fair", evicts|removes|keyed, func() taskQueue { return fair.New(pool.Task.Key, roomy) }),
		wrapped("serial", removes|serializes|keyed, func() taskQueue { return fair.NewSerial(pool.Task.Key, roomy) }),
		wrapped("finisher", removes|serializes|bare|allocates, func() taskQueue { return new(bareFinisher) }),
		wrapped("weighted", evicts|removes|budgeted, func() taskQueue {
			return weighted.New(newFIFO(""), func(pool.Task) int64 { return 1 }, math.MaxInt64)
		}),
		wrapped("fair over fifo", evicts|removes|keyed|allocates, func() taskQueue { return fair.Over(pool.Task.Key, roomy, newFIFO) }),
		wrapped("priority over fair", evicts|removes|ranks|keyed|allocates, func() taskQueue {
			return priority.Over(pool.Task.Priority, func(int) taskQueue { return fair.New(pool.Task.Key, roomy) })
		}),
		// No test waits this long, so it sheds nothing. Shedding has tests of its own.
		wrapped("adaptive", evicts|removes, func() taskQueue {
			return adaptive.New[pool.Task](adaptive.Config{Target: 1000 * time.Hour})
		}),
		wrapped("gods", allocates, func() taskQueue { return godsqueue.FromQueue[pool.Task](linkedlistqueue.New()) }),
		wrapped("minimal", allocates, func() taskQueue { return new(minimalQueue) }),
		{name: "selfbounded", traits: sized | removes | refuses | allocates, newQueue: func(capacity int) taskQueue {
			return &selfBoundedQueue{capacity: capacity}
		}},
	}
	actions    = []policy.Action{policy.Block, policy.Reject, policy.CallerRuns, policy.Evict}
	everySetup = strategies.under(actions...)

	// nesting holds the strategies that allow nested waits. On those of lending, a
	// task's children can also run beside each other.
	nesting = strategies.without(bare)
	lending = strategies.without(serializes)

	// roomy lets one key take all the room, so that a capacity means the same on every strategy.
	roomy = limiting(fair.Limits{Queued: 1 << 30})
)

// limiting gives every key the same limits.
func limiting(limits fair.Limits) fair.Config {
	return fair.Config{Limits: func(string) fair.Limits { return limits }}
}

func newFIFO(string) taskQueue { return fifo.New[pool.Task]() }

func wrapped(name string, traits trait, inner func() taskQueue) setup {
	return setup{name: name, traits: traits | sized, newQueue: func(capacity int) taskQueue {
		return bounded.New(inner(), capacity)
	}}
}

func (s setup) has(traits trait) bool { return s.traits&traits == traits }

func (ss setups) where(keep func(setup) bool) setups {
	return slices.DeleteFunc(slices.Clone(ss), func(s setup) bool { return !keep(s) })
}

func (ss setups) with(traits trait) setups {
	return ss.where(func(s setup) bool { return s.has(traits) })
}

func (ss setups) without(traits trait) setups {
	return ss.where(func(s setup) bool { return s.traits&traits == 0 })
}

func (ss setups) named(names ...string) setups {
	return ss.where(func(s setup) bool { return slices.Contains(names, s.name) })
}

// under pairs each strategy with each of the actions that it allows.
func (ss setups) under(actions ...policy.Action) (pairs setups) {
	for _, s := range ss {
		for _, action := range actions {
			if pair := s; action != policy.Evict || s.has(evicts) {
				pair.name, pair.overflow = s.name+"/"+action.String(), action
				pairs = append(pairs, pair)
			}
		}
	}
	return pairs
}

// run runs test on each setup, in a bubble.
func (ss setups) run(t *testing.T, test func(*testing.T, setup)) {
	ss.runUnbubbled(t, func(t *testing.T, s setup) {
		synctest.Test(t, func(t *testing.T) { test(t, s) })
	})
}

func (ss setups) runUnbubbled(t *testing.T, test func(*testing.T, setup)) {
	require.NotEmpty(t, ss)
	for _, s := range ss {
		t.Run(s.name, func(t *testing.T) { test(t, s) })
	}
}

// inOrder returns the order in which s pops tasks of one priority, given the
// order in which they came.
func (s setup) inOrder(ids []int) []int {
	if s.has(reverses) {
		slices.Reverse(ids)
	}
	return ids
}

// A minimalQueue has the three required methods and no more.
type minimalQueue struct{ tasks []pool.Task }

func (q *minimalQueue) Len() int { return len(q.tasks) }

func (q *minimalQueue) Push(task pool.Task) bool {
	q.tasks = append(q.tasks, task)
	return true
}

func (q *minimalQueue) Pop() (task pool.Task, ok bool) {
	if len(q.tasks) == 0 {
		return task, false
	}
	task, q.tasks[0] = q.tasks[0], task
	if q.tasks = q.tasks[1:]; len(q.tasks) == 0 {
		q.tasks = nil
	}
	return task, true
}

// A selfBoundedQueue shows its bound only by refusing a Push.
type selfBoundedQueue struct {
	minimalQueue
	capacity int
}

func (q *selfBoundedQueue) Push(task pool.Task) bool {
	return q.Len() < q.capacity && q.minimalQueue.Push(task)
}

func (q *selfBoundedQueue) RemoveFunc(remove func(pool.Task) bool) {
	if q.tasks = slices.DeleteFunc(q.tasks, remove); len(q.tasks) == 0 {
		q.tasks = nil
	}
}

// A bareFinisher lets out one task of a key at a time, and tells the pool nothing of why.
type bareFinisher struct {
	minimalQueue
	running []string
}

func (q *bareFinisher) Pop() (task pool.Task, ok bool) {
	i := slices.IndexFunc(q.tasks, func(task pool.Task) bool { return !slices.Contains(q.running, task.Key()) })
	if i < 0 {
		return task, false
	}
	task = q.tasks[i]
	copy(q.tasks[1:], q.tasks[:i])
	q.minimalQueue.Pop()
	q.running = append(q.running, task.Key())
	return task, true
}

func (q *bareFinisher) Finish(task pool.Task) {
	i := slices.Index(q.running, task.Key())
	q.running = slices.Delete(q.running, i, i+1)
}

func (q *bareFinisher) RemoveFunc(remove func(pool.Task) bool) {
	if q.tasks = slices.DeleteFunc(q.tasks, remove); len(q.tasks) == 0 {
		q.tasks = nil
	}
}

// A spyQueue announces each call before it passes it on to an inner queue that is
// a Remover. Each item that RemoveFunc looks at counts as a call.
type spyQueue struct {
	inner  taskQueue
	before func(method string)
}

func (q spyQueue) Unwrap() taskQueue { return q.inner }

func (q spyQueue) Len() int { q.before("Len"); return q.inner.Len() }

func (q spyQueue) Push(task pool.Task) bool { q.before("Push"); return q.inner.Push(task) }

func (q spyQueue) Pop() (pool.Task, bool) { q.before("Pop"); return q.inner.Pop() }

func (q spyQueue) RemoveFunc(remove func(pool.Task) bool) {
	remover, _ := queue.As[queue.Remover[pool.Task]](q.inner)
	remover.RemoveFunc(func(task pool.Task) bool {
		q.before("RemoveFunc")
		return remove(task)
	})
}
