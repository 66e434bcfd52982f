package poolhttp

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"html/template"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/pool"
)

//go:embed debug.html
var pageSource string

// Debug returns a handler that shows a [pool.Snapshot] of each pool under its name,
// as one page, or as JSON with ?format=json. For each pool it lists the 50 tasks that
// have run longest, with their functions, keys and ages, and the 50 busiest keys, and
// says how many it left out.
//
// The page never shows a task's Value or context. It does show keys, so serve it as
// you would net/http/pprof: on a port that only operators can reach.
//
// Debug copies the map, and panics if a pool is nil.
func Debug(pools map[string]*pool.Pool) http.Handler {
	pools = maps.Clone(pools)
	names := slices.Sorted(maps.Keys(pools))
	for _, name := range names {
		if pools[name] == nil {
			panic(fmt.Sprintf("poolhttp: pool %q is nil", name))
		}
	}
	page := template.Must(template.New("").
		Funcs(template.FuncMap{"text": legible, "age": rounded, "short": withoutPath}).Parse(pageSource))

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		format := r.URL.Query().Get("format")
		switch {
		case r.Method != http.MethodGet && r.Method != http.MethodHead:
			header.Set("Allow", "GET, HEAD")
			http.Error(w, "this page is read-only", http.StatusMethodNotAllowed)
			return
		case format != "" && format != "json":
			http.Error(w, fmt.Sprintf("unknown format %q: use json, or none for HTML", format), http.StatusBadRequest)
			return
		}
		all := overview{Time: time.Now().UTC(), Pools: []poolView{}}
		for _, name := range names {
			all.Pools = append(all.Pools, viewOf(name, pools[name].Snapshot()))
		}

		header.Set("Cache-Control", "no-store")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'")
		// Only a write can fail below, and then there is nobody to tell.
		if format == "json" {
			header.Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(all)
		} else {
			header.Set("Content-Type", "text/html; charset=utf-8")
			_ = page.Execute(w, all)
		}
	})
}

// maxRunes is the most of a key or a name that the page shows. The JSON has it all.
const maxRunes = 80

// legible cuts s short, and quotes it if it has anything that would be invisible or
// would reorder its neighbours.
func legible(s string) string {
	shown := fmt.Sprintf("%.*s", maxRunes, s)
	left := len(s) - len(shown)
	if quoted := strconv.Quote(shown); quoted != `"`+shown+`"` || shown != strings.TrimSpace(shown) {
		shown = quoted
	}
	if left > 0 {
		shown += fmt.Sprintf("… (%d more bytes)", left)
	}
	return shown
}

// rounded claims no more precision than a snapshot has.
func rounded(seconds float64) time.Duration {
	return time.Duration(seconds * float64(time.Second)).Round(100 * time.Millisecond)
}

// withoutPath turns "example.com/shop/mail.Send" into "mail.Send".
func withoutPath(function string) string { return function[strings.LastIndexByte(function, '/')+1:] }
