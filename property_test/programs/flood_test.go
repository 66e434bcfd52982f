package programs

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/pool"
)

// The bounds that the manual gives.
const (
	producerExcess = 4096 // tasks that a task may submit beyond the room
	hookGoroutines = 256
)

// A flood is a producer that never stops, on a pool whose tasks or hooks are stuck.
type flood struct {
	queue, policy     string
	workers, capacity int
	producer          string // "outsider", "task", or "stale" for a goroutine that outlives its task
	verb              string
	trouble           string
	keys              int
}

// However long a flood lasts, the settings bound the tasks that wait and the goroutines.
func TestFloodsStayBounded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := flood{
			queue:   pick(t, "", "fifo", "lifo", "fair", "serial", "limits", "weighted", "adaptive", "reserve", "picky"),
			policy:  pick(t, "block", "block", "reject", "evict"),
			workers: between(t, 2, 4), capacity: pick(t, 1, 10, 50), keys: pick(t, 0, 2, 1000),
			producer: pick(t, "outsider", "stale", "task"), verb: pick(t, "submit", "async", "group"),
			trouble: pick(t, "slow", "late", "retries", "expires", "fails"),
		}
		rapid.SyncTest(t, f.run)
	})
}

func (f flood) run(t *rapid.T) {
	stuck, goroutines := make(chan struct{}), runtime.NumGoroutine()
	q := newQueue(f.queue)
	p := mustOpen(pool.Config{
		MaxWorkers: f.workers, Capacity: f.capacity, Queue: q, Overflow: newPolicy(f.policy, q),
		OnError: func(pool.Task, error) { <-stuck },
	})
	// Running tasks may come back for a retry, and dropped ones wait for their hooks in batches.
	bound, tasks := f.capacity+2*f.workers, 1000
	if f.producer == "task" {
		bound, tasks = bound+producerExcess, tasks+producerExcess
	}
	var finished atomic.Bool
	produce := func(ctx context.Context) error {
		defer finished.Store(true)
		g := p.Group(ctx)
		for i := range tasks {
			f.submit(ctx, p, g, i, stuck)
			if i%8 == 7 {
				time.Sleep(tick)
			}
		}
		return nil
	}
	f.launch(p, produce)

	mostQueued, mostGoroutines := 0, 0
	for i := 0; i < tasks/8 && !finished.Load(); i++ {
		time.Sleep(tick)
		synctest.Wait()
		mostQueued, mostGoroutines = max(mostQueued, p.Stats().Queued), max(mostGoroutines, runtime.NumGoroutine()-goroutines)
	}
	close(stuck)
	p.Abort()
	require.NoError(t, p.Close())
	time.Sleep(ticks(tasks))
	require.LessOrEqual(t, mostGoroutines, hookGoroutines+2*f.workers+8, "goroutines: %s", brief(f))
	if f.producer != "task" || f.queue != "serial" && f.queue != "weighted" { // where its wait could deadlock
		require.LessOrEqual(t, mostQueued, bound, "queued tasks: %s", brief(f))
	}
}

func (f flood) launch(p *pool.Pool, produce pool.Func) {
	ctx := context.Background()
	if f.producer == "stale" {
		_ = p.Do(ctx, func(own context.Context) error { // nothing can refuse it
			ctx = context.WithoutCancel(own)
			return nil
		})
	}
	go func() {
		if f.producer == "task" {
			_ = p.Do(ctx, produce)
		} else {
			_ = produce(ctx)
		}
	}()
}

// submit ignores refusals, as a careless producer does.
func (f flood) submit(ctx context.Context, p *pool.Pool, g *pool.Group, i int, stuck chan struct{}) {
	var opts []pool.Option
	if f.keys > 0 {
		opts = append(opts, pool.Key(string(rune('a'+i%f.keys))))
	}
	switch f.trouble {
	case "late":
		opts = append(opts, pool.StartAt(time.Now().Add(tick)))
	case "retries":
		opts = append(opts, pool.Retry(func(int, error) (time.Duration, bool) { return 200 * tick, true }))
	case "expires":
		opts = append(opts, pool.StartBy(time.Now().Add(tick)))
	}
	work := func(context.Context) error {
		if f.trouble != "retries" && f.trouble != "fails" {
			<-stuck
		}
		return errFailed
	}
	switch f.verb {
	case "submit":
		_ = p.Submit(ctx, work, opts...)
	case "async":
		pool.Async(ctx, p, func(ctx context.Context) (int, error) { return 0, work(ctx) }, opts...)
	case "group":
		_ = g.Go(ctx, work, opts...)
	}
}
