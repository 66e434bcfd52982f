// Package poolprom exports the state of named pools to Prometheus.
//
// Register one [Collector], and make each pool with [Collector.NewPool]. The only
// label that users fill is the pool's name. A task's key, value and error never
// become labels, so the number of series is fixed for each pool.
package poolprom

import (
	"errors"
	"fmt"
	"maps"
	"sync"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/pool"
)

// A Config describes a collector. The zero value is a good one.
type Config struct {
	// WaitBuckets and RunBuckets are the histograms' upper bounds in seconds, in
	// increasing order. The default for each is twelve, from 100 µs to a minute.
	WaitBuckets, RunBuckets []float64
}

// A Collector is a [prometheus.Collector] for any number of pools. Make one with
// [New]. Its methods are safe for concurrent use, and pools may come and go while
// it is registered.
type Collector struct {
	waited, ran *prometheus.HistogramVec

	mu    sync.Mutex
	pools map[string]*pool.Pool
}

// New returns a collector with no pools, or an error that names the field of cfg
// at fault.
func New(cfg Config) (*Collector, error) {
	waited, err := newHistogram("wait_seconds",
		"Time from a task's submission to its start or its drop.", cfg.WaitBuckets)
	if err != nil {
		return nil, fmt.Errorf("poolprom: Config.WaitBuckets: %w", err)
	}
	ran, err := newHistogram("run_seconds", "Time from a task's start to its end.", cfg.RunBuckets)
	if err != nil {
		return nil, fmt.Errorf("poolprom: Config.RunBuckets: %w", err)
	}
	return &Collector{waited: waited, ran: ran, pools: make(map[string]*pool.Pool)}, nil
}

// NewPool is [pool.New] for a pool that is exported under name, which may be any
// UTF-8 text that is not empty and not in use. The histograms are fed through
// OnDone. If cfg has a hook of its own there, that runs afterwards.
func (c *Collector) NewPool(name string, cfg pool.Config) (*pool.Pool, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.pools == nil:
		return nil, errors.New("poolprom: the Collector was not made by New")
	case name == "":
		return nil, errors.New("poolprom: the pool's name is empty")
	case !utf8.ValidString(name):
		return nil, fmt.Errorf("poolprom: the pool's name %q is not valid UTF-8", name)
	case c.pools[name] != nil:
		return nil, fmt.Errorf("poolprom: there is already a pool named %q", name)
	}

	// The hook keeps these two series rather than the name, so a removed pool
	// cannot bring them back or write to those of its successor.
	var waited, ran prometheus.Observer
	next := cfg.OnDone
	cfg.OnDone = func(r pool.Report) {
		waited.Observe(r.Waited.Seconds())
		if r.Started {
			ran.Observe(r.Ran.Seconds())
		}
		if next != nil {
			next(r)
		}
	}
	p, err := pool.New(cfg)
	if err != nil {
		return nil, fmt.Errorf("poolprom: pool %q: %w", name, err)
	}
	waited, ran = c.waited.WithLabelValues(name), c.ran.WithLabelValues(name)
	c.pools[name] = p
	return p, nil
}

// Remove deletes the series of the named pool and frees its name, and reports
// whether there was such a pool. It does not close the pool. A closed pool is
// exported until it is removed, so that its last counts can be scraped.
func (c *Collector) Remove(name string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pools[name] == nil {
		return false
	}
	delete(c.pools, name)
	c.waited.DeleteLabelValues(name)
	c.ran.DeleteLabelValues(name)
	return true
}

// Describe implements [prometheus.Collector].
func (c *Collector) Describe(descs chan<- *prometheus.Desc) {
	describeStats(descs)
	c.waited.Describe(descs)
	c.ran.Describe(descs)
}

// Collect implements [prometheus.Collector]. A pool's gauges and counters all come
// from one [pool.Stats] snapshot.
func (c *Collector) Collect(metrics chan<- prometheus.Metric) {
	c.mu.Lock()
	pools := maps.Clone(c.pools)
	c.mu.Unlock()
	for name, p := range pools {
		collectStats(metrics, name, p.Stats())
	}
	c.waited.Collect(metrics)
	c.ran.Collect(metrics)
}
