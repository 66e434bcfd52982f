package poolprom

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/internal/telemetry"
)

var descs = newDescs()

func newDescs() map[*telemetry.Metric]*prometheus.Desc {
	descs := make(map[*telemetry.Metric]*prometheus.Desc)
	for _, m := range append([]*telemetry.Metric{telemetry.Wait, telemetry.Run}, telemetry.Sampled...) {
		descs[m] = prometheus.NewDesc(nameOf(m), m.Help, labels(telemetry.PoolLabel, m.Label), nil)
	}
	return descs
}

func nameOf(m *telemetry.Metric) string {
	suffix := map[telemetry.Kind]string{telemetry.Total: "_total", telemetry.Seconds: "_seconds"}
	return "sluice_pool_" + m.Name + suffix[m.Kind]
}

// labels returns the names or the values of a series' labels. Most have no second.
func labels(pool, second string) []string {
	if second == "" {
		return []string{pool}
	}
	return []string{pool, second}
}

func constMetric(pool string, s telemetry.Sample) prometheus.Metric {
	kind := prometheus.GaugeValue
	if s.Metric.Kind == telemetry.Total {
		kind = prometheus.CounterValue
	}
	return prometheus.MustNewConstMetric(descs[s.Metric], kind, s.Value, labels(pool, s.Label)...)
}
