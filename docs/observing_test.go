package docs_test

import (
	"context"
	"log"
	"log/slog"
	"os"

	"github.com/sluice/sluice/pool"
)

func Example_wrap() {
	logger := slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey || a.Key == "waited" { // these differ from run to run
				return slog.Attr{}
			}
			return a
		},
	}))
	p, err := pool.New(pool.Config{
		Wrap: func(ctx context.Context, t pool.Task, next pool.Func) error {
			attempt, waited := pool.Attempt(ctx)
			logger.Info("starting", "key", t.Key(), "attempt", attempt, "waited", waited)
			return next(ctx)
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()
	if err := p.Do(context.Background(), func(context.Context) error { return nil }, pool.Key("acme")); err != nil {
		log.Fatal(err)
	}
	// Output: level=INFO msg=starting key=acme attempt=1
}
