package pool_test

import (
	"context"
	"iter"
	"runtime"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue/bounded"
	"github.com/sluice/sluice/queue/fair"
	"github.com/sluice/sluice/queue/fifo"
)

func TestZeroConfigIsAGoodPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{})
		r.saturate()
		r.spawnSubmit(bg, nop)
		r.settlesAt(load{running: runtime.GOMAXPROCS(0), queued: 4096, blocked: 1})
	})
}

func TestNewNamesTheFieldAtFault(t *testing.T) {
	used := fifo.New[pool.Task]()
	used.Push(pool.NewTask(nop))
	serial := fair.NewSerial(pool.Task.Key, fair.Config{})
	for _, c := range []struct {
		cfg  pool.Config
		want string
	}{
		{pool.Config{MaxWorkers: -1}, "MaxWorkers is negative"},
		{pool.Config{MinWorkers: -1}, "MinWorkers is negative"},
		{pool.Config{Capacity: -1}, "Capacity is negative"},
		{pool.Config{IdleTimeout: -1}, "IdleTimeout is negative"},
		{pool.Config{MinWorkers: 3, MaxWorkers: 2}, "MinWorkers .* above MaxWorkers"},
		{pool.Config{MinWorkers: runtime.GOMAXPROCS(0) + 1}, "MinWorkers .* above MaxWorkers"},
		{pool.Config{Queue: used}, "Queue is not empty"},
		{pool.Config{Queue: (*fifo.Queue[pool.Task])(nil)}, "Queue"},
		{pool.Config{Queue: (*bounded.Queue[pool.Task])(nil)}, "Queue"},
		{pool.Config{Queue: bounded.New[pool.Task](new(bareFinisher), 0)}, "Queue .*Finisher .*capacity 0"},
		{pool.Config{Queue: bounded.New(bounded.New[pool.Task](new(bareFinisher), 0), 5)}, "Queue .*capacity 0"},
		{pool.Config{Queue: new(minimalQueue), Overflow: policy.Evict}, "Overflow .*Evicter"},
		{pool.Config{Queue: bounded.New(serial, 1), Overflow: policy.Evict}, "Overflow .*Evicter"},
		{pool.Config{Overflow: policy.Action(-1)}, "Overflow .*unknown"},
		{pool.Config{Overflow: policy.Func(nil)}, "Overflow .*nil"},
	} {
		t.Run(c.want, func(t *testing.T) {
			p, err := pool.New(c.cfg)
			require.Error(t, err)
			assert.Regexp(t, `^pool: Config\.`+c.want, err.Error())
			assert.Nil(t, p)
		})
	}
}

func TestResizeNamesTheBound(t *testing.T) {
	r := start(t, pool.Config{MaxWorkers: 4, MinWorkers: 2})
	assert.ErrorContains(t, r.Resize(-1), "below 1")
	assert.ErrorContains(t, r.Resize(0), "below 1")
	assert.ErrorContains(t, r.Resize(1), "below MinWorkers")
	assert.Equal(t, 4, r.Stats().MaxWorkers)
	assert.NoError(t, r.Resize(2))
}

var nilContext context.Context

func TestNilTaskOrContextIsAnUncountedRefusal(t *testing.T) {
	everyCall.run(t, func(t *testing.T, c call) {
		r := start(t, pool.Config{MaxWorkers: 1})
		for want, err := range map[string]error{
			"function is nil": c.do(r.Pool, bg, nil),
			"context is nil":  c.do(r.Pool, nilContext, r.forbidden),
		} {
			assert.ErrorContains(t, err, want)
			assert.ErrorIs(t, err, pool.ErrNotRun)
		}
		assert.Equal(t, pool.Stats{MaxWorkers: 1}, r.Stats())
	})
}

func TestNilContextChangesNothing(t *testing.T) {
	r := start(t, pool.Config{})
	f := async(bg, r.Pool, nop)
	_, stopErr := r.Stop(nilContext)
	for _, err := range []error{r.Wait(nilContext), r.Shutdown(nilContext), stopErr, await(nilContext, f), r.Group(nilContext).Wait()} {
		assert.ErrorContains(t, err, "context is nil")
	}
	assert.NoError(t, await(bg, f))
	assert.NoError(t, r.Do(bg, nop))
	assert.Nil(t, pool.Detach(nilContext))
}

func TestNilPoolOrInputIsAnError(t *testing.T) {
	assert.ErrorContains(t, viaFuture(nil, bg, nop), "pool is nil")
	assert.ErrorContains(t, viaMap(nil, bg, nop), "pool is nil")
	assert.ErrorContains(t, viaMapChan(nil, bg, nop), "pool is nil")
	assert.ErrorContains(t, viaMapSlice(nil, bg, nop), "pool is nil")
	p := start(t, pool.Config{}).Pool
	for _, results := range []iter.Seq2[int, error]{pool.Map(bg, p, nil, double), pool.MapChan(bg, p, nil, double)} {
		_, errs := gather(results)
		require.Len(t, errs, 1)
		assert.ErrorContains(t, errs[0], "input is nil")
	}
}

func TestOptionThatDoesNotApplyIsAnErrorThatNamesIt(t *testing.T) {
	for name, c := range map[string]struct {
		option pool.Option
		takers []string
	}{
		"Unique":    {pool.Unique("id"), []string{"Submit", "TrySubmit"}},
		"Unordered": {pool.Unordered(), []string{"Map", "MapChan"}},
		"Window":    {pool.Window(1), []string{"Map", "MapChan"}},
	} {
		t.Run(name, func(t *testing.T) {
			everyCall.named(c.takers...).run(t, func(t *testing.T, taker call) {
				assert.NoError(t, start(t, pool.Config{}).outcome(taker, bg, nop, c.option))
			})
			everyCall.except(c.takers...).run(t, func(t *testing.T, other call) {
				r := start(t, pool.Config{MaxWorkers: 1})
				err := other.do(r.Pool, bg, r.forbidden, pool.Priority(1), c.option)
				assert.ErrorContains(t, err, name)
				assert.ErrorIs(t, err, pool.ErrNotRun)
				assert.Equal(t, pool.Stats{MaxWorkers: 1}, r.Stats())
			})
		})
	}
}

func TestNilRetryOrNotifySetsNothing(t *testing.T) {
	everyCall.run(t, func(t *testing.T, c call) {
		assert.ErrorIs(t, start(t, pool.Config{}).outcome(c, bg, fail, pool.Retry(nil), pool.Notify(nil)), errBoom)
	})
}
