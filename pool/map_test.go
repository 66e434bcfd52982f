package pool_test

import (
	"context"
	"iter"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
)

func double(_ context.Context, i int) (int, error) { return 2 * i, nil }

// gather returns the values that came with no error, and the errors.
func gather(results iter.Seq2[int, error]) (values []int, errs []error) {
	for value, err := range results {
		if err != nil {
			errs = append(errs, err)
		} else {
			values = append(values, value)
		}
	}
	return values, errs
}

// counted is an endless input that keeps count of what it has given out.
func counted(read *int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for *read++; yield(*read - 1); {
			*read++
		}
	}
}

// mapping returns the results of fn, run on each item, as the item itself.
func (r *rig) mapping(ctx context.Context, in iter.Seq[int], fn func(int) pool.Func) iter.Seq2[int, error] {
	return pool.Map(ctx, r.Pool, in, func(ctx context.Context, i int) (int, error) { return i, fn(i)(ctx) })
}

func TestMapYieldsInInputOrder(t *testing.T) {
	strategies.under(policy.Block, policy.CallerRuns).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 4, 3)
		values, errs := gather(r.mapping(bg, count(300), func(i int) pool.Func { return sleep(time.Duration(i * 37 % 11)) }))
		assert.Empty(t, errs)
		assert.Equal(t, upTo(300), values)
	})
}

func TestMapIsLazyAndCanBeRangedOverAgain(t *testing.T) {
	r := start(t, pool.Config{})
	results := pool.Map(bg, r.Pool, count(3), double)
	assert.Zero(t, r.Stats().Accepted)
	for range 2 {
		values, errs := gather(results)
		assert.Empty(t, errs)
		assert.Equal(t, []int{0, 2, 4}, values)
	}
	for value, err := range pool.Map(bg, r.Pool, count(0), double) {
		t.Errorf("an empty input gave %d, %v", value, err)
	}
}

func TestMapYieldsAnItemsErrorAndGoesOn(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		// An item's own error says nothing about the pool or the context of the Map.
		closedElsewhere := func(context.Context) error { return pool.ErrClosed }
		tasks := []pool.Func{nop, fail, explode, goexit, closedElsewhere, context.Context.Err}
		r := s.start(t, 2, 2)
		values, errs := gather(r.mapping(bg, count(len(tasks)), func(i int) pool.Func { return tasks[i] }))
		assert.Equal(t, []int{0, 5}, values)
		require.Len(t, errs, 4)
		for i, want := range []string{"boom", "bang", "Goexit", "closed"} {
			assert.ErrorContains(t, errs[i], want)
		}
		assert.Empty(t, r.errs.all())
	})
}

func TestMapYieldsARefusalAndGoesOn(t *testing.T) {
	strategies.with(sized).under(policy.Reject).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 2)
		r.saturate()
		values, errs := gather(pool.Map(bg, r.Pool, func(yield func(int) bool) {
			for i := 0; i < 10 && yield(i); i++ {
				if i == 6 {
					r.finish()
				}
			}
		}, double))
		assert.Equal(t, []int{14, 16, 18}, values)
		require.Len(t, errs, 7)
		assertNotRun(t, errs[6], pool.ErrFull)
	})
}

func TestMapStopsWhenItsContextEndsOrThePoolCloses(t *testing.T) {
	for reason, stop := range map[error]func(r *rig, cancel func()){
		context.Canceled: func(_ *rig, cancel func()) { cancel() },
		pool.ErrClosed:   func(r *rig, _ func()) { spawn(r.t, r.Close) },
		pool.ErrAborted:  func(r *rig, _ func()) { r.Abort() },
	} {
		t.Run(reason.Error(), func(t *testing.T) {
			strategies.without(reverses).run(t, func(t *testing.T, s setup) {
				r := s.start(t, 2, 100)
				ctx, cancel := context.WithCancel(bg)
				defer cancel()
				read, readByThen := 0, 0
				var last error
				for i, err := range r.mapping(ctx, counted(&read), func(int) pool.Func { return sleep(time.Second) }) {
					require.NoError(t, last, "the loop went on after the error")
					if last = err; i == 10 && err == nil {
						stop(r, cancel)
						readByThen = read
					}
				}
				assert.ErrorIs(t, last, reason)
				assert.LessOrEqual(t, read, readByThen+1)
				assert.Zero(t, r.Stats().Running)
			})
		})
	}
}

func TestLeavingAMapCancelsTheRestAndWaits(t *testing.T) {
	for name, leave := range map[string]func(*testing.T, iter.Seq2[int, error]){
		"break": func(t *testing.T, results iter.Seq2[int, error]) {
			for _, err := range results {
				assert.NoError(t, err)
				break
			}
		},
		"panic": func(t *testing.T, results iter.Seq2[int, error]) {
			assert.PanicsWithValue(t, "in the loop", func() {
				for _, err := range results {
					assert.NoError(t, err)
					panic("in the loop")
				}
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			lending.run(t, func(t *testing.T, s setup) {
				r, began, read := s.start(t, 3, 100), time.Now(), 0
				leave(t, r.mapping(bg, counted(&read), func(i int) pool.Func {
					return func(ctx context.Context) error {
						if i > 0 {
							<-ctx.Done()
						}
						return sleep(time.Second)(ctx)
					}
				}))
				assert.Equal(t, 2*time.Second, time.Since(began))
				assert.Zero(t, r.Stats().Running+r.Stats().Queued)
				assert.LessOrEqual(t, r.tally().succeeded, 4)
			})
		})
	}
}

func TestMapReadsItsInputInTheConsumersGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{})
		input := func(yield func(int) bool) {
			yield(0)
			synctest.Wait()
			panic("in the input") // only this goroutine can recover it
		}
		assert.PanicsWithValue(t, "in the input", func() {
			gather(r.mapping(bg, input, func(int) pool.Func { return untilCancelled }))
		})
		assert.Equal(t, tally{failed: 1}, r.tally())
	})
}

func TestMapsWindowIsBoundedBehindASlowItem(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		const workers = 5
		r, read, most := s.start(t, workers, 1000), 0, 0
		for i, err := range r.mapping(bg, counted(&read), func(i int) pool.Func { return sleep(time.Duration(i%100/99) * time.Minute) }) {
			require.NoError(t, err)
			if most = max(most, read-i); i == 500 {
				break
			}
		}
		assert.LessOrEqual(t, most, 2*workers+64)
		assert.Greater(t, most, workers, "it reads ahead")
	})
}

func TestMapStreamsInConstantMemory(t *testing.T) {
	const n = 500_000 / shrink
	synctest.Test(t, func(t *testing.T) {
		r, began := start(t, pool.Config{MaxWorkers: 4}), time.Now()
		before, next := liveHeap(), 0
		for value, err := range pool.Map(t.Context(), r.Pool, count(n), func(ctx context.Context, i int) (int, error) {
			if i == n/2 {
				time.Sleep(time.Hour) // which passes only once all else is at rest
			}
			return double(ctx, i)
		}) {
			if err != nil || value != 2*next {
				require.Fail(t, "wrong result", "item %d gave %d, %v", next, value, err)
			}
			if next%(n/10) == 0 {
				require.Less(t, liveHeap()-before, mebibyte/4, "at item %d", next)
			}
			next++
		}
		assert.Equal(t, n, next)
		assert.Equal(t, time.Hour, time.Since(began))
	})
}
