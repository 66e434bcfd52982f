package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"time"
)

var demoURLs = []string{"http://quick.test/", "http://slow.test/", "http://flaky.test/"}

const demoPages = 30 // on each site

// demoExtras are the links that some pages have beside those to their children.
var demoExtras = map[string]string{
	"quick.test/2":  `<a href="/moved">moved</a> <a href="mailto:info@quick.test">mail</a> <a href="http://slow.test/3#top">slow</a>`,
	"quick.test/29": `<img src="logo.png">`,
	"slow.test/7":   `<a href="http://other.test/1">fine</a> <a href="http://other.test/gone">gone</a>`,
	"slow.test/20":  `<a href="http://quick.test/loop">loop</a>`,
	"flaky.test/1":  `<a href="/down">down</a>`,
	"flaky.test/24": `<a href="/99">missing</a>`,
}

// newDemo returns a handler for all the demo's hosts. Each is a tree of numbered
// pages, and five links are broken.
func newDemo() http.Handler {
	var asked sync.Map
	numbered := func(w http.ResponseWriter, r *http.Request) {
		n, err := strconv.Atoi("0" + r.PathValue("n"))
		if err != nil || n >= demoPages {
			http.NotFound(w, r)
			return
		}
		if r.Host == "slow.test" {
			time.Sleep(400 * time.Millisecond)
		}
		if _, before := asked.LoadOrStore(r.Host+r.URL.Path, true); !before && r.Host == "flaky.test" && n%3 == 1 {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		page := `<!DOCTYPE html><a href="/">home</a>` + demoExtras[r.Host+r.URL.Path]
		for child := 3*n + 1; child <= 3*n+3 && child < demoPages; child++ {
			page += fmt.Sprintf(`<a href="%d">page %[1]d</a>`, child)
		}
		_, _ = fmt.Fprint(w, page)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/{n...}", numbered)
	mux.Handle("/moved", http.RedirectHandler("http://flaky.test/5", http.StatusMovedPermanently))
	mux.Handle("/loop", http.RedirectHandler("/loop", http.StatusFound))
	mux.HandleFunc("/down", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	return mux
}

// serve serves handler on loopback, and returns a transport that takes every host
// there. So the demo's URLs stay the same from one run to the next.
func serve(handler http.Handler) (transport http.RoundTripper, stop func()) {
	server := httptest.NewServer(handler)
	return &http.Transport{DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
	}}, server.Close
}
