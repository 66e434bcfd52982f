//go:build interleave

package sched_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/verify/sched"
	"github.com/sluice/sluice/pool"
)

func (s *stage) async(ctx context.Context) *pool.Future[bool] {
	return pool.Async(ctx, s.pool, func(ctx context.Context) (bool, error) { return true, s.execute(ctx) })
}

func (s *stage) work(ctx context.Context) { _ = s.execute(ctx) }

// The waiter is the heir of a task that has the other slot, and its own goes to the queue. It
// must have exactly one slot when it goes on, whether the task or the wait ends first.
func TestAnHeirRacesWithTheEndOfItsWait(t *testing.T) {
	explore(t, 2, 4, func(s *stage) {
		var f *pool.Future[bool]
		made := make(chan struct{})
		s.submit(bg, func(ctx context.Context) {
			<-made
			patience, cancel := context.WithCancel(ctx)
			sched.Go(cancel)
			if _, err := f.Wait(patience); err != nil {
				assert.ErrorIs(s, err, context.Canceled)
			}
			s.work(ctx)
		})
		f = s.async(bg)
		close(made)
		s.submit(bg, s.work)
	})
}

// The same on one slot, which a worker borrows for the awaited task.
func TestALoanRacesWithAWaitThatTimesOut(t *testing.T) {
	explore(t, 1, 4, func(s *stage) {
		s.submit(bg, func(ctx context.Context) {
			patience, cancel := context.WithTimeout(ctx, idleTimeout/100)
			defer cancel()
			sched.Go(func() { sched.Advance(idleTimeout / 100) })
			if _, err := s.async(ctx).Wait(patience); err != nil {
				assert.ErrorIs(s, err, context.DeadlineExceeded)
			}
			s.work(ctx)
		})
		s.submit(bg, s.work)
	})
}

// The Do borrows the task's slot, or else comes too late and is an outsider's.
func TestASideGoroutinesDoRacesWithItsTasksEnd(t *testing.T) {
	explore(t, 1, 4, func(s *stage) {
		s.submit(bg, func(ctx context.Context) {
			for range 2 {
				sched.Go(func() { assert.NoError(s, s.pool.Do(ctx, s.execute)) })
			}
		})
		s.submit(bg, s.work)
	})
}

func TestADoIsGivenItsSlotAsItIsCancelled(t *testing.T) {
	for name, capacity := range map[string]int{"queued": 4, "blocked": 0} {
		t.Run(name, func(t *testing.T) {
			explore(t, 1, capacity, func(s *stage) {
				ctx, cancel := context.WithCancel(bg)
				gate := make(chan struct{})
				s.submit(bg, func(context.Context) { <-gate })
				sched.Go(func() {
					ran := false
					err := s.pool.Do(ctx, func(ctx context.Context) error {
						assert.NoError(s, ctx.Err(), "the task has started too late")
						ran = true
						return s.execute(ctx)
					})
					if assert.Equal(s, ran, err == nil, "%v", err); !ran {
						assert.ErrorIs(s, err, pool.ErrNotRun)
						assert.ErrorIs(s, err, context.Canceled)
					}
				})
				sched.Go(func() {
					sched.Rest() // until the Do waits
					sched.Go(cancel)
					close(gate)
					s.submit(bg, s.work)
				})
			})
		})
	}
}

// Whenever Stop comes, the child that a running task waits for runs. The task that it only
// submits runs or is returned.
func TestStopRacesWithANestedWait(t *testing.T) {
	explore(t, 1, 4, func(s *stage) {
		s.submit(bg, func(ctx context.Context) {
			child := s.async(ctx)
			s.submit(ctx, s.work)
			ran, err := child.Wait(ctx)
			assert.True(s, ran, "%v", err)
		})
		sched.Go(func() {
			left, err := s.pool.Stop(bg)
			assert.NoError(s, err)
			assert.Len(s, s.accepted, 2)
			s.returned = len(left)
		})
	})
}
