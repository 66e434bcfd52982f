package pool_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/pool"
)

type properties struct {
	priority int
	key      string
	value    any
	startBy  time.Time
}

func propertiesOf(task pool.Task) properties {
	return properties{task.Priority(), task.Key(), task.Value(), task.StartBy()}
}

func (p properties) options() []pool.Option {
	return []pool.Option{pool.Priority(p.priority), pool.Key(p.key), pool.Value(p.value), pool.StartBy(p.startBy)}
}

var sample = properties{-7, "tenant", []int{1, 2}, time.Date(2100, 1, 2, 3, 4, 5, 6, time.UTC)}

func TestNewTaskCarriesItsOptions(t *testing.T) {
	for name, c := range map[string]struct {
		opts []pool.Option
		want properties
	}{
		"none":      {},
		"zero":      {opts: []pool.Option{{}}},
		"key":       {[]pool.Option{pool.Key("k")}, properties{key: "k"}},
		"value":     {[]pool.Option{pool.Value(1)}, properties{value: 1}},
		"timeout":   {opts: []pool.Option{pool.Timeout(time.Second)}},
		"all":       {sample.options(), sample},
		"last wins": {opts: append(sample.options(), properties{}.options()...)},
	} {
		t.Run(name, func(t *testing.T) {
			task := pool.NewTask(fail, c.opts...)
			assert.Equal(t, c.want, propertiesOf(task))
			assert.NoError(t, task.Context().Err())
			assert.Equal(t, errBoom, task.Func()(bg))
		})
	}
}

func TestZeroTaskIsSafeToRead(t *testing.T) {
	var task pool.Task
	assert.Zero(t, propertiesOf(task))
	assert.NoError(t, task.Context().Err())
	assert.Nil(t, task.Func())
}

func TestKeptTaskNeverChanges(t *testing.T) {
	everyCall.run(t, func(t *testing.T, c call) {
		var reports record[pool.Report]
		r := start(t, pool.Config{MaxWorkers: 1, OnDone: reports.add})
		ctx, cancel := context.WithCancel(withName(bg, "first"))
		require.Error(t, r.outcome(c, ctx, fail, sample.options()...))
		for range 100 {
			require.NoError(t, c.do(r.Pool, bg, nop, pool.Key("other")))
		}
		task := reports.all()[0].Task
		assert.Equal(t, sample, propertiesOf(task))
		assert.Equal(t, errBoom, task.Func()(bg))
		assert.Equal(t, "first", nameOf(task.Context()))
		assert.NoError(t, task.Context().Err())
		cancel()
		assert.Equal(t, c.governed, task.Context().Err() != nil, "it ends only with a context that governs")
	})
}

func TestNestedTaskInheritsNoOptionsAndItsTaskContextIsNotNested(t *testing.T) {
	policyCalls.run(t, func(t *testing.T, c call) {
		var reports record[pool.Report]
		r := start(t, pool.Config{MaxWorkers: 1, OnDone: reports.add})
		r.submit(func(ctx context.Context) error { return c.do(r.Pool, ctx, fail) }, sample.options()...)
		r.drain()
		var seen []properties
		for _, report := range reports.all() {
			seen = append(seen, propertiesOf(report.Task))
			assert.NoError(t, r.Wait(report.Task.Context()))
		}
		assert.ElementsMatch(t, []properties{sample, {}}, seen)
	})
}

func TestFuncOfAFuturesTaskLeavesTheFutureAlone(t *testing.T) {
	var reports record[pool.Report]
	r := start(t, pool.Config{OnDone: reports.add})
	runs := 0
	f := pool.Async(bg, r.Pool, func(context.Context) (int, error) { runs++; return runs, nil })
	r.drain()
	require.NoError(t, reports.all()[0].Task.Func()(bg))
	value, err := f.Wait(bg)
	assert.NoError(t, err)
	assert.Equal(t, 2, runs)
	assert.Equal(t, 1, value)
}

func TestOptionsSubmitTheSameTaskAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reports record[pool.Report]
		first, second, elapsed := start(t, pool.Config{}), start(t, pool.Config{}), stopwatch()
		first.submit(untilCancelled, append(sample.options(),
			after(time.Minute), pool.Timeout(time.Second), again(2, 0), pool.Unique("id"), pool.Notify(reports.add))...)
		tasks := first.Abort()
		require.Len(t, tasks, 1)
		for range 2 {
			require.NoError(t, second.Submit(tasks[0].Context(), tasks[0].Func(), tasks[0].Options()...))
		}
		second.drain()
		assert.Equal(t, time.Minute+2*time.Second, elapsed())
		require.Len(t, reports.all(), 3)
		assertNotRun(t, reports.all()[1].Err, pool.ErrReplaced)
		assert.Equal(t, 2, reports.all()[2].Attempts)
		assert.Equal(t, sample, propertiesOf(reports.all()[2].Task))
	})
}

func TestPlainTaskHasNoOptions(t *testing.T) {
	assert.Empty(t, pool.Task{}.Options())
	assert.Empty(t, pool.NewTask(nop).Options())
}

func TestCurrentIsTheRunningTask(t *testing.T) {
	for name, want := range map[string]properties{"plain": {}, "with options": sample} {
		t.Run(name, func(t *testing.T) {
			everyCall.run(t, func(t *testing.T, c call) {
				r := start(t, pool.Config{})
				opts := pool.NewTask(nop, want.options()...).Options()
				ctx, _ := r.contextOf(c, withName(bg, "submitter"), opts...)
				task, ok := pool.Current(within(t, ctx, time.Hour))
				require.True(t, ok)
				assert.Equal(t, want, propertiesOf(task))
				assert.Equal(t, "submitter", nameOf(task.Context()))
				assert.NotNil(t, task.Func())
				r.finish()
				_, ok = pool.Current(ctx)
				assert.False(t, ok, "the task has ended")
			})
		})
	}
}

func TestCurrentIsTheInnermostTask(t *testing.T) {
	policyCalls.run(t, func(t *testing.T, c call) {
		r, other := start(t, pool.Config{MaxWorkers: 1}), start(t, pool.Config{})
		var keys record[string]
		note := func(ctx context.Context) error {
			task, _ := pool.Current(ctx)
			keys.add(task.Key())
			return nil
		}
		r.submit(func(ctx context.Context) error {
			return errors.Join(c.do(r.Pool, ctx, note, pool.Key("child")), c.do(other.Pool, ctx, note, pool.Key("other")), note(ctx))
		}, pool.Key("parent"))
		r.drain()
		other.drain()
		assert.ElementsMatch(t, []string{"child", "other", "parent"}, keys.all())
	})
}

func TestOutsideATaskThereIsNoCurrentOrAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{MaxWorkers: 1})
		stale := r.endedContext(submitCall)
		r.occupy() // the same worker has gone on to another task
		for _, ctx := range []context.Context{nilContext, bg, stale} {
			_, ok := pool.Current(ctx)
			number, _ := pool.Attempt(ctx)
			assert.False(t, ok)
			assert.Zero(t, number)
		}
	})
}
