package poolprom_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sluice/sluice/contrib/poolprom"
	"github.com/sluice/sluice/pool"
)

func Example() {
	collector, err := poolprom.New(poolprom.Config{})
	if err != nil {
		log.Fatal(err)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector)
	mux := http.NewServeMux()
	mux.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))

	mail, err := collector.NewPool("mail", pool.Config{MaxWorkers: 4})
	if err != nil {
		log.Fatal(err)
	}

	ctx := context.Background()
	fmt.Println(mail.Do(ctx, func(context.Context) error { return nil }))
	fmt.Println(mail.Do(ctx, func(context.Context) error { return errors.New("no such mailbox") }))
	if err := mail.Close(); err != nil {
		log.Fatal(err)
	}

	scrape := httptest.NewRecorder()
	mux.ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(scrape.Body.String()) {
		if strings.HasPrefix(line, "sluice_pool_tasks_total") || strings.Contains(line, "_count") {
			fmt.Print(line)
		}
	}
	// Output:
	// <nil>
	// no such mailbox
	// sluice_pool_run_seconds_count{pool="mail"} 2
	// sluice_pool_tasks_total{outcome="dropped",pool="mail"} 0
	// sluice_pool_tasks_total{outcome="failed",pool="mail"} 1
	// sluice_pool_tasks_total{outcome="rejected",pool="mail"} 0
	// sluice_pool_tasks_total{outcome="succeeded",pool="mail"} 1
	// sluice_pool_wait_seconds_count{pool="mail"} 2
}

func ExampleCollector_NewPoolWith() {
	collector, err := poolprom.New(poolprom.Config{})
	if err != nil {
		log.Fatal(err)
	}
	slow := poolprom.Config{RunBuckets: []float64{60, 3600}, NativeHistograms: true}
	reports, err := collector.NewPoolWith("reports", pool.Config{}, slow)
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = reports.Close() }()

	registry := prometheus.NewRegistry()
	registry.MustRegister(collector)
	scrape := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/", nil))
	for line := range strings.Lines(scrape.Body.String()) {
		if strings.HasPrefix(line, "sluice_pool_run_seconds_bucket") {
			fmt.Print(line)
		}
	}
	// Output:
	// sluice_pool_run_seconds_bucket{pool="reports",le="60"} 0
	// sluice_pool_run_seconds_bucket{pool="reports",le="3600"} 0
	// sluice_pool_run_seconds_bucket{pool="reports",le="+Inf"} 0
}
