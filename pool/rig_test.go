package pool_test

import (
	"context"
	"errors"
	"iter"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue/bounded"
	"github.com/sluice/sluice/queue/fifo"
)

var (
	bg      = context.Background()
	errBoom = errors.New("boom")
)

func nop(context.Context) error  { return nil }
func fail(context.Context) error { return errBoom }

func explode(context.Context) error { panic("bang") }

func goexit(context.Context) error {
	runtime.Goexit()
	return nil
}

func untilCancelled(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

// sleep returns a task that takes d of a bubble's time.
func sleep(d time.Duration) pool.Func {
	return func(context.Context) error {
		time.Sleep(d)
		return nil
	}
}

// upTo returns 0, 1, ... n-1.
func upTo(n int) []int { return slices.Collect(count(n)) }

func count(n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 0; i < n && yield(i); {
			i++
		}
	}
}

// A record is a list that goroutines share.
type record[T any] struct {
	mu    sync.Mutex
	items []T
}

func (r *record[T]) add(item T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.items = append(r.items, item)
}

func (r *record[T]) all() []T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.items)
}

// A gauge remembers the most goroutines that were inside it at once.
type gauge struct {
	mu        sync.Mutex
	now, most int
}

func (g *gauge) add(n int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.now += n
	g.most = max(g.most, g.now)
}

func (g *gauge) peak() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.most
}

func (g *gauge) around(fn pool.Func) pool.Func {
	return func(ctx context.Context) error {
		g.add(1)
		defer g.add(-1)
		return fn(ctx)
	}
}

// A gate holds tasks until it is opened, at the latest when the test ends.
type gate struct {
	opened chan struct{}
	open   func()
}

func newGate(t *testing.T) gate {
	opened := make(chan struct{})
	g := gate{opened, sync.OnceFunc(func() { close(opened) })}
	t.Cleanup(g.open)
	return g
}

// held is a task that ignores its context and waits for the gate.
func (g gate) held(context.Context) error {
	<-g.opened
	return nil
}

// A rig is a pool under test. When the test ends it is closed, and its books must
// balance.
type rig struct {
	*pool.Pool
	gate
	t        *testing.T
	capacity int
	keyed    bool
	keys     atomic.Int64
	ran      record[int]   // by mark
	errs     record[error] // by OnError, unless the test brings its own
}

func start(t *testing.T, cfg pool.Config) *rig {
	t.Helper()
	r := &rig{t: t, capacity: defaultCapacity}
	if cfg.OnError == nil {
		cfg.OnError = func(_ pool.Task, err error) { r.errs.add(err) }
	}
	var err error
	r.Pool, err = pool.New(cfg)
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			r.Abort()
		}
		require.NoError(t, r.Close())
		s := r.Stats()
		assert.Equal(t, s.Accepted, s.Succeeded+s.Failed+s.Dropped, "every accepted task ends once: %+v", s)
		assert.Equal(t, [4]int{}, [4]int{s.Workers, s.Running, s.Queued, s.Blocked}, "left after Close: %+v", s)
	})
	r.gate = newGate(t)
	return r
}

// start returns a pool of this setup. The default queue keeps its own capacity.
func (s setup) start(t *testing.T, workers, capacity int) *rig {
	t.Helper()
	return s.startWith(t, pool.Config{MaxWorkers: workers}, capacity)
}

func (s setup) startWith(t *testing.T, cfg pool.Config, capacity int) *rig {
	t.Helper()
	cfg.Queue, cfg.Overflow = s.newQueue(capacity), s.overflow
	r := start(t, cfg)
	r.keyed = s.has(serializes)
	if s.has(sized) {
		r.capacity = capacity
	}
	return r
}

func boundedFIFO(capacity int) taskQueue { return bounded.New(fifo.New[pool.Task](), capacity) }

// key returns an option that lets the task run beside any other: a new key on a
// serial queue, and nothing elsewhere.
func (r *rig) key() pool.Option {
	if !r.keyed {
		return pool.Option{}
	}
	return pool.Key(strconv.FormatInt(r.keys.Add(1), 10))
}

// submit submits a task that must be accepted.
func (r *rig) submit(fn pool.Func, opts ...pool.Option) {
	if err := r.Submit(bg, fn, append([]pool.Option{r.key()}, opts...)...); err != nil {
		assert.Fail(r.t, "the task was refused", "%v", err)
	}
}

func (r *rig) submitMany(n int, fn pool.Func) {
	for range n {
		r.submit(fn)
	}
}

// mark returns a task that adds id to r.ran.
func (r *rig) mark(id int) pool.Func {
	return func(context.Context) error {
		r.ran.add(id)
		return nil
	}
}

// forbidden is a task that must never run.
func (r *rig) forbidden(context.Context) error {
	r.t.Error("a task ran that should have been refused or dropped")
	return nil
}

// occupy gives every worker a held task.
func (r *rig) occupy() {
	r.submitMany(r.Stats().MaxWorkers, r.held)
	synctest.Wait()
}

// saturate occupies the workers and fills the queue with empty tasks.
func (r *rig) saturate() {
	r.occupy()
	r.submitMany(r.capacity, nop)
}

// finish opens the gate and waits until the pool is idle.
func (r *rig) finish() {
	r.t.Helper()
	r.open()
	r.drain()
}

func (r *rig) drain() {
	r.t.Helper()
	require.NoError(r.t, r.Wait(bg))
}

// A load is the part of Stats that goes up and down.
type load struct{ running, queued, blocked int }

// settlesAt checks the load once everything in the bubble has come to rest.
func (r *rig) settlesAt(want load) {
	r.t.Helper()
	synctest.Wait()
	s := r.Stats()
	require.Equal(r.t, want, load{s.Running, s.Queued, s.Blocked})
	require.True(r.t, balanced(s), "%+v", s)
}

func balanced(s pool.Stats) bool {
	return s.Accepted == s.Succeeded+s.Failed+s.Dropped+uint64(s.Running+s.Queued)
}

// A tally is the part of Stats that tells how tasks ended.
type tally struct{ succeeded, failed, dropped, rejected int }

func (r *rig) tally() tally {
	s := r.Stats()
	return tally{int(s.Succeeded), int(s.Failed), int(s.Dropped), int(s.Rejected)}
}

// onlyError returns the one error that OnError has received.
func (r *rig) onlyError() error {
	r.t.Helper()
	errs := r.errs.all()
	require.Len(r.t, errs, 1, "calls of OnError")
	return errs[0]
}

// inTask runs fn as a task from Submit, and returns its error.
func (r *rig) inTask(fn pool.Func) error {
	result := make(chan error, 1)
	r.submit(func(ctx context.Context) error {
		result <- fn(ctx)
		return nil
	})
	return <-result
}

// A caller is a goroutine that makes one call, which may block.
type caller struct {
	t    *testing.T
	done chan struct{}
	err  error
}

// spawn returns once the call has returned or is blocked.
func spawn(t *testing.T, call func() error) *caller {
	c := &caller{t: t, done: make(chan struct{})}
	go func() {
		defer close(c.done)
		c.err = call()
	}()
	synctest.Wait()
	return c
}

func (r *rig) spawnSubmit(ctx context.Context, fn pool.Func, opts ...pool.Option) *caller {
	return r.spawnCall(submitCall, ctx, fn, opts...)
}

func (r *rig) spawnCall(c call, ctx context.Context, fn pool.Func, opts ...pool.Option) *caller {
	opts = append([]pool.Option{r.key()}, opts...)
	return spawn(r.t, func() error { return c.do(r.Pool, ctx, fn, opts...) })
}

// result returns the result of a call that must return with no time passing.
func (c *caller) result() error {
	c.t.Helper()
	require.True(c.t, closed(c.done), "the call is still blocked")
	return c.err
}

func (c *caller) stillBlocked() {
	c.t.Helper()
	if closed(c.done) {
		require.Fail(c.t, "the call returned too soon", "with %v", c.err)
	}
}

// closed reports whether done is closed once the bubble has come to rest.
func closed(done <-chan struct{}) bool {
	synctest.Wait()
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// assertNotRun checks that err tells of a refusal or a drop for the given reason.
func assertNotRun(t *testing.T, err, reason error) {
	t.Helper()
	assert.ErrorIs(t, err, reason)
	assert.ErrorIs(t, err, pool.ErrNotRun)
}

// assertRanAndFailed checks that err matches reason, and tells of a task that has run.
func assertRanAndFailed(t *testing.T, err, reason error) {
	t.Helper()
	assert.ErrorIs(t, err, reason)
	assert.NotErrorIs(t, err, pool.ErrNotRun)
}

// stopwatch returns a function that tells how much of a bubble's time has passed.
func stopwatch() func() time.Duration {
	began := time.Now()
	return func() time.Duration { return time.Since(began) }
}

// within returns a context that ends after d, at the latest with the test.
func within(t *testing.T, parent context.Context, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(parent, d)
	t.Cleanup(cancel)
	return ctx
}

// endedContext returns the context of a task from c that has ended.
func (r *rig) endedContext(c call) (kept context.Context) {
	r.t.Helper()
	require.NoError(r.t, r.outcome(c, bg, func(ctx context.Context) error { kept = ctx; return nil }, r.key()))
	return kept
}
