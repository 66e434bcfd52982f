package poolprom_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/contrib/poolprom"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue/bounded"
	"github.com/sluice/sluice/queue/fifo"
)

func newCollector(t *testing.T, cfg poolprom.Config) *poolprom.Collector {
	t.Helper()
	c, err := poolprom.New(cfg)
	require.NoError(t, err)
	return c
}

func newPool(t *testing.T, c *poolprom.Collector, name string, cfg pool.Config) *pool.Pool {
	t.Helper()
	p, err := c.NewPool(name, cfg)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, p.Close()) })
	return p
}

// scrape returns each series, without the common prefix, as a server would read it.
func scrape(t *testing.T, c *poolprom.Collector) map[string]float64 {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	assert.NoError(t, registry.Register(c))
	response := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).
		ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/", nil))
	assert.Equal(t, http.StatusOK, response.Code, response.Body.String())

	series := make(map[string]float64)
	for line := range strings.Lines(response.Body.String()) {
		if rest, ok := strings.CutPrefix(line, "sluice_pool_"); ok {
			space := strings.LastIndexByte(rest, ' ')
			value, err := strconv.ParseFloat(strings.TrimSpace(rest[space:]), 64)
			assert.NoError(t, err)
			series[rest[:space]] = value
		}
	}
	return series
}

func nothing(context.Context) error { return nil }

func takes(d time.Duration, err error) pool.Func {
	return func(context.Context) error {
		time.Sleep(d)
		return err
	}
}

func TestGaugesFollowThePool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCollector(t, poolprom.Config{})
		p := newPool(t, c, "busy", pool.Config{MaxWorkers: 2, Queue: bounded.New(fifo.New[pool.Task](), 3)})
		newPool(t, c, "idle", pool.Config{MaxWorkers: 7, MinWorkers: 6})
		var submitters sync.WaitGroup
		for range 9 {
			submitters.Go(func() { assert.NoError(t, p.Do(t.Context(), takes(time.Second, nil))) })
		}
		synctest.Wait()
		assert.Subset(t, scrape(t, c), map[string]float64{
			`running_tasks{pool="busy"}`:        2,
			`queued_tasks{pool="busy"}`:         3,
			`blocked_submitters{pool="busy"}`:   4,
			`accepted_tasks_total{pool="busy"}`: 5,
			`workers{pool="idle"}`:              6,
			`max_workers{pool="idle"}`:          7,
			`running_tasks{pool="idle"}`:        0,
		})
		submitters.Wait()
	})
}

func TestOutcomesAndTimes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCollector(t, poolprom.Config{WaitBuckets: []float64{1, 5}, RunBuckets: []float64{3}})
		p := newPool(t, c, "p", pool.Config{MaxWorkers: 1, OnError: func(pool.Task, error) {}})
		ctx := t.Context()
		require.NoError(t, p.Submit(ctx, takes(4*time.Second, nil)))
		for range 2 { // these wait 4 s and 6 s
			require.NoError(t, p.Submit(ctx, takes(2*time.Second, errors.New("failed"))))
		}
		for range 3 {
			require.NoError(t, p.Submit(ctx, nothing, pool.StartBy(time.Now().Add(time.Second))))
		}
		require.NoError(t, p.Close())
		for range 4 {
			require.ErrorIs(t, p.Submit(ctx, nothing), pool.ErrClosed)
		}
		assert.Subset(t, scrape(t, c), map[string]float64{
			`tasks_total{outcome="succeeded",pool="p"}`: 1,
			`tasks_total{outcome="failed",pool="p"}`:    2,
			`tasks_total{outcome="dropped",pool="p"}`:   3,
			`tasks_total{outcome="rejected",pool="p"}`:  4,
			`wait_seconds_bucket{pool="p",le="1"}`:      4,
			`wait_seconds_bucket{pool="p",le="5"}`:      5,
			`wait_seconds_count{pool="p"}`:              6,
			`wait_seconds_sum{pool="p"}`:                13,
			`run_seconds_bucket{pool="p",le="3"}`:       2,
			`run_seconds_count{pool="p"}`:               3,
			`run_seconds_sum{pool="p"}`:                 8,
		})
	})
}

func TestReasonsForDrops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCollector(t, poolprom.Config{})
		cfg := pool.Config{MaxWorkers: 1, Capacity: 1, Overflow: policy.Evict, OnError: func(pool.Task, error) {}}
		p, stopped := newPool(t, c, "p", cfg), newPool(t, c, "stopped", cfg)
		p.Pause()
		stopped.Pause()
		ctx := t.Context()

		impatient, cancel := context.WithTimeoutCause(ctx, time.Second, pool.ErrEvicted)
		defer cancel()
		require.Error(t, p.Do(impatient, nothing))
		for range 2 {
			require.Error(t, p.Do(ctx, nothing, pool.StartBy(time.Now().Add(time.Second))))
		}
		for range 4 {
			require.NoError(t, p.Submit(ctx, nothing, pool.Unique("id")))
		}
		for i := range 4 {
			require.NoError(t, p.Submit(ctx, nothing, pool.Priority(1+i)))
		}
		require.Len(t, p.Abort(), 1)
		require.NoError(t, stopped.Submit(ctx, nothing))
		_, err := stopped.Stop(ctx)
		require.NoError(t, err)

		synctest.Wait()
		assert.Subset(t, scrape(t, c), map[string]float64{
			`dropped_tasks_total{pool="p",reason="canceled"}`:     1,
			`dropped_tasks_total{pool="p",reason="expired"}`:      2,
			`dropped_tasks_total{pool="p",reason="replaced"}`:     3,
			`dropped_tasks_total{pool="p",reason="evicted"}`:      4,
			`dropped_tasks_total{pool="p",reason="aborted"}`:      1,
			`dropped_tasks_total{pool="p",reason="other"}`:        0,
			`tasks_total{outcome="dropped",pool="p"}`:             11,
			`dropped_tasks_total{pool="stopped",reason="closed"}`: 1,
		})
	})
}

func TestDelaysRetriesAndAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCollector(t, poolprom.Config{})
		p := newPool(t, c, "p", pool.Config{MaxWorkers: 3, OnError: func(pool.Task, error) {}})
		ctx := t.Context()
		require.NoError(t, p.Submit(ctx, takes(time.Hour, nil)))
		require.NoError(t, p.Submit(ctx, takes(0, errors.New("failed")), pool.Retry(pool.Backoff(4, time.Second, time.Second))))
		for range 2 {
			require.NoError(t, p.Submit(ctx, nothing, pool.StartAt(time.Now().Add(time.Hour))))
		}
		time.Sleep(time.Minute)
		require.NoError(t, p.Submit(ctx, takes(time.Hour, nil)))
		series := scrape(t, c)
		assert.Subset(t, series, map[string]float64{
			`delayed_tasks{pool="p"}`:     2,
			`retries_total{pool="p"}`:     3,
			`run_seconds_count{pool="p"}`: 1,
		})
		assert.InDelta(t, 60, series[`oldest_running_task_seconds{pool="p"}`], 0.21)
		require.NoError(t, p.Close())
		assert.Subset(t, scrape(t, c), map[string]float64{`oldest_running_task_seconds{pool="p"}`: 0})
	})
}

func TestOwnHookRunsAfterTheHistograms(t *testing.T) {
	c := newCollector(t, poolprom.Config{})
	var key string
	var counted float64
	p := newPool(t, c, "p", pool.Config{OnDone: func(r pool.Report) {
		key, counted = r.Task.Key(), scrape(t, c)[`run_seconds_count{pool="p"}`]
	}})
	require.NoError(t, p.Do(t.Context(), nothing, pool.Key("k")))
	assert.Equal(t, "k", key)
	assert.Equal(t, 1.0, counted)
}

func TestLint(t *testing.T) {
	c := newCollector(t, poolprom.Config{})
	newPool(t, c, "p", pool.Config{})
	require.Equal(t, 22, testutil.CollectAndCount(c))
	problems, err := testutil.CollectAndLint(c)
	require.NoError(t, err)
	assert.Empty(t, problems)
}

func TestKeysNeverBecomeLabels(t *testing.T) {
	c := newCollector(t, poolprom.Config{})
	p := newPool(t, c, "p", pool.Config{})
	for i := range 100 {
		key := fmt.Sprint("tenant", i)
		require.Error(t, p.Do(t.Context(), takes(0, errors.New(key)), pool.Key(key), pool.Value(key), pool.Priority(i)))
	}
	series := scrape(t, c)
	assert.Len(t, series, 50)
	for name := range series {
		assert.NotContains(t, name, "tenant")
	}
}

func TestNameStaysText(t *testing.T) {
	c := newCollector(t, poolprom.Config{})
	newPool(t, c, "é\"} 1\n\\", pool.Config{MaxWorkers: 3})
	assert.Equal(t, 3.0, scrape(t, c)[`max_workers{pool="é\"} 1\n\\"}`])
}

func TestRemove(t *testing.T) {
	c := newCollector(t, poolprom.Config{})
	newPool(t, c, "kept", pool.Config{})
	before := scrape(t, c)
	old := newPool(t, c, "p", pool.Config{})
	require.NoError(t, old.Do(t.Context(), nothing))

	assert.True(t, c.Remove("p"))
	assert.False(t, c.Remove("p"))
	require.NoError(t, old.Do(t.Context(), nothing))
	assert.Equal(t, before, scrape(t, c))

	newPool(t, c, "p", pool.Config{})
	require.NoError(t, old.Do(t.Context(), nothing))
	assert.Subset(t, scrape(t, c), map[string]float64{
		`accepted_tasks_total{pool="p"}`: 0,
		`run_seconds_count{pool="p"}`:    0,
	})
}

func TestBadPools(t *testing.T) {
	c := newCollector(t, poolprom.Config{})
	newPool(t, c, "taken", pool.Config{})
	before := scrape(t, c)
	for name, want := range map[string]string{
		"":      "name is empty",
		"a\xff": `"a\xff" is not valid UTF-8`,
		"taken": `already a pool named "taken"`,
		"fine":  "MaxWorkers",
	} {
		_, err := c.NewPool(name, pool.Config{MaxWorkers: -1})
		assert.ErrorContains(t, err, want)
	}
	assert.Equal(t, before, scrape(t, c))
}

func TestBadBuckets(t *testing.T) {
	_, err := poolprom.New(poolprom.Config{WaitBuckets: []float64{1, 2, 2}})
	assert.ErrorContains(t, err, "WaitBuckets: bounds must increase, but 2 follows 2")
	_, err = poolprom.New(poolprom.Config{RunBuckets: []float64{math.NaN()}})
	assert.ErrorContains(t, err, "RunBuckets: bound 0 is NaN")
	_, err = newCollector(t, poolprom.Config{}).NewPoolWith("p", pool.Config{}, poolprom.Config{RunBuckets: []float64{2, 1}})
	assert.ErrorContains(t, err, `pool "p": Config.RunBuckets: bounds must increase`)
}

func TestPoolsComeAndGoDuringScrapes(t *testing.T) {
	c := newCollector(t, poolprom.Config{})
	var users sync.WaitGroup
	var made atomic.Int32
	for i := range 4 {
		users.Go(func() {
			name := strconv.Itoa(i % 2)
			for range 30 {
				p, err := c.NewPool(name, pool.Config{})
				scrape(t, c)
				if err != nil {
					assert.ErrorContains(t, err, "already")
					continue
				}
				made.Add(1)
				assert.NoError(t, p.Do(t.Context(), nothing))
				assert.NoError(t, p.Close())
				assert.True(t, c.Remove(name))
			}
		})
	}
	users.Wait()
	assert.Positive(t, made.Load())
	assert.Empty(t, scrape(t, c))
}
