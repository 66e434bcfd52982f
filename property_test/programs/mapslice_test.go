package programs

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/pool"
)

// A loop is a slice of items that take no time, but for a few.
type loop struct {
	Size    int
	Special map[int]item
	Keyed   bool // each item is then a task
}

type item struct {
	Takes time.Duration
	Fails bool
	Inner *loop
}

// An itemError is the path to the item that failed.
type itemError string

func (e itemError) Error() string { return "item " + string(e) + " failed" }

func drawLoop(t *rapid.T, depth int, mayFail bool) *loop {
	l := &loop{Size: between(t, 0, pick(t, 5, 70, 3000)), Special: make(map[int]item)}
	l.Keyed = l.Size <= 200 && oneIn(t, 4)
	for range between(t, 0, min(l.Size, 8>>depth)) {
		it := item{Takes: pick(t, 0, time.Microsecond, 30*time.Microsecond, tick), Fails: mayFail && oneIn(t, 5)}
		if depth < 2 && oneIn(t, 3) {
			it.Inner = drawLoop(t, depth+1, mayFail)
		}
		l.Special[between(t, 0, l.Size-1)] = it
	}
	return l
}

// sequential returns the results of a plain loop, and all the failures that it could meet.
func (l *loop) sequential(path string) (out []int, failures []error) {
	for i := range l.Size {
		it, result := l.Special[i], i
		if it.Inner != nil {
			inner, errs := it.Inner.sequential(fmt.Sprint(path, "/", i))
			result, failures = digest(i, inner), append(failures, errs...)
		}
		if it.Fails {
			failures = append(failures, itemError(fmt.Sprint(path, "/", i)))
		}
		out = append(out, result)
	}
	return out, failures
}

func digest(sum int, values []int) int {
	for _, v := range values {
		sum = 31*sum + v
	}
	return sum
}

// A mapper runs loops on a pool.
type mapper struct {
	pool          *pool.Pool
	workers       int32
	working, open atomic.Int32
	tooMany       atomic.Bool
	twice         atomic.Bool
}

func (m *mapper) run(ctx context.Context, l *loop, path string) ([]int, error) {
	in, seen := make([]int, l.Size), make([]atomic.Bool, l.Size)
	for i := range in {
		in[i] = i
	}
	var opts []pool.Option
	if l.Keyed {
		opts = append(opts, pool.Key("k"))
	}
	return pool.MapSlice(ctx, m.pool, in, func(ctx context.Context, i int) (int, error) {
		m.open.Add(1)
		defer m.open.Add(-1)
		if seen[i].Swap(true) {
			m.twice.Store(true)
		}
		if m.working.Add(1) > m.workers {
			m.tooMany.Store(true)
		}
		it, result := l.Special[i], i
		time.Sleep(it.Takes)
		m.working.Add(-1)
		if it.Inner != nil {
			inner, err := m.run(ctx, it.Inner, fmt.Sprint(path, "/", i))
			if err != nil {
				return 0, err
			}
			result = digest(i, inner)
		}
		if it.Fails {
			return 0, itemError(fmt.Sprint(path, "/", i))
		}
		return result, nil
	}, opts...)
}

func TestMapSliceIsTheSequentialLoop(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := drawLoop(t, 0, oneIn(t, 2))
		config := pool.Config{MaxWorkers: between(t, 1, 5), Capacity: pick(t, 100, 1, 2)}
		config.Queue = newQueue(pick(t, "", "fifo", "lifo", "fair"))
		if oneIn(t, 3) {
			config.OnDone = func(pool.Report) { time.Sleep(time.Microsecond) }
		}
		rapid.SyncTest(t, func(t *rapid.T) {
			m := &mapper{pool: mustOpen(config), workers: int32(config.MaxWorkers)}
			got, err := m.run(context.Background(), l, "")
			open := m.open.Load()
			require.NoError(t, m.pool.Close())

			require.Zero(t, open, "items that run on")
			require.False(t, m.twice.Load(), "an item ran twice")
			require.False(t, m.tooMany.Load(), "more items ran at once than there are workers")
			if want, failures := l.sequential(""); len(failures) > 0 {
				require.Contains(t, failures, err)
				require.Nil(t, got)
			} else {
				require.NoError(t, err)
				require.True(t, slices.Equal(want, got), "got %v, want %v", got, want)
			}
		})
	})
}
