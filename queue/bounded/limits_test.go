package bounded_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/queue/bounded"
	"github.com/sluice/sluice/queue/fair"
	"github.com/sluice/sluice/queue/fifo"
	"github.com/sluice/sluice/queue/priority"
	"github.com/sluice/sluice/queue/weighted"
)

// tens makes 10 to 19 the items of one key, 20 to 29 of another, and so on.
func tens(item int) string { return strconv.Itoa(item / 10) }

// eachLimited runs test in a bubble, on queues in which the items 10 to 19 have limits.
func eachLimited(t *testing.T, limits fair.Limits, capacities []int, test func(t *testing.T, q *blocking)) {
	config := fair.Config{Limits: func(key string) fair.Limits { return map[string]fair.Limits{"1": limits}[key] }}
	newFair := func(int) queue.Queue[int] { return fair.New(tens, config) }
	for name, inner := range map[string]func() queue.Queue[int]{
		"fair":     func() queue.Queue[int] { return newFair(0) },
		"serial":   func() queue.Queue[int] { return fair.NewSerial(tens, config) },
		"priority": func() queue.Queue[int] { return priority.Over(func(int) int { return 0 }, newFair) },
		"weighted": func() queue.Queue[int] { return weighted.New(newFair(0), func(int) int64 { return 1 }, 1) },
	} {
		for _, capacity := range capacities {
			t.Run(fmt.Sprint(name, "/", capacity), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					q := bounded.NewBlocking(inner(), capacity)
					defer q.Close()
					test(t, q)
				})
			})
		}
	}
}

func TestTakeWaitsForARate(t *testing.T) {
	eachLimited(t, fair.Limits{Rate: 1}, []int{0, 1, 5}, func(t *testing.T, q *blocking) {
		start := time.Now()
		for item := 10; item < 14; item++ {
			goPut(t.Context(), q, item)
		}
		for i := range 4 {
			item, err := q.Take(t.Context())
			require.Equal(t, answer{item: 10 + i}, answer{item, err})
			require.Equal(t, time.Duration(i)*time.Second, time.Since(start))
		}
	})
}

func TestTakeWaitsForTheRateOfAKeyWithNoRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := fair.Config{Limits: func(string) fair.Limits { return fair.Limits{Rate: 1} }}
		noRoom := func(string) queue.Queue[int] { return bounded.New(fifo.New[int](), 0) }
		q := bounded.NewBlocking(fair.Over(tens, config, noRoom), 5)
		goPut(t.Context(), q, 10)
		goPut(t.Context(), q, 11)
		assertTakes(t, q, 10)
		take := goTake(t.Context(), q)
		assert.Equal(t, stillBlocked, take())
		time.Sleep(time.Second)
		assert.Equal(t, answer{item: 11}, take())
	})
}

func TestPutDoesNotPassARateToABlockedTake(t *testing.T) {
	eachLimited(t, fair.Limits{Rate: 1}, []int{0, 5}, func(t *testing.T, q *blocking) {
		first, second, third := goTake(t.Context(), q), goTake(t.Context(), q), goTake(t.Context(), q)
		for _, item := range []int{10, 11, 20} {
			goPut(t.Context(), q, item)
		}
		assert.Equal(t, []answer{{item: 10}, {item: 20}, stillBlocked}, []answer{first(), second(), third()})
		time.Sleep(time.Second)
		assert.Equal(t, answer{item: 11}, third())
	})
}

func TestKeyAtItsBoundHoldsUpNoOther(t *testing.T) {
	eachLimited(t, fair.Limits{Queued: 1, Rate: 1}, []int{5}, func(t *testing.T, q *blocking) {
		require.NoError(t, q.Put(t.Context(), 10))
		ctx, cancel := context.WithCancel(t.Context())
		goPut(t.Context(), q, 11)
		leaver, last := goPut(ctx, q, 12), goPut(t.Context(), q, 13)
		assert.Equal(t, answer{}, goPut(t.Context(), q, 20)())
		assertTakes(t, q, 10, 20)
		cancel()
		assert.Equal(t, []answer{{err: context.Canceled}, stillBlocked}, []answer{leaver(), last()})
		for _, item := range []int{11, 13} {
			time.Sleep(time.Second)
			assertTakes(t, q, item)
		}
	})
}

func TestCloseLetsTakersWaitForStoredItems(t *testing.T) {
	eachLimited(t, fair.Limits{Queued: 1, Rate: 1}, []int{5}, func(t *testing.T, q *blocking) {
		require.NoError(t, q.Put(t.Context(), 10))
		assertTakes(t, q, 10)
		require.NoError(t, q.Put(t.Context(), 11))
		put, first, second := goPut(t.Context(), q, 12), goTake(t.Context(), q), goTake(t.Context(), q)
		q.Close()
		assert.Equal(t, []answer{{err: bounded.ErrClosed}, stillBlocked}, []answer{put(), first()})
		time.Sleep(time.Second)
		assert.Equal(t, []answer{{item: 11}, {err: bounded.ErrClosed}}, []answer{first(), second()})
	})
}

var errUnlucky = errors.New("unlucky item")

func unlucky(item int) int {
	if item == 13 {
		panic(errUnlucky)
	}
	return 0
}

func TestTakeSurvivesAPanicOverABlockedPut(t *testing.T) {
	for name, inner := range map[string]queue.Queue[int]{
		"priority": priority.New(unlucky),
		"fair":     fair.New(func(item int) string { return tens(unlucky(item)) }, fair.Config{}),
		"inside":   fair.Over(tens, fair.Config{}, func(string) queue.Queue[int] { return priority.New(unlucky) }),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				q := bounded.NewBlocking(inner, 1)
				require.NoError(t, q.Put(t.Context(), 1))
				bad, good := goPut(t.Context(), q, 13), goPut(t.Context(), q, 2)
				assertTakes(t, q, 1)
				assert.ErrorIs(t, bad().err, errUnlucky)
				assert.Equal(t, answer{}, good())
				assertTakes(t, q, 2)
			})
		})
	}
}

func TestBlockedTakeHearsOfAPanicInPop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := bounded.NewBlocking(weighted.New(fifo.New[int](), func(item int) int64 { return int64(unlucky(item)) }, 1), 1)
		take := goTake(t.Context(), q)
		require.NoError(t, q.Put(t.Context(), 13))
		assert.ErrorIs(t, take().err, errUnlucky)
	})
}
