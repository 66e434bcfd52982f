package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"time"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/queue"
)

const (
	defaultCapacity    = 4096
	defaultIdleTimeout = 5 * time.Second

	// unlimited stands for a count that cannot be reached. A few of it add up without
	// overflow.
	unlimited = math.MaxInt / 4
)

// A Config describes a pool. The zero value is a good pool.
//
// The hooks, OnError and OnDone, run outside the pool's locks and may run
// concurrently. They may call the pool's non-blocking methods. A task holds its
// slot through its hooks, and its caller learns the result after them. A panic in
// a hook is logged.
//
// The hooks of a dropped task may run inside the call that dropped it, such as a
// Submit that evicts, or Cancel or Abort. So do not call the pool while holding a
// lock that a hook takes.
type Config struct {
	// MaxWorkers is the most tasks that execute at once. Workers are started on
	// demand. The default is GOMAXPROCS.
	MaxWorkers int

	// MinWorkers is the number of workers that New starts and that never retire.
	MinWorkers int

	// IdleTimeout is how long a worker above MinWorkers may be idle. It retires
	// after at least one and at most two of these. The default is 5 s.
	IdleTimeout time.Duration

	// Queue orders the tasks that wait for a worker. It must be empty,
	// and from New on it belongs to the pool, which may keep some waiting tasks
	// outside it: ask [Pool.Stats] for their number, not the queue. The default
	// is by priority, oldest first among equals.
	Queue queue.Queue[Task]

	// Capacity is the most tasks that wait, whichever the queue. 0 means 4,096 on the
	// default queue, and on any other only the bound that the queue has itself.
	Capacity int

	// Overflow says what happens to a task that finds the queue full. The default
	// is [policy.Block]. Any other needs a bound.
	Overflow policy.Policy

	// OnError receives the failures that no caller does: those of tasks from
	// Submit and TrySubmit, a panic that a group or map does not return, and with
	// the zero Task the fault of a broken queue. The default logs them to
	// [log/slog.Default] at error level.
	OnError func(Task, error)

	// OnDone is called once for every accepted task, whatever its fate.
	OnDone func(Report)

	// Wrap runs around each attempt of each task, on its goroutine, as a tracer needs.
	// It should call next once, with ctx or a context derived from it. Its result is
	// the attempt's, and a panic of the task passes through it. See also [Attempt].
	Wrap func(ctx context.Context, t Task, next Func) error
}

// withDefaults returns c with the defaults filled in, except for the queue's, or
// an error that names the field at fault.
func (c Config) withDefaults() (Config, error) {
	c.MaxWorkers = cmp.Or(c.MaxWorkers, runtime.GOMAXPROCS(0))
	c.IdleTimeout = cmp.Or(c.IdleTimeout, defaultIdleTimeout)
	if c.Overflow == nil {
		c.Overflow = policy.Block
	}
	if c.OnError == nil {
		c.OnError = logFailure
	}
	switch {
	case c.MaxWorkers < 0:
		return c, fmt.Errorf("pool: Config.MaxWorkers is negative (%d)", c.MaxWorkers)
	case c.MinWorkers < 0:
		return c, fmt.Errorf("pool: Config.MinWorkers is negative (%d)", c.MinWorkers)
	case c.MinWorkers > c.MaxWorkers:
		return c, fmt.Errorf("pool: Config.MinWorkers (%d) is above MaxWorkers (%d)", c.MinWorkers, c.MaxWorkers)
	case c.Capacity < 0:
		return c, fmt.Errorf("pool: Config.Capacity is negative (%d)", c.Capacity)
	case c.IdleTimeout < 0:
		return c, fmt.Errorf("pool: Config.IdleTimeout is negative (%v)", c.IdleTimeout)
	}
	if f, ok := c.Overflow.(policy.Func); ok && f == nil {
		return c, errors.New("pool: Config.Overflow is a nil policy.Func")
	}
	if action, ok := c.Overflow.(policy.Action); ok && !known(action) {
		return c, fmt.Errorf("pool: Config.Overflow is the unknown %v", action)
	}
	return c, nil
}

func known(action policy.Action) bool { return policy.Block <= action && action <= policy.Evict }
