package property_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
)

const (
	hangAfter   = 30 * time.Second // a round takes milliseconds
	heapLeeway  = 2 << 20
	leakChecks  = 500 // rounds between them
	floodsShare = 2   // one round in so many is a flood
)

// TestSoak makes one pool after another, and uses each from several goroutines in
// real time. The seed fixes what each round is and what its clients choose to do,
// but not how they race.
func TestSoak(t *testing.T) {
	seed, others, baseline := seedFromOutside(t), goleak.IgnoreCurrent(), memoryNow().HeapAlloc
	var rounds, tasks, floodTasks, highest uint64
	checkFlat := func() {
		require.NoError(t, goleak.Find(others), "after %d rounds", rounds)
		highest = max(highest, memoryNow().HeapAlloc)
		require.Less(t, highest, baseline+heapLeeway, "the live heap after %d rounds", rounds)
	}
	abreast := uint64(1)
	if *soakTasks > 0 { // one pool seldom keeps two cores busy
		abreast = 4
	}
	began := time.Now()
	for rounds < floodsShare || tasks < *soakTasks || *soakTasks == 0 && time.Since(began) < *soakFor {
		var started []*round
		for i := range abreast {
			started = append(started, startRound(seed, rounds+i))
		}
		for _, r := range started {
			select {
			case <-r.done:
			case <-time.After(hangAfter):
				stacks := allStacks()
				t.Fatalf("round %d hangs: %s\n%+v\n%s", rounds, *r.about.Load(), r.pool.Snapshot(), stacks)
			}
			require.NoError(t, errors.Join(r.faults...), "round %d: %s", rounds, *r.about.Load())
			accepted := r.pool.Stats().Accepted
			tasks, floodTasks = tasks+accepted, floodTasks+accepted*uint64(count(rounds%floodsShare == 0))
			rounds++
		}
		if clear(started); rounds%leakChecks == 0 {
			checkFlat()
		}
	}
	checkFlat()
	t.Logf("%d tasks in %d rounds, %d of them in floods; the live heap began at %d KiB, and was at most %d KiB",
		tasks, rounds, floodTasks, baseline>>10, highest>>10)
}

// startRound starts the round of the given number.
func startRound(seed, number uint64) *round {
	r := &round{dice: dice{rand.New(rand.NewPCG(seed, number))}, done: make(chan struct{})}
	go func() {
		defer close(r.done)
		if number%floodsShare == 0 {
			r.flood()
		} else {
			r.mix()
		}
	}()
	return r
}

// A dice is one goroutine's source of choices.
type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }
func (d dice) split() dice      { return dice{rand.New(rand.NewPCG(d.Uint64(), 0))} }

func roll[T any](d dice, from ...T) T { return from[d.IntN(len(from))] }

// dawdle lets other goroutines run, for a varying while.
func (d dice) dawdle() {
	for range roll(d, 0, 1, 3, 20) {
		runtime.Gosched()
	}
}

// A round is the life of one pool.
type round struct {
	dice
	about atomic.Pointer[string]
	pool  *pool.Pool
	done  chan struct{}

	clients   int
	limit     int // the most that MaxWorkers ever is
	resizes   bool
	breaks    bool // the queue may
	inCallers bool // tasks may run in their callers
	executing gauge

	mu     sync.Mutex
	faults []error
}

func (r *round) fault(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.faults) < 10 {
		r.faults = append(r.faults, fmt.Errorf(format, args...))
	}
}

// open completes the configuration, and makes the pool.
func (r *round) open(s strategy, capacity int, action policy.Action, config pool.Config) {
	r.clients, r.limit, r.resizes = roll(r.dice, 1, 2, 4, 8), roll(r.dice, 1, 2, 3, 8, 32), r.oneIn(3)
	r.inCallers = action == policy.CallerRuns || action == mixedPolicy
	config.MaxWorkers, config.MinWorkers = r.limit, r.IntN(2)
	config.IdleTimeout = roll(r.dice, 0, time.Microsecond, 100*time.Microsecond)
	if config.Overflow == nil || capacity == noBound {
		config.Overflow = policyFor(s, capacity, action)
	}
	r.about.Store(new(fmt.Sprintf("%s of capacity %d, %s, %d workers, %d clients", s.name, capacity, policyName(action), r.limit, r.clients)))
	var err error
	if r.pool, err = pool.New(config); err != nil {
		panic(err)
	}
}

// meddle makes one call that is no submit and does not stop the pool.
func (r *round) meddle(d dice) {
	switch d.IntN(4) {
	case 0:
		r.pool.Pause()
		d.dawdle()
		r.pool.Resume()
	case 1:
		if r.resizes {
			r.expectNil("Resize", r.pool.Resize(1+d.IntN(r.limit)))
		}
	case 2:
		if s := r.pool.Snapshot(); !r.breaks || !s.Stats.Closing { // a broken queue keeps its keys' tasks
			r.expectNil("Snapshot", inconsistency(s))
		}
	default:
		r.expectNil("Stats", imbalance(r.pool.Stats()))
	}
	d.dawdle()
}

// inconsistency returns an error unless the parts of s agree.
func inconsistency(s pool.Snapshot) error {
	var sum pool.KeyStats
	for _, k := range s.Keys {
		sum.Running, sum.Queued, sum.Blocked = sum.Running+k.Running, sum.Queued+k.Queued, sum.Blocked+k.Blocked
	}
	want := pool.KeyStats{Running: len(s.Started), Queued: s.Stats.Queued, Blocked: s.Stats.Blocked}
	if sum != want || len(s.Started) != s.Stats.Running {
		return fmt.Errorf("%d are listed as started, and the keys are %+v, for %+v", len(s.Started), s.Keys, s.Stats)
	}
	return imbalance(s.Stats)
}

func (r *round) expectNil(what string, err error) {
	if err != nil {
		r.fault("%s: %w", what, err)
	}
}

// close ends the pool, and checks that nothing is left and that MaxWorkers has held.
func (r *round) close() pool.Stats {
	r.expectNil("Close", r.pool.Close())
	stats := r.pool.Stats()
	r.expectNil("Stats", imbalance(stats))
	if stats.Workers+stats.Running+stats.Queued+stats.Delayed != 0 {
		r.fault("after Close the pool has %+v", stats)
	}
	if peak := int(r.executing.peak.Load()); peak > r.limit+r.clients*count(r.inCallers) {
		r.fault("%d tasks executed at once", peak)
	}
	return stats
}
