package poolhttp_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/poolhttp"
)

// An exchange is one request to a real server, and what each party saw of it.
type exchange struct {
	hangUp context.CancelFunc
	headed chan struct{} // closed when the client has the response's header
	logged chan struct{}

	mu    sync.Mutex
	facts []string
}

func (x *exchange) saw(format string, args ...any) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.facts = append(x.facts, fmt.Sprintf(format, args...))
}

// Write receives the server's log.
func (x *exchange) Write(line []byte) (int, error) {
	x.saw("logged: panic %t, stack %t", bytes.Contains(line, []byte("panic serving")), bytes.Contains(line, []byte(".explode(")))
	x.logged <- struct{}{}
	return len(line), nil
}

func explode(value any) { panic(value) }

func say(w io.Writer, text string) { _, _ = io.WriteString(w, text) }

var (
	errBoom  = errors.New("boom")
	tomorrow = time.Now().Add(24 * time.Hour)
)

type userKey struct{}

type behaviour struct {
	name    string
	want    string // a fact, which shows that the row tests what it says
	failed  bool   // the pool counts a failure
	logs    bool   // the server logs it
	http1   bool   // HTTP/2 has no such thing
	request func(*http.Request)
	outer   func(x *exchange, next http.Handler, w http.ResponseWriter, r *http.Request)
	handler func(x *exchange, w http.ResponseWriter, r *http.Request)
}

func recovering(x *exchange, next http.Handler, w http.ResponseWriter, r *http.Request) {
	defer func() {
		value := recover()
		x.saw("recovered %T, same %t, stack %t", value, value == any(errBoom), bytes.Contains(debug.Stack(), []byte(".explode(")))
		w.WriteHeader(http.StatusInternalServerError)
	}()
	next.ServeHTTP(w, r)
}

func upload(r *http.Request) {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	file, _ := form.CreateFormFile("file", "a.txt")
	say(file, "too long for memory")
	_ = form.Close()
	r.Header.Set("Content-Type", form.FormDataContentType())
	r.Body = io.NopCloser(&body)
}

func readTrailer(x *exchange, _ http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	x.saw("read %s, %v, sum %s", body, err, r.Trailer.Get("Sum"))
}

// lateTrailer is a request's body, which adds a trailer that the header did not declare.
type lateTrailer struct {
	io.Reader
	trailer http.Header
}

func (b lateTrailer) Close() error { return nil }
func (b lateTrailer) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if err != nil {
		b.trailer.Set("Sum", "7")
	}
	return n, err
}

var behaviours = []behaviour{
	{name: "writes nothing", want: `status 200, body ""`, handler: func(*exchange, http.ResponseWriter, *http.Request) {}},
	{name: "status and header", want: `status 418, body "tea"`, handler: func(_ *exchange, w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Pot", "brown")
		w.WriteHeader(http.StatusTeapot)
		say(w, "tea")
	}},
	{name: "its own 503", want: `status 503, body ""`, handler: func(_ *exchange, w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}},
	{name: "panic", want: "logged: panic true, stack true", failed: true, logs: true,
		handler: func(*exchange, http.ResponseWriter, *http.Request) { explode("boom") }},
	{name: "panic after a flush", want: `status 200, body "half", cut true`, failed: true, logs: true,
		handler: func(x *exchange, w http.ResponseWriter, _ *http.Request) {
			say(w, "half")
			w.(http.Flusher).Flush()
			<-x.headed
			explode("boom")
		}},
	{name: "panic with a refusal", want: "no response", failed: true, logs: true,
		handler: func(*exchange, http.ResponseWriter, *http.Request) { explode(pool.ErrFull) }},
	{name: "recovery middleware", want: "same true, stack true", failed: true, outer: recovering,
		handler: func(*exchange, http.ResponseWriter, *http.Request) { explode(errBoom) }},
	{name: "panic with nil", want: "recovered *runtime.PanicNilError", failed: true, outer: recovering,
		handler: func(*exchange, http.ResponseWriter, *http.Request) { explode(nil) }},
	{name: "ErrAbortHandler", want: "no response", failed: true,
		handler: func(*exchange, http.ResponseWriter, *http.Request) { explode(http.ErrAbortHandler) }},
	{name: "Goexit", want: "no response", failed: true,
		handler: func(*exchange, http.ResponseWriter, *http.Request) { runtime.Goexit() }},
	{name: "flush", want: `body "one two"`, handler: func(x *exchange, w http.ResponseWriter, _ *http.Request) {
		say(w, "one")
		x.saw("flush: %v", http.NewResponseController(w).Flush())
		<-x.headed
		say(w, " two")
	}},
	{name: "hijack", want: `status 202, body "raw"`, http1: true, handler: func(x *exchange, w http.ResponseWriter, _ *http.Request) {
		conn, _, err := w.(http.Hijacker).Hijack()
		x.saw("hijack: %v", err)
		go func() { // the connection outlives the handler
			say(conn, "HTTP/1.1 202 Accepted\r\nConnection: close\r\n\r\nraw")
			_ = conn.Close()
		}()
	}},
	{name: "the writer", want: "deadlines: <nil> <nil>", handler: func(x *exchange, w http.ResponseWriter, _ *http.Request) {
		c := http.NewResponseController(w)
		x.saw("%T, deadlines: %v %v", w, c.SetReadDeadline(tomorrow), c.SetWriteDeadline(tomorrow))
	}},
	{name: "response trailers", want: "trailer map[Late:[2] Sum:[1]]", handler: func(_ *exchange, w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Trailer", "Sum")
		say(w, "body")
		w.Header().Set("Sum", "1")
		w.Header().Set(http.TrailerPrefix+"Late", "2")
	}},
	{name: "request trailers", want: "read body, <nil>, sum 7", handler: readTrailer, request: func(r *http.Request) {
		r.Body, r.Trailer = io.NopCloser(strings.NewReader("body")), http.Header{"Sum": {"7"}}
	}},
	{name: "undeclared request trailers", want: "sum 7", http1: true, handler: readTrailer, request: func(r *http.Request) {
		r.Trailer = http.Header{}
		r.Body = lateTrailer{strings.NewReader("body"), r.Trailer}
	}},
	{name: "uploads are deleted", want: "upload: <nil>, 1 on disk", request: upload,
		handler: func(x *exchange, _ http.ResponseWriter, r *http.Request) {
			err := r.ParseMultipartForm(1)
			x.saw("upload: %v, %d on disk", err, temporaryFiles())
		}},
	{name: "pattern and form", want: "outer: POST /items/{id}, map[q:[1]]",
		outer: func(x *exchange, next http.Handler, w http.ResponseWriter, r *http.Request) {
			next.ServeHTTP(w, r)
			x.saw("outer: %s, %v", r.Pattern, r.Form)
		},
		handler: func(x *exchange, w http.ResponseWriter, r *http.Request) {
			mux := http.NewServeMux()
			mux.HandleFunc("POST /items/{id}", func(_ http.ResponseWriter, r *http.Request) {
				x.saw("inner: %s %s", r.PathValue("id"), r.FormValue("q"))
			})
			mux.ServeHTTP(w, r)
		}},
	{name: "context values and deadline", want: "user ann, server true, deadline true, <nil>",
		outer: func(_ *exchange, next http.Handler, w http.ResponseWriter, r *http.Request) {
			ctx, cancel := context.WithDeadline(context.WithValue(r.Context(), userKey{}, "ann"), tomorrow)
			defer cancel()
			next.ServeHTTP(w, r.WithContext(ctx))
		},
		handler: func(x *exchange, _ http.ResponseWriter, r *http.Request) {
			ctx := r.Context()
			deadline, _ := ctx.Deadline()
			x.saw("user %v, server %t, deadline %t, %v",
				ctx.Value(userKey{}), ctx.Value(http.ServerContextKey) != nil, deadline.Equal(tomorrow), ctx.Err())
		}},
	{name: "context cause", want: "context canceled: boom",
		outer: func(_ *exchange, next http.Handler, w http.ResponseWriter, r *http.Request) {
			ctx, cancel := context.WithCancelCause(r.Context())
			defer cancel(nil)
			next.ServeHTTP(w, r.WithContext(context.WithValue(ctx, userKey{}, cancel)))
		},
		handler: func(x *exchange, _ http.ResponseWriter, r *http.Request) {
			r.Context().Value(userKey{}).(context.CancelCauseFunc)(errBoom)
			<-r.Context().Done()
			x.saw("%v: %v", r.Context().Err(), context.Cause(r.Context()))
		}},
	{name: "the client hangs up", want: "ended: context canceled", handler: func(x *exchange, _ http.ResponseWriter, r *http.Request) {
		x.hangUp()
		<-r.Context().Done()
		x.saw("ended: %v", r.Context().Err())
	}},
}

func temporaryFiles() int {
	files, _ := os.ReadDir(os.TempDir())
	return len(files)
}

// play sends one request to b's handler behind middleware, and returns the facts.
func (b behaviour) play(t *testing.T, http2 bool, middleware func(http.Handler) http.Handler) []string {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	x := &exchange{hangUp: cancel, headed: make(chan struct{}), logged: make(chan struct{}, 16)}
	handler := middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { b.handler(x, w, r) }))
	ended := make(chan struct{})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer close(ended)
		if b.outer != nil {
			b.outer(x, handler, w, r)
		} else {
			handler.ServeHTTP(w, r)
		}
	}))
	protocols := new(http.Protocols)
	protocols.SetHTTP1(!http2)
	protocols.SetUnencryptedHTTP2(http2)
	server.Config.Protocols, server.Config.ErrorLog = protocols, log.New(x, "", 0)
	server.Start()
	client := &http.Client{Transport: &http.Transport{Protocols: protocols}}

	request, err := http.NewRequestWithContext(ctx, http.MethodPost, server.URL+"/items/7?q=1", nil)
	require.NoError(t, err)
	if b.request != nil {
		b.request(request)
	}
	x.receive(client, request)
	<-ended
	client.CloseIdleConnections()
	server.Close()

	if b.logs {
		select { // an HTTP/2 server logs a panic after it has told the client
		case <-x.logged:
		case <-ctx.Done():
		}
	}
	assert.Contains(t, x.String(), b.want)
	x.saw("%d files left", temporaryFiles())
	return strings.Split(x.String(), "\n")
}

func (x *exchange) receive(client *http.Client, request *http.Request) {
	response, err := client.Do(request)
	close(x.headed)
	if err != nil {
		x.saw("no response")
		return
	}
	body, err := io.ReadAll(response.Body)
	err = errors.Join(err, response.Body.Close())
	response.Header.Del("Date")
	x.saw("%s: status %d, body %q, cut %t, header %v, trailer %v",
		response.Proto, response.StatusCode, body, err != nil, response.Header, response.Trailer)
}

func (x *exchange) String() string {
	x.mu.Lock()
	defer x.mu.Unlock()
	return strings.Join(x.facts, "\n")
}

func TestHandlerBehavesAsABareOne(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	for _, b := range behaviours {
		for _, http2 := range []bool{false, true} {
			if http2 && b.http1 {
				continue
			}
			t.Run(fmt.Sprintf("%s/http2=%t", b.name, http2), func(t *testing.T) {
				p := newPool(t, pool.Config{MaxWorkers: 1})
				bare := b.play(t, http2, func(h http.Handler) http.Handler { return h })
				limited := b.play(t, http2, func(h http.Handler) http.Handler { return poolhttp.Limit(p, h, nil) })
				assert.ElementsMatch(t, bare, limited)
				twice := b.play(t, http2, func(h http.Handler) http.Handler {
					return poolhttp.Limit(newPool(t, pool.Config{}), poolhttp.Limit(newPool(t, pool.Config{}), h, nil), nil)
				})
				assert.ElementsMatch(t, bare, twice)

				stats := p.Stats()
				assert.EqualValues(t, 1, stats.Succeeded+stats.Failed)
				assert.Equal(t, b.failed, stats.Failed == 1)
			})
		}
	}
}
