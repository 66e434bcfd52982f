//go:build interleave

package sched_test

import (
	"context"
	"flag"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/verify/sched"
	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue/bounded"
	"github.com/sluice/sluice/queue/fifo"
)

var preemptions = flag.Int("preemptions", 3, "the most preemptions in one schedule")

const idleTimeout = time.Second

var bg = context.Background()

// A stage is one run of a scenario.
type stage struct {
	*testing.T
	pool    *pool.Pool
	workers int

	mu        sync.Mutex
	tasks     int
	accepted  []int // the tasks from submit
	ran       []int
	returned  int // by Abort or Stop
	executing int
}

// explore runs a scenario under every schedule. It is given a new pool each time, and starts
// its actors with sched.Go. Each run ends with the checks of finish.
func explore(t *testing.T, workers, capacity int, scenario func(*stage)) {
	schedules, missed := sched.Explore(t, *preemptions, func(t *testing.T) {
		p, err := pool.New(pool.Config{
			MaxWorkers: workers, IdleTimeout: idleTimeout, Queue: bounded.New(fifo.New[pool.Task](), capacity),
		})
		require.NoError(t, err)
		s := &stage{T: t, pool: p, workers: workers}
		scenario(s)
		sched.Finally(s.finish)
	})
	t.Logf("%d schedules, %d missed", schedules, missed)
	assert.Less(t, 100*missed, schedules, "the scenario depends too much on chance")
}

// finish checks that each accepted task ran once, in order on one worker, and that the pool
// has all its slots. The tasks come first, since any call could make up for a lost wake-up.
func (s *stage) finish() {
	if s.workers > 1 {
		slices.Sort(s.ran)
	}
	assert.True(s, slices.Equal(s.accepted[:len(s.accepted)-s.returned], s.ran),
		"accepted %v, ran %v, returned %d", s.accepted, s.ran, s.returned)
	stats := s.pool.Stats()
	assert.Equal(s, stats.Accepted, stats.Succeeded+stats.Failed+stats.Dropped, "%+v", stats)
	assert.Zero(s, stats.Running+stats.Queued+stats.Blocked, "%+v", stats)
	if !stats.Closing {
		gate := make(chan struct{})
		for range s.workers + 1 {
			_ = s.pool.TrySubmit(bg, func(context.Context) error { <-gate; return nil }) // the last may have no room
		}
		assert.Equal(s, s.workers, s.pool.Stats().Running, "slots")
		close(gate)
	}
	assert.NoError(s, s.pool.Close())
}

func (s *stage) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

// submit submits a task that runs body, if there is one. Only one actor may call it.
func (s *stage) submit(ctx context.Context, body func(context.Context)) {
	id := s.tasks
	s.tasks++
	err := s.pool.Submit(ctx, func(ctx context.Context) error {
		if body != nil {
			body(ctx)
		}
		s.locked(func() { s.ran = append(s.ran, id) })
		return nil
	})
	if err == nil {
		s.accepted = append(s.accepted, id)
	}
}

// execute is a task that needs a slot, and lets others run while it has it.
func (s *stage) execute(context.Context) error {
	s.locked(func() {
		s.executing++
		assert.LessOrEqual(s, s.executing, s.workers, "tasks that execute at once")
	})
	sched.Yield()
	s.locked(func() { s.executing-- })
	return nil
}

// openInbox calls add until the pool takes a second lock, which is that of its inbox. So a
// scenario starts with the inbox open, and the first worker on its way.
func (s *stage) openInbox(add func()) {
	for n := 0; sched.Mutexes() < 2; n++ {
		require.Less(s, n, 8, "the inbox does not open")
		add()
	}
}

// stream opens the inbox, and starts an actor that submits more tasks.
func (s *stage) stream(more int) {
	s.openInbox(func() { s.submit(bg, nil) })
	sched.Go(func() {
		for range more {
			s.submit(bg, nil)
		}
	})
}
