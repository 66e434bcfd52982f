package property_test

import (
	"cmp"
	"runtime"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/queue/adaptive"
	"github.com/sluice/sluice/queue/bounded"
	"github.com/sluice/sluice/queue/fair"
	"github.com/sluice/sluice/queue/fifo"
	"github.com/sluice/sluice/queue/lifo"
	"github.com/sluice/sluice/queue/priority"
)

func queueLiveBytes() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// Each of these takes all items but one out of a queue. The one that stays keeps
// a queue from passing by starting afresh whenever it is empty.

func queueEmptyByPop(q queue.Queue[int]) {
	finisher, _ := queue.As[queue.Finisher[int]](q)
	for range q.Len() - 1 {
		if item, _ := q.Pop(); finisher != nil {
			finisher.Finish(item)
		}
	}
}

func queueEmptyByEvict(q queue.Queue[int]) {
	for range q.Len() - 1 {
		q.(queue.Evicter[int]).Evict(-1)
	}
}

func queueEmptyByRemove(q queue.Queue[int]) {
	q.(queue.Remover[int]).RemoveFunc(func(n int) bool { return n > 0 })
}

// With a million keys, a cost that grew with their number would also keep this
// test from ever finishing.
func TestQueuePeakMemoryIsKept(t *testing.T) {
	const burst = 1_000_000
	for name, c := range map[string]struct {
		queue queue.Queue[int]
		empty func(queue.Queue[int])
	}{
		"bounded fifo":        {bounded.New(fifo.New[int](), burst), queueEmptyByPop},
		"lifo":                {lifo.New[int](), queueEmptyByPop},
		"16 priorities":       {priority.New(func(n int) int { return n % 16 }), queueEmptyByPop},
		"distinct priorities": {priority.New(queueNegate), queueEmptyByEvict},
		"priority func":       {priority.NewFunc(cmp.Compare[int]), queueEmptyByRemove},
		"adaptive":            {adaptive.New[int](queuePatient), queueEmptyByPop},
		"fair, one key":       {fair.New(queueOneKey, fair.Config{}), queueEmptyByRemove},
		"fair, all keys":      {fair.New(strconv.Itoa, fair.Config{}), queueEmptyByEvict},
		"serial, all keys":    {fair.NewSerial(strconv.Itoa, fair.Config{}), queueEmptyByPop},
	} {
		t.Run(name, func(t *testing.T) {
			before := queueLiveBytes()
			for n := range burst {
				c.queue.Push(n)
			}
			assert.Equal(t, burst, c.queue.Len())
			c.empty(c.queue)
			assert.Less(t, queueLiveBytes()-before, int64(1<<20))
			assert.Equal(t, 1, c.queue.Len())
		})
	}
}

func TestQueueKeysThatHaveGoneLeaveNothing(t *testing.T) {
	const keys = 30_000
	rated := fair.Config{Limits: func(string) fair.Limits { return fair.Limits{Running: 1, Rate: 1} }}
	newRated := func() queueScheduler[int] { return fair.New(strconv.Itoa, rated) }
	for name, q := range map[string]queueScheduler[int]{
		"no limits":  fair.New(strconv.Itoa, fair.Config{}),
		"a rate":     newRated(),
		"inner keys": fair.Over(strconv.Itoa, fair.Config{}, func(string) queue.Queue[int] { return newRated() }),
		"priorities": priority.Over(queueNegate, func(int) queue.Queue[int] { return adaptive.New[int](queuePatient) }),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				before := queueLiveBytes()
				q.Attach(func(n int) bool { return n%5 == 0 })
				queuePushAll(q, queueRange(0, keys))
				for n := keys; n < 2*keys; n++ {
					q.Terms(n)
				}
				for _, n := range queueDrain(q) {
					q.Finish(n)
				}
				time.Sleep(time.Second)
				q.Pop()
				assert.Less(t, queueLiveBytes()-before, int64(512<<10))
				assert.Zero(t, q.Len())
			})
		})
	}
}
