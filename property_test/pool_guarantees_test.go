package property_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
)

var (
	tight    = []int{1, 0, 2}
	blocking = []policy.Action{policy.Block}
)

// The whole API against the model, on every queue with every policy. Besides each
// task's fate, that checks order, limit and capacity for every pair.
func TestG1NothingIsLost(t *testing.T) {
	for _, s := range strategies {
		for _, action := range allPolicies {
			f := focus{strategies: []strategy{s}, policies: []policy.Action{action}}
			t.Run(s.name+"/"+policyName(action), inFakeTime(f.run))
		}
	}
	for _, s := range strategiesNamed("default", "fifo", "fair", "serial") {
		t.Run(s.name+"/times", inFakeTime(focus{strategies: []strategy{s}, timely: true, more: map[string]int{"sleep": 5}}.run))
	}
	for _, s := range strategiesNamed("default", "fifo") {
		t.Run(s.name+"/bursts", inFakeTime(focus{
			strategies: []strategy{s}, capacities: []int{6, 4, 9, 20, noBound}, plain: true,
			more: map[string]int{"burst": 6, "finish": 20},
		}.run))
	}
}

func TestG2TheQueueDecidesTheOrder(t *testing.T) {
	t.Run("model", inFakeTime(focus{
		workers: []int{1, 2}, capacities: []int{noBound, 6}, more: map[string]int{"submit": 10},
	}.run))

	// Unlike the machine's tasks these return at once, and are enough to fill several
	// of any buffer on the way.
	t.Run("one worker", inFakeTime(func(t *rapid.T) {
		s := pick(t, "strategy", strategiesWhere(func(s strategy) bool { return s.rank != nil })...)
		p := openPool(t, pool.Config{MaxWorkers: 1, Queue: s.newQueue(s.fit(defaultBound), nil)})
		ctx, gate := t.Context(), make(chan struct{})
		require.NoError(t, p.Submit(ctx, holdUntil(gate)))

		var ranks, want, got []int
		group := p.Group(ctx)
		for range rapid.IntRange(1, 6).Draw(t, "runs") {
			like := task{priority: pick(t, "priority", 0, 1, -1, 0), key: pick(t, "key", taskKeys...)}
			how := pick(t, "via", viaSubmit, viaAsync, viaGo, viaSubmit)
			for range pick(t, "tasks", 1, 3, 20, 300) {
				id := len(want)
				want, ranks = append(want, id), append(ranks, s.rank(like.priority, like.key, id))
				submitVia(ctx, t, how, p, group, func(context.Context) error {
					got = append(got, id)
					return nil
				}, like.options()...)
			}
		}
		close(gate)
		require.NoError(t, p.Close())
		slices.SortStableFunc(want, func(a, b int) int { return ranks[b] - ranks[a] })
		require.Equal(t, want, got)
	}))
}

// submitVia submits a task that must find room, and does not wait for it.
func submitVia(ctx context.Context, t *rapid.T, how via, p *pool.Pool, g *pool.Group, fn pool.Func, options ...pool.Option) {
	var err error
	switch how {
	case viaAsync:
		pool.Async(ctx, p, valued(0, fn), options...)
	case viaGo:
		err = g.Go(ctx, fn, options...)
	default:
		err = p.Submit(ctx, fn, options...)
	}
	if err != nil {
		t.Fatalf("%s: %v", how, err)
	}
}

func TestG3TheLimitHoldsAndIsUsed(t *testing.T) {
	t.Run("model", inFakeTime(focus{more: map[string]int{"resize": 4, "pause": 2, "burst": 2}}.run))

	t.Run("exact capacity", inFakeTime(func(t *rapid.T) {
		s := pick(t, "strategy", strategiesWhere(func(s strategy) bool { return !s.keyed })...) // one key gets only its share
		workers, capacity := rapid.IntRange(1, 40).Draw(t, "workers"), s.fit(rapid.IntRange(0, 600).Draw(t, "capacity"))
		var (
			asked, accepted atomic.Int32
			running         gauge
			submitters      sync.WaitGroup
		)
		p := openPool(t, pool.Config{
			MaxWorkers: workers, Queue: s.newQueue(capacity, nil),
			Overflow: policy.Func(func(policy.Overflow) policy.Action {
				asked.Add(1)
				return policy.Reject
			}),
		})
		gate := make(chan struct{})
		held := func(ctx context.Context) error {
			running.enter()
			defer running.leave()
			return holdUntil(gate)(ctx)
		}
		racers := rapid.IntRange(1, 4).Draw(t, "submitters")
		for range racers {
			submitters.Go(func() {
				for p.Submit(context.Background(), held) == nil && int(accepted.Add(1)) <= workers+capacity {
					continue
				}
			})
		}
		submitters.Wait()
		synctest.Wait()
		require.EqualValues(t, workers+capacity, accepted.Load())
		require.EqualValues(t, racers, asked.Load(), "the policy is asked once for each refusal")
		require.EqualValues(t, workers, running.now.Load())
		close(gate)
		require.NoError(t, p.Close())
		require.EqualValues(t, workers, running.peak.Load())
	}))

	t.Run("free when the caller learns", inFakeTime(func(t *rapid.T) {
		s := pick(t, "strategy", strategiesWhere(func(s strategy) bool { return s.fit(0) == 0 })...)
		p := openPool(t, pool.Config{MaxWorkers: 1, Queue: s.newQueue(0, nil), Overflow: policy.Reject})
		for _, how := range rapid.SliceOfN(rapid.SampledFrom(awaitedVias), 20, 60).Draw(t, "calls") {
			require.NoError(t, runVia(t.Context(), how, p, doNothing), how)
		}
	}))
}

var awaitedVias = []via{viaDo, viaAsync, viaGo, viaMap}

// runVia runs the tasks, as many at a time as the call allows, and waits for them.
func runVia(ctx context.Context, how via, p *pool.Pool, tasks ...pool.Func) (err error) {
	switch how {
	case viaDo:
		for _, fn := range tasks {
			err = errors.Join(err, p.Do(ctx, fn))
		}
	case viaAsync:
		var futures []*pool.Future[int]
		for _, fn := range tasks {
			futures = append(futures, pool.Async(ctx, p, valued(0, fn)))
		}
		for _, f := range futures {
			_, failure := f.Wait(ctx)
			err = errors.Join(err, failure)
		}
	case viaGo:
		g := p.Group(ctx)
		for _, fn := range tasks {
			_ = g.Go(ctx, fn) // Wait returns a refusal too
		}
		err = g.Wait()
	default:
		run := func(ctx context.Context, fn pool.Func) (int, error) { return 0, fn(ctx) }
		for _, failure := range pool.Map(ctx, p, slices.Values(tasks), run) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

func TestG4BackPressureIsFair(t *testing.T) {
	t.Run("for room", inFakeTime(focus{
		policies: blocking, capacities: tight, vias: []via{viaSubmit, viaDo, viaAsync},
		more: map[string]int{"submit": 12, "cancel": 2},
	}.run))
	t.Run("for a key's share", inFakeTime(focus{
		strategies: strategiesNamed("fair", "serial"), capacities: []int{5, 6, 10}, keys: []string{"a", "a", "bb", "a", ""},
		more: map[string]int{"submit": 12, "burst": 4},
	}.run))
	t.Run("for a group's limit", inFakeTime(focus{
		policies: blocking, vias: []via{viaGo}, endings: []ending{succeeds},
		more: map[string]int{"submit": 10, "limit": 2},
	}.run))
}

func TestG5ContextsMeanWhatTheirCallerExpects(t *testing.T) {
	t.Run("model", inFakeTime(focus{more: map[string]int{"submit": 6, "cancel": 12, "sleep": 6}}.run))

	// The machine looks only once all is at rest, which would hide a late sweep.
	t.Run("the place is free when the caller learns", inFakeTime(func(t *rapid.T) {
		s := pick(t, "strategy", strategiesWhere(func(s strategy) bool { return s.build != nil && !s.keepsCancelled })...)
		capacity := rapid.IntRange(1, 4).Draw(t, "capacity")
		p := openPool(t, pool.Config{MaxWorkers: 1, Queue: s.newQueue(capacity, nil), Overflow: policy.Reject})
		for range capacity { // one runs, so one place is left
			require.NoError(t, p.Submit(t.Context(), holdUntil(nil)))
		}
		var ran atomic.Bool
		for _, how := range rapid.SliceOfN(rapid.SampledFrom(awaitedVias), 5, 20).Draw(t, "calls") {
			// Less in all than the adaptive queue's Target, so that nothing is shed.
			ctx, cancel := context.WithTimeout(t.Context(), time.Microsecond)
			began := time.Now()
			err := runVia(ctx, how, p, func(context.Context) error { ran.Store(true); return nil })
			cancel()
			require.ErrorIs(t, err, context.DeadlineExceeded, how)
			require.Equal(t, time.Microsecond, time.Since(began), how)
			require.Equal(t, capacity-1, p.Stats().Queued, how)
		}
		require.False(t, ran.Load())
	}))
}

func TestG6ATaskMayUseItsOwnPool(t *testing.T) {
	t.Run("model", inFakeTime(focus{
		workers: []int{1, 2}, capacities: tight, more: map[string]int{"nested submit": 15, "nested wait": 10},
	}.run))

	t.Run("heirs", inFakeTime(focus{
		workers: []int{2, 3, 4}, capacities: []int{noBound, 6}, policies: blocking, vias: []via{viaAsync, viaAsync, viaGo, viaAsync},
		endings: []ending{succeeds}, more: map[string]int{"submit": 5, "nested submit": 5, "nested wait": 20, "cancel": 6},
	}.run))

	t.Run("recursion", inFakeTime(func(t *rapid.T) {
		s := pick(t, "strategy", strategies...)
		workers := rapid.IntRange(1, 3).Draw(t, "workers")
		p := openPool(t, pool.Config{MaxWorkers: workers, Queue: s.newQueue(s.fit(pick(t, "capacity", 0, 1, 3, noBound)), nil)})
		levels := rapid.SliceOfN(rapid.SampledFrom(awaitedVias), 1, 5).Draw(t, "levels")
		fanOut := rapid.IntRange(1, 3).Draw(t, "fanOut")

		var (
			leaves          atomic.Int32
			open, executing gauge
			descend         func(depth int) pool.Func
		)
		descend = func(depth int) pool.Func {
			return func(ctx context.Context) error {
				open.enter()
				defer open.leave()
				if depth < len(levels) {
					return runVia(ctx, levels[depth], p, slices.Repeat([]pool.Func{descend(depth + 1)}, fanOut)...)
				}
				executing.enter()
				defer executing.leave()
				time.Sleep(time.Microsecond)
				leaves.Add(1)
				return nil
			}
		}
		require.NoError(t, p.Do(t.Context(), descend(0)))
		want := 1
		for range levels {
			want *= fanOut
		}
		require.EqualValues(t, want, leaves.Load())
		require.LessOrEqual(t, int(executing.peak.Load()), workers)
		require.LessOrEqual(t, int(open.peak.Load()), workers*(len(levels)+1), "half-done parents pile up")
	}))
}

func TestG7AFailureStaysInItsTask(t *testing.T) {
	t.Run("model", inFakeTime(focus{endings: []ending{panics, exits, fails, succeeds}}.run))

	t.Run("a broken queue", inFakeTime(func(t *rapid.T) {
		s := pick(t, "strategy", strategiesWhere(func(s strategy) bool { return s.build != nil })...)
		flaw := &brittle{callsLeft: rapid.IntRange(0, 3).Draw(t, "calls"), stuck: rapid.Bool().Draw(t, "stuck")}
		faults := make(chan error, 100)
		p := openPool(t, pool.Config{
			MaxWorkers: rapid.IntRange(1, 2).Draw(t, "workers"),
			Queue: s.newQueue(pick(t, "capacity", 2, 3, 20), func(q taskQueue) taskQueue {
				flaw.taskQueue = q
				return flaw
			}),
			OnError: func(_ pool.Task, err error) { faults <- err },
		})
		// Enough tasks wait at once for the queue to be used more often than it can bear.
		calls := rapid.SliceOfN(rapid.SampledFrom(awaitedVias), 8, 12).Draw(t, "calls")
		runs, errs := make([]int, len(calls)), make([]error, len(calls))
		var callers sync.WaitGroup
		for i, how := range calls {
			callers.Go(func() {
				errs[i] = runVia(context.Background(), how, p, func(context.Context) error {
					runs[i]++
					time.Sleep(time.Microsecond)
					return nil
				})
			})
		}
		callers.Wait()
		for i, err := range errs {
			require.Equal(t, count(err == nil), runs[i], "%s returned %v", calls[i], err)
			if err != nil {
				require.ErrorIs(t, err, pool.ErrClosed)
			}
		}
		require.ErrorIs(t, p.Submit(t.Context(), doNothing), pool.ErrClosed)
		require.NoError(t, p.Close())
		require.NoError(t, imbalance(p.Stats()))
		require.Len(t, faults, 1)
		require.Equal(t, !flaw.stuck, errors.Is(<-faults, errBrittle), "whether OnError has the panic's value")
	}))
}

func TestG8StoppingIsExact(t *testing.T) {
	t.Run("model", inFakeTime(focus{more: map[string]int{"submit": 10, "burst": 2, "stop": 6}}.run))

	t.Run("with times", inFakeTime(focus{timely: true, more: map[string]int{"submit": 5, "nested submit": 5, "stop": 4}}.run))

	t.Run("concurrent stops", inFakeTime(func(t *rapid.T) {
		s := pick(t, "strategy", strategies...)
		var reported, returned atomic.Uint64
		p := openPool(t, pool.Config{
			MaxWorkers: 2, Queue: s.newQueue(s.fit(noBound), nil),
			OnError: func(pool.Task, error) {},
			OnDone: func(pool.Report) {
				time.Sleep(time.Microsecond)
				reported.Add(1)
			},
		})
		tasks := rapid.Uint64Range(0, 30).Draw(t, "tasks")
		var ran atomic.Uint64
		for range tasks {
			require.NoError(t, p.Submit(t.Context(), func(context.Context) error {
				ran.Add(1)
				time.Sleep(time.Microsecond)
				return nil
			}))
		}
		stops := rapid.SliceOfN(rapid.SampledFrom([]string{"Close", "Abort", "Pause"}), 1, 6).Draw(t, "stops")
		errs := make([]error, len(stops))
		var stoppers sync.WaitGroup
		for i, stop := range stops {
			delay := time.Duration(rapid.IntRange(0, 5).Draw(t, "delay")) * time.Microsecond
			stoppers.Go(func() {
				time.Sleep(delay)
				switch stop {
				case "Abort":
					returned.Add(uint64(len(p.Abort())))
				case "Pause":
					p.Pause()
				}
				errs[i] = p.Close()
				if hooks, left := reported.Load(), p.Stats().Workers; hooks != tasks || left > 0 {
					errs[i] = fmt.Errorf("Close returned after %d of %d hooks, with %d workers left", hooks, tasks, left)
				}
			})
		}
		stoppers.Wait()
		require.NoError(t, errors.Join(errs...))
		require.Equal(t, tasks, ran.Load()+returned.Load())
	}))
}
