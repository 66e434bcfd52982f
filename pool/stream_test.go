package pool_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
)

// The default queue and the FIFO let plain tasks stream past the pool's lock. These
// tests look for any way in which that shows.
var streaming = strategies.named("default", "fifo")

const streamLength = 400

// atEveryPoint queues the tasks 0 to streamLength-1 for one worker, lets them run
// until task at is held, and calls test. It does so for every value of at.
func atEveryPoint(t *testing.T, ss setups, test func(t *testing.T, r *rig, at int)) {
	ss.runUnbubbled(t, func(t *testing.T, s setup) {
		for at := 0; at < streamLength && !t.Failed(); at += min(shrink, 5) {
			synctest.Test(t, func(t *testing.T) {
				r := s.start(t, 1, streamLength)
				first := newGate(t)
				r.submit(first.held)
				for id := range streamLength {
					r.submit(func(context.Context) error {
						if r.ran.add(id); id == at {
							<-r.opened
						}
						return nil
					})
				}
				first.open()
				synctest.Wait()
				test(t, r, at)
			})
		}
	})
}

// assertRan compares long lists cheaply.
func (r *rig) assertRan(want []int) {
	r.t.Helper()
	if got := r.ran.all(); !slices.Equal(want, got) {
		assert.Equal(r.t, want, got)
	}
}

func TestStreamKeepsExactStats(t *testing.T) {
	atEveryPoint(t, streaming, func(t *testing.T, r *rig, at int) {
		assert.Equal(t, pool.Stats{
			MaxWorkers: 1, Workers: 1, Running: 1, Queued: streamLength - at - 1,
			Accepted: streamLength + 1, Succeeded: uint64(at) + 1,
		}, r.Stats())
		r.finish()
		r.assertRan(upTo(streamLength))
	})
}

func TestStreamHasExactRoom(t *testing.T) {
	atEveryPoint(t, streaming.with(sized), func(t *testing.T, r *rig, at int) {
		id := streamLength
		for id < 3*streamLength && r.TrySubmit(bg, r.mark(id)) == nil {
			id++
		}
		assert.Equal(t, at+1, id-streamLength)
		r.spawnSubmit(bg, r.mark(id)).stillBlocked()
		r.finish()
		r.assertRan(upTo(id + 1))
	})
}

func TestUrgentTaskOvertakesAStream(t *testing.T) {
	atEveryPoint(t, streaming.with(ranks), func(_ *testing.T, r *rig, at int) {
		r.submit(r.mark(-1), pool.Priority(1))
		r.submit(r.mark(streamLength))
		r.finish()
		r.assertRan(slices.Insert(upTo(streamLength+1), at+1, -1))
	})
}

func TestPauseStopsAStream(t *testing.T) {
	atEveryPoint(t, streaming, func(_ *testing.T, r *rig, at int) {
		r.Pause()
		r.open()
		r.submit(r.mark(streamLength))
		r.settlesAt(load{queued: streamLength - at})
		r.assertRan(upTo(at + 1))
		r.Resume()
		r.drain()
		r.assertRan(upTo(streamLength + 1))
	})
}

func TestResizeTakesOverAStream(t *testing.T) {
	atEveryPoint(t, streaming, func(t *testing.T, r *rig, _ int) {
		require.NoError(t, r.Resize(2))
		r.settlesAt(load{running: 1})
		r.assertRan(upTo(streamLength))
	})
}

func TestAbortReturnsTheRestOfAStream(t *testing.T) {
	atEveryPoint(t, streaming, func(t *testing.T, r *rig, at int) {
		rest := r.Abort()
		r.finish()
		r.assertRan(upTo(at + 1))
		for _, task := range rest {
			_ = task.Func()(bg)
		}
		r.assertRan(upTo(streamLength))
		assert.Equal(t, tally{succeeded: at + 2, dropped: len(rest)}, r.tally())
	})
}

func TestShutdownClosesAStream(t *testing.T) {
	atEveryPoint(t, streaming, func(t *testing.T, r *rig, _ int) {
		r.submit(r.mark(streamLength))
		closer := spawn(t, r.Close)
		assert.ErrorIs(t, r.Submit(bg, r.forbidden), pool.ErrClosed)
		r.open()
		assert.NoError(t, closer.result())
		r.assertRan(upTo(streamLength + 1))
	})
}

func TestEvictTakesTheOldestOfAStream(t *testing.T) {
	atEveryPoint(t, streaming.with(sized).under(policy.Evict), func(t *testing.T, r *rig, at int) {
		const victims = 3
		end := streamLength + at + 1 + victims
		for id := streamLength; id < end; id++ {
			r.submit(r.mark(id))
		}
		r.finish()
		r.assertRan(slices.Delete(upTo(end), at+1, at+1+victims))
		assert.Len(t, r.errs.all(), victims)
	})
}

func TestEvictTakesTheNewestOfAFullDefaultQueue(t *testing.T) {
	streaming.with(ranks).under(policy.Evict).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 0)
		r.occupy()
		for id := range r.capacity {
			r.submit(r.mark(id))
		}
		r.submit(r.mark(-1), pool.Priority(1))
		r.finish()
		r.assertRan(slices.Insert(upTo(r.capacity-1), 0, -1))
	})
}

func TestPlainTasksMixWithEveryOtherKind(t *testing.T) {
	type kind struct {
		rank   int
		submit func(r *rig, fn pool.Func, opts ...pool.Option)
	}
	then := func(ending pool.Func) func(*rig, pool.Func, ...pool.Option) {
		return func(r *rig, fn pool.Func, opts ...pool.Option) {
			r.submit(func(ctx context.Context) error { return cmp.Or(fn(ctx), ending(ctx)) }, opts...)
		}
	}
	future := func(r *rig, fn pool.Func, opts ...pool.Option) { async(bg, r.Pool, fn, opts...) }
	for name, kinds := range map[string][]kind{
		"urgent":   {{1, (*rig).submit}},
		"negative": {{-1, (*rig).submit}},
		"futures":  {{0, future}},
		"failures": {{0, then(fail)}, {0, then(explode)}, {0, then(goexit)}},
		"all":      {{2, future}, {0, then(fail)}, {1, (*rig).submit}, {0, future}, {-1, future}, {-2, then(fail)}},
	} {
		for _, every := range []int{2, 17, 290} {
			t.Run(fmt.Sprint(name, " every ", every), func(t *testing.T) {
				streaming.run(t, func(t *testing.T, s setup) {
					const n = 700
					r := s.start(t, 1, n)
					var want []int
					for range 2 { // the second round meets whatever the first left behind
						first, rankOf := newGate(t), make([]int, n)
						r.submit(first.held)
						for id := range n {
							k := kind{0, (*rig).submit}
							if id%every == every-1 {
								k = kinds[id/every%len(kinds)]
							}
							k.submit(r, r.mark(id), pool.Priority(k.rank))
							rankOf[id] = k.rank
						}
						r.settlesAt(load{running: 1, queued: n})
						first.open()
						r.drain()
						order := upTo(n)
						if s.has(ranks) {
							slices.SortStableFunc(order, func(a, b int) int { return rankOf[b] - rankOf[a] })
						}
						want = append(want, order...)
					}
					r.assertRan(want)
					assert.Len(t, r.errs.all(), r.tally().failed)
				})
			})
		}
	}
}

func TestCapacityIsExactForAMixOfKinds(t *testing.T) {
	for _, rank := range []int{-1, 0, 1} {
		t.Run(strconv.Itoa(rank), func(t *testing.T) {
			streaming.under(policy.Reject).run(t, func(t *testing.T, s setup) {
				r := s.start(t, 3, 600)
				for i := range 3 + r.capacity {
					if i%250 == 100 {
						async(bg, r.Pool, r.held, pool.Priority(rank))
					} else {
						r.submit(r.held)
					}
				}
				assert.ErrorIs(t, r.Submit(bg, r.forbidden), pool.ErrFull)
				assert.ErrorIs(t, r.Do(bg, r.forbidden, pool.Priority(rank)), pool.ErrFull)
				r.settlesAt(load{running: 3, queued: r.capacity})
			})
		})
	}
}

func TestConcurrentSubmittersFindExactCapacity(t *testing.T) {
	streaming.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 4, 1000)
		for range 8 {
			go func() {
				for range 2 * r.capacity {
					if r.TrySubmit(bg, r.held) != nil {
						return
					}
				}
			}()
		}
		r.settlesAt(load{running: 4, queued: r.capacity})
	})
}

func TestOneWorkerKeepsEachSubmittersOrderWhileTheyStream(t *testing.T) {
	streaming.run(t, func(t *testing.T, s setup) {
		const each = 40_000 / shrink
		r := s.start(t, 1, 600)
		var next [4]int // guarded by there being one worker
		var submitters sync.WaitGroup
		for who := range next {
			submitters.Go(func() {
				for i := range each {
					r.submit(func(context.Context) error {
						if next[who]++; next[who] != i+1 {
							return errBoom
						}
						return nil
					})
				}
			})
		}
		submitters.Wait()
		r.drain()
		assert.Equal(t, tally{succeeded: len(next) * each}, r.tally())
	})
}

func TestWaitCoversEveryTaskOfABurst(t *testing.T) {
	streaming.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 3, 600)
		var ran atomic.Int64
		leaf := func(context.Context) error { ran.Add(1); return nil }
		for n := range 300 {
			r.submitMany(n, leaf)
			r.submit(func(ctx context.Context) (err error) {
				for range n {
					err = cmp.Or(err, r.Submit(ctx, leaf))
				}
				return err
			})
			r.drain()
			require.EqualValues(t, 2*n, ran.Swap(0))
		}
	})
}

func TestNoTaskOfAStreamWaitsBesideAFreeSlot(t *testing.T) {
	streaming.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 8, 600)
		for n := range 300 {
			var inside gauge
			last := newGate(t)
			r.submitMany(n, nop)
			r.submitMany(8, inside.around(last.held))
			synctest.Wait()
			require.Equal(t, 8, inside.peak())
			last.open()
		}
	})
}

func TestResizeDownHoldsAcrossAStream(t *testing.T) {
	streaming.run(t, func(t *testing.T, s setup) {
		r, began := s.start(t, 4, 600), time.Now()
		r.submitMany(600, sleep(time.Second))
		time.Sleep(99*time.Second + 1) // 400 have started
		require.NoError(t, r.Resize(1))
		r.drain()
		assert.Equal(t, 300*time.Second, time.Since(began))
	})
}
