package pool_test

import (
	"context"
	"testing"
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
