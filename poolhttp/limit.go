// Package poolhttp fits pools into an HTTP service. [Limit] gives a handler a pool's
// limit, queue and overflow policy, and [Debug] shows what pools are doing.
package poolhttp

import (
	"net/http"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/argument"
	"github.com/sluice/sluice/pool"
)

// Limit returns a handler that runs next as a task of p, through [pool.Pool.Do].
// options gives each request's key, priority and so on, and may be nil.
//
// A request that p refuses or drops gets 503 and Retry-After, and next never saw it.
// Otherwise next runs once, whatever [pool.Retry] says, and Limit writes nothing. It
// runs on the server's goroutine with the server's ResponseWriter, so flushing and
// hijacking work as usual, and a panic goes up with its value and its stack. The
// pool counts such a request as failed, and any other as succeeded.
//
// next gets a copy of the request with the task's context. That context also ends at
// [pool.Timeout] and [pool.Pool.Abort], and makes calls to p nested. The copy's
// Pattern and parsed forms are copied back for outer handlers, and its path values
// are not. If a task calls the handler, as a batch endpoint might, a panic keeps its
// value and its stack goes to [log/slog.Default].
//
// Limit panics if p or next is nil.
func Limit(p *pool.Pool, next http.Handler, options func(*http.Request) []pool.Option) http.Handler {
	switch {
	case p == nil:
		panic("poolhttp: pool is nil")
	case argument.IsNil(next):
		panic("poolhttp: handler is nil")
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var opts []pool.Option
		if options != nil {
			opts = append(slices.Clip(options(r)), noRetry) // the caller may share its slice
		}
		q := &request{pool: p, opts: opts, next: next, w: w, r: r}
		if q.madeByTask() {
			q.runInside()
		} else {
			q.runBeside()
		}
		if !q.served {
			w.Header().Set("Retry-After", "1")
			http.Error(w, "Service Unavailable", http.StatusServiceUnavailable)
		}
	})
}

var noRetry = pool.Retry(func(int, error) (time.Duration, bool) { return 0, false })
