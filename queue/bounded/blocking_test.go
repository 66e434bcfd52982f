package bounded_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/emirpasic/gods/queues/linkedlistqueue"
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
)

type blocking = bounded.Blocking[int]

func sameKey(int) string { return "" }

// inners are strategies that keep ascending numbers in order.
var inners = map[string]func() queue.Queue[int]{
	"fifo":     func() queue.Queue[int] { return fifo.New[int]() },
	"priority": func() queue.Queue[int] { return priority.New(func(int) int { return 0 }) },
	"fair":     func() queue.Queue[int] { return fair.New(sameKey, fair.Config{}) },
	"serial":   func() queue.Queue[int] { return fair.NewSerial(sameKey, fair.Config{}) },
	"adaptive": func() queue.Queue[int] { return adaptive.New[int](adaptive.Config{Target: time.Hour}) },
	"gods":     func() queue.Queue[int] { return godsqueue.FromQueue[int](linkedlistqueue.New()) },
}

// eachBlocking runs test in a bubble on every inner queue, at several capacities.
func eachBlocking(t *testing.T, test func(t *testing.T, q *blocking, capacity int)) {
	for name, inner := range inners {
		for _, capacity := range []int{0, 1, 5} {
			run := func(name string, newQueue func() *blocking) {
				t.Run(fmt.Sprint(name, "/", capacity), func(t *testing.T) {
					synctest.Test(t, func(t *testing.T) {
						q := newQueue()
						defer q.Close()
						test(t, q, capacity)
					})
				})
			}
			run(name, func() *blocking { return bounded.NewBlocking(inner(), capacity) })
			run("self-bounded "+name, func() *blocking { return bounded.NewBlocking(bounded.New(inner(), capacity), 100) })
		}
	}
}

// An answer is what a call returned.
type answer struct {
	item int
	err  error
}

var stillBlocked = answer{err: errors.New("the call has not returned")}

// inBackground makes a call that may block, and returns a way to ask after it.
func inBackground(call func() (int, error)) func() answer {
	var got atomic.Pointer[answer]
	got.Store(&stillBlocked)
	go func() {
		item, err := call()
		got.Store(&answer{item, err})
	}()
	synctest.Wait()
	return func() answer {
		synctest.Wait()
		return *got.Load()
	}
}

func goPut(ctx context.Context, q *blocking, item int) func() answer {
	return inBackground(func() (int, error) { return 0, q.Put(ctx, item) })
}

func goTake(ctx context.Context, q *blocking) func() answer {
	return inBackground(func() (int, error) { return q.Take(ctx) })
}

// putRange puts 0 to n-1.
func putRange(t *testing.T, q *blocking, n int) {
	for item := range n {
		require.NoError(t, q.Put(t.Context(), item))
	}
}

func assertTakes(t *testing.T, q *blocking, items ...int) {
	t.Helper()
	for _, item := range items {
		require.Equal(t, answer{item: item}, goTake(t.Context(), q)())
	}
}

func TestBlockingFollowsTheInnerOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := bounded.NewBlocking(lifo.New[int](), 3)
		putRange(t, q, 3)
		goPut(t.Context(), q, 3)
		assertTakes(t, q, 2, 3, 1, 0)
	})
}

func TestBlockedPuttersAreServedInOrder(t *testing.T) {
	eachBlocking(t, func(t *testing.T, q *blocking, capacity int) {
		const n = 12
		var puts []func() answer
		for item := range n {
			puts = append(puts, goPut(context.Background(), q, item))
		}
		for taken := range n {
			assert.Equal(t, min(capacity, n-taken), q.Len())
			for item, put := range puts {
				assert.Equal(t, item >= taken+capacity, put() == stillBlocked, "Put(%d) after %d were taken", item, taken)
			}
			assertTakes(t, q, taken)
		}
	})
}

func TestBlockedTakersAreServedInOrder(t *testing.T) {
	eachBlocking(t, func(t *testing.T, q *blocking, _ int) {
		var takes []func() answer
		for range 200 {
			takes = append(takes, goTake(context.Background(), q))
		}
		putRange(t, q, len(takes))
		assert.Zero(t, q.Len())
		for item, take := range takes {
			assert.Equal(t, answer{item: item}, take())
		}
	})
}

func TestBlockingCallThatGivesUpChangesNothing(t *testing.T) {
	eachBlocking(t, func(t *testing.T, q *blocking, capacity int) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		leaver, stayer := goTake(ctx, q), goTake(t.Context(), q)
		time.Sleep(time.Second)
		assert.Equal(t, answer{err: context.DeadlineExceeded}, leaver())
		require.NoError(t, q.Put(t.Context(), 7))
		assert.Equal(t, answer{item: 7}, stayer())

		putRange(t, q, capacity)
		ctx, cancel = context.WithCancel(t.Context())
		leaver, stayer = goPut(ctx, q, -1), goPut(t.Context(), q, capacity)
		cancel()
		assert.Equal(t, answer{err: context.Canceled}, leaver())
		assert.Equal(t, stillBlocked, stayer())
		for item := range capacity + 1 {
			assertTakes(t, q, item)
		}
		assert.Equal(t, stillBlocked, goTake(t.Context(), q)())
	})
}

func TestBlockingCallThatNeedNotWaitIgnoresItsContext(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	q := bounded.NewBlocking(fifo.New[int](), 1)
	assert.NoError(t, q.Put(ended, 1))
	assert.ErrorIs(t, q.Put(ended, 2), context.Canceled)
	item, err := q.Take(ended)
	assert.Equal(t, answer{item: 1}, answer{item, err})
	item, err = q.Take(ended)
	assert.Equal(t, answer{err: context.Canceled}, answer{item, err})
}

func TestBlockingLosesAndRepeatsNothingWhenCancellationRaces(t *testing.T) {
	eachBlocking(t, func(t *testing.T, q *blocking, _ int) {
		const pairs, rounds = 3, 100
		var put, taken [pairs * rounds]atomic.Int32
		for round := range rounds {
			ctx, cancel := context.WithCancel(t.Context())
			var calls sync.WaitGroup
			for pair := range pairs {
				calls.Go(func() {
					if item := round*pairs + pair; q.Put(ctx, item) == nil {
						put[item].Add(1)
					}
				})
				calls.Go(func() {
					if item, err := q.Take(ctx); err == nil {
						taken[item].Add(1)
					}
				})
				if pair == round%pairs {
					calls.Go(cancel)
				}
			}
			calls.Wait()
			cancel()
		}
		q.Close()
		for item, err := q.Take(t.Context()); err == nil; item, err = q.Take(t.Context()) {
			taken[item].Add(1)
		}
		for item := range put {
			require.Equal(t, put[item].Load(), taken[item].Load(), "item %d", item)
		}
	})
}

func TestBlockingKeepsEachProducersOrder(t *testing.T) {
	eachBlocking(t, func(t *testing.T, q *blocking, _ int) {
		const producers, each = 4, 300
		for producer := range producers {
			go func() {
				for i := range each {
					assert.NoError(t, q.Put(t.Context(), i*producers+producer))
				}
			}()
		}
		var next [producers]int
		for range producers * each {
			item, err := q.Take(t.Context())
			require.NoError(t, err)
			require.Equal(t, next[item%producers], item/producers)
			next[item%producers]++
		}
	})
}

func TestCloseFailsPuttersAndLetsTakersDrain(t *testing.T) {
	eachBlocking(t, func(t *testing.T, q *blocking, capacity int) {
		putRange(t, q, capacity)
		blocked := goPut(t.Context(), q, -1)
		q.Close()
		q.Close()
		assert.Equal(t, answer{err: bounded.ErrClosed}, blocked())
		for item := range capacity {
			assertTakes(t, q, item)
		}
		assert.ErrorIs(t, q.Put(t.Context(), -1), bounded.ErrClosed)
		assert.Equal(t, answer{err: bounded.ErrClosed}, goTake(t.Context(), q)())
	})
}

func TestCloseReleasesBlockedTakers(t *testing.T) {
	eachBlocking(t, func(t *testing.T, q *blocking, _ int) {
		first, second := goTake(t.Context(), q), goTake(context.Background(), q)
		q.Close()
		assert.Equal(t, answer{err: bounded.ErrClosed}, first())
		assert.Equal(t, answer{err: bounded.ErrClosed}, second())
	})
}

// A budgetQueue refuses an item that would take the sum of its items above 10.
type budgetQueue struct {
	queue.Queue[int]
	sum int
}

func (q *budgetQueue) Push(item int) bool {
	if q.sum+item > 10 {
		return false
	}
	q.sum += item
	return q.Queue.Push(item)
}

func (q *budgetQueue) Pop() (int, bool) {
	item, ok := q.Queue.Pop()
	q.sum -= item
	return item, ok
}

func TestSmallItemWaitsBehindALargeOneUntilThatLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := bounded.NewBlocking[int](&budgetQueue{Queue: fifo.New[int]()}, 100)
		require.NoError(t, q.Put(t.Context(), 6))
		ctx, cancel := context.WithCancel(t.Context())
		goPut(ctx, q, 9)
		small := goPut(t.Context(), q, 1)
		assert.Equal(t, stillBlocked, small())
		cancel()
		assert.Equal(t, answer{}, small())
		assertTakes(t, q, 6, 1)
	})
}

func TestOneTakeAdmitsAllThatFit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := bounded.NewBlocking[int](&budgetQueue{Queue: fifo.New[int]()}, 100)
		for _, item := range []int{10, 2, 3, 4, 50} {
			goPut(t.Context(), q, item)
		}
		assertTakes(t, q, 10)
		assert.Equal(t, 3, q.Len())
		assertTakes(t, q, 2, 3, 4, 50) // the last never fits, and is handed over
	})
}

func TestBlockingShedsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := bounded.NewBlocking(adaptive.New[int](adaptive.Config{}), 3)
		putRange(t, q, 3)
		time.Sleep(time.Minute)
		assertTakes(t, q, 2, 1, 0)
	})
}

func TestBlockingKeepsNoItemThatHasLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := bounded.NewBlocking(fifo.New[*[64]byte](), 0)
		item := new([64]byte)
		gone := weak.Make(item)
		go func(item *[64]byte) { assert.NoError(t, q.Put(t.Context(), item)) }(item)
		synctest.Wait()
		_, err := q.Take(t.Context())
		require.NoError(t, err)
		synctest.Wait()
		runtime.GC()
		assert.Nil(t, gone.Value())
		assert.Zero(t, q.Len())
	})
}

func TestBlockingNamesBadInput(t *testing.T) {
	assert.PanicsWithValue(t, "bounded: inner is nil", func() { bounded.NewBlocking[int](nil, 1) })
	assert.PanicsWithValue(t, "bounded: capacity is negative (-1)", func() { bounded.NewBlocking(fifo.New[int](), -1) })

	var nilContext context.Context
	q := bounded.NewBlocking(fifo.New[int](), 2)
	putRange(t, q, 1)
	assert.ErrorContains(t, q.Put(nilContext, 1), "context is nil")
	_, err := q.Take(nilContext)
	assert.ErrorContains(t, err, "context is nil")
	assert.Equal(t, 1, q.Len())
}
