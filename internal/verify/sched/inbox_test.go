//go:build interleave

package sched_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/verify/sched"
	"github.com/sluice/sluice/pool"
)

func TestNoTaskStaysInTheInbox(t *testing.T) { explore(t, 1, 4, func(s *stage) { s.stream(3) }) }

// One task needs the last, and no later call comes to the pool's aid.
func TestNoWakeUpIsLost(t *testing.T) {
	explore(t, 2, 4, func(s *stage) {
		last := make(chan struct{})
		s.submit(bg, func(context.Context) { <-last })
		s.openInbox(func() { s.submit(bg, nil) })
		sched.Go(func() {
			s.submit(bg, nil)
			s.submit(bg, func(context.Context) { close(last) })
		})
	})
}

func TestAFullQueueKeepsItsOrderAndBounds(t *testing.T) {
	explore(t, 1, 3, func(s *stage) {
		s.stream(3)
		sched.Go(func() {
			stats := s.pool.Stats()
			assert.LessOrEqual(s, stats.Queued, 3)
			assert.LessOrEqual(s, stats.Running, 1)
		})
	})
}

// The last links of the chain are all that the pool has left.
func TestWaitSeesANestedTaskInTheInbox(t *testing.T) {
	explore(t, 1, 8, func(s *stage) {
		var (
			links atomic.Int32
			chain pool.Func
		)
		chain = func(ctx context.Context) error {
			if links.Add(1) == 4 {
				return nil
			}
			return s.pool.Submit(ctx, chain)
		}
		assert.NoError(s, s.pool.Submit(bg, chain))
		s.stream(1)
		sched.Go(func() {
			assert.NoError(s, s.pool.Wait(bg))
			assert.EqualValues(s, 4, links.Load())
		})
	})
}

func TestShutdownRacesWithAStream(t *testing.T) {
	explore(t, 1, 4, func(s *stage) {
		s.stream(2)
		sched.Go(func() {
			assert.NoError(s, s.pool.Close())
			stats := s.pool.Stats()
			assert.Equal(s, stats.Accepted, stats.Succeeded)
		})
	})
}

func TestAbortRacesWithAStream(t *testing.T) {
	explore(t, 1, 4, func(s *stage) {
		s.stream(2)
		sched.Go(func() { s.returned = len(s.pool.Abort()) })
	})
}

func TestStopRacesWithAStream(t *testing.T) {
	explore(t, 1, 4, func(s *stage) {
		s.stream(2)
		sched.Go(func() {
			left, err := s.pool.Stop(bg)
			assert.NoError(s, err)
			s.returned = len(left)
		})
	})
}

func TestPauseRacesWithAStream(t *testing.T) {
	explore(t, 1, 4, func(s *stage) {
		s.stream(2)
		sched.Go(func() {
			s.pool.Pause()
			before := s.pool.Stats()
			sched.Rest()
			assert.Equal(s, before.Succeeded+uint64(before.Running), s.pool.Stats().Succeeded)
			s.pool.Resume()
		})
	})
}

// A member that was accepted before Wait was called has ended when Wait returns. Any other
// belongs to this round or to the next.
func TestMembersInTheInboxRaceWithWait(t *testing.T) {
	explore(t, 1, 8, func(s *stage) {
		var accepted, ran atomic.Int32
		g := s.pool.Group(bg)
		add := func() {
			assert.NoError(s, g.Go(bg, func(context.Context) error { ran.Add(1); return nil }))
			accepted.Add(1)
		}
		wait := func() {
			before := accepted.Load()
			assert.NoError(s, g.Wait())
			assert.GreaterOrEqual(s, ran.Load(), before)
		}
		s.openInbox(add)
		sched.Go(wait)
		sched.Go(func() {
			add()
			add()
			wait()
		})
	})
}

func TestMembersInTheInboxRaceWithAFailure(t *testing.T) {
	boom := errors.New("boom")
	explore(t, 1, 8, func(s *stage) {
		var ran atomic.Int32
		g := s.pool.Group(bg)
		add := func() {
			err := g.Go(bg, func(context.Context) error {
				if ran.Add(1) == 2 {
					return boom
				}
				return nil
			})
			if err != nil {
				assert.ErrorIs(s, err, pool.ErrNotRun)
			}
		}
		s.openInbox(add)
		sched.Go(func() {
			add()
			add()
			assert.Equal(s, boom, g.Wait())
			stats := s.pool.Stats()
			assert.Zero(s, stats.Running+stats.Queued, "members after Wait")
			assert.EqualValues(s, 2, ran.Load())
		})
	})
}

// Whichever wins, the submitter must be told the truth.
func TestABlockedSubmitterGivesUpAsItIsAdmitted(t *testing.T) {
	explore(t, 1, 0, func(s *stage) {
		ctx, cancel := context.WithCancel(bg)
		s.submit(bg, nil)
		sched.Go(func() {
			s.submit(ctx, nil)
			s.submit(bg, nil)
		})
		sched.Go(cancel)
	})
}

func TestTheLastWorkerRetiresAsATaskArrives(t *testing.T) {
	explore(t, 1, 4, func(s *stage) {
		s.submit(bg, nil)
		sched.Go(func() { s.submit(bg, nil) })
		sched.Go(func() {
			sched.Advance(idleTimeout)
			sched.Advance(idleTimeout)
		})
	})
}
