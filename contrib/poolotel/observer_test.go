package poolotel_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/sluice/sluice/contrib/poolotel"
	"github.com/sluice/sluice/pool"
)

// A rig is a pool named "p" on the real SDK.
type rig struct {
	*pool.Pool
	observer *poolotel.Observer
	spans    *tracetest.InMemoryExporter
	reader   *sdkmetric.ManualReader
	ctx      context.Context // has a span that stays open
}

func newRig(t *testing.T, cfg pool.Config) rig {
	r := rig{spans: tracetest.NewInMemoryExporter(), reader: sdkmetric.NewManualReader()}
	traces := sdktrace.NewTracerProvider(sdktrace.WithSyncer(r.spans))
	r.ctx, _ = traces.Tracer("test").Start(t.Context(), "submitter")
	var err error
	r.observer, err = poolotel.New(poolotel.Config{
		TracerProvider: traces,
		MeterProvider:  sdkmetric.NewMeterProvider(sdkmetric.WithReader(r.reader)),
	})
	require.NoError(t, err)
	cfg.OnError = func(pool.Task, error) {}
	r.Pool, err = r.observer.NewPool("p", cfg)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, r.Close()) })
	return r
}

// collect returns each series' value, and a histogram's count and sum.
func (r rig) collect(t *testing.T) map[string]string {
	var all metricdata.ResourceMetrics
	require.NoError(t, r.reader.Collect(t.Context(), &all))
	series := make(map[string]string)
	for _, scope := range all.ScopeMetrics {
		for _, m := range scope.Metrics {
			set := func(labels attribute.Set, format string, args ...any) {
				series[m.Name+" "+labels.Encoded(attribute.DefaultEncoder())] = fmt.Sprintf(format, args...)
			}
			switch data := m.Data.(type) {
			case metricdata.Sum[int64]:
				for _, p := range data.DataPoints {
					set(p.Attributes, map[bool]string{false: "%d now", true: "%d so far"}[data.IsMonotonic], p.Value)
				}
			case metricdata.Gauge[float64]:
				for _, p := range data.DataPoints {
					set(p.Attributes, "%.0f %s", p.Value, m.Unit)
				}
			case metricdata.Histogram[float64]:
				for _, p := range data.DataPoints {
					set(p.Attributes, "%d in %v %s", p.Count, p.Sum, m.Unit)
				}
			}
		}
	}
	return series
}

func attributes(span tracetest.SpanStub) map[string]any {
	all := make(map[string]any)
	for _, a := range span.Attributes {
		all[string(a.Key)] = a.Value.AsInterface()
	}
	return all
}

func nothing(context.Context) error { return nil }

func takeASecond(context.Context) error {
	time.Sleep(time.Second)
	return nil
}

func TestSpanOfEachCallIsAChildOfTheSubmitters(t *testing.T) {
	typed := func(fn pool.Func) func(context.Context) (int, error) {
		return func(ctx context.Context) (int, error) { return 0, fn(ctx) }
	}
	for name, call := range map[string]func(rig, pool.Func) error{
		"Submit": func(r rig, fn pool.Func) error { return r.Submit(r.ctx, fn) },
		"Do":     func(r rig, fn pool.Func) error { return r.Do(r.ctx, fn) },
		"Async": func(r rig, fn pool.Func) error {
			_, err := pool.Async(r.ctx, r.Pool, typed(fn)).Wait(r.ctx)
			return err
		},
		"Group": func(r rig, fn pool.Func) error {
			g := r.Group(r.ctx)
			return errors.Join(g.Go(r.ctx, fn), g.Wait())
		},
		"MapSlice": func(r rig, fn pool.Func) error {
			_, err := pool.MapSlice(r.ctx, r.Pool, []int{0}, func(ctx context.Context, _ int) (int, error) { return typed(fn)(ctx) })
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, pool.Config{MaxWorkers: 1})
			var inside trace.SpanContext
			require.NoError(t, call(r, func(ctx context.Context) error {
				inside = trace.SpanContextFromContext(ctx)
				return r.Do(ctx, nothing) // the span must not hide that this is nested
			}))
			require.NoError(t, r.Close())

			spans := r.spans.GetSpans()
			require.Len(t, spans, 2)
			assert.Equal(t, inside, spans[0].Parent)
			assert.Equal(t, inside, spans[1].SpanContext)
			assert.Equal(t, trace.SpanContextFromContext(r.ctx), spans[1].Parent)
			assert.Equal(t, codes.Unset, spans[1].Status.Code)
		})
	}
}

func TestSpanDescribesItsTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, pool.Config{MaxWorkers: 1})
		require.NoError(t, r.Submit(r.ctx, takeASecond))
		require.NoError(t, r.Do(r.ctx, takeASecond, pool.Key("a\xff"), pool.Priority(3), pool.Value("secret")))
		span := r.spans.GetSpans()[1]
		assert.Equal(t, "p", span.Name)
		assert.Equal(t, time.Second, span.EndTime.Sub(span.StartTime))
		assert.Equal(t, map[string]any{
			"code.function.name":   "github.com/sluice/sluice/contrib/poolotel_test.takeASecond",
			"sluice.task.key":      "a\uFFFD",
			"sluice.task.priority": int64(3),
			"sluice.task.attempt":  int64(1),
			"sluice.task.wait":     1.0,
		}, attributes(span))
	})
}

func TestEachAttemptHasASpan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, pool.Config{})
		require.Error(t, r.Do(r.ctx, func(context.Context) error { return errors.New("no") },
			pool.Retry(func(n int, _ error) (time.Duration, bool) { return time.Duration(n) * time.Minute, n < 3 })))
		spans := r.spans.GetSpans()
		require.Len(t, spans, 3)
		for i, span := range spans {
			assert.Subset(t, attributes(span), map[string]any{"sluice.task.attempt": int64(i + 1), "sluice.task.wait": float64(60 * i)})
			assert.Equal(t, sdktrace.Status{Code: codes.Error, Description: "no"}, span.Status)
			assert.Equal(t, trace.SpanContextFromContext(r.ctx), span.Parent)
		}
	})
}

func TestDroppedTaskHasASpanOverItsWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, pool.Config{})
		r.Pause()
		require.NoError(t, r.Submit(r.ctx, nothing, pool.StartBy(time.Now().Add(time.Minute))))
		require.NoError(t, r.Wait(r.ctx))
		spans := r.spans.GetSpans()
		require.Len(t, spans, 1)
		assert.Equal(t, trace.SpanContextFromContext(r.ctx), spans[0].Parent)
		assert.Equal(t, time.Minute, spans[0].EndTime.Sub(spans[0].StartTime))
		assert.Equal(t, codes.Error, spans[0].Status.Code)
		assert.Subset(t, attributes(spans[0]), map[string]any{"sluice.task.dropped": "expired", "sluice.task.attempt": int64(0)})
	})
}

func explode(context.Context) error { panic("boom") }

func TestPanicAndGoexitEndTheSpan(t *testing.T) {
	r := newRig(t, pool.Config{})
	var failure *pool.PanicError
	require.ErrorAs(t, r.Do(r.ctx, explode), &failure)
	assert.Equal(t, "boom", failure.Value)
	assert.Contains(t, string(failure.Stack), ".explode(")
	require.NoError(t, r.Submit(r.ctx, func(context.Context) error { runtime.Goexit(); return nil }))
	require.NoError(t, r.Close())

	spans := r.spans.GetSpans()
	require.Len(t, spans, 2)
	assert.Equal(t, []codes.Code{codes.Error, codes.Error}, []codes.Code{spans[0].Status.Code, spans[1].Status.Code})
	require.Len(t, spans[0].Events, 1)
	assert.Contains(t, spans[0].Events[0].Attributes, attribute.String("exception.message", "boom"))
}

func TestOwnHooksStillRun(t *testing.T) {
	var wrapped trace.SpanContext
	var key string
	r := newRig(t, pool.Config{
		Wrap: func(ctx context.Context, _ pool.Task, next pool.Func) error {
			wrapped = trace.SpanContextFromContext(ctx)
			return fmt.Errorf("wrapped: %w", next(ctx))
		},
		OnDone: func(r pool.Report) { key = r.Task.Key() },
	})
	require.EqualError(t, r.Do(r.ctx, func(context.Context) error { return errors.New("no") }, pool.Key("k")), "wrapped: no")
	assert.Equal(t, r.spans.GetSpans()[0].SpanContext, wrapped)
	assert.Equal(t, "k", key)
}

// The manual gives this way for a periodic task to keep its rounds from nesting.
func TestResubmittingWithTheSubmittersContext(t *testing.T) {
	r := newRig(t, pool.Config{})
	rounds := 0
	var round pool.Func
	round = func(ctx context.Context) error {
		if rounds++; rounds == 3 {
			return nil
		}
		self, _ := pool.Current(ctx)
		return r.Submit(self.Context(), round)
	}
	require.NoError(t, r.Submit(r.ctx, round))
	require.NoError(t, r.Wait(r.ctx))
	require.Len(t, r.spans.GetSpans(), 3)
	for _, span := range r.spans.GetSpans() {
		assert.Equal(t, trace.SpanContextFromContext(r.ctx), span.Parent)
	}
}

func TestMetrics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, pool.Config{MaxWorkers: 1})
		require.NoError(t, r.Do(r.ctx, takeASecond, pool.Key("tenant")))
		require.NoError(t, r.Submit(r.ctx, func(context.Context) error { time.Sleep(time.Hour); return nil }))
		require.NoError(t, r.Submit(r.ctx, nothing, pool.StartAt(time.Now().Add(time.Hour))))
		require.Error(t, r.Do(r.ctx, nothing, pool.StartBy(time.Now().Add(time.Minute))))

		series := r.collect(t)
		assert.Len(t, series, 22)
		assert.Subset(t, series, map[string]string{
			"sluice.pool.running_tasks pool=p":                "1 now",
			"sluice.pool.delayed_tasks pool=p":                "1 now",
			"sluice.pool.accepted_tasks pool=p":               "4 so far",
			"sluice.pool.tasks outcome=succeeded,pool=p":      "1 so far",
			"sluice.pool.dropped_tasks pool=p,reason=expired": "1 so far",
			"sluice.pool.oldest_running_task pool=p":          "60 s",
			"sluice.pool.wait pool=p":                         "2 in 60 s",
			"sluice.pool.run pool=p":                          "1 in 1 s",
		})
		assert.NotContains(t, fmt.Sprint(series), "tenant")

		assert.True(t, r.observer.Remove("p"))
		assert.False(t, r.observer.Remove("p"))
		assert.Len(t, r.collect(t), 2, "only the histograms stay")
	})
}

func TestZeroConfigAndBadPools(t *testing.T) {
	o, err := poolotel.New(poolotel.Config{})
	require.NoError(t, err)
	p, err := o.NewPool("taken", pool.Config{})
	require.NoError(t, err)
	assert.NoError(t, errors.Join(p.Do(t.Context(), nothing), p.Close()))

	for name, want := range map[string]string{"": "name is empty", "a\xff": "UTF-8", "taken": "already", "fine": "MaxWorkers"} {
		_, err := o.NewPool(name, pool.Config{MaxWorkers: -1})
		assert.ErrorContains(t, err, want)
	}
	assert.False(t, o.Remove("fine"))
	_, err = new(poolotel.Observer).NewPool("p", pool.Config{})
	assert.ErrorContains(t, err, "not made by New")
}
