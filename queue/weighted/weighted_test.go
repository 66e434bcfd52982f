package weighted_test

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/queue/fair"
	"github.com/sluice/sluice/queue/fifo"
	"github.com/sluice/sluice/queue/priority"
	"github.com/sluice/sluice/queue/weighted"
)

// Each item is its own cost.
func itself(cost int64) int64 { return cost }

func filled(inner queue.Queue[int64], budget int64, items ...int64) *weighted.Queue[int64] {
	q := weighted.New(inner, itself, budget)
	for _, item := range items {
		q.Push(item)
	}
	return q
}

func popAll(q queue.Queue[int64]) (items []int64) {
	for item, ok := q.Pop(); ok; item, ok = q.Pop() {
		items = append(items, item)
	}
	return items
}

func TestWhatRunsTogether(t *testing.T) {
	const huge = math.MaxInt64
	for name, c := range map[string]struct {
		budget int64
		rounds [][]int64
	}{
		"up to the budget":           {10, [][]int64{{4, 6, 0}, {1, 8}, {2}}},
		"above the budget is alone":  {10, [][]int64{{0}, {11}, {0, 1}}},
		"negative costs buy nothing": {10, [][]int64{{math.MinInt64, -5, 10}, {1}}},
		"sums do not overflow":       {huge, [][]int64{{huge}, {huge - 1, 1}, {huge, 0}}},
	} {
		q := filled(fifo.New[int64](), c.budget)
		for _, round := range c.rounds {
			for _, item := range round {
				q.Push(item)
			}
		}
		for _, round := range c.rounds {
			assert.Equal(t, round, popAll(q), name)
			for _, item := range round {
				q.Finish(item)
			}
		}
	}
}

func TestNothingPassesAHeavyItem(t *testing.T) {
	lightest := func(cost int64) int { return -int(cost) }
	for name, inner := range map[string]queue.Queue[int64]{
		"New":  priority.New(lightest),
		"Over": priority.Over(lightest, func(int) queue.Queue[int64] { return fifo.New[int64]() }),
	} {
		q := filled(inner, 10, 5, 9)
		assert.Equal(t, []int64{5}, popAll(q), name)
		assert.False(t, q.Start(1), name)
		q.Push(1)
		assert.Empty(t, popAll(q), name)
		q.Finish(5)
		assert.Equal(t, []int64{9, 1}, popAll(q), name)
	}
}

func TestStartLeavesRoomForTheNextItem(t *testing.T) {
	q := filled(fifo.New[int64](), 10, 8)
	assert.False(t, q.Start(3))
	assert.True(t, q.Start(2))
	assert.Equal(t, []int64{8}, popAll(q))
}

func TestCancelledHeavyItemBlocksNothing(t *testing.T) {
	q, cancelled := filled(fifo.New[int64](), 10), int64(0)
	q.Attach(func(item int64) bool { return item == cancelled })
	for _, item := range []int64{5, 9, 1} {
		q.Push(item)
	}
	assert.Equal(t, []int64{5}, popAll(q))
	cancelled = 9
	assert.Equal(t, []int64{1}, popAll(q))
	assert.Zero(t, q.Len())
}

func TestCancelledHeavyItemBlocksNothingInsideAnotherQueue(t *testing.T) {
	q := priority.Over(func(int64) int { return 0 }, func(int) queue.Queue[int64] { return filled(fifo.New[int64](), 10) })
	var cancelled int64
	q.Attach(func(item int64) bool { return item == cancelled })
	for _, item := range []int64{5, 9, 1, 8, 2} {
		q.Push(item)
	}
	assert.Equal(t, []int64{5}, popAll(q))
	cancelled = 9
	assert.Equal(t, []int64{1}, popAll(q))
	q.RemoveFunc(func(item int64) bool { return item == 8 })
	assert.Equal(t, []int64{2}, popAll(q))
}

// A tally is a bare Finisher that notes what has finished.
type tally struct {
	*fifo.Queue[int64]
	finished []int64
}

func (q *tally) Finish(item int64) { q.finished = append(q.finished, item) }

func TestInnerFinisherHearsOfARemovedItemThatItHadPopped(t *testing.T) {
	inner := &tally{Queue: fifo.New[int64]()}
	q := filled(inner, 10, 5, 9, 1)
	popAll(q)
	q.RemoveFunc(func(int64) bool { return true })
	assert.Equal(t, []int64{9}, inner.finished)
}

func TestItemThatWaitsForTheBudgetCanBeEvicted(t *testing.T) {
	q := filled(fifo.New[int64](), 10, 5, 9)
	popAll(q)
	victim, _ := q.Evict(1)
	assert.EqualValues(t, 9, victim)
	assert.Zero(t, q.Len())
}

func TestRateCountsFromTheStartAndNotFromTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limits := fair.Config{Limits: func(string) fair.Limits { return fair.Limits{Rate: 1} }}
		q := filled(fair.New(func(int64) string { return "" }, limits), 10, 5, 9, 1)
		popAll(q)
		time.Sleep(time.Second)
		assert.Empty(t, popAll(q))
		time.Sleep(time.Minute)
		q.Finish(5)
		assert.Equal(t, []int64{9}, popAll(q))
	})
}

func TestFinishWithoutPopPanics(t *testing.T) {
	assert.PanicsWithValue(t, "weighted: Finish with no unfinished item", func() { filled(fifo.New[int64](), 1).Finish(1) })
}
