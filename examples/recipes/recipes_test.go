package recipes

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/queue/bounded"
	"github.com/sluice/sluice/queue/fifo"
	"github.com/sluice/sluice/queue/priority"
	"github.com/sluice/sluice/queue/queuetest"
)

// A rig is a pool of one worker, which starts nothing until finish.
type rig struct {
	*pool.Pool
	t            *testing.T
	ran, dropped []string
}

func withRig(t *testing.T, config pool.Config, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t}
		config.MaxWorkers = 1
		config.OnError = func(task pool.Task, _ error) { r.dropped = append(r.dropped, task.Key()) }
		var err error
		r.Pool, err = pool.New(config)
		require.NoError(t, err)
		defer r.Abort()
		r.Pause()
		test(t, r)
	})
}

func (r *rig) offer(name string, option pool.Option) error {
	return r.Submit(r.t.Context(), func(context.Context) error {
		r.ran = append(r.ran, name)
		return nil
	}, pool.Key(name), option)
}

func (r *rig) add(name string, option pool.Option) { require.NoError(r.t, r.offer(name, option)) }

// finish runs the tasks, and returns their names in order.
func (r *rig) finish() []string {
	require.NoError(r.t, r.Close())
	return r.ran
}

func TestEarliestDeadlineFirst(t *testing.T) {
	config := pool.Config{Queue: bounded.New(priority.NewFunc(ByDeadline), 1000)}
	withRig(t, config, func(t *testing.T, r *rig) {
		r.add("whenever", pool.Option{})
		r.add("in an hour", pool.StartBy(time.Now().Add(time.Hour)))
		r.add("missed", pool.StartBy(time.Now().Add(time.Second)))
		r.add("in a minute", pool.StartBy(time.Now().Add(time.Minute)))
		time.Sleep(2 * time.Second)
		assert.Equal(t, []string{"in a minute", "in an hour", "whenever"}, r.finish())
		assert.Equal(t, []string{"missed"}, r.dropped)
	})
}

func TestPriorityWithAging(t *testing.T) {
	withRig(t, pool.Config{Queue: priority.NewFunc(ByAge)}, func(t *testing.T, r *rig) {
		r.add("low", Aged(0))
		time.Sleep(2 * time.Second)
		r.add("high, soon after", Aged(3))
		time.Sleep(2 * time.Second)
		r.add("high, too late", Aged(3))
		r.add("not aged", pool.Option{})
		assert.Equal(t, []string{"not aged", "high, soon after", "low", "high, too late"}, r.finish())
	})
}

func TestShortestJobFirst(t *testing.T) {
	config := pool.Config{Queue: bounded.New(priority.NewFunc(ByEstimate), 3), Overflow: policy.Evict}
	withRig(t, config, func(t *testing.T, r *rig) {
		r.add("minute", pool.Value(time.Minute))
		r.add("hour", pool.Value(time.Hour))
		r.add("second", pool.Value(time.Second))
		r.add("unknown", pool.Option{})
		assert.Equal(t, []string{"unknown", "second", "minute"}, r.finish())
		assert.Equal(t, []string{"hour"}, r.dropped)
	})
}

func TestTriage(t *testing.T) {
	config := pool.Config{Queue: bounded.New(priority.New(pool.Task.Priority), 1), Overflow: policy.Func(Triage)}
	withRig(t, config, func(t *testing.T, r *rig) {
		r.add("queued", pool.Priority(0))
		for range 100 {
			go func() { assert.ErrorIs(t, r.offer("blocked", pool.Priority(0)), pool.ErrClosed) }()
			synctest.Wait()
		}
		assert.ErrorIs(t, r.offer("one too many", pool.Priority(0)), pool.ErrFull)
		r.add("urgent", pool.Priority(1))
		assert.Equal(t, []string{"urgent"}, r.finish())
		assert.Equal(t, []string{"queued"}, r.dropped)
	})
}

func TestLottery(t *testing.T) {
	queuetest.Check(t, queuetest.Config[*queuetest.Item]{
		New: func() queue.Queue[*queuetest.Item] { return new(Lottery[*queuetest.Item]) },
	})
}

func TestLotteryInAPool(t *testing.T) {
	config := pool.Config{Queue: bounded.New(new(Lottery[pool.Task]), 1000), Overflow: policy.Evict}
	withRig(t, config, func(t *testing.T, r *rig) {
		for range 1000 {
			r.add("early", pool.Option{})
		}
		r.add("late", pool.Option{})
		assert.Len(t, r.finish(), 1000)
		assert.Equal(t, []string{"early"}, r.dropped)
	})
}

func TestByDeadline(t *testing.T) {
	queuetest.Check(t, queuetest.Config[pool.Task]{
		New: func() queue.Queue[pool.Task] { return priority.NewFunc(ByDeadline) },
		Wrap: func(item *queuetest.Item) pool.Task {
			return pool.NewTask(nil, pool.Value(item), pool.StartBy(item.StartBy))
		},
		Unwrap: func(task pool.Task) *queuetest.Item { return task.Value().(*queuetest.Item) },
		Before: func(a, b *queuetest.Item) bool {
			return !a.StartBy.IsZero() && (b.StartBy.IsZero() || a.StartBy.Before(b.StartBy))
		},
	})
}

func TestReserve(t *testing.T) {
	q := bounded.New(Reserve{Queue: fifo.New[pool.Task](), From: 1}, 2)
	_, removes := queue.As[queue.Remover[pool.Task]](q)
	assert.True(t, removes)
	withRig(t, pool.Config{Queue: q, Overflow: policy.Reject}, func(t *testing.T, r *rig) {
		r.add("plain", pool.Priority(0))
		assert.ErrorIs(t, r.offer("another", pool.Priority(0)), pool.ErrFull)
		r.add("urgent", pool.Priority(1))
		assert.ErrorIs(t, r.offer("another", pool.Priority(1)), pool.ErrFull)
		assert.Equal(t, []string{"plain", "urgent"}, r.finish())
	})
}
