// Package poolprom exports the state of named pools to Prometheus.
//
// Register one [Collector], and make each pool with [Collector.NewPool]. The only
// label that users fill is the pool's name. A task's key, value and error never
// become labels, so the number of series is fixed for each pool.
package poolprom

import (
	"fmt"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/internal/telemetry"
	"github.com/sluice/sluice/pool"
)

// A Config describes the two histograms of a pool. The zero value is a good one.
type Config struct {
	// WaitBuckets and RunBuckets are the histograms' upper bounds in seconds, in
	// increasing order. The default for each is twelve, from 100 µs to a minute.
	WaitBuckets, RunBuckets []float64

	// NativeHistograms adds native buckets, each at most 10% wider than the last,
	// for a server that scrapes them. Beyond 160 of them the resolution drops. The
	// buckets above are exported too, and each task costs more to record.
	NativeHistograms bool
}

// A Collector is a [prometheus.Collector] for any number of pools, so a registry
// needs only one. Make it with [New]. Its methods are safe for concurrent use, and
// pools may come and go while it is registered.
type Collector struct {
	cfg     Config
	sources telemetry.Sources[histograms]
}

// New returns a collector with no pools, or an error that names the field of cfg
// at fault.
func New(cfg Config) (*Collector, error) {
	cfg, err := cfg.checked()
	if err != nil {
		return nil, fmt.Errorf("poolprom: %w", err)
	}
	return &Collector{cfg: cfg}, nil
}

// NewPool is [pool.New] for a pool that is exported under name, which may be any
// UTF-8 text that is not empty and not in use. The histograms are fed through
// OnDone. If cfg has a hook of its own there, that runs afterwards.
func (c *Collector) NewPool(name string, cfg pool.Config) (*pool.Pool, error) {
	return c.NewPoolWith(name, cfg, c.cfg)
}

// NewPoolWith is [Collector.NewPool] for a pool whose histograms follow own, in
// place of the Config that the collector was made with.
func (c *Collector) NewPoolWith(name string, cfg pool.Config, own Config) (*pool.Pool, error) {
	own, err := own.checked()
	if err != nil {
		return nil, fmt.Errorf("poolprom: pool %q: %w", name, err)
	}
	p, err := c.sources.Add(name, cfg, func() histograms { return newHistograms(name, own) }, pool.New)
	if err != nil {
		return nil, fmt.Errorf("poolprom: %w", err)
	}
	return p, nil
}

// Remove deletes the series of the named pool and frees its name, and reports
// whether there was such a pool. It does not close the pool. A closed pool is
// exported until it is removed, so that its last counts can be scraped.
func (c *Collector) Remove(name string) bool { return c.sources.Remove(name) }

// Describe implements [prometheus.Collector].
func (c *Collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range descs {
		out <- desc
	}
}

// Collect implements [prometheus.Collector]. It takes one [pool.Snapshot] of each
// pool.
func (c *Collector) Collect(out chan<- prometheus.Metric) {
	for _, source := range c.sources.List() {
		for _, sample := range source.Sample() {
			out <- constMetric(source.Name, sample)
		}
		source.Histograms.collect(out)
	}
}
