package property_test

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/emirpasic/gods/queues/arrayqueue"
	"github.com/emirpasic/gods/queues/circularbuffer"
	"github.com/emirpasic/gods/queues/linkedlistqueue"
	"github.com/emirpasic/gods/stacks/arraystack"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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

// An adaptive queue with this setting stays FIFO however slowly a test runs.
var queuePatient = adaptive.Config{Interval: 24 * time.Hour}

func queueNegate(n int) int  { return -n }
func queueZero(int) int      { return 0 }
func queueOneKey(int) string { return "" }

func queueUnitCost(int) int64 { return 1 }

func queueNewFIFO[K any](K) queue.Queue[int] { return fifo.New[int]() }

// queueDrain pops until nothing may start, and finishes nothing.
func queueDrain(q queue.Queue[int]) (items []int) {
	for item, ok := q.Pop(); ok; item, ok = q.Pop() {
		items = append(items, item)
	}
	return items
}

// queueRange returns from, from+1, ... up to but not including to.
func queueRange(from, to int) (items []int) {
	for n := from; n < to; n++ {
		items = append(items, n)
	}
	return items
}

func queuePushAll(q queue.Queue[int], items []int) {
	for _, item := range items {
		q.Push(item)
	}
}

// queuePermute visits every order of items[fixed:].
func queuePermute(items []int, fixed int, visit func()) {
	if fixed == len(items) {
		visit()
	}
	for i := fixed; i < len(items); i++ {
		items[fixed], items[i] = items[i], items[fixed]
		queuePermute(items, fixed+1, visit)
		items[fixed], items[i] = items[i], items[fixed]
	}
}

func TestQueueHeapRemovalBreaksOrder(t *testing.T) {
	for name, c := range map[string]struct {
		queue *priority.Queue[int]
		crowd []int // other priorities, which leave no room outside the heap
	}{
		"New":          {priority.New(queueNegate), nil},
		"New, crowded": {priority.New(queueNegate), queueRange(8, 24)},
		"NewFunc":      {priority.NewFunc(cmp.Compare[int]), nil},
	} {
		order := queueRange(1, 8)
		for gone := 1; gone <= 7; gone++ {
			want := slices.Concat(queueRange(1, gone), queueRange(gone+1, 8), c.crowd)
			queuePermute(order, 0, func() {
				queuePushAll(c.queue, c.crowd)
				queuePushAll(c.queue, order)
				c.queue.RemoveFunc(func(n int) bool { return n == gone })
				if got := queueDrain(c.queue); !slices.Equal(got, want) {
					t.Fatalf("%s: %v without %d popped as %v", name, order, gone, got)
				}
			})
		}
	}
}

func TestQueueRingGrowsWhileWrapped(t *testing.T) {
	for offset := range 17 {
		stack := lifo.New[int]()
		for name, q := range map[string]queue.Queue[int]{
			"fifo":     fifo.New[int](),
			"lifo":     stack,
			"priority": priority.New(queueZero),
			"fair":     fair.New(queueOneKey, fair.Config{}),
			"adaptive": adaptive.New[int](queuePatient),
		} {
			dropOldest, want := func() { q.Pop() }, queueRange(3, 100)
			if q == stack {
				dropOldest = func() { stack.Evict(0) }
				slices.Reverse(want)
			}
			queuePushAll(q, queueRange(-offset-8, -offset))
			for n := -offset; n < 8; n++ {
				dropOldest()
				q.Push(n)
			}
			for range 3 {
				dropOldest()
			}
			queuePushAll(q, queueRange(8, 100))
			require.Equal(t, want, queueDrain(q), "%s at offset %d", name, offset)
		}
	}
}

func TestQueueTiesAreReordered(t *testing.T) {
	for _, q := range []queue.Queue[int]{priority.New(queueZero), priority.NewFunc(func(int, int) int { return 0 })} {
		queuePushAll(q, queueRange(0, 100))
		assert.Equal(t, queueRange(0, 100), queueDrain(q))
	}
}

func queueHas[C any](q queue.Queue[int]) bool {
	_, ok := queue.As[C](q)
	return ok
}

func TestQueueCapabilitiesShowThroughWrappers(t *testing.T) {
	type capabilities struct{ evict, remove, shed, finish bool }
	for q, want := range map[queue.Queue[int]]capabilities{
		fifo.New[int]():                                 {evict: true, remove: true},
		lifo.New[int]():                                 {evict: true, remove: true},
		priority.New(queueZero):                         {evict: true, remove: true},
		fair.New(queueOneKey, fair.Config{}):            {evict: true, remove: true, finish: true},
		fair.NewSerial(queueOneKey, fair.Config{}):      {remove: true, finish: true},
		adaptive.New[int](adaptive.Config{}):            {evict: true, remove: true, shed: true},
		godsqueue.FromQueue[int](linkedlistqueue.New()): {},
	} {
		wrapped := bounded.New(bounded.New(q, 1), 2)
		assert.Equal(t, want, capabilities{
			queueHas[queue.Evicter[int]](wrapped), queueHas[queue.Remover[int]](wrapped),
			queueHas[queue.Shedder[int]](wrapped), queueHas[queue.Finisher[int]](wrapped),
		}, "%T", q)
	}
}

func TestQueueSaysWhetherItIsUnbounded(t *testing.T) {
	limited := fair.Config{Limits: func(string) fair.Limits { return fair.Limits{} }}
	for q, want := range map[interface{ Unbounded() bool }]bool{
		fifo.New[int]():                                                 true,
		lifo.New[int]():                                                 true,
		priority.New(queueZero):                                         true,
		adaptive.New[int](adaptive.Config{}):                            true,
		godsqueue.FromStack[int](arraystack.New()):                      true,
		godsqueue.FromQueue[int](circularbuffer.New(1)):                 false,
		fair.New(queueOneKey, fair.Config{}):                            true,
		fair.NewSerial(queueOneKey, fair.Config{}):                      true,
		fair.New(queueOneKey, limited):                                  false,
		fair.NewSerial(queueOneKey, limited):                            false,
		fair.Over(queueOneKey, fair.Config{}, queueNewFIFO):             false,
		priority.Over(queueZero, queueNewFIFO):                          false,
		weighted.New(fifo.New[int](), queueUnitCost, 1):                 true,
		weighted.New(bounded.New(fifo.New[int](), 1), queueUnitCost, 1): false,
	} {
		assert.Equal(t, want, q.Unbounded(), "%T", q)
	}
}

func TestQueueConstructorsNameABadArgument(t *testing.T) {
	for _, c := range []struct {
		message string
		call    func()
	}{
		{"priority: priority function is nil", func() { priority.New[int](nil) }},
		{"priority: cmp function is nil", func() { priority.NewFunc[int](nil) }},
		{"bounded: inner is nil", func() { bounded.New[int](nil, 1) }},
		{"bounded: inner is nil", func() { bounded.New((*fifo.Queue[int])(nil), 1) }},
		{"bounded: capacity is negative (-1)", func() { bounded.New(fifo.New[int](), -1) }},
		{"fair: key function is nil", func() { fair.New[int](nil, fair.Config{}) }},
		{"fair: key function is nil", func() { fair.NewSerial[int](nil, fair.Config{}) }},
		{"fair: inner function is nil", func() { fair.Over(queueOneKey, fair.Config{}, nil) }},
		{`fair: inner returned nil for key ""`, func() {
			fair.Over(queueOneKey, fair.Config{}, func(string) queue.Queue[int] { return nil }).Push(1)
		}},
		{"priority: priority function is nil", func() { priority.Over(nil, queueNewFIFO[int]) }},
		{"priority: inner function is nil", func() { priority.Over(queueZero, nil) }},
		{"priority: inner returned a queue that is not empty for priority -2", func() {
			same := fifo.New[int]()
			queuePushAll(priority.Over(queueNegate, func(int) queue.Queue[int] { return same }), []int{1, 2})
		}},
		{"weighted: inner is nil", func() { weighted.New(nil, queueUnitCost, 1) }},
		{"weighted: cost function is nil", func() { weighted.New(fifo.New[int](), nil, 1) }},
		{"weighted: budget is not positive (0)", func() { weighted.New(fifo.New[int](), queueUnitCost, 0) }},
		{"adaptive: Config.Target is negative (-1ns)", func() { adaptive.New[int](adaptive.Config{Target: -1}) }},
		{"adaptive: Config.Interval is negative (-1ns)", func() { adaptive.New[int](adaptive.Config{Interval: -1}) }},
		{"godsqueue: queue q is nil", func() { godsqueue.FromQueue[int](nil) }},
		{"godsqueue: queue q is nil", func() { godsqueue.FromQueue[int]((*arrayqueue.Queue)(nil)) }},
		{"godsqueue: stack s is nil", func() { godsqueue.FromStack[int](nil) }},
		{"godsqueue: stack s is nil", func() { godsqueue.FromStack[int]((*arraystack.Stack)(nil)) }},
	} {
		assert.PanicsWithValue(t, c.message, c.call)
	}
}
