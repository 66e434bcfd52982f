package property_test

import (
	"sync/atomic"

	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue/fair"
	"github.com/sluice/sluice/queue/fifo"
	"github.com/sluice/sluice/queue/priority"
	"github.com/sluice/sluice/queue/weighted"
)

const (
	soakBudget     = 5
	soakPriorities = 3
)

var soakLimits = map[string]fair.Limits{
	"a":   {Running: 1},
	"bb":  {Running: 2, Queued: 3},
	"ccc": {Running: 3, Rate: 50_000, Burst: 4},
}

// soakKeys has a key of each length, so that the length can be an index.
var soakKeys = [...]string{"", "a", "bb", "ccc"}

// A regime is a queue, and the limits that it promises.
type regime struct {
	strategy
	perKey func(key string) int // the most tasks of key that execute at once, or 0
	budget int64                // or 0
}

func costOf(t pool.Task) int64 {
	cost, _ := t.Value().(int64)
	return cost
}

// limitingRegimes are the queues that hold tasks back.
var limitingRegimes = func() []regime {
	config := fair.Config{Limits: func(key string) fair.Limits { return soakLimits[key] }}
	limited := func() taskQueue { return fair.New(pool.Task.Key, config) }
	serial := func() taskQueue { return fair.NewSerial(pool.Task.Key, byLengthWeights) }
	plain := func() taskQueue { return fifo.New[pool.Task]() }
	budgeted := func(inner func() taskQueue) func() taskQueue {
		return func() taskQueue { return weighted.New(inner(), costOf, soakBudget) }
	}
	of := func(name string, build func() taskQueue) strategy {
		return strategy{name: name, build: func(int) taskQueue { return build() }}
	}
	running := func(key string) int { return soakLimits[key].Running }
	one := func(string) int { return 1 }
	bare := of("bare Finisher", func() taskQueue { return &bareSerial{Queue: fifo.New[pool.Task](), busy: map[string]bool{}} })
	bare.minCapacity = 1

	return []regime{
		{strategy: of("fair with limits", limited), perKey: running},
		{strategy: of("serial", serial), perKey: one},
		{strategy: bare, perKey: one},
		{strategy: of("weighted", budgeted(plain)), budget: soakBudget},
		{strategy: of("weighted over limits", budgeted(limited)), perKey: running, budget: soakBudget},
		{strategy: of("weighted over serial", budgeted(serial)), perKey: one, budget: soakBudget},
		{strategy: of("fair over priority", func() taskQueue {
			return fair.Over(pool.Task.Key, config, func(string) taskQueue { return priority.New(pool.Task.Priority) })
		}), perKey: running},
		{strategy: of("priority over limits", func() taskQueue {
			return priority.Over(pool.Task.Priority, func(int) taskQueue { return limited() })
		}), perKey: func(key string) int { return soakPriorities * running(key) }},
	}
}()

// A bareSerial is a Finisher and no Scheduler. It holds a task back while another of
// its key runs.
type bareSerial struct {
	*fifo.Queue[pool.Task]
	busy map[string]bool
}

func (q *bareSerial) Finish(t pool.Task) { delete(q.busy, t.Key()) }

func (q *bareSerial) Pop() (next pool.Task, ok bool) {
	q.RemoveFunc(func(t pool.Task) bool {
		if ok || q.busy[t.Key()] {
			return false
		}
		next, ok, q.busy[t.Key()] = t, true, true
		return true
	})
	return next, ok
}

// A meter watches the tasks that execute under a regime.
type meter struct {
	byKey [len(soakKeys)]atomic.Int32
	spent atomic.Int64 // costs times oneCost, plus the number of tasks
}

const oneCost = 1 << 20

// execute counts t while work runs, and checks the queue's limits.
func (m *mixture) execute(t pool.Task, work func()) {
	key, share := t.Key(), costOf(t)*oneCost+1
	m.executing.enter()
	ofKey, spent := int(m.byKey[len(key)].Add(1)), m.spent.Add(share)
	if m.perKey != nil && m.perKey(key) > 0 && ofKey > m.perKey(key) {
		m.fault("%d tasks of the key %q executed at once", ofKey, key)
	}
	if m.budget > 0 && spent%oneCost > 1 && spent/oneCost > m.budget {
		m.fault("%d tasks that cost %d executed at once", spent%oneCost, spent/oneCost)
	}
	work()
	m.spent.Add(-share)
	m.byKey[len(key)].Add(-1)
	m.executing.leave()
}
