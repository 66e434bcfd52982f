package pool_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/pool"
)

// These tests are about a group's context, and what its Wait tells.

func TestCancellationNeverHidesAMembersFailure(t *testing.T) {
	for want, failure := range map[string]pool.Func{"boom": fail, "bang": explode} {
		t.Run(want, func(t *testing.T) {
			everySetup.run(t, func(t *testing.T, s setup) {
				r := s.start(t, 3, 2)
				ctx, cancel := context.WithCancelCause(bg)
				g := r.Group(ctx)
				r.add(bg, g, 1, func(ctx context.Context) error { return fmt.Errorf("copy: %w", untilCancelled(ctx)) })
				r.add(bg, g, 1, func(ctx context.Context) error { <-ctx.Done(); return context.Cause(ctx) })
				r.add(bg, g, 1, func(ctx context.Context) error { return cmp.Or(r.held(ctx), failure(ctx)) })
				r.add(bg, g, 2, r.forbidden)
				synctest.Wait()
				cancel(errors.New("interrupted"))
				r.settlesAt(load{running: 1})
				r.open()
				assert.ErrorContains(t, g.Wait(), want)
				assert.Empty(t, r.errs.all())
			})
		})
	}
}

func TestWaitIsNilIfEveryMemberSucceeded(t *testing.T) {
	everySetup.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 2, 2)
		g := r.Group(within(t, bg, time.Minute))
		r.add(bg, g, 1, sleep(time.Hour))
		r.add(bg, g, 2, sleep(time.Second))
		time.Sleep(2 * time.Minute)
		assert.NoError(t, g.Wait())
	})
}

func TestMembersContextOutlivesTheMember(t *testing.T) {
	everySetup.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 2)
		g := r.Group(bg)
		var first context.Context
		r.add(bg, g, 1, func(ctx context.Context) error { first = ctx; return nil })
		r.drain()
		r.add(bg, g, 1, func(context.Context) error { return first.Err() })
		assert.NoError(t, g.Context().Err())
		assert.NoError(t, g.Wait())
		assert.True(t, closed(first.Done()))
		assert.True(t, closed(g.Context().Done()))
	})
}

func TestLaterMemberReadsAResponseThatAnEarlierOneOpened(t *testing.T) {
	opened := newGate(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		assert.NoError(t, http.NewResponseController(w).Flush())
		<-opened.opened
		_, _ = io.WriteString(w, "the body")
	}))
	defer server.Close()
	defer opened.open()

	r := start(t, pool.Config{})
	g := r.Group(t.Context())
	g.SetLimit(1)
	var body io.ReadCloser
	r.add(bg, g, 1, func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
		if err != nil {
			return err
		}
		response, err := server.Client().Do(request)
		if err == nil {
			body = response.Body
		}
		return err
	})
	r.add(bg, g, 1, func(context.Context) error {
		opened.open()
		text, err := io.ReadAll(body)
		assert.Equal(t, "the body", string(text))
		return errors.Join(err, body.Close())
	})
	assert.NoError(t, g.Wait())
}

func TestGroupsContextEndsAtTheFirstFailure(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 2, 2)
		g := r.Group(withName(bg, "group"))
		ctx := g.Context()
		assert.Equal(t, "group", nameOf(ctx))
		r.add(bg, g, 1, r.held)
		r.add(bg, g, 1, fail)
		require.True(t, closed(ctx.Done()))
		assert.Equal(t, errBoom, context.Cause(ctx))
		r.open()
		assert.Equal(t, errBoom, g.Wait())
	})
}

func TestMembersAfterASuccessfulWaitGetANewContext(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 4, 20)
		g := r.Group(withName(bg, "group"))
		g.SetLimit(2)
		for range 3 {
			var inside gauge
			r.add(bg, g, 10, inside.around(func(ctx context.Context) error {
				time.Sleep(time.Second)
				assert.Equal(t, "group", nameOf(ctx))
				return errors.Join(ctx.Err(), g.Context().Err())
			}))
			require.NoError(t, g.Wait())
			assert.Error(t, g.Context().Err())
			assert.Equal(t, 2, inside.peak())
		}
	})
}

func TestTryGoAtTheLimitLeavesTheGroupSound(t *testing.T) {
	everySetup.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 4, 4)
		g := r.Group(bg)
		g.SetLimit(1)
		require.NoError(t, g.TryGo(bg, func(ctx context.Context) error {
			assertNotRun(t, g.TryGo(ctx, r.forbidden), pool.ErrFull)
			return cmp.Or(r.held(ctx), ctx.Err())
		}))
		assertNotRun(t, g.TryGo(bg, r.forbidden), pool.ErrFull)
		r.finish()
		assert.NoError(t, g.TryGo(bg, nop))
		assert.NoError(t, g.Wait())
		assert.Equal(t, tally{succeeded: 2, rejected: 2}, r.tally())
	})
}

func TestTryGoWithNoRoomLeavesTheGroupSound(t *testing.T) {
	everySetup.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 2)
		r.saturate()
		g := r.Group(bg)
		assertNotRun(t, g.TryGo(bg, r.forbidden, pool.Priority(1)), pool.ErrFull)
		r.finish()
		assert.NoError(t, g.TryGo(bg, context.Context.Err))
		assert.NoError(t, g.Wait())
		assert.Equal(t, tally{succeeded: 2 + r.capacity, rejected: 1}, r.tally())
	})
}

func TestTryGoOnAClosedPoolFailsTheGroup(t *testing.T) {
	r := start(t, pool.Config{})
	require.NoError(t, r.Close())
	g := r.Group(bg)
	assertNotRun(t, g.TryGo(bg, r.forbidden), pool.ErrClosed)
	assertNotRun(t, g.Wait(), pool.ErrClosed)
}
