package programs

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/examples/recipes"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/queue/adaptive"
	"github.com/sluice/sluice/queue/bounded"
	"github.com/sluice/sluice/queue/fair"
	"github.com/sluice/sluice/queue/fifo"
	"github.com/sluice/sluice/queue/lifo"
	"github.com/sluice/sluice/queue/priority"
	"github.com/sluice/sluice/queue/weighted"
)

// In trees of waits the limit holds, nothing deadlocks, and no slot idles that the slot rule would use.
func TestTreesOfWaits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		e := &execution{program: drawProgram(t, false), checksIdling: true}
		e.play(t, e.program, e.execute)
	})
}

// With every feature and the usual mistakes the limits hold, each task has one fate, and the program ends.
func TestProgramsWithMistakes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		e := &execution{program: drawProgram(t, true)}
		e.play(t, e.program, e.execute)
	})
}

// stuckAfter is longer than anything in a program waits for a time.
const stuckAfter = 500 * tick

// An execution is one run of a program.
type execution struct {
	journal
	program      program
	checksIdling bool

	sites      []*site
	records    []*record
	goroutines int // that belong to no task
}

// A site is a pool and its books.
type site struct {
	*pool.Pool
	settings
	limit   int // the highest that a running task may have started under
	working int // tasks that execute
	keeping int // tasks that wait in a way that may pass no slot on
	calls   int // in progress
	reports int // to OnDone
}

// count adds 1 to n, until the function that it returns is called.
func (e *execution) count(n *int) (undo func()) {
	e.locked(func() { *n++ })
	return func() { e.locked(func() { *n-- }) }
}

func (e *execution) spawn(c *caller, steps []step) {
	done := e.count(&e.goroutines)
	go func() {
		defer done()
		c.perform(steps)
	}()
}

func (e *execution) execute() {
	for _, s := range e.program.pools {
		e.sites = append(e.sites, e.open(s))
	}
	defer func() {
		for _, at := range e.sites {
			at.Abort()
		}
		time.Sleep(stuckAfter) // for what is still asleep
	}()
	for _, steps := range e.program.clients {
		e.spawn(&caller{execution: e, ctx: context.Background()}, steps)
	}
	time.Sleep(tick / 2)
	closed := 0
	for closing := false; ; time.Sleep(tick) {
		busy, broken := e.observe()
		switch {
		case broken:
			return
		case !busy && closing:
			e.locked(func() { e.audit(closed) })
			return
		case !busy:
			closing = true
			done := e.count(&e.goroutines)
			go func() {
				defer done()
				for _, at := range e.sites {
					if at.Close() == nil {
						closed++
					}
				}
			}()
		}
	}
}

// observe checks the pools at a quiet moment.
func (e *execution) observe() (busy, broken bool) {
	synctest.Wait()
	e.Lock()
	defer e.Unlock()
	var all []pool.Stats
	for _, at := range e.sites {
		s := at.Snapshot().Stats
		all = append(all, s)
		e.expect(s.Accepted == s.Succeeded+s.Failed+s.Dropped+uint64(s.Running+s.Queued), "the counts add up", s)
		if s.Running == 0 {
			at.limit = s.MaxWorkers
		}
		e.checkWaiting(at, s)
		busy = busy || s.Running > 0 || s.Queued > 0 && !s.Closing // a Stop that timed out leaves tasks
	}
	busy = busy || e.goroutines > 0
	e.expect(time.Since(e.latest) < stuckAfter, "every program ends", all)
	return busy, e.broken != ""
}

func (e *execution) checkLimit(at *site) {
	limit := at.limit
	if at.policy == "callerRuns" || at.policy == "mixed" {
		limit += at.calls
	}
	e.expect(at.working <= limit, "at most MaxWorkers tasks execute", at.working)
}

func (e *execution) checkWaiting(at *site, s pool.Stats) {
	beyondRoom, heldByGroup := 0, 0
	for _, r := range e.records {
		mayBeBatch := r.step.verb == "mapSlice" && !r.settled // a batch may find nothing left to do
		if r.site != at || (r.running || r.succeeded) && !mayBeBatch {
			continue
		}
		if r.submitter.record != nil || r.attempts > 0 {
			beyondRoom++
		}
		// A task of another pool may have its turn under a group's limit, and wait for its own slot.
		if g := r.team; g != nil && g.limit > 0 && (g.running == g.limit || len(e.sites) > 1) && r.attempts == 0 {
			heldByGroup++
		}
	}
	room := at.capacity
	if at.holdsBack() {
		room = max(room, 1) // beside a free slot, a task that a limit holds back gets in even with capacity 0
	}
	e.expect(s.Queued <= room+beyondRoom, "only nested tasks and retries wait beyond the capacity", s)
	if e.checksIdling && s.Queued+s.Blocked > heldByGroup {
		e.expect(at.working+at.keeping >= at.workers, "no slot idles while a task waits", at.working, at.keeping, s)
	}
}

func (e *execution) audit(closed int) {
	e.expect(closed == len(e.sites), "Close returns nil")
	for _, r := range e.records {
		r.audit()
	}
	for _, at := range e.sites {
		s := at.Stats()
		e.expect(s.Running+s.Queued+s.Delayed+s.Blocked+s.Workers == 0, "a closed pool is empty", s)
		e.expect(!at.onDone || uint64(at.reports) == s.Accepted, "OnDone hears once of every accepted task", at.reports, s)
	}
}

func (e *execution) open(s settings) *site {
	at := &site{settings: s, limit: s.workers}
	config := pool.Config{MaxWorkers: s.workers, Capacity: s.capacity, Queue: newQueue(s.queue)}
	if s.capacity == 0 {
		if config.Queue == nil {
			config.Queue = priority.New(pool.Task.Priority)
		}
		config.Queue = bounded.New(config.Queue, 0)
	}
	config.Overflow = newPolicy(s.policy, config.Queue)
	config.OnError = func(t pool.Task, err error) {
		e.onError(t, err)
		time.Sleep(ticks(s.stuck))
	}
	if s.onDone {
		config.OnDone = func(pool.Report) {
			e.locked(func() {
				e.note("OnDone")
				at.reports++
			})
			time.Sleep(ticks(s.stuck))
		}
	}
	if s.wrap {
		config.Wrap = func(ctx context.Context, _ pool.Task, next pool.Func) error { return next(ctx) }
	}
	at.Pool = mustOpen(config)
	return at
}

func mustOpen(config pool.Config) *pool.Pool {
	p, err := pool.New(config)
	if err != nil {
		panic(err)
	}
	return p
}

// newQueue returns nil for the default queue.
func newQueue(name string) queue.Queue[pool.Task] {
	switch name {
	case "fifo":
		return fifo.New[pool.Task]()
	case "lifo":
		return lifo.New[pool.Task]()
	case "fair":
		return fair.New(pool.Task.Key, fair.Config{})
	case "serial":
		return fair.NewSerial(pool.Task.Key, fair.Config{})
	case "limits":
		return fair.New(pool.Task.Key, fair.Config{Limits: func(key string) fair.Limits {
			return map[string]fair.Limits{"a": {Running: 2, Queued: 2}, "b": {Rate: 500}}[key]
		}})
	case "weighted":
		return weighted.New(fifo.New[pool.Task](), func(t pool.Task) int64 { return int64(2 + t.Priority()) }, 4)
	case "adaptive":
		return adaptive.New[pool.Task](adaptive.Config{Target: tick, Interval: 3 * tick})
	case "reserve":
		return recipes.Reserve{Queue: priority.New(pool.Task.Priority), From: 1}
	case "picky": // it stores urgent tasks only, even when it is empty
		return recipes.Reserve{Queue: fifo.New[pool.Task]()}
	}
	return nil
}

// newPolicy returns the named policy, or the nearest that q allows.
func newPolicy(name string, q queue.Queue[pool.Task]) policy.Policy {
	evict := policy.Evict
	if _, evicts := queue.As[queue.Evicter[pool.Task]](q); q != nil && !evicts {
		evict = policy.Reject
	}
	switch name {
	case "reject":
		return policy.Reject
	case "callerRuns":
		return policy.CallerRuns
	case "evict":
		return evict
	case "mixed":
		return policy.Func(func(o policy.Overflow) policy.Action {
			return []policy.Action{policy.Block, evict, policy.CallerRuns, policy.Reject}[(o.Queued+o.Blocked+len(o.Key))%4]
		})
	}
	return policy.Block
}
