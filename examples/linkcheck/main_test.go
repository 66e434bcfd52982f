package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/queue/fair"
)

const planted = `"http://flaky.test/99": 404 Not Found, on "http://flaky.test/24"
"http://flaky.test/down": 503 Service Unavailable, on "http://flaky.test/1"
"http://other.test/gone": 404 Not Found, on "http://slow.test/7"
"http://quick.test/logo.png": 404 Not Found, on "http://quick.test/29"
"http://quick.test/loop": too many redirects, on "http://slow.test/20"
`

// A network hands requests straight to a handler, so that it works in fake time,
// and records what each host sees.
type network struct {
	handler http.Handler

	mu            sync.Mutex
	running, peak map[string]int
	byHost, byURL map[string][]time.Time
	order         []string
}

func newNetwork(handler http.Handler) *network {
	return &network{handler: handler, running: map[string]int{}, peak: map[string]int{},
		byHost: map[string][]time.Time{}, byURL: map[string][]time.Time{}}
}

func (n *network) RoundTrip(r *http.Request) (*http.Response, error) {
	host, url := r.URL.Host, r.URL.String()
	n.mu.Lock()
	n.running[host]++
	n.peak[host] = max(n.peak[host], n.running[host])
	n.byHost[host], n.byURL[url] = append(n.byHost[host], time.Now()), append(n.byURL[url], time.Now())
	n.order = append(n.order, r.URL.Path)
	n.mu.Unlock()

	w := httptest.NewRecorder()
	n.handler.ServeHTTP(w, r)

	n.mu.Lock()
	defer n.mu.Unlock()
	n.running[host]--
	return w.Result(), r.Context().Err()
}

func newSettings(t *testing.T, transport http.RoundTripper, urls ...string) settings {
	return settings{urls: urls, transport: transport, limits: fair.Limits{Running: 2, Rate: 10},
		stateFile: filepath.Join(t.TempDir(), "state.json")}
}

// runFor runs the program, and interrupts it after d.
func runFor(t *testing.T, d time.Duration, s settings) (status int, stdout, stderr string) {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	defer cancel()
	var out, notes strings.Builder
	status, err := run(ctx, s, &out, &notes)
	require.NoError(t, err)
	return status, out.String(), notes.String()
}

func TestTheDemoWithAndWithoutStops(t *testing.T) {
	for _, every := range []time.Duration{time.Hour, 2 * time.Second, 650 * time.Millisecond} {
		t.Run(every.String(), func(t *testing.T) { checkDemo(t, every, every) })
	}
	for first := time.Duration(0); first < 6*time.Second; first += 450 * time.Millisecond {
		t.Run("once after "+first.String(), func(t *testing.T) { checkDemo(t, first, time.Hour) })
	}
}

func checkDemo(t *testing.T, firstStop, laterStops time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		const gap = time.Second / 10
		net := newNetwork(newDemo())
		s := newSettings(t, net, demoURLs...)
		status, stdout, stderr := runFor(t, firstStop, s)
		if firstStop < 6*time.Second {
			require.Equal(t, exitInterrupted, status)
		}
		for runs := 1; status == exitInterrupted; runs++ {
			require.Less(t, runs, 50)
			require.FileExists(t, s.stateFile)
			time.Sleep(gap) // a new process does not know of the last request
			status, stdout, stderr = runFor(t, laterStops, s)
		}
		assert.Equal(t, exitBroken, status)
		assert.Equal(t, planted, stdout)
		assert.Equal(t, "linkcheck: 97 checked, 5 broken\n", stderr)
		left, err := os.ReadDir(filepath.Dir(s.stateFile))
		require.NoError(t, err)
		assert.Empty(t, left)

		assert.Equal(t, map[string]int{"slow.test": 2, "quick.test": 1, "flaky.test": 1, "other.test": 1}, net.peak)
		for host, times := range net.byHost {
			for i := 1; i < len(times); i++ {
				require.GreaterOrEqual(t, times[i].Sub(times[i-1]), gap-time.Microsecond, host)
			}
		}
		for n := 1; n < demoPages; n++ {
			assert.Len(t, net.byURL[fmt.Sprint("http://slow.test/", n)], 1, "page %d is fetched once", n)
			if times := net.byURL[fmt.Sprint("http://flaky.test/", n)]; n%3 == 1 {
				require.Len(t, times, 2)
				assert.GreaterOrEqual(t, times[1].Sub(times[0]), time.Second, "Retry-After")
			}
		}
		assert.Len(t, net.byURL["http://flaky.test/down"], attempts, "stops do not renew the attempts")
		assert.Len(t, net.byURL["http://flaky.test/99"], 1, "a 404 is not retried")
		assert.Len(t, net.byHost["other.test"], 2, "another site's links are not followed")
	})
}

// site serves pages by path.
type site map[string]string

func (s site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	page, ok := s[r.URL.Path]
	if to, moved := strings.CutPrefix(page, "-> "); moved {
		http.Redirect(w, r, to, http.StatusFound)
	} else if ok {
		w.Header().Set("Content-Type", "text/html")
		_, _ = io.WriteString(w, page)
	} else {
		http.NotFound(w, r)
	}
}

func TestShallowPagesGoFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// /late is found after /deep, but is nearer to the top.
		net := newNetwork(site{"/": `<a href=a></a><a href=b></a>`, "/a": `<a href=deep></a>`, "/b": "-> /late", "/deep": "", "/late": ""})
		s := newSettings(t, net, "http://a.test")
		s.terminal = true
		status, stdout, stderr := runFor(t, time.Hour, s)
		assert.Equal(t, []string{"/", "/a", "/b", "/late", "/deep"}, net.order)
		assert.Zero(t, status)
		assert.Empty(t, stdout)
		assert.Regexp(t, `^(\r\x1b\[K[^\r\n]+)+\r\x1b\[Klinkcheck: 4 checked, 0 broken\n$`, stderr)
	})
}

func TestLinksAreReadAsBrowsersReadThemOverLoopback(t *testing.T) {
	transport, stop := serve(site{
		"/":       "-> http://www.a.test/d/",
		"/d/":     "<meta charset=latin1><link rel=preconnect href=/no><base href=/e/><A HREF=' caf\xe9?q=a b#50%\n'></a>" + `<a href="javascript://%"></a><a href="http://[bad"></a>`,
		"/e/café": `<a href="HTTP://WWW.A.TEST/d/"></a><!-- <a href=comment> --><noscript><img src="../lost"></noscript>`,
	})
	defer stop()
	s := newSettings(t, transport, "http://a.test")
	s.limits.Rate = 1000
	status, stdout, _ := runFor(t, time.Minute, s)
	assert.Equal(t, exitBroken, status)
	assert.Equal(t, `"http://[bad": parse "http://[bad": missing ']' in host, on "http://www.a.test/d/"
"http://www.a.test/lost": 404 Not Found, on "http://www.a.test/e/caf%C3%A9?q=a%20b"
`, stdout)
}

func TestAHostThatHangsIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		net := newNetwork(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
		_, stdout, _ := runFor(t, time.Hour, newSettings(t, net, "http://a.test/"))
		assert.Equal(t, "\"http://a.test/\": context deadline exceeded\n", stdout)
		assert.Len(t, net.order, attempts)
	})
}

func TestRetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for header, want := range map[string]time.Duration{
			"120": 2 * time.Minute, time.Now().Add(time.Minute).UTC().Format(http.TimeFormat): time.Minute, "": 0, "-5": 0, "soon": 0,
		} {
			assert.Equal(t, want, retryAfter(header), header)
		}
		_, ok := new(link).again(1, &temporaryError{errors.New("busy"), retryAfter("99999999999999999999")})
		assert.False(t, ok)
	})
}

func TestBadInput(t *testing.T) {
	for want, spoil := range map[string]func(*settings) string{
		`"a.test" is not a URL`:                   func(s *settings) string { s.urls = []string{"a.test"}; return "" },
		`"ftp://a.test" is not a URL`:             func(s *settings) string { s.urls = []string{"ftp://a.test"}; return "" },
		"-rate must be above 0":                   func(s *settings) string { s.limits.Rate = 0; return "" },
		"is not a saved state (unexpected end of": func(*settings) string { return `{"Given":` },
		"is not a saved state: remove it":         func(*settings) string { return `{"name":"something else"}` },
		`is from a check of ["http://b.test"]`:    func(*settings) string { return `{"Given":["http://b.test"],"Sites":{},"Seen":{},"Pending":[{}]}` },
	} {
		s := newSettings(t, newNetwork(site{}), "http://a.test")
		saved := spoil(&s)
		require.NoError(t, os.WriteFile(s.stateFile, []byte(saved), 0o600))
		status, err := run(t.Context(), s, io.Discard, io.Discard)
		assert.ErrorContains(t, err, want)
		assert.Equal(t, exitFailed, status)
		assert.FileExists(t, s.stateFile)
	}
}
