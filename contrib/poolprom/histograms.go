package poolprom

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/internal/telemetry"
	"github.com/sluice/sluice/pool"
)

// histograms are the wait and run times of one pool.
type histograms interface {
	telemetry.Histograms
	collect(out chan<- prometheus.Metric)
}

func newHistograms(name string, cfg Config) histograms {
	if cfg.NativeHistograms {
		return native{newNative(telemetry.Wait, name, cfg.WaitBuckets), newNative(telemetry.Run, name, cfg.RunBuckets)}
	}
	return newClassic(name, cfg.WaitBuckets, cfg.RunBuckets)
}

// checked returns cfg with its defaults, and with buckets that its caller cannot
// change.
func (cfg Config) checked() (_ Config, err error) {
	if cfg.WaitBuckets, err = checkBuckets(cfg.WaitBuckets); err != nil {
		return cfg, fmt.Errorf("Config.WaitBuckets: %w", err)
	}
	if cfg.RunBuckets, err = checkBuckets(cfg.RunBuckets); err != nil {
		return cfg, fmt.Errorf("Config.RunBuckets: %w", err)
	}
	return cfg, nil
}

func checkBuckets(bounds []float64) ([]float64, error) {
	if len(bounds) == 0 {
		return telemetry.Buckets(), nil
	}
	for i, bound := range bounds {
		switch {
		case math.IsNaN(bound):
			return nil, fmt.Errorf("bound %d is NaN", i)
		case i > 0 && bound <= bounds[i-1]:
			return nil, fmt.Errorf("bounds must increase, but %v follows %v", bound, bounds[i-1])
		}
	}
	return slices.Clone(bounds), nil
}

// native histograms are client_golang's own.
type native struct{ wait, run prometheus.Histogram }

func newNative(m *telemetry.Metric, name string, bounds []float64) prometheus.Histogram {
	// Only a vector has a variable label, as the collector's description does.
	vector := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name:                            nameOf(m),
		Help:                            m.Help,
		Buckets:                         bounds,
		NativeHistogramBucketFactor:     1.1,
		NativeHistogramMaxBucketNumber:  160,
		NativeHistogramMinResetDuration: time.Hour,
	}, []string{telemetry.PoolLabel})
	return vector.WithLabelValues(name).(prometheus.Histogram)
}

func (h native) Observe(r pool.Report) {
	h.wait.Observe(r.Waited.Seconds())
	if r.Started {
		h.run.Observe(r.Ran.Seconds())
	}
}

func (h native) collect(out chan<- prometheus.Metric) {
	out <- h.wait
	out <- h.run
}
