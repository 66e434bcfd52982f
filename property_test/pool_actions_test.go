package property_test

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/pool"
)

// An action is something that the machine can do. If it does not apply just now,
// it does nothing.
type action struct {
	name   string
	weight int
	do     func(*machine)
}

func (a action) GoString() string { return a.name }

var machineActions = []action{
	{"submit", 10, func(m *machine) { m.submit(nil) }},
	{"finish", 10, (*machine).finishOne},
	{"nested submit", 5, func(m *machine) { with(m, m.free(), m.submit) }},
	{"cancel", 3, (*machine).cancel},
	{"burst", 2, (*machine).burst},
	{"sleep", 3, func(m *machine) { m.sleep(pick[time.Duration](m.t, "ms", 1, 4, 7, 30) * time.Millisecond) }},
	{"wait", 2, func(m *machine) { m.wait(nil) }},
	{"nested wait", 3, func(m *machine) { with(m, m.free(), m.wait) }},
	{"limit", 1, (*machine).setLimit},
	{"resize", 1, (*machine).resize},
	{"pause", 2, (*machine).togglePause},
	{"rest", 1, (*machine).rest},
	{"stop", 1, (*machine).stop},
}

// actions lists each action as often as its weight says. The copies are spread out,
// because rapid favours the start of a list.
func (f focus) actions() (list []action) {
	for round, added := 0, true; added; round++ {
		added = false
		for _, a := range machineActions {
			if round < a.weight+f.more[a.name] {
				list, added = append(list, a), true
			}
		}
	}
	return list
}

// with calls use with one of the candidates, if there are any.
func with[T any](m *machine, candidates []T, use func(T)) {
	if len(candidates) > 0 {
		use(candidates[rapid.IntRange(0, len(candidates)-1).Draw(m.t, "which")])
	}
}

// sometimesCancelled makes a few calls start with a context that has ended.
func (m *machine) sometimesCancelled(c *call) *call {
	if oneIn(m.t, 12, "cancelled") {
		c.cancel()
		c.cancelled = true
	}
	return c
}

func (m *machine) submit(by *task) {
	like := task{
		via:      pickOr(m.t, "via", m.focus.vias, viaSubmit, viaAsync, viaGo, viaDo, viaGo, viaTrySubmit, viaMap, viaSubmit),
		priority: pick(m.t, "priority", 0, 1, -1, 2, 0),
		key:      pick(m.t, "key", taskKeys...),
		value:    pick[any](m.t, "value", nil, "a value"),
		timeout:  pick[time.Duration](m.t, "timeout", 0, 0, 0, 4, 9, 0) * time.Millisecond,
		listens:  rapid.Bool().Draw(m.t, "listens"),
	}
	c, count := m.newCall(string(like.via), by), 1
	if like.via == viaMap {
		like.group = &group{governor: c.governor}
		count = rapid.IntRange(1, 4).Draw(m.t, "items")
	} else {
		m.sometimesCancelled(c)
		like.startBy = m.drawStartBy()
	}
	if like.via == viaGo {
		like.group = m.drawGroup(by)
	}
	m.submitLike(c, like, count)
}

// drawStartBy returns no time, a time that has come, or one that no other task has.
func (m *machine) drawStartBy() time.Time {
	if !oneIn(m.t, 4, "expires") {
		return time.Time{}
	}
	if ms := pick[time.Duration](m.t, "startBy", 3, 10, 1, 40, 0); ms > 0 {
		return time.Now().Add(ms*time.Millisecond + time.Duration(len(m.model.tasks)+1))
	}
	return time.Now()
}

// drawGroup mostly returns the latest group that is the caller's or has it as a member.
func (m *machine) drawGroup(by *task) *group {
	known := where(m.groups, func(g *group) bool { return g.by == by || slices.Contains(g.members, by) })
	if len(known) > 0 {
		if g := known[len(known)-1]; oneIn(m.t, 6, "unusual group") == (g.want.failure != nil) {
			return g
		}
	}
	g := &group{governor: m.newGovernor(by)}
	g.real, g.want.limit = m.pool.Group(g.ctx), pick(m.t, "limit", 0, 1, 2)
	if g.want.limit > 0 {
		g.real.SetLimit(g.want.limit)
	}
	m.groups = append(m.groups, g)
	return g
}

// burst submits plain tasks with no other call between them, which is what opens
// the fast path.
func (m *machine) burst() {
	var by *task
	if oneIn(m.t, 4, "nested") {
		with(m, m.free(), func(t *task) { by = t })
	}
	like := task{via: pick(m.t, "via", viaTrySubmit, viaSubmit)}
	m.submitLike(m.newCall("a burst of "+string(like.via), by), like, rapid.IntRange(4, 12).Draw(m.t, "tasks"))
}

func (m *machine) submitLike(c *call, like task, count int) {
	for range count {
		m.t.Logf("%v", m.newTask(c, like))
	}
	m.make(c, func() error { return m.submitAll(c) }, func() { m.model.submitFrom(c, 0) })
}

func (m *machine) finishOne() {
	with(m, m.free(), func(t *task) {
		how := pickOr(m.t, "ending", m.focus.endings, succeeds, succeeds, succeeds, fails, panics, exits, succeeds)
		// Goexit ends the caller too. The model follows that only for a plain outsider.
		if how == exits && t.want.inCaller && (t.call.by != nil || t.via != viaSubmit && t.via != viaGo) {
			how = panics
		}
		m.finish(t, how)
	})
}

func (m *machine) finish(t *task, how ending) {
	m.t.Logf("%v: %s", t, how)
	m.step(func() { t.ending <- how }, func() { m.model.finish(t, how) })
}

func (m *machine) futures() []*task {
	m.mu.Lock() // a blocked Async may yet set one
	defer m.mu.Unlock()
	return where(m.model.tasks, func(t *task) bool { return t.got.future != nil })
}

func (m *machine) cancel() {
	unfinished := func(t *task) bool { return t.want.phase != over }
	switch pick(m.t, "what", "call", "future", "group", "call") {
	case "call":
		with(m, where(m.calls, func(c *call) bool {
			return !c.cancelled && (!c.want.over || slices.ContainsFunc(c.tasks, unfinished))
		}), func(c *call) {
			m.t.Logf("cancel %s", c.name)
			m.step(c.cancel, func() { m.model.cancelCall(c) })
		})
	case "future":
		with(m, where(m.futures(), unfinished), func(t *task) {
			m.t.Logf("cancel %v", t)
			m.step(t.got.future.Cancel, func() { m.model.cancelTask(t) })
		})
	case "group":
		with(m, where(m.groups, func(g *group) bool { return g.want.failure == nil }), func(g *group) {
			m.t.Logf("cancel the group of %v", g.members)
			m.step(g.cancel, func() { m.model.cancelGroup(g) })
		})
	}
}

// wait waits for a future, a group or the pool. A task waits only for younger ones,
// so there is no cycle.
func (m *machine) wait(by *task) {
	switch pick(m.t, "for", "future", "group", "pool", "group", "future") {
	case "future":
		futures := where(m.futures(), func(t *task) bool { return by == nil || t.id > by.id })
		slices.Reverse(futures)
		with(m, futures, func(t *task) {
			c := m.sometimesCancelled(m.newCall("Future.Wait for "+t.String(), by))
			m.make(c, func() error {
				_, err := t.got.future.Wait(c.ctx)
				return err
			}, func() { m.model.awaitTask(c, t, true) })
		})
	case "group":
		with(m, where(m.groups, func(g *group) bool { return g.by == by }), func(g *group) {
			c := m.newCall("Group.Wait", by)
			m.make(c, g.real.Wait, func() { m.model.awaitGroup(c, g) })
		})
	case "pool":
		c := m.sometimesCancelled(m.newCall("Wait", by))
		m.make(c, func() error { return m.pool.Wait(c.ctx) }, func() { m.model.awaitPool(c) })
	}
}

func (m *machine) setLimit() {
	with(m, where(m.groups, func(g *group) bool { return g.want.pending > 0 }), func(g *group) {
		limit := pick(m.t, "limit", 2, 1, 3, 0, -1)
		m.step(func() { g.real.SetLimit(limit) }, func() {
			g.want.limit = limit
			m.model.releaseMembers(g)
		})
	})
}

func (m *machine) resize() {
	n := pickOr(m.t, "maxWorkers", m.focus.workers, 1, 2, 3, 4, 0)
	valid := n >= max(1, m.model.minWorkers)
	m.step(func() { require.Equal(m.t, valid, m.pool.Resize(n) == nil, "whether Resize(%d) succeeded", n) }, func() {
		if valid {
			m.model.stats.MaxWorkers = n
		}
	})
}

// togglePause mostly changes the state, and sometimes repeats the call that led to it.
func (m *machine) togglePause() {
	if r := m.model; r.paused == oneIn(m.t, 6, "again") {
		m.step(m.pool.Pause, func() { r.paused = !r.closing })
	} else {
		m.step(m.pool.Resume, func() { r.paused = false })
	}
}

// sleep lets time pass, and stops to compare at every StartBy on the way.
func (m *machine) sleep(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end) && !m.model.raced; {
		m.step(func() { time.Sleep(time.Until(m.model.nextDeadline(end))) }, m.model.observeClock)
	}
}

// rest waits out every StartBy, and then the retirement of an open pool's spare workers.
func (m *machine) rest() {
	m.sleep(41*time.Millisecond + 2*machineIdleTimeout)
	if r := m.model; !r.raced && !r.closing {
		require.Equal(m.t, max(r.minWorkers, r.slotsInUse), m.pool.Stats().Workers, "workers after twice IdleTimeout")
	}
}

func (m *machine) stop() {
	switch pick(m.t, "how", "not yet", "not yet", "Shutdown", "Abort", "nested Shutdown", "not yet") {
	case "Shutdown":
		m.shutdown(nil)
	case "nested Shutdown":
		with(m, m.free(), m.shutdown)
	case "Abort":
		m.abort()
	}
}

func (m *machine) shutdown(by *task) {
	c := m.newCall("Shutdown", by)
	m.make(c, func() error { return m.pool.Shutdown(c.ctx) }, func() {
		m.model.shutdown()
		m.model.awaitPool(c)
	})
}

func (m *machine) abort() {
	var got, want []*task
	m.step(func() {
		for _, returned := range m.pool.Abort() {
			t := identify[*task](returned)
			m.record(func() { t.got.returned++ })
			got = append(got, t)
		}
	}, func() { want = m.model.abort() })
	if m.model.serial { // keys that are held back have no order among them
		byKey := func(a, b *task) int { return strings.Compare(a.key, b.key) }
		slices.SortStableFunc(got, byKey)
		slices.SortStableFunc(want, byKey)
	}
	if !m.model.raced && !slices.Equal(got, want) {
		m.t.Fatalf("Abort returned %v, want %v", got, want)
	}
}

// windDown stops the pool, and ends the tasks one by one while the model can follow.
func (m *machine) windDown() {
	if r := m.model; !r.raced {
		if r.paused {
			m.step(m.pool.Resume, func() { r.paused = false })
		}
		switch last := pick(m.t, "last", "drain", "Shutdown", "Abort"); {
		case r.raced:
		case last == "Shutdown":
			m.shutdown(nil)
		case last == "Abort":
			m.abort()
		}
		for !r.raced && m.free() != nil {
			m.finish(m.free()[0], succeeds)
		}
	}
	m.release()
	require.NoError(m.t, m.pool.Shutdown(context.Background()))
	m.callers.Wait()
	require.ErrorIs(m.t, m.pool.Submit(context.Background(), doNothing), pool.ErrClosed)
}
