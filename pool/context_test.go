package pool_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/pool"
)

type nameKey struct{}

func withName(ctx context.Context, name any) context.Context {
	return context.WithValue(ctx, nameKey{}, name)
}

func nameOf(ctx context.Context) any { return ctx.Value(nameKey{}) }

// contextOf starts a held task through c, and returns the context it runs with.
func (r *rig) contextOf(c call, ctx context.Context, opts ...pool.Option) (context.Context, *caller) {
	given := make(chan context.Context, 1)
	owner := r.spawnCall(c, ctx, func(ctx context.Context) error {
		given <- ctx
		return r.held(ctx)
	}, opts...)
	return <-given, owner
}

// assertEnds checks that end ends a running task's context with the given error
// and cause, whether or not the task was listening by then.
func assertEnds(t *testing.T, err, cause error, prepare func(*testing.T) (ctx context.Context, end func())) {
	for _, listening := range []bool{false, true} {
		inBubble(t, fmt.Sprint("listening=", listening), func(t *testing.T) {
			ctx, end := prepare(t)
			contexts := []context.Context{ctx, pool.Detach(ctx)}
			if listening {
				child, cancel := context.WithCancel(withName(ctx, "child"))
				defer cancel()
				contexts = append(contexts, child)
				require.False(t, closed(ctx.Done()))
				require.NoError(t, errors.Join(ctx.Err(), context.Cause(ctx)))
			}
			end()
			synctest.Wait()
			for _, ctx := range contexts {
				assert.Equal(t, cause, context.Cause(ctx))
				assert.Equal(t, err, ctx.Err())
				assert.True(t, closed(ctx.Done()))
			}
		})
	}
}

func TestAbortCancelsRunningTasksWithItsCause(t *testing.T) {
	for _, c := range everyCall {
		for _, timeout := range []time.Duration{0, time.Hour} {
			t.Run(fmt.Sprint(c.name, "/", timeout), func(t *testing.T) {
				assertEnds(t, context.Canceled, pool.ErrAborted, func(t *testing.T) (context.Context, func()) {
					r := start(t, pool.Config{})
					ctx, _ := r.contextOf(c, t.Context(), pool.Timeout(timeout))
					return ctx, func() { r.Abort() }
				})
			})
		}
	}
}

func TestGoverningContextPassesOnItsCause(t *testing.T) {
	for _, c := range governedCalls {
		t.Run(c.name, func(t *testing.T) {
			assertEnds(t, context.Canceled, errBoom, func(t *testing.T) (context.Context, func()) {
				parent, cancel := context.WithCancelCause(bg)
				ctx, _ := start(t, pool.Config{}).contextOf(c, parent)
				return ctx, func() { cancel(errBoom) }
			})
		})
	}
}

func TestTimeoutEndsTheContext(t *testing.T) {
	for _, c := range everyCall {
		t.Run(c.name, func(t *testing.T) {
			assertEnds(t, context.DeadlineExceeded, context.DeadlineExceeded, func(t *testing.T) (context.Context, func()) {
				ctx, _ := start(t, pool.Config{}).contextOf(c, bg, pool.Timeout(time.Second))
				return ctx, func() { time.Sleep(time.Second) }
			})
		})
	}
}

func TestTimeoutsContextEndsWhenTheTaskReturns(t *testing.T) {
	assertEnds(t, context.Canceled, context.Canceled, func(t *testing.T) (context.Context, func()) {
		r := start(t, pool.Config{})
		ctx, _ := r.contextOf(submitCall, bg, pool.Timeout(time.Hour))
		return ctx, r.finish
	})
}

func TestFirstCauseStands(t *testing.T) {
	abort := func(r *rig, _ func()) { r.Abort() }
	expire := func(*rig, func()) { time.Sleep(time.Hour) }
	cancel := func(_ *rig, cancel func()) { cancel() }
	for name, c := range map[string]struct {
		first, second func(*rig, func())
		err, cause    error
	}{
		"timeout then Abort":  {expire, abort, context.DeadlineExceeded, context.DeadlineExceeded},
		"Abort then timeout":  {abort, expire, context.Canceled, pool.ErrAborted},
		"cancel then Abort":   {cancel, abort, context.Canceled, errBoom},
		"cancel then timeout": {cancel, expire, context.Canceled, errBoom},
	} {
		t.Run(name, func(t *testing.T) {
			assertEnds(t, c.err, c.cause, func(t *testing.T) (context.Context, func()) {
				r := start(t, pool.Config{})
				parent, cancel := context.WithCancelCause(bg)
				ctx, _ := r.contextOf(governedCalls[0], parent, pool.Timeout(time.Minute))
				return ctx, func() {
					c.first(r, func() { cancel(errBoom) })
					assert.Error(t, ctx.Err())
					c.second(r, func() { cancel(errBoom) })
				}
			})
		})
	}
}

func TestSubmittedTaskKeepsValuesAndOutlivesItsContext(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 2)
		request, hangUp := context.WithTimeoutCause(withName(bg, "request"), time.Hour, errBoom)
		var given record[context.Context]
		task := func(ctx context.Context) error { given.add(ctx); return nil }
		r.occupy()
		require.NoError(t, r.Submit(request, task))
		hangUp()
		require.NoError(t, r.Submit(request, task, pool.Timeout(0)), "there is room, so the context is not consulted")
		r.finish()
		require.NoError(t, r.Close())
		require.Len(t, given.all(), 2)
		for _, ctx := range given.all() {
			_, hasDeadline := ctx.Deadline()
			assert.False(t, hasDeadline)
			assert.Equal(t, "request", nameOf(ctx))
			assert.NoError(t, errors.Join(ctx.Err(), context.Cause(ctx)))
			assert.False(t, closed(ctx.Done()))
		}
	})
}

func TestNestedSubmitOutlivesItsGovernedParent(t *testing.T) {
	governedCalls.run(t, func(t *testing.T, c call) {
		r := start(t, pool.Config{MaxWorkers: 1})
		parent, cancel := context.WithCancel(withName(bg, "root"))
		require.NoError(t, c.do(r.Pool, parent, func(ctx context.Context) error {
			return r.Submit(ctx, func(ctx context.Context) error {
				<-r.opened
				assert.Equal(t, "root", nameOf(ctx))
				return errors.Join(ctx.Err(), context.Cause(ctx))
			})
		}))
		cancel()
		r.finish()
		assert.Equal(t, tally{succeeded: 2}, r.tally())
	})
}

// An uncomparable context panics under == and as a map key.
type uncomparable struct {
	context.Context
	_ []int
}

func TestEachTaskSeesItsOwnContext(t *testing.T) {
	policyCalls.runOn(t, strategies, func(t *testing.T, c call, s setup) {
		r := s.start(t, 1, 40)
		contexts := []context.Context{
			bg,
			withName(bg, 1),
			uncomparable{Context: withName(bg, 2)},
			uncomparable{Context: withName(t.Context(), 3)},
		}
		r.occupy()
		for range 2 { // first queued, then one at a time
			for _, i := range []int{0, 1, 1, 1, 2, 2, 3, 3, 2, 1, 0, 0, 1} {
				r.spawnCall(c, contexts[i], func(ctx context.Context) error {
					assert.Equal(t, nameOf(contexts[i]), nameOf(ctx))
					return nil
				})
			}
			r.finish()
		}
		assert.Equal(t, tally{succeeded: 27}, r.tally())
	})
}

func TestContextAtAReusedAddressIsNotMistakenForTheOldOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{MaxWorkers: 1})
		for id := range 30 {
			ctx := withName(bg, id)
			for range 3 {
				require.NoError(t, r.Submit(ctx, func(ctx context.Context) error {
					assert.Equal(t, id, nameOf(ctx))
					return nil
				}))
				synctest.Wait()
			}
			runtime.GC()
		}
	})
}

func TestDeadlineIsTheEarlierOfContextAndTimeout(t *testing.T) {
	everyCall.run(t, func(t *testing.T, c call) {
		r, now := start(t, pool.Config{MaxWorkers: 3}), time.Now()
		parent, cancel := context.WithTimeout(bg, time.Minute)
		defer cancel()
		for _, timeout := range []time.Duration{0, time.Second, time.Hour} {
			want := timeout
			if c.governed && timeout != time.Second {
				want = time.Minute
			}
			ctx, _ := r.contextOf(c, parent, pool.Timeout(timeout))
			deadline, ok := ctx.Deadline()
			if assert.Equal(t, want != 0, ok, "Timeout(%v)", timeout) && ok {
				assert.Equal(t, want, deadline.Sub(now))
			}
		}
	})
}

func TestTimeoutCountsFromTheStartAndOnlyCancels(t *testing.T) {
	everyCall.run(t, func(t *testing.T, c call) {
		r, began := start(t, pool.Config{MaxWorkers: 1}), time.Now()
		r.submit(sleep(time.Minute))
		assert.NoError(t, r.outcome(c, bg, func(ctx context.Context) error {
			<-ctx.Done()
			assert.Equal(t, 61*time.Second, time.Since(began))
			time.Sleep(time.Second)
			return nil
		}, pool.Timeout(time.Second)))
		assert.Equal(t, 62*time.Second, time.Since(began))
	})
}

func TestNegativeTimeoutHasEndedFromTheStart(t *testing.T) {
	everyCall.run(t, func(t *testing.T, c call) {
		err := start(t, pool.Config{}).outcome(c, bg, context.Context.Err, pool.Timeout(-1))
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.NotErrorIs(t, err, pool.ErrNotRun)
	})
}

func TestGoroutinesOfOneTaskShareOneDoneChannel(t *testing.T) {
	r := start(t, pool.Config{})
	for range 500 {
		require.NoError(t, r.Do(t.Context(), func(ctx context.Context) error {
			var channels [4]<-chan struct{}
			var wg sync.WaitGroup
			for i := range channels {
				wg.Go(func() { channels[i] = ctx.Done() })
			}
			wg.Wait()
			assert.Len(t, slices.Compact(channels[:]), 1)
			return ctx.Err()
		}))
	}
}

func TestTaskContextPrintsWithoutThePoolsInsides(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, _ := start(t, pool.Config{}).contextOf(submitCall, bg)
		assert.Regexp(t, `^pool\.[^{]*$`, fmt.Sprint(ctx))
	})
}
