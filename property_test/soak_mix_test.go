package property_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
)

// A mixture is a round of every kind of call and every kind of fault.
type mixture struct {
	*round
	regime
	meter
	onDone, wraps bool
	slices        bool     // MapSlice is called, whose tasks cannot be counted from outside
	hookEndings   []ending // what the hooks and the policy do, in turn
	hookCalls     atomic.Uint32
	reports       atomic.Uint64

	// Either of these can lose the news of an unstarted task, though not the count.
	queueFaults, cutAborts atomic.Int32

	chores []*chore // guarded by round.mu
}

// A chore is the record of one task of a mixture.
type chore struct {
	*errand
	fn pool.Func

	runs, wraps, reports, notices atomic.Int32
	errors, returned              atomic.Int32 // by OnError; by Stop or Abort
	ending                        atomic.Value // of its last attempt
	open, accepted, refused       atomic.Bool
	notRun                        atomic.Bool // someone was told so
}

func (c *chore) ended(how ending) bool { return c.ending.Load() == how }

var errChorePanic = errors.New("the task panicked")

func (r *round) mix() {
	m := &mixture{round: r, onDone: r.oneIn(2), wraps: r.oneIn(4), slices: r.oneIn(3), hookEndings: roll(r.dice,
		[]ending{succeeds}, []ending{succeeds}, []ending{succeeds, panics, succeeds}, []ending{succeeds, exits, succeeds, panics, succeeds},
	)}
	if m.strategy = roll(r.dice, strategies...); r.oneIn(2) {
		m.regime = roll(r.dice, limitingRegimes...)
	}
	m.configure()

	var clients, meddler sync.WaitGroup
	var finished atomic.Bool
	for range r.clients {
		d, callsLeft := r.split(), 160/r.clients
		keepGoing(&clients, func() {
			for callsLeft > 0 {
				callsLeft--
				m.call(context.Background(), d, &errand{depth: 3, cost: soakBudget + 1})
			}
		})
	}
	d, stops := r.split(), r.oneIn(2)
	keepGoing(&meddler, func() {
		for r.pool.Resume(); !finished.Load(); { // a hook may have ended the last try while paused
			if r.meddle(d); stops && d.oneIn(150) {
				m.stop(d)
			}
		}
	})
	clients.Wait()
	finished.Store(true)
	meddler.Wait()
	m.audit()
}

func (m *mixture) configure() {
	action, capacity := roll(m.dice, allPolicies...), m.fit(roll(m.dice, 0, 1, 3, 16, noBound))
	var wrap func(taskQueue) taskQueue
	if m.breaks = m.oneIn(8); m.breaks {
		m.name += " that breaks"
		// A queue that may hold tasks back could be stuck without the pool's knowing.
		stuck := m.oneIn(2) && !m.keyed && m.perKey == nil && m.budget == 0
		wrap = func(q taskQueue) taskQueue { return &brittle{wrapper{q}, m.IntN(300), stuck} }
	}
	config := m.config(capacity, m.oneIn(2), wrap)
	config.OnError = m.onError
	if m.onDone {
		config.OnDone = func(report pool.Report) {
			m.reports.Add(1)
			m.reported(report, func(c *chore) { c.reports.Add(1) })
		}
	}
	if m.wraps {
		config.Wrap = func(ctx context.Context, t pool.Task, next pool.Func) error {
			if c := choreOf(t); c != nil {
				c.wraps.Add(1)
			}
			return next(context.WithValue(ctx, ballastKey{}, nil))
		}
	}
	if action == mixedPolicy {
		config.Overflow = policy.Func(func(o policy.Overflow) policy.Action {
			m.misbehave()
			return plainActions[(o.Queued+o.Blocked+len(o.Key))%len(plainActions)]
		})
	}
	m.open(m.strategy, capacity, action, config)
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

// choreOf returns the record of t, or nil for a task of MapSlice, which may be many chores.
func choreOf(t pool.Task) *chore {
	if t.Context().Value(errandKey{}).(*errand).via == viaMapSlice {
		return nil
	}
	return identify[*chore](t)
}

func (m *mixture) onError(t pool.Task, err error) {
	if t.Func() == nil {
		m.queueFaults.Add(1)
	} else if c := choreOf(t); c != nil {
		c.errors.Add(1)
		m.told(c, "OnError", err)
	}
	m.misbehave()
}

// reported is the body of OnDone and of a Notify hook.
func (m *mixture) reported(report pool.Report, note func(*chore)) {
	if c := choreOf(report.Task); c != nil {
		note(c)
		m.told(c, "a report", report.Err)
		if runs := int(c.runs.Load()); report.Attempts != runs || report.Started != (runs > 0) {
			m.fault("%s: a task ran %d times, and its report is %+v", c.via, runs, report)
		}
	}
	m.misbehave()
}

// told checks the result that someone got against what the task did.
func (m *mixture) told(c *chore, who string, err error) {
	notRun, runs := errors.Is(err, pool.ErrNotRun), c.runs.Load()
	if notRun {
		c.notRun.Store(true)
	}
	if c.open.Load() || notRun != (runs == 0) || c.ended(succeeds) != (err == nil) ||
		c.ended(fails) && !errors.Is(err, errTask) || c.ended(panics) && !errors.Is(err, errChorePanic) {
		m.fault("%s: a task ran %d times, last to %v, and %s got %v", c.via, runs, c.ending.Load(), who, err)
	}
}

func (m *mixture) stop(d dice) {
	ctx, cancel := context.WithTimeout(context.Background(), roll(d, 50*time.Microsecond, hangAfter))
	defer cancel()
	var (
		left []pool.Task
		err  error
	)
	switch d.IntN(3) {
	case 0:
		err = m.pool.Shutdown(ctx)
	case 1:
		left, err = m.pool.Stop(ctx)
	default:
		m.cutAborts.Add(1) // stays if a hook's Goexit takes Abort's result with it
		left = m.pool.Abort()
		m.cutAborts.Add(-1)
	}
	if !errors.Is(err, context.DeadlineExceeded) {
		m.expectNil("stopping", err)
	}
	if !isClosed(m.pool.Closing()) {
		m.fault("Closing is open after a stop")
	}
	for _, t := range left {
		choreOf(t).returned.Add(1)
	}
}

// newChore returns a task of e, which makes calls of its own as far as e's depth allows.
func (m *mixture) newChore(d dice, e *errand) *chore {
	c := &chore{errand: e}
	m.mu.Lock()
	m.chores = append(m.chores, c)
	m.mu.Unlock()
	d = d.split() // the attempts share it, so the race detector checks that they are in order
	c.fn = identifiable(c, func(ctx context.Context) error {
		how := exits // unless it gets as far as an ending of its own
		t := m.begin(ctx, c)
		defer func() {
			c.ending.Store(how)
			c.open.Store(false)
		}()
		work := func() {
			if d.oneIn(3) {
				runtime.Gosched()
			}
		}
		m.execute(t, work)
		if d.oneIn(3) && isClosed(ctx.Done()) && ctx.Err() == nil {
			m.fault("a task's context is done, and has no error")
		}
		for i := 0; e.depth > 0 && i < 3 && d.oneIn(4); i++ {
			m.nest(ctx, d, e)
			m.execute(t, work) // it has a slot again
		}
		if how = roll(d, succeeds, fails, succeeds, succeeds, succeeds, succeeds, panics, exits); how == panics {
			panic(errChorePanic)
		}
		return how.happen(errTask)
	})
	return c
}

// begin checks that an attempt of c may begin, and returns the task as the pool has it.
func (m *mixture) begin(ctx context.Context, c *chore) pool.Task {
	runs := int(c.runs.Add(1))
	if c.open.Swap(true) || runs > c.attempts || runs > 1 && !c.ended(fails) {
		m.fault("%s: attempt %d of %d began after %v", c.via, runs, c.attempts, c.ending.Load())
	}
	if early := time.Until(c.startAt); early > 0 && !c.unique { // which may take an earlier time
		m.fault("%s: a task began %v before its time", c.via, early)
	}
	t, running := pool.Current(ctx)
	if attempt, _ := pool.Attempt(ctx); !running || attempt != runs || costOf(t) != c.cost || c.key != "" && t.Key() != c.key {
		m.fault("%s: in attempt %d, Attempt is %d and Current is %t with the key %q", c.via, runs, attempt, running, t.Key())
	}
	return t
}

// nest makes a call in a task, or two calls beside it, which share its slot.
func (m *mixture) nest(ctx context.Context, d dice, by *errand) {
	if m.inCallers || !d.oneIn(8) { // under caller-runs, each goroutine would add a slot
		m.call(ctx, d, by)
		return
	}
	var beside sync.WaitGroup
	for range 2 {
		d := d.split()
		beside.Go(func() { m.call(ctx, d, by) })
	}
	beside.Wait()
}

func (m *mixture) audit() {
	stats := m.close()
	var ran, retried uint64
	for _, c := range m.chores {
		runs := uint64(c.runs.Load())
		ran, retried = ran+min(1, runs), retried+max(1, runs)-1
		if wrong := m.wrongWith(c); wrong != "" {
			m.fault("%s: %s: it ran %d times, last to %v, and had %d errors, %d reports, %d notices and %d returns; %+v",
				c.via, wrong, runs, c.ending.Load(), c.errors.Load(), c.reports.Load(), c.notices.Load(), c.returned.Load(), *c.errand)
		}
	}
	if !m.slices && stats.Succeeded+stats.Failed != ran || stats.Retried < retried {
		m.fault("%d tasks ran, with %d more attempts, and after Close the pool has %+v", ran, retried, stats)
	}
	if reports := m.reports.Load(); m.onDone && reports != stats.Accepted || m.queueFaults.Load() > 1 {
		m.fault("%d reports and %d faults of the queue, for %+v", reports, m.queueFaults.Load(), stats)
	}
}

// wrongWith says what is wrong with the fate of c, if anything.
func (m *mixture) wrongWith(c *chore) string {
	ran, heard := c.runs.Load() > 0, c.errors.Load()+c.returned.Load()
	reports, notices := int(c.reports.Load()), int(c.notices.Load())
	newsMayBeLost := m.queueFaults.Load() > 0 && !m.onDone || m.cutAborts.Load() > 0 || c.unique
	switch {
	case c.via == viaMapSlice:
	case ran && c.notRun.Load():
		return "a task that ran was said not to have"
	case heard > 1 || reports > 1 || notices > 1:
		return "a fate was told twice"
	case c.refused.Load() && int(heard)+reports+notices > 0:
		return "a hook heard of a refused task"
	case m.wraps && c.wraps.Load() != c.runs.Load():
		return "Wrap did not see each attempt"
	case c.notifies && c.errors.Load() > 0 && !c.via.owned():
		return "OnError heard in spite of Notify"
	case (ran || c.accepted.Load()) && (reports != count(m.onDone) || notices != count(c.notifies)):
		return "a hook did not hear of an accepted task"
	case c.via.owned() && heard > 0 && !c.ended(panics):
		return "the failure of a task went past its owner"
	case !c.via.owned() && c.accepted.Load() && !c.ended(succeeds) && int(heard)+notices == 0 && !newsMayBeLost:
		return "an accepted task was lost"
	}
	return ""
}
