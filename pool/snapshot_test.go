package pool_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue/fair"
)

// grain is how much too long a snapshot's times may be.
const grain = 200 * time.Millisecond

func assertRoughly(t *testing.T, want, got time.Duration) {
	t.Helper()
	assert.True(t, want <= got && got <= want+grain, "want %v, got %v", want, got)
}

func TestSnapshotOfAnIdlePoolIsEmpty(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 2, 5)
		for range 2 {
			got := r.Snapshot()
			assert.Equal(t, r.Stats(), got.Stats)
			assert.Empty(t, got.Started)
			assert.Empty(t, got.Keys)
			r.submitMany(5, nop)
			r.settlesAt(load{})
		}
	})
}

func TestSnapshotListsRunningTasksLongestFirst(t *testing.T) {
	everyCall.runOn(t, strategies, func(t *testing.T, c call, s setup) {
		const step = 330 * time.Millisecond
		r := s.start(t, 5, 5)
		for id := range 5 {
			r.spawnCall(c, bg, r.held, pool.Priority(id))
			time.Sleep(step)
		}
		started := r.Snapshot().Started
		require.Len(t, started, 5)
		for id, got := range started {
			assert.Equal(t, id, got.Task.Priority())
			assert.NotNil(t, got.Task.Func())
			assert.False(t, got.Waiting)
			assertRoughly(t, time.Duration(5-id)*step, got.For)
		}
	})
}

func TestSnapshotTimesStayCloseWhileTasksKeepStarting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{MaxWorkers: 1})
		r.submitMany(100, sleep(70*time.Millisecond))
		time.Sleep(10 * time.Millisecond)
		for range 100 {
			assertRoughly(t, 10*time.Millisecond, r.Snapshot().Started[0].For)
			time.Sleep(70 * time.Millisecond)
		}
	})
}

func TestSnapshotShowsWhichTasksWaitForAnother(t *testing.T) {
	governedCalls.runOn(t, nesting, func(t *testing.T, c call, s setup) {
		r, child := s.start(t, 1, 5), newGate(t)
		r.submit(func(ctx context.Context) error {
			return cmp.Or(c.do(r.Pool, ctx, child.held, pool.Priority(1)), r.held(ctx))
		})
		waiting := func() map[int]bool {
			synctest.Wait()
			byPriority := make(map[int]bool)
			for _, started := range r.Snapshot().Started {
				byPriority[started.Task.Priority()] = started.Waiting
			}
			return byPriority
		}
		assert.Equal(t, map[int]bool{0: true, 1: false}, waiting())
		child.open()
		assert.Equal(t, map[int]bool{0: false}, waiting())
	})
}

func TestSnapshotShowsAProducerThatWaitsForRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, pool.Config{MaxWorkers: 1, Capacity: 1})
		r.submit(func(ctx context.Context) (err error) {
			time.Sleep(time.Second)
			for range 2 * excess {
				err = cmp.Or(err, r.Submit(ctx, r.held))
			}
			return err
		})
		time.Sleep(time.Minute)
		started := r.Snapshot().Started
		require.Len(t, started, 2)
		assert.True(t, started[0].Waiting)
		assert.False(t, started[1].Waiting)
	})
}

func TestSnapshotCountsKeysBusiestFirst(t *testing.T) {
	strategies.with(sized|removes).run(t, func(t *testing.T, s setup) {
		r := start(t, pool.Config{MaxWorkers: 1, Queue: s.unwrapped(), Capacity: 6})
		r.submit(r.held, keyA)
		r.submit(nop, keyB)
		time.Sleep(time.Minute)
		r.submit(nop, keyB, after(time.Hour))
		async(bg, r.Pool, r.forbidden, pool.Key("gone")).Cancel()
		r.spawnCall(governedCalls[0], bg, nop, keyB)
		r.submit(nop, keyA)
		r.submit(nop)
		r.fill(nop, keyB)
		r.spawnSubmit(bg, nop, keyA)
		time.Sleep(time.Minute)

		got := r.Snapshot()
		require.Len(t, got.Keys, 3)
		assertRoughly(t, 2*time.Minute, got.Keys[0].Oldest)
		assertRoughly(t, time.Minute, got.Keys[1].Oldest)
		for i := range got.Keys {
			got.Keys[i].Oldest = 0
		}
		assert.Equal(t, []pool.KeyStats{{Key: "b", Queued: 4}, {Key: "a", Running: 1, Queued: 1, Blocked: 1}, {Queued: 1}}, got.Keys)
		assert.Equal(t, r.Stats(), got.Stats)
	})
}

func TestSnapshotGoesByTheQueuesKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		byRank := func(task pool.Task) string { return strconv.Itoa(task.Priority()) }
		r := start(t, pool.Config{MaxWorkers: 1, Queue: fair.New(byRank, fair.Config{})})
		r.submit(r.held, pool.Priority(7))
		r.submit(nop, pool.Priority(7))
		r.submit(nop, pool.Priority(7), keyA)
		assert.Equal(t, []pool.KeyStats{{Key: "7", Running: 1, Queued: 2}}, r.Snapshot().Keys)
	})
}

func TestSnapshotListsEachOfManyKeysOnce(t *testing.T) {
	strategies.named("default", "fair").run(t, func(t *testing.T, s setup) {
		const n = 10_000
		r := s.startWith(t, pool.Config{Capacity: n}, n)
		r.Pause()
		want := make([]pool.KeyStats, n)
		for i := range want {
			want[i] = pool.KeyStats{Key: fmt.Sprintf("%05d", i), Queued: 1}
			r.submit(nop, pool.Key(want[i].Key))
		}
		assert.True(t, slices.Equal(want, r.Snapshot().Keys))
	})
}

func TestSnapshotAddsUpUnderLoad(t *testing.T) {
	strategies.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 3, 10)
		var wg sync.WaitGroup
		for _, c := range policyCalls {
			wg.Go(func() {
				for i := range 50 {
					assert.NoError(t, c.do(r.Pool, bg, nop, pool.Key("abc"[:i%3])))
					got := r.Snapshot()
					var sum load
					for _, k := range got.Keys {
						sum = load{sum.running + k.Running, sum.queued + k.Queued, sum.blocked + k.Blocked}
					}
					if !assert.Equal(t, load{got.Stats.Running, got.Stats.Queued, got.Stats.Blocked}, sum) {
						return
					}
				}
			})
		}
		wg.Wait()
	})
}
