package pool_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue/adaptive"
	"github.com/sluice/sluice/queue/bounded"
	"github.com/sluice/sluice/queue/fair"
	"github.com/sluice/sluice/queue/fifo"
	"github.com/sluice/sluice/queue/lifo"
	"github.com/sluice/sluice/queue/priority"
	"github.com/sluice/sluice/queue/weighted"
)

// unwrapped returns the strategy's queue without a bound.
func (s setup) unwrapped() taskQueue {
	q := s.newQueue(math.MaxInt)
	if wrapper, ok := q.(*bounded.Queue[pool.Task]); ok {
		return wrapper.Unwrap()
	}
	return q
}

func TestCapacityBoundsAnyQueue(t *testing.T) {
	strategies.under(policy.Block, policy.Reject).run(t, func(t *testing.T, s setup) {
		r := start(t, pool.Config{MaxWorkers: 1, Queue: s.unwrapped(), Capacity: 7, Overflow: s.overflow})
		r.capacity = 7
		r.saturate()
		assertNotRun(t, r.TrySubmit(bg, r.forbidden), pool.ErrFull)
		r.settlesAt(load{running: 1, queued: 7})
	})
}

func TestCapacityZeroLeavesAChosenQueueUnbounded(t *testing.T) {
	strategies.with(sized).run(t, func(t *testing.T, s setup) {
		r := start(t, pool.Config{MaxWorkers: 1, Queue: s.unwrapped()})
		r.capacity = defaultCapacity + 1
		r.saturate()
		r.settlesAt(load{running: 1, queued: r.capacity})
	})
}

func TestSmallerOfCapacityAndTheQueuesBoundApplies(t *testing.T) {
	for _, c := range [][2]int{{2, 5}, {5, 2}} {
		inBubble(t, fmt.Sprint(c), func(t *testing.T) {
			r := start(t, pool.Config{MaxWorkers: 1, Capacity: c[0], Queue: boundedFIFO(c[1])})
			r.capacity = 2
			r.saturate()
			assertNotRun(t, r.TrySubmit(bg, r.forbidden), pool.ErrFull)
		})
	}
}

func TestQueueBelongsToOneOpenPool(t *testing.T) {
	strategies.with(sized).run(t, func(t *testing.T, s setup) {
		cfg := pool.Config{Queue: s.newQueue(5)}
		first := start(t, cfg)
		for _, q := range []taskQueue{cfg.Queue, bounded.New(cfg.Queue, 3), reserve{cfg.Queue, 1}} {
			_, err := pool.New(pool.Config{Queue: q})
			assert.ErrorContains(t, err, "Config.Queue belongs to another pool")
		}
		require.NoError(t, first.Do(bg, nop))
		require.NoError(t, first.Close())
		second := start(t, cfg)
		second.Pause()
		second.submitMany(3, nop)
		second.Resume()
		second.drain()
		assert.Equal(t, tally{succeeded: 3}, second.tally())
	})
}

func TestNewRefusesAPolicyThatCouldNeverApply(t *testing.T) {
	cost := func(pool.Task) int64 { return 1 }
	for name, newQueue := range map[string]func() taskQueue{
		"fifo":     func() taskQueue { return fifo.New[pool.Task]() },
		"lifo":     func() taskQueue { return lifo.New[pool.Task]() },
		"priority": func() taskQueue { return priority.New(pool.Task.Priority) },
		"by func":  func() taskQueue { return priority.NewFunc(func(_, _ pool.Task) int { return 0 }) },
		"adaptive": func() taskQueue { return adaptive.New[pool.Task](adaptive.Config{}) },
		"fair":     func() taskQueue { return fair.New(pool.Task.Key, fair.Config{}) },
		"serial":   func() taskQueue { return fair.NewSerial(pool.Task.Key, fair.Config{}) },
		"weighted": func() taskQueue { return weighted.New(newFIFO(""), cost, 1) },
	} {
		t.Run(name, func(t *testing.T) {
			for _, overflow := range []policy.Policy{policy.Reject, policy.CallerRuns, policy.Func(policy.Reject.Decide)} {
				_, err := pool.New(pool.Config{Queue: newQueue(), Overflow: overflow})
				assert.ErrorContains(t, err, "Config.Overflow could never apply")
				start(t, pool.Config{Queue: newQueue(), Overflow: overflow, Capacity: 1})
			}
			start(t, pool.Config{Queue: newQueue(), Overflow: policy.Block})
		})
	}
}

func TestNewAllowsAnyPolicyOnAQueueThatMayRefuse(t *testing.T) {
	for _, q := range []taskQueue{nil, new(minimalQueue), reserve{newFIFO(""), 1}, fair.New(pool.Task.Key, roomy)} {
		assert.NoError(t, start(t, pool.Config{Queue: q, Overflow: policy.Reject}).Do(bg, nop))
	}
}

// A reserve takes only urgent tasks once it holds from tasks, like the manual's.
type reserve struct {
	taskQueue
	from int
}

func (r reserve) Push(task pool.Task) bool {
	return (task.Priority() > 0 || r.Len() < r.from) && r.taskQueue.Push(task)
}

func (r reserve) Unwrap() taskQueue { return r.taskQueue }

func TestOneSubmitEvictsAtMostOneTask(t *testing.T) {
	policyCalls.runOn(t, strategies.with(sized).under(policy.Evict), func(t *testing.T, c call, s setup) {
		r := start(t, pool.Config{MaxWorkers: 1, Queue: reserve{s.newQueue(100), 2}, Overflow: policy.Evict})
		r.occupy()
		for range 50 {
			r.submit(nop, pool.Priority(1))
		}
		r.spawnCall(c, bg, nop)
		assert.LessOrEqual(t, r.tally().dropped, 1)
		assert.GreaterOrEqual(t, r.Stats().Queued, 49)
	})
}

func TestNewcomerThatOutranksTheBlockedIsOfferedToTheQueue(t *testing.T) {
	strategies.with(sized).run(t, func(t *testing.T, s setup) {
		r := start(t, pool.Config{MaxWorkers: 1, Queue: reserve{s.newQueue(100), 2}})
		r.capacity = 2
		r.saturate()
		plain := r.spawnSubmit(bg, nop)
		assert.NoError(t, r.TrySubmit(bg, nop, pool.Priority(1)))
		r.settlesAt(load{running: 1, queued: 3, blocked: 1})
		r.finish()
		assert.NoError(t, plain.result())
	})
}
