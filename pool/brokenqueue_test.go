package pool_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue/bounded"
	"github.com/sluice/sluice/queue/fifo"
)

// A brittleQueue is a FIFO with every capability but Finish.
type brittleQueue struct{ spyQueue }

func (q brittleQueue) Shed() (task pool.Task, ok bool) {
	q.before("Shed")
	return task, false
}

func (q brittleQueue) Evict(pool.Task) (pool.Task, bool) {
	q.before("Evict")
	return q.inner.Pop()
}

type brittleFinisher struct{ brittleQueue }

func (q brittleFinisher) Finish(pool.Task) { q.before("Finish") }

// A stuckQueue never pops.
type stuckQueue struct{ minimalQueue }

func (*stuckQueue) Pop() (task pool.Task, ok bool) { return task, false }

// A wreck is a one-worker pool whose queue is about to fail. It is full, with two
// futures and a plain task queued and a submitter blocked.
type wreck struct {
	*rig
	futures []*pool.Future[struct{}]
	blocked *caller
	faults  record[error] // what OnError got with the zero Task
}

func newWreck(t *testing.T, inner taskQueue) *wreck {
	w := new(wreck)
	w.rig = start(t, pool.Config{
		MaxWorkers: 1,
		Queue:      bounded.New(inner, 3),
		Overflow:   policy.Func(func(o policy.Overflow) policy.Action { return policy.Action(o.Priority) }),
		OnError: func(task pool.Task, err error) {
			if task.Func() == nil {
				w.faults.add(err)
			} else {
				w.errs.add(err)
			}
		},
	})
	w.occupy()
	w.futures = append(w.futures, async(bg, w.Pool, nop), async(bg, w.Pool, nop))
	w.submit(nop)
	w.blocked = w.spawnSubmit(bg, nop)
	return w
}

// closedDown checks that nobody is left waiting, and returns the fault.
func (w *wreck) closedDown() error {
	t := w.t
	w.open()
	w.settlesAt(load{})
	for _, f := range w.futures {
		require.True(t, closed(f.Done()))
		if err := await(bg, f); err != nil && !errors.Is(err, context.Canceled) {
			assertNotRun(t, err, pool.ErrClosed)
		}
	}
	if err := w.blocked.result(); err != nil {
		assertNotRun(t, err, pool.ErrClosed)
	}
	for _, err := range w.errs.all() {
		assertNotRun(t, err, pool.ErrClosed)
	}
	assertNotRun(t, w.Submit(bg, w.forbidden), pool.ErrClosed)
	require.NoError(t, w.Close())
	require.Len(t, w.faults.all(), 1)
	return w.faults.all()[0]
}

func TestQueueThatPanicsClosesThePool(t *testing.T) {
	for method, provoke := range map[string]func(*wreck){
		"Push":   func(w *wreck) { w.futures[0].Cancel() },
		"Pop":    func(w *wreck) { w.open() },
		"Shed":   func(w *wreck) { assertNotRun(w.t, w.TrySubmit(bg, w.forbidden), pool.ErrClosed) },
		"Finish": func(w *wreck) { w.open() },
		"Evict": func(w *wreck) {
			assertNotRun(w.t, w.Submit(bg, w.forbidden, pool.Priority(int(policy.Evict))), pool.ErrClosed)
		},
		"RemoveFunc": func(w *wreck) {
			w.futures[0].Cancel()
			w.futures[1].Cancel()
			w.open()
		},
	} {
		for _, always := range []bool{false, true} {
			inBubble(t, fmt.Sprintf("%s/then every method=%v", method, always), func(t *testing.T) {
				var armed, broken atomic.Bool
				brittle := brittleQueue{spyQueue{fifo.New[pool.Task](), func(called string) {
					if armed.Load() && called == method || always && broken.Load() {
						broken.Store(true)
						panic(errBoom)
					}
				}}}
				var q taskQueue = brittle
				if method == "Finish" {
					q = brittleFinisher{brittle}
				}
				w := newWreck(t, q)
				if method == "RemoveFunc" { // with no newcomer, the cancelled outnumber the rest
					spawn(t, w.Close)
				}
				armed.Store(true)
				provoke(w)
				fault := w.closedDown()
				assert.ErrorIs(t, fault, errBoom)
				assert.ErrorAs(t, fault, new(*pool.PanicError))
			})
		}
	}
}

func TestQueueThatNeverPopsClosesThePool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWreck(t, new(stuckQueue))
		assert.ErrorContains(t, w.closedDown(), "will not pop")
		assert.Equal(t, tally{succeeded: 1, dropped: 3, rejected: 2}, w.tally())
	})
}

func TestPushThatPanicsRefusesItsTask(t *testing.T) {
	everyCall.run(t, func(t *testing.T, c call) {
		r := start(t, pool.Config{MaxWorkers: 1, Queue: spyQueue{boundedFIFO(1), func(method string) {
			if method == "Push" {
				panic(errBoom)
			}
		}}})
		r.occupy()
		err := c.do(r.Pool, bg, r.forbidden)
		assertNotRun(t, err, pool.ErrClosed)
		assert.ErrorIs(t, err, errBoom)
		r.finish()
		assert.ErrorIs(t, r.onlyError(), errBoom)
		assert.Equal(t, tally{succeeded: 1, rejected: 1}, r.tally(), "the running task is left to finish")
	})
}

func TestFinisherThatRefusesWhileEmptyStrandsNoSubmitter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		full := spyQueue{new(selfBoundedQueue), func(string) {}}
		r := start(t, pool.Config{Queue: brittleFinisher{brittleQueue{full}}})
		assertNotRun(t, r.spawnSubmit(bg, r.forbidden).result(), pool.ErrClosed)
		assert.ErrorContains(t, r.onlyError(), "refuses")
	})
}
