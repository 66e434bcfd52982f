package sched_test

import (
	"context"
	"flag"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/verify/sched"
	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue/bounded"
	"github.com/sluice/sluice/queue/fifo"
)

// A plain go test runs these scenarios with no scheduling points inside the pool.
// The verify command adds those.

var preemptions = flag.Int("preemptions", 2, "the most preemptions in one schedule")

const idleTimeout = time.Second

// A stage is one run of a scenario.
type stage struct {
	*testing.T
	pool *pool.Pool

	mu       sync.Mutex
	accepted []int
	ran      []int
	returned int // by Abort
}

// explore plays the actors against each other. When they have returned it closes
// the pool, and checks that each accepted task ran once, in order on one worker.
func explore(t *testing.T, workers, capacity int, actors ...func(*stage)) {
	schedules := sched.Explore(t, *preemptions, func(t *testing.T) {
		p, err := pool.New(pool.Config{
			MaxWorkers: workers, IdleTimeout: idleTimeout, Queue: bounded.New(fifo.New[pool.Task](), capacity),
		})
		require.NoError(t, err)
		s := &stage{T: t, pool: p}
		var left atomic.Int32
		left.Store(int32(len(actors)))
		for _, act := range actors {
			sched.Go(func() {
				if act(s); left.Add(-1) == 0 {
					s.finish(workers)
				}
			})
		}
	})
	t.Log(schedules, "schedules")
}

func (s *stage) finish(workers int) {
	assert.NoError(s, s.pool.Close())
	started := s.accepted[:len(s.accepted)-s.returned]
	if workers == 1 && len(started) > 0 {
		assert.Equal(s, started, s.ran)
	} else {
		assert.ElementsMatch(s, started, s.ran)
	}
	stats := s.pool.Stats()
	assert.EqualValues(s, []int{len(s.accepted), len(s.ran), s.returned, 0},
		[]int{int(stats.Accepted), int(stats.Succeeded), int(stats.Dropped), int(stats.Failed)})
}

func (s *stage) note(list *[]int, id int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*list = append(*list, id)
}

// submit submits a task that runs body, if there is one.
func (s *stage) submit(ctx context.Context, id int, body func(context.Context)) {
	err := s.pool.Submit(ctx, func(ctx context.Context) error {
		if body != nil {
			body(ctx)
		}
		s.note(&s.ran, id)
		return nil
	})
	if err == nil {
		s.note(&s.accepted, id)
	}
}

func stream(tasks int) func(*stage) {
	return func(s *stage) {
		for id := range tasks {
			s.submit(context.Background(), id, nil)
		}
	}
}

// The first task needs the last, and no later call comes to the pool's aid.
func TestNoWakeUpIsLost(t *testing.T) {
	explore(t, 2, 4, func(s *stage) {
		last := make(chan struct{})
		s.submit(s.Context(), 0, func(context.Context) { <-last })
		s.submit(s.Context(), 1, nil)
		s.submit(s.Context(), 2, func(context.Context) { close(last) })
		<-last
	})
}

func TestClaimsRaceWithTheReuseOfChunks(t *testing.T) { explore(t, 2, 8, stream(8)) }

func TestAFullQueueKeepsItsOrderAndBounds(t *testing.T) {
	explore(t, 1, 2, stream(5), func(s *stage) {
		stats := s.pool.Stats()
		assert.LessOrEqual(s, stats.Queued, 2)
		assert.LessOrEqual(s, stats.Running, 1)
	})
}

func TestWaitSeesANestedTaskInTheInbox(t *testing.T) {
	explore(t, 1, 4, func(s *stage) {
		var ran atomic.Int32
		var chain func(context.Context) error
		chain = func(ctx context.Context) error {
			if ran.Add(1) == 4 {
				return nil
			}
			return s.pool.Submit(ctx, chain)
		}
		assert.NoError(s, s.pool.Submit(s.Context(), chain))
		assert.NoError(s, s.pool.Wait(s.Context()))
		assert.EqualValues(s, 4, ran.Load())
		s.accepted, s.ran = make([]int, 4), make([]int, 4)
	})
}

func TestShutdownRacesWithAStream(t *testing.T) {
	explore(t, 2, 2, stream(3), func(s *stage) {
		assert.NoError(s, s.pool.Close())
		stats := s.pool.Stats()
		assert.Equal(s, stats.Accepted, stats.Succeeded)
	})
}

func TestAbortRacesWithAStream(t *testing.T) {
	explore(t, 1, 4, stream(4), func(s *stage) { s.returned = len(s.pool.Abort()) })
}

func TestPauseRacesWithAStream(t *testing.T) {
	explore(t, 1, 4, stream(4), func(s *stage) {
		s.pool.Pause()
		before, after := s.pool.Stats(), s.pool.Stats()
		assert.Equal(s, before.Succeeded+uint64(before.Running), after.Succeeded+uint64(after.Running))
		s.pool.Resume()
	})
}

// Whichever wins, the submitter must be told the truth.
func TestABlockedSubmitterGivesUpAsItIsAdmitted(t *testing.T) {
	var cancel context.CancelFunc
	explore(t, 1, 0, func(s *stage) {
		var ctx context.Context
		ctx, cancel = context.WithCancel(s.Context())
		s.submit(ctx, 0, nil)
		s.submit(ctx, 1, nil)
		s.submit(s.Context(), 2, nil)
	}, func(*stage) {
		if cancel != nil {
			cancel()
		}
	})
}

func TestTheLastWorkerRetiresAsATaskArrives(t *testing.T) {
	explore(t, 1, 4, func(s *stage) {
		for id := range 3 {
			ran := make(chan struct{})
			s.submit(s.Context(), id, func(context.Context) { close(ran) })
			<-ran
		}
	}, func(*stage) {
		sched.Advance(idleTimeout)
		sched.Advance(idleTimeout)
	})
}
