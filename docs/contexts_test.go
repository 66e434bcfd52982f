package docs_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/pool"
)

func fib(ctx context.Context, p *pool.Pool, n int) (int, error) {
	if n < 2 {
		return n, nil
	}
	left := pool.Async(ctx, p, func(ctx context.Context) (int, error) { return fib(ctx, p, n-1) })
	right := pool.Async(ctx, p, func(ctx context.Context) (int, error) { return fib(ctx, p, n-2) })
	a, errA := left.Wait(ctx)
	b, errB := right.Wait(ctx)
	return a + b, errors.Join(errA, errB)
}

func TestFibOnOneWorker(t *testing.T) {
	p, err := pool.New(pool.Config{MaxWorkers: 1})
	require.NoError(t, err)
	n, err := fib(t.Context(), p, 15)
	assert.NoError(t, err)
	assert.Equal(t, 610, n)
	assert.NoError(t, p.Close())
}
