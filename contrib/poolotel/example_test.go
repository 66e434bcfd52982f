package poolotel_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/sluice/sluice/contrib/poolotel"
	"github.com/sluice/sluice/pool"
)

func Example() {
	exporter := tracetest.NewInMemoryExporter()
	traces := sdktrace.NewTracerProvider(sdktrace.WithSyncer(exporter))

	observer, err := poolotel.New(poolotel.Config{TracerProvider: traces})
	if err != nil {
		log.Fatal(err)
	}
	mail, err := observer.NewPool("mail", pool.Config{MaxWorkers: 4})
	if err != nil {
		log.Fatal(err)
	}

	ctx, signUp := traces.Tracer("shop").Start(context.Background(), "sign up")
	send := func(ctx context.Context) error {
		if attempt, _ := pool.Attempt(ctx); attempt == 1 {
			return errors.New("try later")
		}
		return nil
	}
	fmt.Println(mail.Do(ctx, send, pool.Retry(pool.Backoff(3, time.Millisecond, time.Second))))
	signUp.End()
	if err := mail.Close(); err != nil {
		log.Fatal(err)
	}
	observer.Remove("mail")

	for _, span := range exporter.GetSpans() {
		fmt.Printf("%s: %q, child: %t\n", span.Name, span.Status.Description, span.Parent.Equal(signUp.SpanContext()))
	}
	// Output:
	// <nil>
	// mail: "try later", child: true
	// mail: "", child: true
	// sign up: "", child: false
}
