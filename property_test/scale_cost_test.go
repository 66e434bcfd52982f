package property_test

import (
	"context"
	"math"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue/bounded"
)

// fixedBytes is what a pool and its test may allocate whatever the size.
const fixedBytes = 256 << 10

// A load brings a pool to hold n of something, calls atPeak, and drains it.
type load func(t *testing.T, n int, atPeak func())

// A cost is what a load took.
type cost struct {
	bytes, allocations uint64 // in all
	live, stacks       uint64 // at the peak
	time               time.Duration
}

// peak bounds the memory in use from above: the heap cannot have grown by more than
// was allocated, even if nothing was collected. Sampling could miss a moment.
func (c cost) peak() uint64 { return c.bytes + c.stacks }

func growth(from, to uint64) uint64 { return max(from, to) - from }

func (l load) measure(t *testing.T, n int) (c cost) {
	before, began := memoryNow(), time.Now()
	l(t, n, func() {
		c.time -= timeOf(func() {
			now := memoryNow()
			c.live, c.stacks = growth(before.HeapAlloc, now.HeapAlloc), growth(before.StackInuse, now.StackInuse)
		})
	})
	c.time += time.Since(began)
	after := memoryNow()
	c.bytes, c.allocations = after.TotalAlloc-before.TotalAlloc, after.Mallocs-before.Mallocs
	t.Logf("%8d: %v; %d KiB in %d allocations; at the peak %d KiB live and %d KiB of stacks",
		n, c.time.Round(time.Millisecond), c.bytes>>10, c.allocations, c.live>>10, c.stacks>>10)
	return c
}

func timeOf(fn func()) time.Duration {
	began := time.Now()
	fn()
	return time.Since(began)
}

func TestScale(t *testing.T) {
	for _, c := range []struct {
		name      string
		size      int
		bytesEach uint64 // the cap on memory
		load      load
	}{
		{"queued on fifo", 10_000_000, 48, queuedOn("fifo")},
		{"queued on priority", 10_000_000, 200, queuedOn("priority")},
		{"workers", 100_000, 12 << 10, busyWorkers},
		{"blocked submitters", 100_000, 12 << 10, blockedSubmitters},
		{"keys on fair", 1_000_000, 1 << 10, keysOn("fair")},
		{"keys on serial", 1_000_000, 1 << 10, keysOn("serial")},
		{"keys on the default queue", 1_000_000, 1 << 10, keysOn("default")},
		{"pending", 1_000_000, 1 << 10, pendingTasks},
		{"cancelled calls of Do", 50_000, 16 << 10, cancelledCalls},
		{"snapshot of few keys", 1_000_000, 1 << 10, snapshotOf(8)},
		{"snapshot of distinct keys", 1_000_000, 2 << 10, snapshotOf(math.MaxInt)},
	} {
		t.Run(c.name, func(t *testing.T) {
			n := c.size
			if !*fullScale {
				n /= 100
			}
			tenth, whole := c.load.measure(t, n/10), c.load.measure(t, n)
			require.LessOrEqual(t, whole.peak(), uint64(n)*c.bytesEach+fixedBytes, "bytes at the peak")

			// Linear is a factor of 10, and quadratic of 100. Between them there is room for
			// a buffer that has just doubled, and for goroutines that the runtime reuses.
			const factor = 25
			require.LessOrEqual(t, whole.bytes, factor*tenth.bytes+fixedBytes, "bytes allocated")
			require.LessOrEqual(t, whole.allocations, factor*tenth.allocations+1000, "allocations")
		})
	}
}

// heldBack queues n tasks in a paused pool, and then runs them.
func heldBack(t *testing.T, name string, n int, option func(i int) pool.Option, atPeak func(*pool.Pool)) {
	p := openPool(t, pool.Config{MaxWorkers: 2, Queue: strategiesNamed(name)[0].newQueue(noBound, nil), Capacity: 2 * n})
	var ran atomic.Int64
	fn := func(context.Context) error { ran.Add(1); return nil }
	p.Pause()
	for i := range n {
		if err := p.TrySubmit(context.Background(), fn, option(i)); err != nil {
			t.Fatalf("task %d: %v", i, err)
		}
	}
	require.Equal(t, n, p.Stats().Queued)
	atPeak(p)
	require.NoError(t, p.Close())
	require.EqualValues(t, n, ran.Load())
}

func queuedOn(name string) load {
	return func(t *testing.T, n int, atPeak func()) {
		levels := map[string]int{"fifo": 1, "priority": 8}[name]
		heldBack(t, name, n, func(i int) pool.Option { return pool.Priority(i % levels) }, func(*pool.Pool) { atPeak() })
	}
}

func keysOn(name string) load {
	return func(t *testing.T, n int, atPeak func()) {
		heldBack(t, name, n, func(i int) pool.Option { return pool.Key(strconv.Itoa(i)) }, func(*pool.Pool) { atPeak() })
	}
}

func busyWorkers(t *testing.T, n int, atPeak func()) {
	p := openPool(t, pool.Config{MaxWorkers: n})
	var started sync.WaitGroup
	started.Add(n)
	gate := make(chan struct{})
	fn := func(context.Context) error {
		started.Done()
		<-gate
		return nil
	}
	for i := range n {
		if err := p.TrySubmit(context.Background(), fn); err != nil {
			t.Fatalf("task %d: %v", i, err)
		}
	}
	started.Wait()
	require.Equal(t, n, p.Stats().Workers)
	atPeak()
	close(gate)
	require.NoError(t, p.Close())
	require.EqualValues(t, n, p.Stats().Succeeded)
}

// blockedSubmitters has every second one give up, and admits the others.
func blockedSubmitters(t *testing.T, n int, atPeak func()) {
	p := openPool(t, pool.Config{MaxWorkers: 2, Queue: strategiesNamed("fifo")[0].newQueue(0, nil)})
	p.Pause()
	impatient, giveUp := context.WithCancel(context.Background())
	defer giveUp()
	var leaving, staying sync.WaitGroup
	for i := range n / 2 {
		// The counts in Stats tell what these calls returned.
		leaving.Go(func() { _ = p.Submit(impatient, doNothing, pool.Priority(i%100)) })
		staying.Go(func() { _ = p.Submit(context.Background(), doNothing, pool.Priority(i%100)) })
	}
	for p.Stats().Blocked < n {
		runtime.Gosched()
	}
	atPeak()
	giveUp()
	leaving.Wait()
	p.Resume()
	staying.Wait()
	require.NoError(t, p.Close())
	half := uint64(n / 2)
	require.Equal(t, pool.Stats{MaxWorkers: 2, Closing: true, Accepted: half, Succeeded: half, Rejected: half}, p.Stats())
}

func TestScaleLimitsOfMaxIntAllocateNothingAhead(t *testing.T) {
	for _, s := range strategiesWhere(func(s strategy) bool { return !s.ownBound }) {
		t.Run(s.name, func(t *testing.T) {
			c := load(func(t *testing.T, n int, _ func()) {
				config := pool.Config{MaxWorkers: math.MaxInt}
				if s.build != nil {
					config.Queue = bounded.New(s.build(0), math.MaxInt)
				}
				p := openPool(t, config)
				tasks := slices.Repeat([]pool.Func{doNothing}, n)
				for _, how := range awaitedVias {
					require.NoError(t, runVia(t.Context(), how, p, tasks...))
				}
				for _, toggle := range []func(){p.Pause, p.Resume} {
					toggle()
					for _, fn := range tasks {
						require.NoError(t, p.TrySubmit(t.Context(), fn))
					}
				}
				require.NoError(t, p.Close())
				require.EqualValues(t, 6*n, p.Stats().Succeeded)
			}).measure(t, 10)
			require.LessOrEqual(t, c.bytes, uint64(fixedBytes))
		})
	}
}
