package recipes

import (
	"context"
	"io"
	"io/fs"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/pool"
)

func TestReadAll(t *testing.T) {
	withRig(t, pool.Config{}, func(t *testing.T, r *rig) {
		r.Resume()
		dir := fstest.MapFS{"a": {Data: []byte("one")}, "b": {Data: []byte("two")}}
		texts, err := ReadAll(t.Context(), r.Pool, dir, []string{"b", "a"})
		assert.NoError(t, err)
		assert.Equal(t, [][]byte{[]byte("two"), []byte("one")}, texts)
		_, err = ReadAll(t.Context(), r.Pool, dir, []string{"a", "missing"})
		assert.ErrorIs(t, err, fs.ErrNotExist)
	})
}

func TestDeliver(t *testing.T) {
	for name, c := range map[string]struct {
		send     pool.Func
		attempts int
	}{
		"fails":    {func(context.Context) error { return io.EOF }, 5},
		"hangs":    {func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }, 5},
		"for good": {func(context.Context) error { return ErrPermanent }, 1},
	} {
		t.Run(name, func(t *testing.T) {
			var report pool.Report
			withRig(t, pool.Config{OnDone: func(r pool.Report) { report = r }}, func(t *testing.T, r *rig) {
				require.NoError(t, Deliver(t.Context(), r.Pool, c.send))
				r.finish()
				assert.Equal(t, c.attempts, report.Attempts)
				assert.Len(t, r.dropped, 1, "OnError hears of the last attempt only")
			})
		})
	}
}

func TestCheckpoint(t *testing.T) {
	for patience, cancelled := range map[time.Duration][]string{time.Hour: nil, time.Second: {"a"}} {
		withRig(t, pool.Config{}, func(t *testing.T, r *rig) {
			r.Resume()
			work := func(ctx context.Context) error {
				select {
				case <-time.After(time.Minute):
				case <-ctx.Done():
				}
				return ctx.Err()
			}
			for _, id := range []string{"a", "b", "c"} {
				require.NoError(t, r.Submit(t.Context(), work, pool.Key(id), pool.Value(id)))
			}
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			assert.Equal(t, []string{"b", "c"}, Checkpoint(ctx, r.Pool))
			r.finish()
			assert.Equal(t, cancelled, r.dropped)
		})
	}
}

func hang(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

func TestStuck(t *testing.T) {
	withRig(t, pool.Config{}, func(t *testing.T, r *rig) {
		r.Resume()
		require.NoError(t, r.Submit(t.Context(), hang, pool.Key("acme")))
		time.Sleep(time.Second)
		assert.Empty(t, Stuck(r.Pool))
		time.Sleep(time.Minute)
		assert.Equal(t, []string{
			`github.com/sluice/sluice/examples/recipes.hang key="acme" waiting=false`,
		}, Stuck(r.Pool))
	})
}
