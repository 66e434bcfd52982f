package pool_test

import (
	"context"
	"io"
	"log/slog"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/pool"
)

// No panic is silent: its owner returns it, or OnError hears of it, or it is logged.

// explodeLate panics once its context has ended.
func explodeLate(ctx context.Context) error {
	<-ctx.Done()
	return explode(ctx)
}

func TestPanicThatWaitDoesNotReturnGoesToOnError(t *testing.T) {
	for want, first := range map[string]pool.Func{"boom": fail, "bang": explode} {
		t.Run(want, func(t *testing.T) {
			strategies.run(t, func(t *testing.T, s setup) {
				r := s.start(t, 2, 2)
				g := r.Group(bg)
				r.add(bg, g, 1, explodeLate)
				synctest.Wait()
				r.add(bg, g, 1, first)
				assert.ErrorContains(t, g.Wait(), want)
				assert.ErrorAs(t, r.onlyError(), new(*pool.PanicError))
			})
		})
	}
}

func TestPanicThatMapSliceDoesNotReturnGoesToOnError(t *testing.T) {
	lending.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 2, 2)
		_, err := pool.MapSlice(bg, r.Pool, []pool.Func{explodeLate, fail}, func(ctx context.Context, fn pool.Func) (int, error) {
			time.Sleep(time.Second)
			return 0, fn(ctx)
		})
		assert.Equal(t, errBoom, err)
		assert.ErrorAs(t, r.onlyError(), new(*pool.PanicError))
	})
}

func TestPanicThatALoopDoesNotSeeGoesToOnError(t *testing.T) {
	streams.runOn(t, lending, func(t *testing.T, m stream, s setup) {
		r := s.start(t, 3, 3)
		tasks := []pool.Func{sleep(time.Second), func(ctx context.Context) error { time.Sleep(time.Minute); return explode(ctx) }, explodeLate}
		for _, err := range m.over(bg, r.Pool, 3, func(ctx context.Context, i int) (int, error) { return i, tasks[i](ctx) }) {
			assert.NoError(t, err)
			time.Sleep(time.Hour)
			break
		}
		require.Len(t, r.errs.all(), 2)
		for _, err := range r.errs.all() {
			assert.ErrorAs(t, err, new(*pool.PanicError))
		}
	})
}

// A logLines passes on each record that is written to it.
type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

// Cleanups run outside any bubble, so this test has none.
func TestPanicThatNobodyWaitedForIsLogged(t *testing.T) {
	for name, leave := range map[string]func(p *pool.Pool, fn pool.Func, look bool){
		"future": func(p *pool.Pool, fn pool.Func, look bool) {
			if f := async(bg, p, fn); look {
				_ = await(bg, f)
			}
		},
		"group": func(p *pool.Pool, fn pool.Func, look bool) {
			g := p.Group(bg)
			if _ = g.Go(bg, fn); look {
				_ = g.Wait()
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			lines := make(logLines, 100)
			captureLog(t, func(io.Writer, *slog.HandlerOptions) *slog.TextHandler { return slog.NewTextHandler(lines, nil) })
			r := start(t, pool.Config{})
			leave(r.Pool, func(context.Context) error { panic("noticed") }, true)
			leave(r.Pool, fail, false)
			for range 2 { // the second shows that nothing else came of the first collection
				leave(r.Pool, explode, false)
				r.drain()
				require.Eventually(t, func() bool { runtime.GC(); return len(lines) > 0 }, time.Minute, time.Millisecond)
				assert.Regexp(t, `level=ERROR.*nobody waited.*bang.*pool_test\.explode`, <-lines)
			}
			assert.Empty(t, lines)
			assert.Empty(t, r.errs.all())
		})
	}
}
