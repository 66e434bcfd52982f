package poolotel

import (
	"context"
	"errors"
	"maps"
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/sluice/sluice/internal/telemetry"
)

// prefix starts each name. An exporter to Prometheus adds the unit and "total", and
// so arrives at poolprom's names.
const prefix = "sluice.pool."

// register makes the instruments, and has the meter sample the pools when it collects.
func (o *Observer) register(meter metric.Meter) error {
	var waitErr, runErr error
	o.wait, waitErr = newHistogram(meter, telemetry.Wait)
	o.run, runErr = newHistogram(meter, telemetry.Run)
	if err := errors.Join(waitErr, runErr); err != nil {
		return err
	}
	instruments := make(map[*telemetry.Metric]metric.Observable)
	for _, m := range telemetry.Sampled {
		var err error
		if instruments[m], err = newObservable(meter, m); err != nil {
			return err
		}
	}
	_, err := meter.RegisterCallback(func(_ context.Context, out metric.Observer) error {
		for _, source := range o.sources.List() {
			for _, sample := range source.Sample() {
				observe(out, instruments[sample.Metric], source.Name, sample)
			}
		}
		return nil
	}, slices.Collect(maps.Values(instruments))...)
	return err
}

func newHistogram(meter metric.Meter, m *telemetry.Metric) (metric.Float64Histogram, error) {
	return meter.Float64Histogram(prefix+m.Name, metric.WithDescription(m.Help), metric.WithUnit("s"),
		metric.WithExplicitBucketBoundaries(telemetry.Buckets()...))
}

func newObservable(meter metric.Meter, m *telemetry.Metric) (metric.Observable, error) {
	name, help := prefix+m.Name, metric.WithDescription(m.Help)
	switch m.Kind {
	case telemetry.Total:
		return meter.Int64ObservableCounter(name, help)
	case telemetry.Seconds:
		return meter.Float64ObservableGauge(name, help, metric.WithUnit("s"))
	default:
		return meter.Int64ObservableUpDownCounter(name, help)
	}
}

func observe(out metric.Observer, instrument metric.Observable, pool string, s telemetry.Sample) {
	labels := []attribute.KeyValue{attribute.String(telemetry.PoolLabel, pool)}
	if s.Label != "" {
		labels = append(labels, attribute.String(s.Metric.Label, s.Label))
	}
	if s.Metric.Kind == telemetry.Seconds {
		out.ObserveFloat64(instrument.(metric.Float64Observable), s.Value, metric.WithAttributes(labels...))
	} else {
		out.ObserveInt64(instrument.(metric.Int64Observable), int64(s.Value), metric.WithAttributes(labels...))
	}
}
