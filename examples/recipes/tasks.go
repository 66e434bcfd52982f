package recipes

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/sluice/sluice/pool"
)

// ReadAll returns the contents of the named files in order, or the first error.
func ReadAll(ctx context.Context, p *pool.Pool, dir fs.FS, names []string) ([][]byte, error) {
	return pool.MapSlice(ctx, p, names, func(_ context.Context, name string) ([]byte, error) {
		return fs.ReadFile(dir, name)
	})
}

// ErrPermanent marks a failure that another attempt would not mend.
var ErrPermanent = errors.New("permanent failure")

// Deliver tries send up to five times in the background, for 10 s each time.
func Deliver(ctx context.Context, p *pool.Pool, send pool.Func) error {
	backoff := pool.Backoff(5, time.Second, time.Minute)
	again := func(attempt int, err error) (time.Duration, bool) {
		delay, ok := backoff(attempt, err)
		return delay, ok && !errors.Is(err, ErrPermanent)
	}
	return p.Submit(ctx, send, pool.Timeout(10*time.Second), pool.Retry(again))
}

// Checkpoint stops p, and returns the ids of the tasks that are still to do.
func Checkpoint(ctx context.Context, p *pool.Pool) (ids []string) {
	tasks, err := p.Stop(ctx)
	if err != nil { // out of time
		tasks = p.Abort()
	}
	for _, t := range tasks {
		ids = append(ids, t.Value().(string))
	}
	return ids
}

// Stuck describes the tasks that have run for over a minute, the longest first.
func Stuck(p *pool.Pool) (lines []string) {
	for _, s := range p.Snapshot().Started {
		if s.For > time.Minute {
			lines = append(lines, fmt.Sprintf("%s key=%q waiting=%t", s.Task.Name(), s.Task.Key(), s.Waiting))
		}
	}
	return lines
}
