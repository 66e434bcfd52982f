package poolprom_test

import (
	"math"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/contrib/poolprom"
	"github.com/sluice/sluice/pool"
)

func TestEachPoolCanHaveItsOwnBuckets(t *testing.T) {
	c := newCollector(t, poolprom.Config{RunBuckets: []float64{1}})
	newPool(t, c, "quick", pool.Config{})
	bounds := []float64{60}
	slow, err := c.NewPoolWith("slow", pool.Config{}, poolprom.Config{RunBuckets: bounds})
	require.NoError(t, err)
	require.NoError(t, slow.Close())
	bounds[0] = 61

	var buckets []string
	for name := range scrape(t, c) {
		if labels, ok := strings.CutPrefix(name, "run_seconds_bucket"); ok {
			buckets = append(buckets, labels)
		}
	}
	assert.ElementsMatch(t, []string{
		`{pool="quick",le="1"}`, `{pool="quick",le="+Inf"}`, `{pool="slow",le="60"}`, `{pool="slow",le="+Inf"}`,
	}, buckets)
}

// With native histograms the counting is client_golang's, which makes it the reference.
func TestBucketsAgreeWithClientGolang(t *testing.T) {
	play := func(native bool) (series map[string]float64) {
		synctest.Test(t, func(t *testing.T) {
			c := newCollector(t, poolprom.Config{RunBuckets: []float64{0, 0.25, 2, math.Inf(1)}, NativeHistograms: native})
			p := newPool(t, c, "p", pool.Config{MaxWorkers: 1, OnError: func(pool.Task, error) {}})
			for i := range 40 { // quarters of a second add up exactly, and some fall on bounds
				require.NoError(t, p.Submit(t.Context(), takes(time.Duration(i)*time.Second/4, nil),
					pool.StartBy(time.Now().Add(100*time.Second))))
			}
			require.NoError(t, p.Wait(t.Context()))
			series = scrape(t, c)
		})
		return series
	}
	series := play(false)
	assert.Equal(t, play(true), series)
	assert.Equal(t, 9.0, series[`run_seconds_bucket{pool="p",le="2"}`])
}

func TestNativeHistogramsAreAnOption(t *testing.T) {
	for _, native := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			c := newCollector(t, poolprom.Config{NativeHistograms: native})
			require.NoError(t, newPool(t, c, "p", pool.Config{}).Do(t.Context(), takes(time.Second, nil)))
			registry := prometheus.NewPedanticRegistry()
			registry.MustRegister(c)
			families, err := registry.Gather()
			require.NoError(t, err)
			deltas := make(map[string][]int64)
			for _, family := range families {
				deltas[family.GetName()] = family.GetMetric()[0].GetHistogram().GetPositiveDelta()
			}
			assert.Equal(t, map[bool][]int64{true: {1}}[native], deltas["sluice_pool_run_seconds"])
		})
	}
}

func TestNoTaskIsMissedDuringScrapes(t *testing.T) {
	c := newCollector(t, poolprom.Config{})
	p := newPool(t, c, "p", pool.Config{MaxWorkers: 8})
	var users sync.WaitGroup
	for range 8 {
		users.Go(func() {
			for i := range 2000 {
				assert.NoError(t, p.Submit(t.Context(), nothing))
				if i%500 == 0 {
					series := scrape(t, c)
					assert.Equal(t, series[`wait_seconds_count{pool="p"}`], series[`run_seconds_count{pool="p"}`])
				}
			}
		})
	}
	users.Wait()
	require.NoError(t, p.Close())
	assert.Equal(t, 16000.0, scrape(t, c)[`run_seconds_count{pool="p"}`])
}
