package property_test

import (
	"context"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue/bounded"
)

func TestG10BadInputGetsAClearError(t *testing.T) {
	t.Run("New", inFakeTime(func(t *rapid.T) {
		s := pick(t, "strategy", strategiesWhere(func(s strategy) bool { return s.build != nil })...)
		config := pool.Config{
			MaxWorkers:  pick(t, "maxWorkers", 2, 1, 3, math.MaxInt, -1, math.MinInt, 4),
			MinWorkers:  pick(t, "minWorkers", 0, 1, 2, -1, 3, 0),
			IdleTimeout: pick(t, "idleTimeout", 0, time.Second, -1, math.MaxInt64),
			Capacity:    pick(t, "Capacity", 0, 1, math.MaxInt, -1, 0),
			Overflow:    pick(t, "policy", plainActions...),
		}
		inner, capacity := s.build(2), pick(t, "capacity", 1, 0, math.MaxInt)
		config.Queue = bounded.New(inner, capacity)
		if oneIn(t, 5, "used") {
			require.True(t, inner.Push(pool.NewTask(doNothing)))
		}

		var atFault []string
		blame := func(field string, wrong bool) {
			if wrong {
				atFault = append(atFault, field)
			}
		}
		blame("MaxWorkers", config.MaxWorkers < 0)
		blame("MinWorkers", config.MinWorkers < 0 || config.MinWorkers > config.MaxWorkers)
		blame("IdleTimeout", config.IdleTimeout < 0)
		blame("Queue", inner.Len() > 0)
		blame("Capacity", config.Capacity < 0)
		blame("Overflow", config.Overflow == policy.Evict && s.victim == noVictim)

		p, err := pool.New(config)
		if err == nil {
			defer p.Abort()
			require.Empty(t, atFault, "New accepted these fields")
			require.NoError(t, p.Do(t.Context(), doNothing))
			return
		}
		require.Nil(t, p)
		named := slices.ContainsFunc(atFault, func(field string) bool { return strings.Contains(err.Error(), field) })
		require.True(t, named, "%q names none of %v", err, atFault)
	}))

	t.Run("Resize", inFakeTime(func(t *rapid.T) {
		limit, kept := 4, rapid.IntRange(0, 4).Draw(t, "minWorkers")
		p := openPool(t, pool.Config{MaxWorkers: limit, MinWorkers: kept})
		for _, n := range rapid.SliceOf(rapid.OneOf(rapid.IntRange(-1, 5), rapid.Int())).Draw(t, "sizes") {
			switch err := p.Resize(n); {
			case n < 1:
				require.ErrorContains(t, err, "below 1")
			case n < kept:
				require.ErrorContains(t, err, "MinWorkers")
			default:
				require.NoError(t, err)
				limit = n
			}
			require.Equal(t, limit, p.Stats().MaxWorkers)
			require.NoError(t, p.Do(t.Context(), doNothing))
		}
	}))

	t.Run("nil arguments", inFakeTime(func(t *rapid.T) {
		s := pick(t, "strategy", strategies...)
		p := openPool(t, pool.Config{MaxWorkers: 1, Queue: s.newQueue(s.fit(4), nil)})
		for range rapid.IntRange(0, 4).Draw(t, "tasks") {
			require.NoError(t, p.Submit(t.Context(), holdUntil(nil)))
		}
		before := p.Stats()

		calls := nilProneCalls(p)
		var none context.Context
		for _, call := range calls {
			require.ErrorContains(t, call(none, doNothing, valued(0, doNothing)), "context is nil")
			require.ErrorContains(t, call(t.Context(), nil, nil), "function is nil")
		}
		require.ErrorContains(t, p.Wait(none), "context is nil")
		require.ErrorContains(t, p.Shutdown(none), "context is nil")
		require.ErrorContains(t, p.Group(none).Wait(), "context is nil")
		require.Equal(t, before, p.Stats())
		require.NoError(t, p.Submit(t.Context(), doNothing), "the pool is still open")
	}))
}

type nilProneCall func(context.Context, pool.Func, func(context.Context) (int, error)) error

// nilProneCalls returns every way of submitting to p. Each uses one of the functions.
func nilProneCalls(p *pool.Pool) (calls []nilProneCall) {
	for _, submit := range []func(context.Context, pool.Func, ...pool.Option) error{
		p.Submit, p.TrySubmit, p.Do, p.Group(context.Background()).Go,
	} {
		calls = append(calls, func(ctx context.Context, fn pool.Func, _ func(context.Context) (int, error)) error {
			return submit(ctx, fn)
		})
	}
	return append(calls, func(ctx context.Context, _ pool.Func, fn func(context.Context) (int, error)) error {
		_, err := pool.Async(ctx, p, fn).Wait(context.Background())
		return err
	}, func(ctx context.Context, _ pool.Func, fn func(context.Context) (int, error)) (err error) {
		var each func(context.Context, int) (int, error)
		if fn != nil {
			each = func(ctx context.Context, _ int) (int, error) { return fn(ctx) }
		}
		for _, failure := range pool.Map(ctx, p, slices.Values([]int{1}), each) {
			err = failure
		}
		return err
	})
}
