package queuetest_test

import (
	"cmp"
	"testing"

	"github.com/emirpasic/gods/queues/arrayqueue"
	"github.com/emirpasic/gods/queues/circularbuffer"
	"github.com/emirpasic/gods/queues/linkedlistqueue"
	"github.com/emirpasic/gods/queues/priorityqueue"
	"github.com/emirpasic/gods/stacks/arraystack"
	"github.com/emirpasic/gods/stacks/linkedliststack"

	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/queue/adaptive"
	"github.com/sluice/sluice/queue/bounded"
	"github.com/sluice/sluice/queue/fair"
	"github.com/sluice/sluice/queue/fifo"
	"github.com/sluice/sluice/queue/godsqueue"
	"github.com/sluice/sluice/queue/lifo"
	"github.com/sluice/sluice/queue/priority"
	"github.com/sluice/sluice/queue/queuetest"
	"github.com/sluice/sluice/queue/weighted"
)

type (
	item   = *queuetest.Item
	store  = queue.Queue[item]
	config = queuetest.Config[item]
)

func oldest(a, b item) bool      { return a.Seq < b.Seq }
func newest(a, b item) bool      { return a.Seq > b.Seq }
func oldestOfKey(a, b item) bool { return a.Key == b.Key && oldest(a, b) }
func higher(a, b item) bool      { return a.Priority > b.Priority }
func stable(a, b item) bool      { return higher(a, b) || a.Priority == b.Priority && oldest(a, b) }
func descending(a, b item) int   { return cmp.Compare(b.Priority, a.Priority) }
func priorityOf(it item) int     { return it.Priority }
func costOf(it item) int64       { return int64(it.Priority) }
func keyOf(it item) string       { return it.Key }

func TestBuiltInQueuesPass(t *testing.T) {
	limited := fair.Config{Limits: func(key string) fair.Limits {
		return map[string]fair.Limits{"": {Running: 2, Queued: 6}, "a": {Rate: 20, Burst: 2}, "b": {Queued: 1, Rate: 1}}[key]
	}}
	shares := fair.Config{Weight: func(key string) int { return 3 * len(key) }}
	boxedDescending := func(a, b any) int { return descending(a.(item), b.(item)) }
	for name, c := range map[string]config{
		"fifo":           {Before: oldest, New: func() store { return fifo.New[item]() }},
		"lifo":           {Before: newest, New: func() store { return lifo.New[item]() }},
		"priority":       {Before: stable, New: func() store { return priority.New(priorityOf) }},
		"priority func":  {Before: stable, New: func() store { return priority.NewFunc(descending) }},
		"bounded":        {Before: stable, New: func() store { return bounded.New(priority.New(priorityOf), 20) }},
		"bounded at 0":   {Before: oldest, New: func() store { return bounded.New(fifo.New[item](), 0) }},
		"fair":           {Before: oldestOfKey, New: func() store { return fair.New(keyOf, shares) }},
		"serial":         {Before: oldestOfKey, New: func() store { return fair.NewSerial(keyOf, shares) }},
		"bounded serial": {Before: oldestOfKey, New: func() store { return bounded.New(fair.NewSerial(keyOf, fair.Config{}), 5) }},
		"adaptive":       {New: func() store { return adaptive.New[item](adaptive.Config{}) }},

		"fair with limits":   {Before: oldestOfKey, New: func() store { return fair.New(keyOf, limited) }},
		"serial with limits": {Before: oldestOfKey, New: func() store { return fair.NewSerial(keyOf, limited) }},
		"fair over adaptive": {New: func() store {
			return fair.Over(keyOf, limited, func(string) store { return adaptive.New[item](adaptive.Config{}) })
		}},
		"fair over a stack": {Before: func(a, b item) bool { return a.Key == b.Key && newest(a, b) }, New: func() store {
			return fair.Over(keyOf, shares, func(string) store { return bounded.New(new(stack[item]), 9) })
		}},
		"priority over fifo": {Before: stable, New: func() store {
			return priority.Over(priorityOf, func(int) store { return fifo.New[item]() })
		}},
		"priority over serial": {Before: stable, New: func() store {
			return priority.Over(priorityOf, func(int) store { return fair.NewSerial(keyOf, limited) })
		}},
		"weighted":         {New: func() store { return weighted.New(priority.New(priorityOf), costOf, 50) }},
		"weighted fair":    {New: func() store { return weighted.New(fair.New(keyOf, limited), costOf, 50) }},
		"custom scheduler": {Before: oldest, New: func() store { return new(faultyScheduler) }},

		"gods array queue":     {Before: oldest, New: func() store { return godsqueue.FromQueue[item](arrayqueue.New()) }},
		"gods list queue":      {Before: oldest, New: func() store { return godsqueue.FromQueue[item](linkedlistqueue.New()) }},
		"gods circular buffer": {Before: oldest, New: func() store { return godsqueue.FromQueue[item](circularbuffer.New(7)) }},
		"gods priority queue":  {Before: higher, New: func() store { return godsqueue.FromQueue[item](priorityqueue.NewWith(boxedDescending)) }},
		"gods array stack":     {Before: newest, New: func() store { return godsqueue.FromStack[item](arraystack.New()) }},
		"gods list stack":      {Before: newest, New: func() store { return godsqueue.FromStack[item](linkedliststack.New()) }},
	} {
		t.Run(name, func(t *testing.T) { queuetest.Check(t, c) })
	}
}

func TestExamplePasses(t *testing.T) { testStack(t) }

// A task, like the pool's, cannot be compared and carries an untyped value.
type task struct {
	_        [0]func()
	priority int
	value    any
}

func TestQueueOfTasksPasses(t *testing.T) {
	queuetest.Check(t, queuetest.Config[task]{
		New:    func() queue.Queue[task] { return priority.New(func(k task) int { return k.priority }) },
		Before: stable,
		Wrap:   func(it item) task { return task{priority: it.Priority, value: it} },
		Unwrap: func(k task) item { return k.value.(item) },
	})
}
