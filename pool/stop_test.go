package pool_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
)

// A stopper is a call of Stop in a goroutine of its own.
type stopper struct {
	*caller
	tasks []pool.Task
}

func (r *rig) spawnStop() *stopper {
	s := new(stopper)
	s.caller = spawn(r.t, func() (err error) {
		s.tasks, err = r.Stop(bg)
		return err
	})
	return s
}

// left returns the Value of each task that Stop has returned.
func (s *stopper) left() []int {
	s.t.Helper()
	require.NoError(s.t, s.result())
	return valuesOf(s.tasks)
}

func TestStopLetsRunningTasksEndAndReturnsTheRest(t *testing.T) {
	everySetup.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 2, 10)
		r.submitMany(2, func(ctx context.Context) error { return cmp.Or(r.held(ctx), ctx.Err()) })
		for id := range 10 {
			r.submit(r.forbidden, pool.Value(id))
		}
		stop := r.spawnStop()
		for _, c := range everyCall {
			assertNotRun(t, c.do(r.Pool, bg, r.forbidden), pool.ErrClosed)
		}
		stop.stillBlocked()
		r.open()
		assert.Equal(t, s.inOrder(upTo(10)), stop.left())
		assert.Equal(t, tally{succeeded: 2, dropped: 10, rejected: len(everyCall)}, r.tally())
		assert.Empty(t, r.errs.all())
		assert.Zero(t, poolGoroutines())
		assert.Empty(t, r.spawnStop().left())
		assert.Empty(t, r.Abort())
	})
}

func TestStopDoesNotCancelTheRunningTaskOfAnyCall(t *testing.T) {
	everyCall.runOn(t, strategies, func(t *testing.T, c call, s setup) {
		r := s.start(t, 1, 1)
		ctx, owner := r.contextOf(c, bg)
		stop := r.spawnStop()
		assert.NoError(t, ctx.Err())
		r.open()
		assert.NoError(t, owner.result())
		assert.Empty(t, stop.left())
	})
}

func TestStopTellsOwnersAtOnce(t *testing.T) {
	governedCalls.runOn(t, strategies.with(sized).without(refuses), func(t *testing.T, c call, s setup) {
		r := s.start(t, 1, 2)
		r.occupy()
		owners := []*caller{r.spawnCall(c, bg, r.forbidden, after(time.Hour)), r.spawnCall(c, bg, r.forbidden), r.spawnCall(c, bg, r.forbidden)}
		r.settlesAt(load{running: 1, queued: 2, blocked: 1})
		stop := r.spawnStop()
		for _, owner := range owners {
			assertNotRun(t, owner.result(), pool.ErrClosed)
		}
		r.open()
		assert.Empty(t, stop.left())
	})
}

func TestStopStartsOnlyWhatRunningTasksWaitFor(t *testing.T) {
	governedCalls.runOn(t, nesting, func(t *testing.T, c call, s setup) {
		r := s.start(t, 1, 5)
		r.submit(func(ctx context.Context) error {
			early := async(ctx, r.Pool, r.mark(1))
			return errors.Join(
				r.Submit(ctx, r.forbidden, pool.Value(0)), r.held(ctx),
				r.Submit(ctx, r.forbidden, pool.Value(1)), r.TrySubmit(ctx, r.forbidden, pool.Value(2), after(time.Hour)),
				c.do(r.Pool, ctx, func(ctx context.Context) error { return c.do(r.Pool, ctx, r.mark(0)) }),
				await(ctx, early))
		})
		synctest.Wait()
		stop := r.spawnStop()
		r.open()
		assert.Equal(t, upTo(3), stop.left())
		assert.Equal(t, upTo(2), r.ran.all())
		assert.Empty(t, r.errs.all())
	})
}

func TestStopStartsNothingInAPausedPool(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 2, 5)
		r.Pause()
		for id := range 5 {
			r.submit(r.forbidden, pool.Value(id))
		}
		assert.Equal(t, s.inOrder(upTo(5)), r.spawnStop().left())
	})
}

func TestStopFailsAGroupWithoutCancellingItsRunningMembers(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 5)
		g := r.Group(bg)
		r.add(bg, g, 1, func(ctx context.Context) error { return cmp.Or(r.held(ctx), ctx.Err()) })
		r.add(bg, g, 5, r.forbidden)
		synctest.Wait()
		stop := r.spawnStop()
		r.open()
		assertNotRun(t, g.Wait(), pool.ErrClosed)
		assert.Empty(t, stop.left())
		assert.Equal(t, tally{succeeded: 1, dropped: 5}, r.tally())
	})
}

func TestStopThatRunsOutOfTimeKeepsTheTasks(t *testing.T) {
	for name, collect := range map[string]func(*rig) []int{
		"Abort": func(r *rig) []int { return valuesOf(r.Abort()) },
		"Stop": func(r *rig) []int {
			r.finish()
			return r.spawnStop().left()
		},
	} {
		t.Run(name, func(t *testing.T) {
			strategies.run(t, func(t *testing.T, s setup) {
				r := s.start(t, 2, 3)
				r.occupy()
				for id := range 3 {
					r.submit(r.forbidden, pool.Value(id))
				}
				tasks, err := r.Stop(within(t, bg, time.Second))
				assert.Empty(t, tasks)
				assertRanAndFailed(t, err, context.DeadlineExceeded)
				assert.ErrorContains(t, err, "2 running, 3 queued")
				assert.Equal(t, s.inOrder(upTo(3)), collect(r))
				assert.Empty(t, r.errs.all())
			})
		})
	}
}

func TestShutdownAfterAStopThatRanOutOfTimeReportsTheTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{MaxWorkers: 1})
		r.occupy()
		r.submit(r.forbidden)
		_, err := r.Stop(within(t, bg, time.Second))
		require.Error(t, err)
		r.open()
		require.NoError(t, r.Close())
		assertNotRun(t, r.onlyError(), pool.ErrClosed)
	})
}

func TestStopTakesOverFromAShutdown(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 3)
		r.occupy()
		r.submit(r.forbidden, pool.Value(7))
		err := r.Shutdown(within(t, bg, time.Second))
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorContains(t, err, "1 running, 1 queued")
		closer, stop := spawn(t, r.Close), r.spawnStop()
		r.open()
		assert.NoError(t, closer.result())
		assert.Equal(t, []int{7}, stop.left())
	})
}

func TestNestedStopStartsTheStopAndIsADeadlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{MaxWorkers: 1})
		assert.ErrorIs(t, r.inTask(func(ctx context.Context) error {
			r.submit(r.forbidden, pool.Value(7))
			_, err := r.Stop(ctx)
			return err
		}), pool.ErrDeadlock)
		assert.True(t, closed(r.Closing()))
		assert.Equal(t, []int{7}, r.spawnStop().left())
	})
}

func TestStoppedCrawlResumesWithEveryPage(t *testing.T) {
	strategies.under(policy.Block, policy.CallerRuns).run(t, func(t *testing.T, s setup) {
		const pages = 400
		var (
			r       *rig
			visited record[int]
			visit   func(page int) pool.Func
		)
		visit = func(page int) pool.Func {
			return func(ctx context.Context) error {
				time.Sleep(time.Second)
				visited.add(page)
				err := ctx.Err()
				for link := 3*page + 1; link <= min(3*page+3, pages-1); link++ {
					err = cmp.Or(err, r.Submit(ctx, visit(link), r.key()))
				}
				return err
			}
		}
		stops := 0
		for left := []pool.Task{pool.NewTask(visit(0))}; len(left) > 0; stops++ {
			r = s.start(t, 4, pages)
			r.Pause()
			for _, task := range left {
				require.NoError(t, r.Submit(task.Context(), task.Func(), task.Options()...))
			}
			r.Resume()
			time.Sleep(20500 * time.Millisecond)
			var err error
			left, err = r.Stop(bg)
			require.NoError(t, err)
			require.Empty(t, r.errs.all())
		}
		assert.Greater(t, stops, 3)
		assert.Equal(t, upTo(pages), slices.Sorted(slices.Values(visited.all())))
	})
}

func TestClosingIsClosedAsSoonAsThePoolRefuses(t *testing.T) {
	for name, end := range map[string]func(*rig){
		"Shutdown": func(r *rig) { spawn(r.t, r.Close) },
		"Stop":     func(r *rig) { r.spawnStop() },
		"Abort":    func(r *rig) { r.Abort() },
		"fault":    func(r *rig) { _ = r.Submit(bg, r.forbidden) },
	} {
		for _, early := range []bool{false, true} {
			inBubble(t, fmt.Sprint(name, "/asked early=", early), func(t *testing.T) {
				r := start(t, pool.Config{MaxWorkers: 1, Queue: spyQueue{boundedFIFO(1), func(method string) {
					if method == "Push" {
						panic(errBoom)
					}
				}}})
				r.occupy()
				closing := r.Closing
				if early {
					closing = sync.OnceValue(r.Closing)
					require.False(t, closed(closing()))
				}
				end(r)
				assert.True(t, closed(closing()))
				assert.True(t, r.Stats().Closing)
				r.settlesAt(load{running: 1})
			})
		}
	}
}
