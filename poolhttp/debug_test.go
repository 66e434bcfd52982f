package poolhttp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/poolhttp"
)

type poolJSON struct {
	Name    string
	Stats   pool.Stats
	Started []struct {
		Func, Key string
		Priority  int
		Seconds   float64
		Waiting   bool
	}
	Keys []struct {
		Key             string
		Running, Queued int
	}
	StartedOmitted, KeysOmitted int
}

// look returns both forms of the page for one pool, once its tasks have settled.
func look(t *testing.T, name string, p *pool.Pool) (page string, data poolJSON) {
	t.Helper()
	synctest.Wait()
	h := poolhttp.Debug(map[string]*pool.Pool{name: p})
	page = get(t.Context(), h, "/").Body.String()
	require.True(t, strings.HasSuffix(page, "</html>\n"), "the page is cut off: %s", page)
	var all struct{ Pools []poolJSON }
	require.NoError(t, json.NewDecoder(get(t.Context(), h, "/?format=json").Body).Decode(&all))
	require.Len(t, all.Pools, 1)
	return page, all.Pools[0]
}

func TestDebugShowsAStuckPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, pool.Config{MaxWorkers: 2})
		require.NoError(t, p.Submit(t.Context(), sleepAnHour, pool.Key("acme"), pool.Priority(3)))
		time.Sleep(time.Minute)
		require.NoError(t, p.Submit(t.Context(), func(ctx context.Context) error { return p.Do(ctx, sleepAnHour) }))
		for range 5 {
			require.NoError(t, p.Submit(t.Context(), nothing, pool.Key("acme")))
		}
		time.Sleep(time.Minute)
		p.Pause()

		page, data := look(t, "mail", p)
		assert.Equal(t, p.Stats(), data.Stats)
		require.Len(t, data.Started, 3)
		first := data.Started[0]
		assert.Equal(t, "github.com/sluice/sluice/poolhttp_test.sleepAnHour", first.Func)
		assert.Equal(t, "acme", first.Key)
		assert.Equal(t, 3, first.Priority)
		assert.InDelta(t, 120, first.Seconds, 0.21)
		assert.NotEqual(t, data.Started[1].Waiting, data.Started[2].Waiting)
		assert.Equal(t, "{acme 1 5}", fmt.Sprint(data.Keys[0]))
		for _, want := range []string{">mail<", ">paused<", ">poolhttp_test.sleepAnHour<", ">acme<", ">waiting<", ">none<"} {
			assert.Contains(t, page, want)
		}
		assert.Regexp(t, `<td>(2m0|1m59)[.\d]*s<`, page)
		assert.NotContains(t, page, "closing")
		assert.NotContains(t, page, "not shown")

		require.NoError(t, p.Close())
		page, _ = look(t, "mail", p)
		assert.Contains(t, page, ">closing<")
		assert.Contains(t, page, "No task is running.")
	})
}

func TestDebugCutsLongLists(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, pool.Config{MaxWorkers: 53})
		for i := range 1000 {
			require.NoError(t, p.Submit(t.Context(), sleepAnHour, pool.Key(fmt.Sprint("key", i))))
		}
		page, data := look(t, "p", p)
		assert.Equal(t, []int{50, 3, 50, 950}, []int{len(data.Started), data.StartedOmitted, len(data.Keys), data.KeysOmitted})
		assert.Equal(t, 100, strings.Count(page, "<bdi>key"))
		assert.Contains(t, page, "and 3 more, not shown")
		assert.Contains(t, page, "and 950 more, not shown")
	})
}

func TestKeysAndNamesStayText(t *testing.T) {
	for key, shown := range map[string]string{
		"<script>x</script>&amp;": "<script>x</script>&amp;",
		"東京":                      "東京",
		"a\nb\u202e":              `"a\nb\u202e"`,
		"a\xff":                   `"a\xff"`,
		"a ":                      `"a "`,
		strings.Repeat("é", 100):  strings.Repeat("é", 80) + "… (40 more bytes)",
	} {
		synctest.Test(t, func(t *testing.T) {
			p := newPool(t, pool.Config{})
			require.NoError(t, p.Submit(t.Context(), sleepAnHour, pool.Key(key)))
			page, data := look(t, key, p)
			assert.Equal(t, 3, strings.Count(page, "<bdi>"+html.EscapeString(shown)+"</bdi>"), "%q", key)
			assert.NotContains(t, page, "<script")
			assert.Equal(t, strings.ToValidUTF8(key, "\uFFFD"), data.Started[0].Key)
		})
	}
}

func TestDebugHidesValuesAndContexts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, pool.Config{})
		ctx := context.WithValue(t.Context(), userKey{}, "secret")
		require.NoError(t, p.Submit(ctx, sleepAnHour, pool.Value("secret")))
		synctest.Wait()
		for _, target := range []string{"/", "/?format=json"} {
			body := get(ctx, poolhttp.Debug(map[string]*pool.Pool{"p": p}), target).Body.String()
			assert.Contains(t, body, "sleepAnHour")
			assert.NotContains(t, body, "secret")
		}
	})
}

func TestDebugIsReadOnlyAndSelfContained(t *testing.T) {
	h := poolhttp.Debug(nil)
	page := get(t.Context(), h, "/")
	assert.Contains(t, page.Body.String(), "There are no pools.")
	assert.NotRegexp(t, `src=|<link|url\(|//`, page.Body.String())
	assert.Contains(t, page.Header().Get("Content-Security-Policy"), "default-src 'none'")
	assert.Equal(t, "no-store", page.Header().Get("Cache-Control"))
	assert.Equal(t, "application/json", get(t.Context(), h, "/?format=json").Header().Get("Content-Type"))

	bad := get(t.Context(), h, "/?format=xml")
	assert.Equal(t, http.StatusBadRequest, bad.Code)
	assert.Contains(t, bad.Body.String(), `"xml"`)
	post := httptest.NewRecorder()
	h.ServeHTTP(post, httptest.NewRequest(http.MethodPost, "/", nil))
	assert.Equal(t, http.StatusMethodNotAllowed, post.Code)
}
