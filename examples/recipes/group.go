package recipes

import (
	"context"

	"github.com/sluice/sluice/pool"
)

// FetchAll is the usual errgroup loop, on a pool that other callers share.
func FetchAll(ctx context.Context, p *pool.Pool, urls []string, fetch func(context.Context, string) error) error {
	g := p.Group(ctx)
	for _, url := range urls {
		if g.Go(ctx, func(ctx context.Context) error { return fetch(ctx, url) }) != nil {
			break // the group has failed, and Wait says why
		}
	}
	return g.Wait()
}
