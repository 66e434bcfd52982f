package poolhttp

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"runtime/debug"

	"github.com/sluice/sluice/internal/telemetry"
	"github.com/sluice/sluice/pool"
)

var (
	errUnfinished = errors.New("poolhttp: the handler panicked or called runtime.Goexit")
	errServed     = errors.New("poolhttp: Config.Wrap ran a request twice")
)

// A request is one call of a limited handler.
type request struct {
	pool   *pool.Pool
	opts   []pool.Option
	next   http.Handler
	w      http.ResponseWriter
	r      *http.Request
	served bool // next has been called, or is about to be

	// For runBeside.
	started chan context.Context // the task's, once it has a slot
	handled chan error           // how next ended
}

// behind is the context key under which a request finds itself behind a Limit of a
// pool, or with a nil pool behind any Limit.
type behind struct{ pool *pool.Pool }

// madeByTask reports whether the request comes from a task, and not from a server,
// directly or through the Limits of other pools.
func (q *request) madeByTask() bool {
	ctx := q.r.Context()
	if ctx.Value(behind{}) != nil {
		return ctx.Value(behind{q.pool}) != nil
	}
	_, ok := pool.Current(ctx)
	return ok
}

// runBeside calls next in this goroutine, while a task in another holds the slot.
//
// Calling next inside Do would save that goroutine. But Do recovers panics, and one
// that is raised again has lost the stack that net/http and recovery middleware report.
func (q *request) runBeside() {
	q.started, q.handled = make(chan context.Context), make(chan error)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() {
			if value := recover(); value != nil { // from a faulty context, where net/http cannot catch it
				slog.Error("poolhttp: panic in Do", "value", value, "stack", string(debug.Stack()))
			}
		}()
		logUnexpected(q.pool.Do(q.r.Context(), q.holdSlot, q.opts...))
	}()
	select {
	case <-done:
	case ctx := <-q.started:
		result := errUnfinished
		defer func() {
			q.handled <- result
			<-done // the slot is free, and the hooks have run
		}()
		q.callNext(ctx)
		result = nil
	}
}

func (q *request) holdSlot(ctx context.Context) error {
	if q.served {
		return errServed
	}
	q.served = true
	q.started <- ctx
	return <-q.handled
}

// runInside calls next inside Do. A task that uses its parent's context can pass its
// slot on only from its own goroutine, so runBeside could deadlock it.
func (q *request) runInside() {
	returned := false
	err := q.pool.Do(q.r.Context(), func(ctx context.Context) error {
		if q.served {
			return errServed
		}
		q.served = true
		q.callNext(ctx)
		returned = true
		return nil
	}, q.opts...)

	if failure, ok := errors.AsType[*pool.PanicError](err); ok && q.served && !returned {
		if !errors.Is(failure, http.ErrAbortHandler) {
			slog.Error("poolhttp: panic in a handler", "value", failure.Value, "stack", string(failure.Stack))
		}
		panic(failure.Value)
	}
	logUnexpected(err)
}

// logUnexpected logs a failure that neither overload nor the handler explains, such as
// a bad option or an error from Config.Wrap.
func logUnexpected(err error) {
	if err != nil && !errors.Is(err, errUnfinished) && !errors.Is(err, pool.ErrFull) &&
		telemetry.ReasonOf(err) == telemetry.Other {
		slog.Error("poolhttp: the request's task failed outside its handler", "err", err)
	}
}

// callNext gives next a copy of the request that has ctx, and hides from both sides
// that it is a copy.
func (q *request) callNext(ctx context.Context) {
	r := q.r
	if r.Trailer == nil && len(r.TransferEncoding) > 0 {
		// The server adds undeclared trailers to the original, once the body is read.
		r.Trailer = make(http.Header)
	}
	inner := r.WithContext(context.WithValue(context.WithValue(ctx, behind{}, true), behind{q.pool}, true))
	defer func() {
		// Each field is written only if next wrote it, or an outer handler that reads
		// r meanwhile would meet a new race.
		if inner.MultipartForm != r.MultipartForm {
			r.MultipartForm = inner.MultipartForm // the server deletes its temporary files
		}
		if inner.Pattern != r.Pattern {
			r.Pattern = inner.Pattern
		}
		if r.Form == nil && inner.Form != nil {
			r.Form, r.PostForm = inner.Form, inner.PostForm
		}
	}()
	q.next.ServeHTTP(q.w, inner)
}
