package poolhttp_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/poolhttp"
)

func newPool(t *testing.T, cfg pool.Config) *pool.Pool {
	t.Helper()
	p, err := pool.New(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, p.Close()) })
	return p
}

func get(ctx context.Context, h http.Handler, target string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	h.ServeHTTP(response, httptest.NewRequestWithContext(ctx, http.MethodGet, target, nil))
	return response
}

func always(opts ...pool.Option) func(*http.Request) []pool.Option {
	return func(*http.Request) []pool.Option { return opts }
}

func nothing(context.Context) error { return nil }

func sleepAnHour(context.Context) error {
	time.Sleep(time.Hour)
	return nil
}

func captureLog(t *testing.T) *strings.Builder {
	text, before := new(strings.Builder), slog.Default()
	slog.SetDefault(slog.New(slog.NewTextHandler(text, nil)))
	t.Cleanup(func() { slog.SetDefault(before) })
	return text
}

func assertTurnedAway(t *testing.T, response *httptest.ResponseRecorder) {
	t.Helper()
	assert.Equal(t, http.StatusServiceUnavailable, response.Code)
	assert.Equal(t, "1", response.Header().Get("Retry-After"))
}

func neverRuns(t *testing.T) http.Handler {
	return http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the handler ran") })
}

func TestRequestThatNeverRunsGets503(t *testing.T) {
	for name, event := range map[string]func(p *pool.Pool, hangUp func()){
		"expired":   func(*pool.Pool, func()) { time.Sleep(time.Minute) },
		"cancelled": func(_ *pool.Pool, hangUp func()) { hangUp() },
		"evicted":   func(p *pool.Pool, _ func()) { _ = p.Submit(context.Background(), nothing, pool.Priority(1)) },
		"aborted":   func(p *pool.Pool, _ func()) { p.Abort() },
		"stopped":   func(p *pool.Pool, _ func()) { _, _ = p.Stop(context.Background()) },
	} {
		t.Run(name, func(t *testing.T) {
			logged := captureLog(t)
			synctest.Test(t, func(t *testing.T) {
				p := newPool(t, pool.Config{MaxWorkers: 1, Capacity: 1, Overflow: policy.Evict})
				require.NoError(t, p.Submit(t.Context(), sleepAnHour))
				start := time.Now()
				h := poolhttp.Limit(p, neverRuns(t), always(pool.StartBy(start.Add(time.Minute))))
				ctx, hangUp := context.WithCancel(t.Context())
				defer hangUp()
				var client sync.WaitGroup
				client.Go(func() {
					assertTurnedAway(t, get(ctx, h, "/"))
					assert.Equal(t, name == "expired", time.Since(start) > 0, "it waited %v", time.Since(start))
				})
				synctest.Wait()
				assertTurnedAway(t, get(ctx, h, "/")) // the queue is full
				event(p, hangUp)
				client.Wait()
				require.NoError(t, p.Close())
				assertTurnedAway(t, get(t.Context(), h, "/"))
			})
			assert.Empty(t, logged.String())
		})
	}
}

type faultyContext struct{ context.Context }

func (faultyContext) Err() error { panic("faulty context") }

func TestFaultOutsideTheHandlerIsLogged(t *testing.T) {
	for cause, c := range map[string]struct {
		ctx  context.Context
		cfg  pool.Config
		opts []pool.Option
	}{
		"Unique":         {ctx: t.Context(), opts: []pool.Option{pool.Unique("id")}},
		"boom":           {ctx: t.Context(), cfg: pool.Config{Wrap: func(context.Context, pool.Task, pool.Func) error { return errBoom }}},
		"faulty context": {ctx: faultyContext{context.Background()}},
	} {
		t.Run(cause, func(t *testing.T) {
			logged := captureLog(t)
			assertTurnedAway(t, get(c.ctx, poolhttp.Limit(newPool(t, c.cfg), neverRuns(t), always(c.opts...)), "/"))
			assert.Contains(t, logged.String(), cause)
		})
	}
}

func TestHandlerRunsOnce(t *testing.T) {
	for name, wrap := range map[string]func(context.Context, pool.Task, pool.Func) error{
		"Wrap fails afterwards": func(ctx context.Context, _ pool.Task, next pool.Func) error {
			_ = next(ctx)
			return pool.ErrFull
		},
		"Wrap calls twice": func(ctx context.Context, _ pool.Task, next pool.Func) error {
			_ = next(ctx)
			return next(ctx)
		},
		"the handler panics": nil,
	} {
		t.Run(name, func(t *testing.T) {
			captureLog(t)
			synctest.Test(t, func(t *testing.T) {
				p := newPool(t, pool.Config{Wrap: wrap})
				runs, response := 0, httptest.NewRecorder()
				h := poolhttp.Limit(p, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
					if runs++; wrap == nil {
						panic(errBoom)
					}
				}), always(pool.Retry(pool.Backoff(5, time.Second, time.Minute))))
				serve := func() { h.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/", nil)) }
				if wrap == nil {
					assert.PanicsWithValue(t, errBoom, serve)
				} else {
					serve()
				}
				assert.Equal(t, 1, runs)
				assert.Equal(t, httptest.NewRecorder(), response, "Limit wrote something")
				assert.Zero(t, p.Stats().Retried)
			})
		})
	}
}

func TestTimeoutAndAbortOnlyEndTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, pool.Config{})
		h := poolhttp.Limit(p, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			<-r.Context().Done()
			say(w, context.Cause(r.Context()).Error())
		}), always(pool.Timeout(time.Minute)))
		assert.Equal(t, context.DeadlineExceeded.Error(), get(t.Context(), h, "/").Body.String())
		time.AfterFunc(time.Second, func() { p.Abort() })
		assert.Equal(t, pool.ErrAborted.Error(), get(t.Context(), h, "/").Body.String())
	})
}

func TestLimitAndOrderHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		h := poolhttp.Limit(newPool(t, pool.Config{MaxWorkers: 2}), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			say(w, time.Since(start).String())
			time.Sleep(time.Second)
		}), func(r *http.Request) []pool.Option { return []pool.Option{pool.Priority(len(r.URL.Path))} })

		var clients sync.WaitGroup
		for _, c := range [][2]string{{"/", "0s"}, {"/", "0s"}, {"/", "1s"}, {"/", "2s"}, {"/urgent", "1s"}} {
			clients.Go(func() { assert.Equal(t, c[1], get(t.Context(), h, c[0]).Body.String()) })
			synctest.Wait()
		}
		clients.Wait()
	})
}

func TestHandlerMayUseItsPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, pool.Config{MaxWorkers: 1})
		h := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			ctx := r.Context()
			g := p.Group(ctx)
			for range 3 {
				assert.NoError(t, g.Go(ctx, func(context.Context) error { return p.Do(ctx, sleepAnHour) }))
			}
			assert.NoError(t, g.Wait())
			assert.NoError(t, p.Do(ctx, nothing))
			say(w, "done")
		})
		assert.Equal(t, "done", get(t.Context(), poolhttp.Limit(p, h, nil), "/").Body.String())
		assert.Equal(t, "done", get(t.Context(), poolhttp.Limit(p, poolhttp.Limit(p, h, nil), nil), "/").Body.String())
	})
}

// A batch endpoint has group members serve requests that carry the batch's context.
func TestRequestMadeByATask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, pool.Config{MaxWorkers: 1})
		item := poolhttp.Limit(p, http.NotFoundHandler(), nil)
		batch := func(ctx context.Context) error {
			g := p.Group(ctx)
			for range 3 {
				assert.NoError(t, g.Go(ctx, func(context.Context) error {
					assert.Equal(t, http.StatusNotFound, get(ctx, item, "/").Code)
					return nil
				}))
			}
			return g.Wait()
		}
		require.NoError(t, p.Do(t.Context(), batch))
		get(t.Context(), poolhttp.Limit(p, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			assert.NoError(t, batch(r.Context()))
		}), nil), "/")
		assert.EqualValues(t, 14, p.Stats().Succeeded)
	})
}

func TestFailuresOfARequestMadeByATask(t *testing.T) {
	logged := captureLog(t)
	p := newPool(t, pool.Config{MaxWorkers: 1})
	require.NoError(t, p.Do(t.Context(), func(ctx context.Context) error {
		for _, value := range []error{http.ErrAbortHandler, errBoom} {
			h := poolhttp.Limit(p, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { explode(value) }), nil)
			assert.PanicsWithValue(t, value, func() { get(ctx, h, "/") })
			assert.Equal(t, errors.Is(value, errBoom), strings.Contains(logged.String(), ".explode("))
		}
		assertTurnedAway(t, get(ctx, poolhttp.Limit(p, neverRuns(t), always(pool.StartBy(time.Unix(1, 0)))), "/"))
		return nil
	}))
}

func TestSharedOptionsAreNotWritten(t *testing.T) {
	shared := []pool.Option{pool.Priority(1), pool.Key("kept")}
	get(t.Context(), poolhttp.Limit(newPool(t, pool.Config{}), http.NotFoundHandler(), always(shared[:1]...)), "/")
	assert.Equal(t, "kept", pool.NewTask(nothing, shared...).Key())
}

func TestNilArguments(t *testing.T) {
	p := newPool(t, pool.Config{})
	assert.PanicsWithValue(t, "poolhttp: pool is nil", func() { poolhttp.Limit(nil, http.NotFoundHandler(), nil) })
	assert.PanicsWithValue(t, "poolhttp: handler is nil", func() { poolhttp.Limit(p, nil, nil) })
	assert.PanicsWithValue(t, `poolhttp: pool "a" is nil`, func() { poolhttp.Debug(map[string]*pool.Pool{"a": nil}) })
}
