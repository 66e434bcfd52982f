package recipes

import (
	"context"
	"math"
	"time"

	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue/fair"
)

// Control calls reconcile for each key that arrives on changes, and once in every resync period for
// all keys, until ctx ends. A key never runs twice at once, and one that fails is tried again.
// Do not close changes.
func Control(ctx context.Context, workers int, changes <-chan string, resync time.Duration,
	all func() []string, reconcile func(ctx context.Context, key string) error,
) error {
	p, err := pool.New(pool.Config{MaxWorkers: workers, Queue: fair.NewSerial(pool.Task.Key, fair.Config{})})
	if err != nil {
		return err
	}
	retry := pool.Retry(pool.Backoff(math.MaxInt, 5*time.Millisecond, time.Minute))
	for tick, keys := time.Tick(resync), all(); ; {
		for _, key := range keys {
			run := func(ctx context.Context) error { return reconcile(ctx, key) }
			_ = p.Submit(ctx, run, pool.Key(key), pool.Unique(key), retry) // the pool is open, and has no bound
		}
		select {
		case key := <-changes:
			keys = []string{key}
		case <-tick:
			keys = all()
		case <-ctx.Done():
			p.Abort()
			return p.Close()
		}
	}
}
