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
		key:      pickOr(m.t, "key", m.focus.keys, taskKeys...),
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
		like.group, like.tries = m.drawGroup(by), oneIn(m.t, 5, "TryGo")
	}
	m.drawTimes(&like)
	m.submitLike(c, like, count)
}

// drawTimes gives some tasks StartAt, Retry or Unique, at times that no other task has.
func (m *machine) drawTimes(t *task) {
	r, rarity := m.model, 8
	if m.focus.timely {
		rarity = 2
	}
	if r.ownBound { // the model cannot tell the room of delayed tasks from the queue's
		return
	}
	odd := time.Microsecond + time.Duration(len(r.tasks))
	if t.via != viaMap && oneIn(m.t, rarity, "StartAt") {
		t.startAt = time.Now().Add(pick[time.Duration](m.t, "ms", 2, 6, -1, 20)*time.Millisecond + odd)
	}
	// The spy cannot tell a retry from the task's cancelled self, and cannot name that of a future or an item.
	spyFollows := r.rank != nil || r.keyed && t.via != viaAsync && t.via != viaMap
	if spyFollows && oneIn(m.t, rarity, "Retry") {
		t.retries, t.delay = pick(m.t, "retries", 1, 2), pick(m.t, "delay", 0, 2*time.Millisecond+odd, 5*time.Millisecond+odd)
	}
	// A higher priority says where a task goes only on a queue that goes by that.
	if t.unique = !t.via.owned() && oneIn(m.t, rarity, "Unique"); t.unique && r.name != "default" && r.name != "priority" {
		t.priority = 0
	}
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
	known := where(m.groups, func(g *group) bool { return g.isOf(by) || slices.Contains(g.members, by) })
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

// isOf reports whether g was made by the running attempt of by, or like by is an outsider's.
func (g *group) isOf(by *task) bool { return g.by == by && (by == nil || g.nested()) }

// burst submits plain tasks with no other call between them, which is what opens
// the fast path.
func (m *machine) burst() {
	var by *task
	if oneIn(m.t, 4, "nested") {
		with(m, m.free(), func(t *task) { by = t })
	}
	like := task{via: pick(m.t, "via", viaTrySubmit, viaSubmit)}
	if m.model.keyed {
		like.key = pick(m.t, "key", taskKeys...)
	}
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
		if how == exits && (t.want.inline || t.want.inCaller && (t.call.by != nil || t.via == viaAsync || t.via == viaMap)) {
			how = panics
		}
		if t.want.attempts <= t.retries && t.retries > 0 && !oneIn(m.t, 3, "no retry") {
			how = fails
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
			ctx, patient := c.ctx, oneIn(m.t, 4, "patient")
			if patient {
				ctx = context.WithoutCancel(ctx)
			}
			m.make(c, func() error {
				_, err := t.got.future.Wait(ctx)
				return err
			}, func() { m.model.awaitTask(c, t, !patient) })
		})
	case "group":
		with(m, where(m.groups, func(g *group) bool { return g.isOf(by) }), func(g *group) {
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
			m.model.wake(func(w *wait) bool { return w.group == g && (w.eager || w.slot == kept) })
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
	if r := m.model; r.stats.Paused == oneIn(m.t, 6, "again") {
		m.step(m.pool.Pause, func() { r.stats.Paused = !r.stats.Closing })
	} else {
		m.step(m.pool.Resume, r.resume)
	}
}

// sleep lets time pass, and stops to compare at every StartBy and due time on the way.
func (m *machine) sleep(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end) && !m.model.raced; {
		m.step(func() { time.Sleep(time.Until(m.model.nextDeadline(end))) }, m.model.observeClock)
	}
}

// rest waits out every StartBy, and then the retirement of an open pool's spare workers.
func (m *machine) rest() {
	m.sleep(41*time.Millisecond + 2*machineIdleTimeout)
	if r := m.model; !r.raced && !r.stats.Closing {
		require.Equal(m.t, max(r.minWorkers, len(where(r.tasks, (*task).onWorker))), m.pool.Stats().Workers, "workers after twice IdleTimeout")
	}
}

func (m *machine) stop() {
	switch how := pick(m.t, "how", "not yet", "not yet", "Stop", "Shutdown", "Abort", "nested Shutdown", "nested Stop", "not yet"); how {
	case "Shutdown", "Stop":
		m.end(how, nil)
	case "nested Shutdown", "nested Stop":
		with(m, m.free(), func(by *task) { m.end(strings.TrimPrefix(how, "nested "), by) })
	case "Abort":
		m.abort()
	}
}

// end calls Shutdown or Stop. Which of two Stops gets the tasks is open, so one waits at a time.
func (m *machine) end(how string, by *task) {
	r := m.model
	stops := how == "Stop" && !slices.ContainsFunc(r.waits, func(w *wait) bool { return w.call.stops })
	c := m.newCall(how, by)
	if c.closes, c.stops = true, stops; !stops {
		m.make(c, func() error { return m.pool.Shutdown(c.ctx) }, func() {
			r.shutdown()
			r.awaitPool(c)
		})
		return
	}
	m.make(c, func() error {
		left, err := m.pool.Stop(c.ctx)
		m.record(func() { c.got.left = noteReturned(left) })
		return err
	}, func() {
		r.stop()
		r.awaitPool(c)
	})
}

func noteReturned(returned []pool.Task) (tasks []*task) {
	for _, one := range returned {
		t := identify[*task](one)
		t.got.returned++
		tasks = append(tasks, t)
	}
	return tasks
}

func (m *machine) abort() {
	var got, want []*task
	m.step(func() {
		left := m.pool.Abort()
		m.record(func() { got = noteReturned(left) })
	}, func() { want = m.model.abort() })
	if !m.model.raced {
		m.compareReturned("Abort", want, got)
	}
}

// windDown stops the pool, and ends the tasks one by one while the model can follow.
func (m *machine) windDown() {
	if r := m.model; !r.raced {
		if r.stats.Paused {
			m.step(m.pool.Resume, r.resume)
		}
		switch last := pick(m.t, "last", "drain", "Shutdown", "Abort", "Stop"); {
		case r.raced:
		case last == "Shutdown" || last == "Stop":
			m.end(last, nil)
		case last == "Abort":
			m.abort()
		}
		for !r.raced && m.free() != nil {
			m.finish(m.free()[0], succeeds)
		}
	}
	m.release()
	ctx, cancel := context.WithTimeout(context.Background(), time.Hour)
	defer cancel()
	require.NoError(m.t, m.pool.Shutdown(ctx))
	m.callers.Wait()
	require.ErrorIs(m.t, m.pool.Submit(context.Background(), doNothing), pool.ErrClosed)
}
