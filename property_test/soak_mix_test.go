package property_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
)

// A mixture is a round of every kind of call and every kind of fault.
type mixture struct {
	*round
	onDone      bool
	hookEndings []ending // what the hooks and the policy do, in turn
	hookCalls   atomic.Uint32

	// Either of these can lose the news of an unstarted task, though not the count.
	queueFaults, cutAborts atomic.Int32

	chores []*chore // guarded by round.mu
}

// A chore is the record of one task of a mixture.
type chore struct {
	background            bool // OnError owns its failure
	runs, reports, errors atomic.Int32
	accepted, succeeded   atomic.Bool
	notRun                atomic.Int32 // how often someone was told so
	refused               atomic.Bool
}

func (r *round) mix() {
	m := &mixture{round: r, onDone: r.oneIn(2), hookEndings: roll(r.dice,
		[]ending{succeeds}, []ending{succeeds}, []ending{succeeds, panics, succeeds}, []ending{succeeds, exits, succeeds, panics, succeeds},
	)}
	s, action := roll(r.dice, strategies...), roll(r.dice, allPolicies...)
	capacity := s.fit(roll(r.dice, 0, 1, 3, 16, noBound))
	var wrap func(taskQueue) taskQueue
	if r.oneIn(8) {
		wrap = func(q taskQueue) taskQueue { return &brittle{wrapper{q}, r.IntN(300), r.oneIn(2)} }
	}
	config := pool.Config{Queue: s.newQueue(capacity, wrap), OnError: m.onError}
	if m.onDone {
		config.OnDone = func(report pool.Report) {
			identify[*chore](report.Task).reports.Add(1)
			m.misbehave()
		}
	}
	if action == mixedPolicy {
		config.Overflow = policy.Func(func(o policy.Overflow) policy.Action {
			m.misbehave()
			return plainActions[(o.Queued+o.Blocked+len(o.Key))%len(plainActions)]
		})
	}
	r.open(s, capacity, action, config)

	var clients, meddler sync.WaitGroup
	var finished atomic.Bool
	for range r.clients {
		d, callsLeft := r.split(), 240/r.clients
		keepGoing(&clients, func() {
			for callsLeft > 0 {
				callsLeft--
				m.call(context.Background(), d, 2)
			}
		})
	}
	d := r.split()
	keepGoing(&meddler, func() {
		for r.pool.Resume(); !finished.Load(); { // a hook may have ended the last try while paused
			if r.meddle(d); d.oneIn(150) {
				m.stop(d)
			}
		}
	})
	clients.Wait()
	finished.Store(true)
	meddler.Wait()
	m.audit()
}

// keepGoing runs fn in a goroutine, and again whenever Goexit ends that.
func keepGoing(running *sync.WaitGroup, fn func()) {
	running.Go(func() {
		returned := false
		defer func() {
			if !returned {
				keepGoing(running, fn)
			}
		}()
		fn()
		returned = true
	})
}

func (m *mixture) misbehave() {
	n := int(m.hookCalls.Add(1))
	if n%7 == 0 {
		m.expectNil("Stats in a hook", imbalance(m.pool.Stats()))
	}
	_ = m.hookEndings[n%len(m.hookEndings)].happen(errHook) // none of them returns an error
}

func (m *mixture) onError(t pool.Task, err error) {
	if t.Func() == nil {
		m.queueFaults.Add(1)
	} else if c := identify[*chore](t); !c.toldNotRun(err) {
		c.errors.Add(1)
	}
	m.misbehave()
}

func (c *chore) toldNotRun(err error) bool {
	notRun := errors.Is(err, pool.ErrNotRun)
	c.notRun.Add(int32(count(notRun)))
	return notRun
}

func (m *mixture) stop(d dice) {
	if d.oneIn(2) {
		ctx, cancel := context.WithTimeout(context.Background(), 50*time.Microsecond)
		defer cancel()
		if err := m.pool.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) {
			m.expectNil("Shutdown", err)
		}
		return
	}
	m.cutAborts.Add(1) // stays if a hook's Goexit takes Abort's result with it
	for _, t := range m.pool.Abort() {
		identify[*chore](t).notRun.Add(1)
	}
	m.cutAborts.Add(-1)
}

// newChore returns a task that makes nested calls to the given depth.
func (m *mixture) newChore(d dice, depth int, background bool) (*chore, pool.Func) {
	c := &chore{background: background}
	m.mu.Lock()
	m.chores = append(m.chores, c)
	m.mu.Unlock()
	d = d.split()
	return c, identifiable(c, func(ctx context.Context) error {
		c.runs.Add(1)
		m.executing.enter()
		if d.oneIn(3) {
			runtime.Gosched()
		}
		if d.oneIn(3) && isClosed(ctx.Done()) && ctx.Err() == nil {
			m.fault("a task's context is done, and has no error")
		}
		m.executing.leave() // from here on it may lend its slot
		for i := 0; depth > 0 && i < 3 && d.oneIn(3); i++ {
			m.call(ctx, d, depth-1)
		}
		err := roll(d, succeeds, succeeds, succeeds, succeeds, succeeds, fails, panics, exits).happen(errTask)
		c.succeeded.Store(err == nil)
		return err
	})
}

func (d dice) options() (options []pool.Option) {
	soon := time.Duration(d.IntN(200)) * time.Microsecond
	for d.oneIn(2) {
		options = append(options, roll(d,
			pool.Priority(d.IntN(3)-1), pool.Key(roll(d, taskKeys...)), pool.Key("c"),
			pool.Timeout(soon), pool.StartBy(time.Now().Add(soon)),
		))
	}
	return options
}

// call makes one call of any kind, with a context that may end at any moment.
func (m *mixture) call(ctx context.Context, d dice, depth int) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if d.oneIn(5) {
		go cancel()
	}
	switch how := roll(d, viaSubmit, viaTrySubmit, viaDo, viaAsync, viaGo, viaMap); how {
	case viaSubmit, viaTrySubmit:
		submit, options := m.pool.Submit, d.options()
		if how == viaTrySubmit {
			submit = m.pool.TrySubmit
		}
		for range roll(d, 1, 1, 6) {
			c, fn := m.newChore(d, depth, true)
			m.answered(c, submit(ctx, fn, options...))
		}
	case viaDo:
		c, fn := m.newChore(d, depth, false)
		m.resolved(c, m.pool.Do(ctx, fn, d.options()...))
	case viaAsync:
		m.async(ctx, d, depth)
	case viaGo:
		m.group(ctx, d, depth)
	case viaMap:
		m.stream(ctx, d, depth)
	}
}

func (m *mixture) answered(c *chore, refusal error) {
	c.accepted.Store(refusal == nil)
	c.refused.Store(refusal != nil)
	if refusal != nil && !c.toldNotRun(refusal) {
		m.fault("a refusal does not match ErrNotRun: %w", refusal)
	}
}

// resolved checks the result that a task's owner got against what the task did.
func (m *mixture) resolved(c *chore, err error) {
	if notRun := c.toldNotRun(err); int(c.runs.Load()) != count(!notRun) || c.succeeded.Load() != (err == nil) {
		m.fault("a task ran %d times, succeeded is %t, and its owner got %v", c.runs.Load(), c.succeeded.Load(), err)
	}
}

func (m *mixture) async(ctx context.Context, d dice, depth int) {
	c, fn := m.newChore(d, depth, false)
	future := pool.Async(ctx, m.pool, valued(c, fn), d.options()...)
	if d.oneIn(4) {
		d.dawdle()
		future.Cancel()
	}
	_, _ = future.Wait(ctx) // it may give up first
	if isClosed(future.Done()) {
		got, err := future.Wait(context.Background())
		if m.resolved(c, err); err == nil && got != c {
			m.fault("a future has another task's value")
		}
	}
}

func (m *mixture) group(ctx context.Context, d dice, depth int) {
	g := m.pool.Group(ctx)
	var members []*chore
	for range 1 + d.IntN(4) {
		if d.oneIn(2) {
			g.SetLimit(d.IntN(3))
		}
		c, fn := m.newChore(d, depth, false)
		members = append(members, c)
		m.answered(c, g.Go(ctx, fn, d.options()...))
	}
	if g.Wait() == nil && slices.ContainsFunc(members, func(c *chore) bool { return !c.succeeded.Load() }) {
		m.fault("a group succeeded, and a member had not")
	}
}

func (m *mixture) stream(ctx context.Context, d dice, depth int) {
	var (
		chores []*chore
		items  []pool.Func
	)
	for range 1 + d.IntN(5) {
		c, fn := m.newChore(d, depth, false)
		chores, items = append(chores, c), append(items, fn)
	}
	run := func(ctx context.Context, i int) (int, error) { return i, items[i](ctx) }
	next := 0
	for i, err := range pool.Map(ctx, m.pool, slices.Values([]int{0, 1, 2, 3, 4}[:len(items)]), run, d.options()...) {
		if err == nil && (i != next || !chores[i].succeeded.Load()) {
			m.fault("Map yielded item %d as result %d, and succeeded is %t", i, next, chores[i].succeeded.Load())
		}
		if next++; d.oneIn(6) {
			break
		}
	}
}

func (m *mixture) audit() {
	stats := m.close(func() (n int) {
		for _, c := range m.chores {
			n += int(c.runs.Load())
		}
		return n
	})
	newsMayBeLost := m.queueFaults.Load() > 0 && !m.onDone || m.cutAborts.Load() > 0
	var reports uint64
	for _, c := range m.chores {
		runs, notRun, reported := int(c.runs.Load()), int(c.notRun.Load()), int(c.reports.Load())
		reports += uint64(reported)
		switch {
		case runs+notRun > 1 || reported > 1:
			m.fault("a task ran %d times, was said not to %d times, and had %d reports", runs, notRun, reported)
		case c.background && c.accepted.Load() && runs+notRun == 0 && !newsMayBeLost:
			m.fault("an accepted task was lost")
		case int(c.errors.Load()) != count(c.background && runs == 1 && !c.succeeded.Load()):
			m.fault("OnError got %d failures of a task: background is %t, succeeded is %t", c.errors.Load(), c.background, c.succeeded.Load())
		case c.refused.Load() && reported > 0:
			m.fault("OnDone heard of a refused task")
		}
	}
	if m.onDone && reports != stats.Accepted || m.queueFaults.Load() > 1 {
		m.fault("%d reports and %d faults of the queue, for %+v", reports, m.queueFaults.Load(), stats)
	}
}
