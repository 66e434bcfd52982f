// Package poolotel reports named pools to OpenTelemetry: the metrics that poolprom
// exports, and spans for their tasks.
//
// Make one [Observer], and each pool with [Observer.NewPool]. The package uses only
// OpenTelemetry's API, and leaves the SDK and its exporters to the program.
package poolotel

import (
	"cmp"
	"errors"
	"fmt"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/sluice/sluice/internal/telemetry"
	"github.com/sluice/sluice/pool"
)

// scope is the instrumentation scope of all metrics and spans.
const scope = "github.com/sluice/sluice/contrib/poolotel"

// A Config describes an observer. The zero value is a good one.
type Config struct {
	// MeterProvider and TracerProvider receive the metrics and the spans. The
	// defaults are the global ones of package otel.
	MeterProvider  metric.MeterProvider
	TracerProvider trace.TracerProvider

	// NewPool makes the pools. Set it to the NewPool method of a poolprom.Collector
	// to export them to Prometheus too. The default calls [pool.New].
	NewPool func(name string, cfg pool.Config) (*pool.Pool, error)
}

// An Observer reports any number of pools. Make one with [New]. Its methods are safe
// for concurrent use.
type Observer struct {
	newPool   func(string, pool.Config) (*pool.Pool, error)
	tracer    trace.Tracer
	wait, run metric.Float64Histogram
	sources   telemetry.Sources[*recorder]
}

// New returns an observer with no pools. It fails if the meter refuses an instrument.
func New(cfg Config) (*Observer, error) {
	o := &Observer{newPool: cfg.NewPool, tracer: cmp.Or(cfg.TracerProvider, otel.GetTracerProvider()).Tracer(scope)}
	if o.newPool == nil {
		o.newPool = func(_ string, cfg pool.Config) (*pool.Pool, error) { return pool.New(cfg) }
	}
	if err := o.register(cmp.Or(cfg.MeterProvider, otel.GetMeterProvider()).Meter(scope)); err != nil {
		return nil, fmt.Errorf("poolotel: %w", err)
	}
	return o, nil
}

// NewPool is [pool.New] for a pool that is reported under name, which may be any
// UTF-8 text that is not empty and not in use.
//
// Each attempt at a task runs in a span of that name, a child of the span in the
// submitter's context. A task that is dropped gets a span that covers its wait.
// If cfg has a Wrap, that runs inside the span, and an OnDone runs after the
// observer's.
func (o *Observer) NewPool(name string, cfg pool.Config) (*pool.Pool, error) {
	if o.newPool == nil {
		return nil, errors.New("poolotel: the Observer was not made by New")
	}
	r := newRecorder(o, name, cfg.Wrap)
	cfg.Wrap = r.wrap
	p, err := o.sources.Add(name, cfg, func() *recorder { return r },
		func(cfg pool.Config) (*pool.Pool, error) { return o.newPool(name, cfg) })
	if err != nil {
		return nil, fmt.Errorf("poolotel: %w", err)
	}
	return p, nil
}

// Remove stops reading the gauges and counters of the named pool and frees its name,
// and reports whether there was such a pool. Close the pool first: its tasks would
// still make spans and feed the histograms, whose series only the SDK can forget.
func (o *Observer) Remove(name string) bool { return o.sources.Remove(name) }
