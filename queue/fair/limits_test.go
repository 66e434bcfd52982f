package fair_test

import (
	"math"
	"path"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"golang.org/x/time/rate"

	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/queue/adaptive"
	"github.com/sluice/sluice/queue/bounded"
	"github.com/sluice/sluice/queue/fair"
	"github.com/sluice/sluice/queue/fifo"
	"github.com/sluice/sluice/queue/priority"
)

func limited(limits fair.Limits) fair.Config {
	return fair.Config{Limits: func(string) fair.Limits { return limits }}
}

func pushAll(q queue.Queue[string], jobs string) {
	for job := range strings.FieldsSeq(jobs) {
		q.Push(job)
	}
}

// all lists what next returns until it fails.
func all(next func() (string, bool)) string {
	var jobs []string
	for job, ok := next(); ok; job, ok = next() {
		jobs = append(jobs, job)
	}
	return strings.Join(jobs, " ")
}

func isCancelled(job string) bool { return strings.HasSuffix(job, "x") }

func TestQuickKeyKeepsHalfTheWorkers(t *testing.T) {
	q := fair.New(path.Dir, fair.Config{})
	q.Attach(isCancelled)
	pushAll(q, strings.Repeat("slow/ quick/ ", 50))
	for range 8 {
		q.Pop()
	}
	for range 40 {
		q.Finish("quick/")
		job, _ := q.Pop()
		assert.Equal(t, "quick/", job)
	}
}

func TestCancelledItemsUseNoTurn(t *testing.T) {
	q := fair.New(path.Dir, fair.Config{})
	q.Attach(isCancelled)
	pushAll(q, "a/1 a/2 a/3 "+strings.Repeat("b/x ", 400)+"b/1")
	assert.Equal(t, "a/1 b/1 a/2 a/3", all(q.Pop))
}

func TestRefusedPushCountsTheItemThatItDiscarded(t *testing.T) {
	q := fair.NewSerial(path.Dir, limited(fair.Limits{Queued: 1}))
	q.Attach(isCancelled)
	q.Start("a/1")
	q.Push("a/x")
	q.Requeue("a/1")
	assert.False(t, q.Push("a/2"))
	assert.Equal(t, 1, q.Len())
}

func TestLimitsThatSetNoLimit(t *testing.T) {
	for _, limits := range []fair.Limits{
		{},
		{Running: -1, Queued: -1, Rate: -1, Burst: -1},
		{Rate: rate.Inf},
		{Rate: rate.Limit(math.Inf(1))},
		{Rate: rate.Limit(math.NaN())},
		{Running: math.MaxInt, Queued: math.MaxInt, Rate: 1, Burst: math.MaxInt},
	} {
		q := fair.New(path.Dir, limited(limits))
		pushAll(q, "a/1 a/2 a/3")
		assert.Equal(t, "a/1 a/2 a/3", all(q.Pop), "%+v", limits)
	}
}

func TestTinyRateIsDueInTheFarFuture(t *testing.T) {
	q := fair.New(path.Dir, limited(fair.Limits{Rate: math.SmallestNonzeroFloat64}))
	pushAll(q, "a/1 a/2")
	assert.Equal(t, "a/1", all(q.Pop))
	assert.Greater(t, time.Until(q.Due()), 100*365*24*time.Hour)
}

func TestIdleKeyIsRememberedUntilItsRateHasRecovered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		asked := 0
		q := fair.New(path.Dir, fair.Config{Limits: func(string) fair.Limits {
			asked++
			return fair.Limits{Rate: rate.Every(6 * time.Second)}
		}})
		assert.True(t, q.Start("a/1"))
		time.Sleep(6*time.Second - 1)
		assert.False(t, q.Start("a/2"))
		assert.Equal(t, 1, asked)
		time.Sleep(time.Nanosecond)
		assert.True(t, q.Start("a/2"))
		assert.Equal(t, 2, asked)
	})
}

func TestKeyAtItsBoundLosesItsOwnItem(t *testing.T) {
	config := fair.Config{Limits: func(key string) fair.Limits { return map[string]fair.Limits{"b": {Queued: 1}}[key] }}
	plain := fair.New(path.Dir, config)
	pushAll(plain, "a/1 a/2 b/1")
	victim, _ := plain.Evict("b/2")
	assert.Equal(t, "b/1", victim)
	victim, _ = plain.EvictOwn("c/1")
	assert.Empty(t, victim)

	// The newcomer's last letter is its priority, and the lower one has other victims.
	nested := priority.Over(lastByte, func(int) queue.Queue[string] { return fair.New(path.Dir, config) })
	pushAll(nested, "a/0 b/0 b/first1 b/refused1")
	victim, _ = nested.Evict("b/refused1")
	assert.Equal(t, "b/first1", victim)
	pushAll(nested, "a/1 b/1")
	assert.Equal(t, "b/1 b/0", all(func() (string, bool) { return nested.EvictOwn("b/new1") }))
}

func lastByte(job string) int { return int(job[len(job)-1]) }

func TestVictimOfAPriorityOverFairQueues(t *testing.T) {
	q := priority.Over(lastByte, func(int) queue.Queue[string] { return fair.New(path.Dir, fair.Config{}) })
	pushAll(q, "a/1 b/2 b/3 c/3 b/4")
	assert.Equal(t, "b/2 b/3", all(func() (string, bool) { return q.EvictOwn("b/3") }))
	assert.Equal(t, "a/1 c/3", all(func() (string, bool) { return q.Evict("b/3") }))
	assert.Equal(t, "b/4", all(q.Pop))
}

func TestInnerQueuesNameTheVictim(t *testing.T) {
	q := fair.Over(path.Dir, fair.Config{}, func(key string) queue.Queue[string] {
		if key == "a" {
			return priority.New(lastByte)
		}
		return fifo.New[string]()
	})
	pushAll(q, "a/5 a/1 a/6 a/7 b/1 b/2")
	assert.Equal(t, "a/1 b/1 b/2", all(func() (string, bool) { return q.Evict("c/3") }))
}

func TestKeysThatAreHeldBackShedToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := fair.Over(path.Dir, limited(fair.Limits{Running: 1}), func(string) queue.Queue[string] {
			return adaptive.New[string](adaptive.Config{})
		})
		pushAll(q, "a/1 a/2 a/3 b/1 b/2")
		assert.Equal(t, "a/1 b/1", all(q.Pop))
		assert.Empty(t, all(q.Shed))
		time.Sleep(time.Second)
		pushAll(q, "c/1")
		assert.Equal(t, "a/2 a/3 b/2", all(q.Shed))
	})
}

// A picky queue has three methods, and takes an item that ends in 0 only when empty.
type picky struct{ queue.Queue[string] }

func (q picky) Push(job string) bool {
	return (q.Len() == 0 || lastByte(job) != '0') && q.Queue.Push(job)
}

func TestRemoveFuncLosesNothingThatAnInnerQueueWillNotTakeBack(t *testing.T) {
	q := fair.Over(path.Dir, fair.Config{}, func(string) queue.Queue[string] { return picky{priority.New(lastByte)} })
	pushAll(q, "a/0 a/x a/1 a/2")
	q.RemoveFunc(isCancelled)
	assert.Equal(t, "a/2 a/1 a/0", all(q.Pop))
}

type bareFinisher struct{ *fifo.Queue[string] }

func (bareFinisher) Finish(string) {}

func TestTerms(t *testing.T) {
	over := func(inner queue.Queue[string]) queue.Scheduler[string] {
		return fair.Over(path.Dir, fair.Config{}, func(string) queue.Queue[string] { return inner })
	}
	serial := queue.Terms{Limited: true, Capped: true, Ordered: true}
	for name, c := range map[string]struct {
		queue queue.Scheduler[string]
		want  queue.Terms
	}{
		"plain":       {fair.New(path.Dir, fair.Config{}), queue.Terms{}},
		"no limit":    {fair.New(path.Dir, limited(fair.Limits{Queued: -1})), queue.Terms{Limited: true}},
		"limits":      {fair.New(path.Dir, limited(fair.Limits{Running: 1, Queued: 3})), queue.Terms{Limited: true, Capped: true, Queued: 3}},
		"serial":      {fair.NewSerial(path.Dir, fair.Config{}), serial},
		"and a rate":  {fair.NewSerial(path.Dir, limited(fair.Limits{Rate: 1})), queue.Terms{Limited: true, Capped: true, Ordered: true, Timed: true}},
		"over serial": {over(fair.NewSerial(path.Base, fair.Config{})), serial},
		"over bound":  {over(bounded.New(fifo.New[string](), 5)), queue.Terms{Queued: 5}},
		"over bare":   {over(bareFinisher{fifo.New[string]()}), queue.Terms{Limited: true, Capped: true, Shared: true}},
	} {
		assert.Equal(t, c.want, c.queue.Terms("a/1"), name)
	}
}
