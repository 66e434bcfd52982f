package poolprom

import (
	"fmt"
	"math"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/pool"
)

const (
	prefix    = "sluice_pool_"
	poolLabel = "pool"
)

var (
	maxWorkers = newDesc("max_workers", "Limit on the tasks that execute at once.")
	workers    = newDesc("workers", "Workers, busy or idle.")
	running    = newDesc("running_tasks", "Tasks that have started and not ended.")
	queued     = newDesc("queued_tasks", "Accepted tasks that have not started.")
	blocked    = newDesc("blocked_submitters", "Submitters that wait for room.")
	accepted   = newDesc("accepted_tasks_total", "Tasks taken in.")
	outcomes   = newDesc("tasks_total", "Tasks that succeeded, failed, were dropped or were rejected.", "outcome")

	defaultBuckets = []float64{.0001, .0005, .001, .005, .01, .05, .1, .5, 1, 5, 10, 60}
)

func newDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(prefix+name, help, append([]string{poolLabel}, labels...), nil)
}

func describeStats(descs chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{maxWorkers, workers, running, queued, blocked, accepted, outcomes} {
		descs <- d
	}
}

func collectStats(metrics chan<- prometheus.Metric, name string, s pool.Stats) {
	gauge := func(d *prometheus.Desc, n int) {
		metrics <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, float64(n), name)
	}
	counter := func(d *prometheus.Desc, n uint64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(d, prometheus.CounterValue, float64(n), labels...)
	}
	gauge(maxWorkers, s.MaxWorkers)
	gauge(workers, s.Workers)
	gauge(running, s.Running)
	gauge(queued, s.Queued)
	gauge(blocked, s.Blocked)
	counter(accepted, s.Accepted, name)
	counter(outcomes, s.Succeeded, name, "succeeded")
	counter(outcomes, s.Failed, name, "failed")
	counter(outcomes, s.Dropped, name, "dropped")
	counter(outcomes, s.Rejected, name, "rejected")
}

// newHistogram checks the buckets now. client_golang would panic at the first pool.
func newHistogram(name, help string, buckets []float64) (*prometheus.HistogramVec, error) {
	if len(buckets) == 0 {
		buckets = defaultBuckets
	}
	for i, bound := range buckets {
		switch {
		case math.IsNaN(bound):
			return nil, fmt.Errorf("bound %d is NaN", i)
		case i > 0 && bound <= buckets[i-1]:
			return nil, fmt.Errorf("bounds must increase, but %v follows %v", bound, buckets[i-1])
		}
	}
	opts := prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: slices.Clone(buckets)}
	return prometheus.NewHistogramVec(opts, []string{poolLabel}), nil
}
