package pool_test

import (
	"cmp"
	"context"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/pool"
)

// add adds n members that must be accepted.
func (r *rig) add(ctx context.Context, g *pool.Group, n int, fn pool.Func) {
	for range n {
		assert.NoError(r.t, g.Go(ctx, fn, r.key()))
	}
}

func TestGroupWaitsForItsOwnMembersAndCanBeReused(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		r, began := s.start(t, 3, 2), time.Now()
		r.submit(r.held)
		g := r.Group(bg)
		assert.NoError(t, g.Wait())
		for round := range 2 {
			r.add(bg, g, 6, sleep(time.Second))
			assert.NoError(t, g.Wait())
			assert.Equal(t, time.Duration(round+1)*3*time.Second, time.Since(began))
		}
	})
}

func TestCancelDoesNotHangAGroup(t *testing.T) {
	everySetup.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 2)
		ctx, cancel := context.WithCancel(bg)
		g := r.Group(ctx)
		r.add(bg, g, 1, r.held)
		r.add(bg, g, 2, r.forbidden)
		waiter := spawn(t, g.Wait)
		cancel()
		r.settlesAt(load{running: 1})
		waiter.stillBlocked()
		r.open()
		assert.ErrorIs(t, waiter.result(), context.Canceled)
	})
}

func TestFirstFailureEndsTheGroup(t *testing.T) {
	for want, first := range map[string]pool.Func{"boom": fail, "bang": explode, "Goexit": goexit} {
		t.Run(want, func(t *testing.T) {
			strategies.run(t, func(t *testing.T, s setup) {
				r := s.start(t, 2, 2)
				g := r.Group(bg)
				r.add(bg, g, 1, untilCancelled)
				r.add(bg, g, 1, func(ctx context.Context) error { return cmp.Or(r.held(ctx), first(ctx)) })
				r.add(bg, g, r.capacity, r.forbidden)
				blocked := spawn(t, func() error { return g.Go(bg, r.forbidden) })
				r.open()
				err := g.Wait()
				require.ErrorContains(t, err, want)
				assertNotRun(t, blocked.result(), err)
				assertNotRun(t, g.Go(bg, r.forbidden), err)
				assert.Same(t, err, g.Wait())
				assert.Equal(t, tally{failed: 2, dropped: r.capacity, rejected: 2}, r.tally())
				assert.Empty(t, r.errs.all())
			})
		})
	}
}

func TestFailureIsTheCauseOfTheOtherMembersCancellation(t *testing.T) {
	assertEnds(t, context.Canceled, errBoom, func(t *testing.T) (context.Context, func()) {
		r := start(t, pool.Config{MaxWorkers: 2})
		g, given := r.Group(t.Context()), make(chan context.Context)
		r.add(bg, g, 1, func(ctx context.Context) error {
			given <- ctx
			return r.held(ctx)
		})
		return <-given, func() { r.add(bg, g, 1, fail) }
	})
}

func TestRefusalFailsTheGroup(t *testing.T) {
	ended, cancel := context.WithCancel(bg)
	cancel()
	for name, refused := range map[string]func(*rig, *pool.Group) error{
		"nil function": func(_ *rig, g *pool.Group) error { return g.Go(bg, nil) },
		"gave up":      func(r *rig, g *pool.Group) error { return g.Go(ended, r.forbidden) },
		"too late":     func(r *rig, g *pool.Group) error { return g.Go(bg, r.forbidden, pool.StartBy(time.Now())) },
	} {
		inBubble(t, name, func(t *testing.T) {
			r := start(t, pool.Config{MaxWorkers: 1, Queue: boundedFIFO(0)})
			g := r.Group(bg)
			r.add(bg, g, 1, untilCancelled)
			synctest.Wait()
			err := refused(r, g)
			assert.ErrorIs(t, err, pool.ErrNotRun)
			assert.Equal(t, err, g.Wait())
		})
	}
}

func TestFailureStaysInItsGroup(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 10)
		r.Pause()
		failing, sound := r.Group(t.Context()), r.Group(t.Context())
		r.add(bg, sound, 2, context.Context.Err)
		r.add(bg, failing, 3, fail)
		r.add(bg, sound, 2, context.Context.Err)
		r.Resume()
		assert.Equal(t, errBoom, failing.Wait())
		assert.NoError(t, sound.Wait())
		assert.Equal(t, tally{succeeded: 4, failed: 1, dropped: 2}, r.tally())
	})
}

func TestMembersTakeTheGroupsContextAndNotThatOfGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{})
		r.Pause()
		g := r.Group(withName(bg, "group"))
		ctx, cancel := context.WithCancel(withName(bg, "go"))
		r.add(ctx, g, 1, func(ctx context.Context) error {
			assert.Equal(t, "group", nameOf(ctx))
			return ctx.Err()
		})
		cancel()
		r.Resume()
		assert.NoError(t, g.Wait())
	})
}

func TestGroupsContextReleasesABlockedGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{MaxWorkers: 1, Queue: boundedFIFO(0)})
		r.occupy()
		ctx, cancel := context.WithTimeout(bg, time.Second)
		defer cancel()
		g := r.Group(ctx)
		assertNotRun(t, g.Go(bg, r.forbidden), context.DeadlineExceeded)
		assert.ErrorIs(t, g.Wait(), context.DeadlineExceeded)
	})
}

func TestWaitRepeatsItsAnswerAfterTheContextEnds(t *testing.T) {
	r := start(t, pool.Config{})
	ctx, cancel := context.WithCancel(bg)
	g := r.Group(ctx)
	r.add(bg, g, 1, nop)
	require.NoError(t, g.Wait())
	cancel()
	assert.NoError(t, g.Wait())
	assert.NoError(t, r.Group(ctx).Wait(), "no member has failed")
}

func TestLimitCountsUnfinishedMembers(t *testing.T) {
	everySetup.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 10)
		g := r.Group(bg)
		g.SetLimit(3)
		adder := spawn(t, func() error {
			r.add(bg, g, 20, r.held)
			return g.Wait()
		})
		r.settlesAt(load{running: 1, queued: 2, blocked: 1})
		r.open()
		assert.NoError(t, adder.result())
		assert.Equal(t, tally{succeeded: 20}, r.tally())
	})
}

func TestSetLimitAppliesAtOnceAndInterruptsNothing(t *testing.T) {
	for _, none := range []int{0, -1} {
		inBubble(t, strconv.Itoa(none), func(t *testing.T) {
			r := start(t, pool.Config{MaxWorkers: 10})
			g := r.Group(bg)
			g.SetLimit(1)
			for range 6 {
				go r.add(bg, g, 1, r.held)
			}
			r.settlesAt(load{running: 1, blocked: 5})
			g.SetLimit(3)
			r.settlesAt(load{running: 3, blocked: 3})
			g.SetLimit(2)
			r.settlesAt(load{running: 3, blocked: 3})
			g.SetLimit(none)
			r.settlesAt(load{running: 6})
		})
	}
}

func TestLimitHoldsAgainstManyAdders(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 8, 2)
		g := r.Group(bg)
		g.SetLimit(3)
		var inside gauge
		var adders sync.WaitGroup
		for range 8 {
			adders.Go(func() { r.add(bg, g, 25, inside.around(sleep(time.Second))) })
		}
		adders.Wait()
		assert.NoError(t, g.Wait())
		assert.Equal(t, 3, inside.peak())
	})
}

func TestGoThatWaitsForTheLimitCanBeReleased(t *testing.T) {
	for reason, release := range map[error]func(r *rig, cancel func()){
		context.Canceled: func(_ *rig, cancel func()) { cancel() },
		pool.ErrClosed:   func(r *rig, _ func()) { spawn(r.t, r.Close) },
		pool.ErrExpired:  func(*rig, func()) { time.Sleep(time.Minute) },
	} {
		inBubble(t, reason.Error(), func(t *testing.T) {
			r := start(t, pool.Config{MaxWorkers: 2})
			g := r.Group(bg)
			g.SetLimit(1)
			r.add(bg, g, 1, r.held)
			ctx, cancel := context.WithCancel(bg)
			defer cancel()
			adder := spawn(t, func() error { return g.Go(ctx, r.forbidden, pool.StartBy(time.Now().Add(time.Minute))) })
			release(r, cancel)
			assertNotRun(t, adder.result(), reason)
			assertNotRun(t, g.Go(bg, r.forbidden), reason)
			r.open()
			assert.ErrorIs(t, g.Wait(), reason)
		})
	}
}

func TestMemberAddsMembersPastTheLimit(t *testing.T) {
	lending.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 4, 1)
		g := r.Group(bg)
		g.SetLimit(1)
		var inside gauge
		r.add(bg, g, 1, inside.around(func(ctx context.Context) error {
			r.add(ctx, g, 5, inside.around(sleep(time.Second)))
			return r.held(ctx)
		}))
		r.settlesAt(load{running: 1, queued: 5})
		r.open()
		assert.NoError(t, g.Wait())
		assert.Equal(t, 1, inside.peak())
		assert.Equal(t, tally{succeeded: 6}, r.tally())
	})
}

func TestMembersThatTheLimitHoldsCanBeDropped(t *testing.T) {
	for reason, drop := range map[error]func(r *rig, cancel func()){
		errBoom:          func(r *rig, _ func()) { r.open() },
		context.Canceled: func(_ *rig, cancel func()) { cancel() },
		pool.ErrAborted:  func(r *rig, _ func()) { assert.Empty(r.t, r.Abort()) },
	} {
		inBubble(t, reason.Error(), func(t *testing.T) {
			r := start(t, pool.Config{MaxWorkers: 2})
			ctx, cancel := context.WithCancel(bg)
			defer cancel()
			g := r.Group(ctx)
			g.SetLimit(1)
			r.add(bg, g, 1, func(ctx context.Context) error {
				r.add(ctx, g, 5, r.forbidden)
				return cmp.Or(r.held(ctx), context.Cause(ctx), errBoom)
			})
			r.settlesAt(load{running: 1, queued: 5})
			drop(r, cancel)
			synctest.Wait()
			assert.Equal(t, 5, r.tally().dropped)
			r.open()
			assert.ErrorIs(t, g.Wait(), reason)
		})
	}
}
