package withprom_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/sluice/sluice/contrib/poolotel"
	"github.com/sluice/sluice/contrib/poolprom"
	"github.com/sluice/sluice/pool"
)

func Example() {
	collector, err := poolprom.New(poolprom.Config{})
	if err != nil {
		log.Fatal(err)
	}
	prometheus.MustRegister(collector)
	observer, err := poolotel.New(poolotel.Config{NewPool: collector.NewPool})
	if err != nil {
		log.Fatal(err)
	}
	mail, err := observer.NewPool("mail", pool.Config{MaxWorkers: 4})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(mail.Close(), observer.Remove("mail"), collector.Remove("mail"), prometheus.Unregister(collector))
	// Output: <nil> true true true
}

func TestOnePoolReportsTheSameToBoth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		collector, err := poolprom.New(poolprom.Config{})
		require.NoError(t, err)
		reader, spans := sdkmetric.NewManualReader(), tracetest.NewInMemoryExporter()
		observer, err := poolotel.New(poolotel.Config{
			MeterProvider:  sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)),
			TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSyncer(spans)),
			NewPool:        collector.NewPool,
		})
		require.NoError(t, err)
		p, err := observer.NewPool("p", pool.Config{MaxWorkers: 1, OnError: func(pool.Task, error) {}})
		require.NoError(t, err)
		defer func() { assert.NoError(t, p.Close()) }()

		ctx := t.Context()
		fail := func(context.Context) error { time.Sleep(time.Second); return errors.New("no") }
		require.Error(t, p.Do(ctx, fail, pool.Retry(pool.Backoff(2, time.Second, time.Second))))
		require.NoError(t, p.Submit(ctx, func(context.Context) error { time.Sleep(time.Hour); return nil }))
		require.Error(t, p.Do(ctx, fail, pool.StartBy(time.Now().Add(time.Minute))))

		scraped := scrape(t, collector)
		assert.Equal(t, scraped, collect(t, reader))
		assert.Len(t, scraped, 24)
		assert.Equal(t, 1.0, scraped["sluice_pool_dropped_tasks_total pool=p,reason=expired"])
		assert.Len(t, spans.GetSpans(), 3)
	})
}

func scrape(t *testing.T, collector prometheus.Collector) map[string]float64 {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(collector)
	families, err := registry.Gather()
	require.NoError(t, err)
	series := make(map[string]float64)
	for _, family := range families {
		for _, m := range family.GetMetric() {
			var labels []string
			for _, label := range m.GetLabel() {
				labels = append(labels, label.GetName()+"="+label.GetValue())
			}
			name := family.GetName() + " " + strings.Join(labels, ",")
			series[name] = m.GetGauge().GetValue() + m.GetCounter().GetValue() + m.GetHistogram().GetSampleSum()
			if h := m.GetHistogram(); h != nil {
				series[name+" count"] = float64(h.GetSampleCount())
			}
		}
	}
	return series
}

// collect names the series as OpenTelemetry's exporters to Prometheus do.
func collect(t *testing.T, reader sdkmetric.Reader) map[string]float64 {
	var all metricdata.ResourceMetrics
	require.NoError(t, reader.Collect(t.Context(), &all))
	series := make(map[string]float64)
	for _, m := range all.ScopeMetrics[0].Metrics {
		name := func(total bool, labels attribute.Set) string {
			suffix := map[string]string{"s": "_seconds"}[m.Unit] + map[bool]string{true: "_total"}[total]
			return strings.ReplaceAll(m.Name, ".", "_") + suffix + " " + labels.Encoded(attribute.DefaultEncoder())
		}
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			for _, p := range data.DataPoints {
				series[name(data.IsMonotonic, p.Attributes)] = float64(p.Value)
			}
		case metricdata.Gauge[float64]:
			for _, p := range data.DataPoints {
				series[name(false, p.Attributes)] = p.Value
			}
		case metricdata.Histogram[float64]:
			for _, p := range data.DataPoints {
				series[name(false, p.Attributes)] = p.Sum
				series[name(false, p.Attributes)+" count"] = float64(p.Count)
			}
		}
	}
	return series
}
