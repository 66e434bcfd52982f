package pool_test

import (
	"math"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue/priority"
)

func TestTiesKeepTheirOrder(t *testing.T) {
	for _, rank := range []int{-3, 0, 3} {
		t.Run(strconv.Itoa(rank), func(t *testing.T) {
			everySetup.run(t, func(t *testing.T, s setup) {
				r := s.start(t, 1, 100)
				r.occupy()
				for id := range 100 {
					r.submit(r.mark(id), pool.Priority(rank))
				}
				r.finish()
				assert.Equal(t, s.inOrder(upTo(100)), r.ran.all())
			})
		})
	}
}

func TestNoCallHidesThePriority(t *testing.T) {
	strategies.with(ranks).under(actions...).run(t, func(t *testing.T, s setup) {
		const low, middle, high = 1, 2, 3
		r := s.start(t, 1, 10)
		r.occupy()
		r.submit(r.mark(low), pool.Priority(low))
		async(bg, r.Pool, r.mark(high), pool.Priority(high))
		require.NoError(t, r.Group(bg).Go(bg, r.mark(middle), pool.Priority(middle)))
		r.finish()
		assert.Equal(t, []int{high, middle, low}, r.ran.all())
	})
}

func TestOneWorkerFollowsTheQueueWhicheverCallSubmits(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 30)
		r.occupy()
		for id := range 30 {
			r.spawnCall(everyCall[id%len(everyCall)], bg, r.mark(id))
		}
		r.finish()
		assert.Equal(t, s.inOrder(upTo(30)), r.ran.all())
	})
}

func TestExtremePrioritiesKeepTheirRank(t *testing.T) {
	strategies.with(ranks).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 10)
		r.occupy()
		for _, rank := range []int{0, math.MinInt, 1, math.MaxInt, -1} {
			r.submit(r.mark(rank), pool.Priority(rank))
		}
		r.finish()
		assert.Equal(t, []int{math.MaxInt, 1, 0, -1, math.MinInt}, r.ran.all())
	})
}

func TestFairQueueSeesKeys(t *testing.T) {
	strategies.named("fair").run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 10)
		r.occupy()
		for id, key := range []string{"a", "a", "a", "b", "c", "b"} {
			r.spawnCall(everyCall[id], bg, r.mark(id), pool.Key(key))
		}
		r.finish()
		assert.Equal(t, []int{0, 3, 4, 1, 5, 2}, r.ran.all())
	})
}

func TestQueueCanOrderByStartBy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		earliest := func(a, b pool.Task) int { return a.StartBy().Compare(b.StartBy()) }
		r := start(t, pool.Config{MaxWorkers: 1, Queue: priority.NewFunc(earliest)})
		r.occupy()
		for _, hours := range []int{3, 1, 2} {
			r.submit(r.mark(hours), pool.StartBy(time.Now().Add(time.Duration(hours)*time.Hour)))
		}
		r.finish()
		assert.Equal(t, []int{1, 2, 3}, r.ran.all())
	})
}
