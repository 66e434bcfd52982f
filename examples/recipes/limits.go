package recipes

import (
	"context"
	"net/http"
	"time"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/poolhttp"
	"github.com/sluice/sluice/queue/fair"
	"github.com/sluice/sluice/queue/fifo"
	"github.com/sluice/sluice/queue/weighted"
)

// Limited serves 64 requests at once, and lets 256 more wait for up to a second.
func Limited(next http.Handler) (http.Handler, error) {
	p, err := pool.New(pool.Config{MaxWorkers: 64, Capacity: 256, Overflow: policy.Reject})
	if err != nil {
		return nil, err
	}
	return poolhttp.Limit(p, next, func(*http.Request) []pool.Option {
		return []pool.Option{pool.StartBy(time.Now().Add(time.Second))}
	}), nil
}

// NewCrawler returns a pool that runs two tasks for each host, and starts five a second.
func NewCrawler() (*pool.Pool, error) {
	limits := func(host string) fair.Limits { return fair.Limits{Running: 2, Rate: 5} }
	hosts := fair.New(pool.Task.Key, fair.Config{Limits: limits})
	return pool.New(pool.Config{MaxWorkers: 100, Capacity: 10_000, Queue: hosts})
}

// NewResizer returns a pool whose running tasks need at most 1 GiB together.
func NewResizer() (*pool.Pool, error) {
	size := func(t pool.Task) int64 { n, _ := t.Value().(int64); return n }
	budget := weighted.New(fifo.New[pool.Task](), size, 1<<30)
	return pool.New(pool.Config{MaxWorkers: 16, Capacity: 1000, Queue: budget})
}

// With returns a task that borrows a resource from idle, and puts it back even after a panic.
func With[R any](idle chan R, use func(context.Context, R) error) pool.Func {
	return func(ctx context.Context) error {
		r := <-idle
		defer func() { idle <- r }()
		return use(ctx, r)
	}
}
