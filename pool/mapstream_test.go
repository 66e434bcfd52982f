package pool_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
)

// A stream is one way to map over 0, 1, ... n-1 and yield the results.
type stream struct {
	name string
	over func(ctx context.Context, p *pool.Pool, n int, fn itemFunc, opts ...pool.Option) iter.Seq2[int, error]
}

type streamList []stream

var (
	ordered = streamList{
		{"Map", func(ctx context.Context, p *pool.Pool, n int, fn itemFunc, opts ...pool.Option) iter.Seq2[int, error] {
			return pool.Map(ctx, p, count(n), fn, opts...)
		}},
		{"MapChan", func(ctx context.Context, p *pool.Pool, n int, fn itemFunc, opts ...pool.Option) iter.Seq2[int, error] {
			return pool.MapChan(ctx, p, filled(n), fn, opts...)
		}},
	}
	unordered = streamList{ordered[0].unordered(), ordered[1].unordered()}
	streams   = slices.Concat(ordered, unordered)
)

func (m stream) unordered() stream {
	return stream{"unordered " + m.name, func(ctx context.Context, p *pool.Pool, n int, fn itemFunc, opts ...pool.Option) iter.Seq2[int, error] {
		return m.over(ctx, p, n, fn, append(opts, pool.Unordered())...)
	}}
}

// runOn runs test on each stream with each setup, in a bubble.
func (ms streamList) runOn(t *testing.T, ss setups, test func(*testing.T, stream, setup)) {
	for _, m := range ms {
		t.Run(m.name, func(t *testing.T) {
			ss.run(t, func(t *testing.T, s setup) { test(t, m, s) })
		})
	}
}

var defaultQueue = strategies.named("default")

func TestNoMapFillsTheQueueAgainstItself(t *testing.T) {
	streams.runOn(t, everySetup, func(t *testing.T, m stream, s setup) {
		const n = 200
		r := s.start(t, 4, 16)
		values, errs := gather(m.over(bg, r.Pool, n, forEachItem(sleep(time.Second))))
		assert.Empty(t, errs)
		assert.Equal(t, upTo(n), slices.Sorted(slices.Values(values)))
		assert.Equal(t, tally{succeeded: n}, r.tally())
	})
}

func TestNestedStreamRunsOnOneWorkerWithNoRoom(t *testing.T) {
	streams.runOn(t, nesting.under(policy.Block, policy.CallerRuns), func(t *testing.T, m stream, s setup) {
		r := s.start(t, 1, 0)
		assert.NoError(t, r.inTask(func(ctx context.Context) error {
			values, errs := gather(m.over(ctx, r.Pool, 100, forEachItem(sleep(time.Second))))
			assert.Equal(t, upTo(100), slices.Sorted(slices.Values(values)))
			return errors.Join(errs...)
		}))
	})
}

func TestUnorderedYieldsEachResultAsItEnds(t *testing.T) {
	unordered.runOn(t, lending, func(t *testing.T, m stream, s setup) {
		r, elapsed := s.start(t, 5, 5), stopwatch()
		var values []int
		for i, err := range m.over(bg, r.Pool, 5, func(ctx context.Context, i int) (int, error) {
			return i, sleep(time.Duration(5-i) * time.Second)(ctx)
		}) {
			require.NoError(t, err)
			assert.Equal(t, time.Duration(5-i)*time.Second, elapsed())
			values = append(values, i)
		}
		assert.Equal(t, []int{4, 3, 2, 1, 0}, values)
	})
}

func TestWindowBoundsTheItemsBetweenInputAndConsumer(t *testing.T) {
	for _, window := range []int{1, 3, 200} {
		t.Run(strconv.Itoa(window), func(t *testing.T) {
			streams.runOn(t, defaultQueue, func(t *testing.T, m stream, s setup) {
				r := s.start(t, 4, 0)
				yielded, most := 0, 0
				for _, err := range m.over(bg, r.Pool, 500, forEachItem(sleep(time.Second)), pool.Window(window)) {
					require.NoError(t, err)
					most = max(most, int(r.Stats().Accepted)-yielded)
					yielded++
				}
				assert.Equal(t, window, most)
				assert.Equal(t, 500, yielded)
			})
		})
	}
}

func TestWindowBelowOneIsAnError(t *testing.T) {
	streams.runOn(t, defaultQueue, func(t *testing.T, m stream, s setup) {
		r := s.start(t, 1, 0)
		_, errs := gather(m.over(bg, r.Pool, 5, forEachItem(r.forbidden), pool.Window(0)))
		require.Len(t, errs, 1)
		assert.ErrorContains(t, errs[0], "Window")
	})
}

func TestMapChanYieldsWhileItsInputIsQuiet(t *testing.T) {
	for name, opt := range map[string]pool.Option{"ordered": {}, "unordered": pool.Unordered()} {
		for _, nested := range []bool{false, true} {
			t.Run(fmt.Sprint(name, "/nested=", nested), func(t *testing.T) {
				nesting.under(actions...).run(t, func(t *testing.T, s setup) {
					r, elapsed, in := s.start(t, 1, 5), stopwatch(), make(chan int, 3)
					in <- 0
					in <- 1
					in <- 2
					time.AfterFunc(time.Hour, func() { close(in) })
					consume := func(ctx context.Context) error {
						for i, err := range pool.MapChan(ctx, r.Pool, in, forEachItem(sleep(time.Second)), opt) {
							assert.NoError(t, err)
							assert.LessOrEqual(t, elapsed(), 3*time.Second)
							r.ran.add(i)
						}
						return nil
					}
					if nested {
						require.NoError(t, r.inTask(consume))
					} else {
						require.NoError(t, consume(bg))
					}
					assert.ElementsMatch(t, upTo(3), r.ran.all())
					assert.Equal(t, time.Hour, elapsed())
				})
			})
		}
	}
}

func TestMapChanYieldsWhileItWaitsForRoom(t *testing.T) {
	strategies.with(sized).without(serializes).run(t, func(t *testing.T, s setup) {
		r, elapsed, in := s.start(t, 1, 0), stopwatch(), make(chan int)
		go func() {
			defer close(in)
			in <- 0
			in <- 1
			r.submit(sleep(time.Hour), pool.Priority(1))
		}()
		for i, err := range pool.MapChan(bg, r.Pool, in, forEachItem(sleep(time.Second))) {
			require.NoError(t, err)
			assert.Equal(t, []time.Duration{time.Second, time.Hour + 2*time.Second}[i], elapsed())
		}
	})
}

func TestQuietMapChanEndsWithItsContextOrItsPool(t *testing.T) {
	for name, c := range map[string]struct {
		stop   func(r *rig, cancel func())
		reason error
	}{
		"context":  {func(_ *rig, cancel func()) { cancel() }, context.Canceled},
		"Shutdown": {func(r *rig, _ func()) { spawn(r.t, r.Close) }, pool.ErrClosed},
		"Stop":     {func(r *rig, _ func()) { r.spawnStop() }, pool.ErrClosed},
		"Abort":    {func(r *rig, _ func()) { r.Abort() }, pool.ErrClosed},
	} {
		inBubble(t, name, func(t *testing.T) {
			r := start(t, pool.Config{})
			ctx, cancel := context.WithCancel(bg)
			defer cancel()
			consumer := spawn(t, func() error {
				_, errs := gather(pool.MapChan(ctx, r.Pool, make(chan int), double))
				assert.Len(t, errs, 1)
				return cmp.Or(errs...)
			})
			consumer.stillBlocked()
			c.stop(r, cancel)
			assert.ErrorIs(t, consumer.result(), c.reason)
		})
	}
}

// A goroutine that was left behind would fail the bubble.
func TestNoStreamLeavesAnythingBehind(t *testing.T) {
	for name, leave := range map[string]func(*rig) (goOn bool){
		"break":    func(*rig) bool { return false },
		"panic":    func(*rig) bool { panic("in the loop") },
		"Goexit":   func(*rig) bool { return goexit(bg) == nil },
		"Abort":    func(r *rig) bool { r.Abort(); return true },
		"Shutdown": func(r *rig) bool { go func() { _ = r.Close() }(); return true },
		"Stop":     func(r *rig) bool { go func() { _, _ = r.Stop(bg) }(); return true },
	} {
		t.Run(name, func(t *testing.T) {
			streams.runOn(t, strategies, func(t *testing.T, m stream, s setup) {
				const n = 1000
				r, done := s.start(t, 3, 10), make(chan struct{})
				go func() {
					defer close(done)
					defer func() { _ = recover() }()
					first := true
					for _, err := range m.over(bg, r.Pool, n, forEachItem(sleep(time.Second)), pool.Window(8)) {
						if first && assert.NoError(t, err) && !leave(r) {
							break
						}
						first = false
					}
				}()
				<-done
				stats := r.Stats()
				assert.Zero(t, stats.Running+stats.Queued+stats.Blocked)
				assert.Less(t, int(stats.Accepted), 30)
				assert.Empty(t, r.errs.all())
			})
		})
	}
}
