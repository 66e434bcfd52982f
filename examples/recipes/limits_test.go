package recipes

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/pool"
)

// A timeline notes when things happen in a bubble.
type timeline struct {
	mu    sync.Mutex
	began time.Time
	at    map[string][]time.Duration
}

func newTimeline() *timeline {
	return &timeline{began: time.Now(), at: make(map[string][]time.Duration)}
}

func (l *timeline) note(what string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.at[what] = append(l.at[what], time.Since(l.began).Round(time.Millisecond))
}

// task notes its start, and sleeps.
func (l *timeline) task(name string, takes time.Duration) pool.Func {
	return func(context.Context) error {
		l.note(name)
		time.Sleep(takes)
		return nil
	}
}

func TestLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handler, err := Limited(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(time.Minute) }))
		require.NoError(t, err)
		line := newTimeline()
		var requests sync.WaitGroup
		for range 64 + 256 + 10 {
			requests.Go(func() {
				w := httptest.NewRecorder()
				handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
				line.note(http.StatusText(w.Code) + " after " + time.Since(line.began).String())
			})
		}
		requests.Wait()
		assert.Len(t, line.at["OK after 1m0s"], 64)
		assert.Len(t, line.at["Service Unavailable after 1s"], 256)
		assert.Len(t, line.at["Service Unavailable after 0s"], 10)
	})
}

func TestNewCrawler(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const ms = time.Millisecond
		p, err := NewCrawler()
		require.NoError(t, err)
		line := newTimeline()
		for range 3 {
			require.NoError(t, p.Submit(t.Context(), line.task("slow", time.Minute), pool.Key("slow")))
			require.NoError(t, p.Submit(t.Context(), line.task("fast", 0), pool.Key("fast")))
		}
		require.NoError(t, p.Close())
		assert.Equal(t, []time.Duration{0, 200 * ms, time.Minute}, line.at["slow"])
		assert.Equal(t, []time.Duration{0, 200 * ms, 400 * ms}, line.at["fast"])
	})
}

func TestNewResizer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, err := NewResizer()
		require.NoError(t, err)
		line := newTimeline()
		for _, size := range []int64{1 << 29, 1 << 29, 1 << 31, 1} {
			require.NoError(t, p.Submit(t.Context(), line.task("starts", time.Second), pool.Value(size)))
		}
		require.NoError(t, p.Close())
		assert.Equal(t, []time.Duration{0, 0, time.Second, 2 * time.Second}, line.at["starts"])
	})
}

func TestWith(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, err := pool.New(pool.Config{MaxWorkers: 2, OnError: func(pool.Task, error) {}})
		require.NoError(t, err)
		line, idle := newTimeline(), make(chan string, 2)
		idle <- "a"
		idle <- "b"
		for range 4 {
			require.NoError(t, p.Submit(t.Context(), With(idle, func(_ context.Context, name string) error {
				line.note(name)
				time.Sleep(time.Second)
				panic("dropped")
			})))
		}
		require.NoError(t, p.Close())
		assert.Equal(t, map[string][]time.Duration{"a": {0, time.Second}, "b": {0, time.Second}}, line.at)
		assert.Len(t, idle, 2)
	})
}
