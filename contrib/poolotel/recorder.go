package poolotel

import (
	"context"
	"fmt"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/sluice/sluice/internal/telemetry"
	"github.com/sluice/sluice/pool"
)

type wrapFunc = func(context.Context, pool.Task, pool.Func) error

// A recorder makes the spans of one pool's tasks, and feeds the histograms.
type recorder struct {
	*Observer
	name   string
	labels []metric.RecordOption
	inner  wrapFunc // the user's Wrap, or nil
}

func newRecorder(o *Observer, name string, inner wrapFunc) *recorder {
	labels := attribute.NewSet(attribute.String(telemetry.PoolLabel, name))
	return &recorder{o, name, []metric.RecordOption{metric.WithAttributeSet(labels)}, inner}
}

// wrap runs one attempt in a span.
func (r *recorder) wrap(ctx context.Context, t pool.Task, next pool.Func) (err error) {
	attempt, waited := pool.Attempt(ctx)
	ctx, span := r.tracer.Start(ctx, r.name)
	defer span.End() // deferred by itself, the SDK's End records a panic and passes it on
	describe(span, t, attempt, waited)

	returned := false
	defer func() {
		if !returned {
			span.SetStatus(codes.Error, "the task panicked or called runtime.Goexit")
		} else if err != nil {
			fail(span, err)
		}
	}()
	if r.inner != nil {
		err = r.inner(ctx, t, next)
	} else {
		err = next(ctx)
	}
	returned = true
	return err
}

// Observe takes a task that has ended. One that never ran gets its span here.
func (r *recorder) Observe(report pool.Report) {
	ctx := report.Task.Context()
	r.wait.Record(ctx, report.Waited.Seconds(), r.labels...)
	if report.Started {
		r.run.Record(ctx, report.Ran.Seconds(), r.labels...)
		return
	}
	_, span := r.tracer.Start(ctx, r.name, trace.WithTimestamp(time.Now().Add(-report.Waited)))
	describe(span, report.Task, 0, report.Waited)
	span.SetAttributes(attribute.Stringer("sluice.task.dropped", telemetry.ReasonOf(report.Err)))
	fail(span, report.Err)
	span.End()
}

func describe(span trace.Span, t pool.Task, attempt int, waited time.Duration) {
	if !span.IsRecording() {
		return
	}
	span.SetAttributes(
		attribute.String("code.function.name", t.Name()),
		attribute.String("sluice.task.key", text(t.Key())),
		attribute.Int("sluice.task.priority", t.Priority()),
		attribute.Int("sluice.task.attempt", attempt),
		attribute.Float64("sluice.task.wait", waited.Seconds()),
	)
}

func fail(span trace.Span, err error) {
	if span.IsRecording() {
		span.SetStatus(codes.Error, text(fmt.Sprint(err))) // fmt survives an Error method that panics
	}
}

// text makes s valid UTF-8. OTLP's encoding refuses a whole batch for one bad string.
func text(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
