package property_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing/synctest"
	"time"

	"github.com/emirpasic/gods/queues/linkedlistqueue"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
)

const machineIdleTimeout = 20 * time.Millisecond

// A setup is the generated part of a pool's configuration.
type setup struct {
	strategy
	capacity            int
	workers, minWorkers int
	policy              policy.Action
	answers             []policy.Action // of mixedPolicy
	onDone              bool
	byField             bool // the bound is Config.Capacity
	unrulyHooks         bool // the hooks and the policy call Stats, and the hooks then panic
	statsEvery          int  // steps between calls of Stats, each of which interrupts the fast path
}

func (s setup) actionFor(priority int, key string) policy.Action {
	if s.policy != mixedPolicy {
		return s.policy
	}
	return s.answers[(priority+1+len(key))%len(s.answers)]
}

// A focus steers the machine towards one guarantee. Every run checks all that the
// model knows, whatever its focus. A field that is left empty allows everything.
type focus struct {
	strategies []strategy
	policies   []policy.Action
	capacities []int
	workers    []int
	endings    []ending
	vias       []via
	timely     bool // more tasks have StartAt, Retry or Unique
	keys       []string
	plain      bool           // no OnDone and hardly any Stats, as the fast path needs
	more       map[string]int // weight to add to the actions of these names
}

func pickOr[T any](t *rapid.T, label string, from []T, otherwise ...T) T {
	if from == nil {
		from = otherwise
	}
	return pick(t, label, from...)
}

func (f focus) draw(t *rapid.T) setup {
	s := setup{
		strategy:   pickOr(t, "strategy", f.strategies, strategies...),
		policy:     pickOr(t, "policy", f.policies, allPolicies...),
		workers:    pickOr(t, "workers", f.workers, 1, 2, 3),
		statsEvery: 25,
	}
	s.capacity = s.fit(pickOr(t, "capacity", f.capacities, 1, 2, 0, 3, 6, noBound))
	if s.byField = rapid.Bool().Draw(t, "byField"); s.build == nil && s.byField {
		s.capacity = max(1, pickOr(t, "Capacity", f.capacities, 1, 2, 3, 6))
	}
	s.minWorkers = min(s.workers, pick(t, "minWorkers", 0, 0, 1, 2))
	if s.policy == mixedPolicy {
		s.answers = rapid.SliceOfN(rapid.SampledFrom(append(plainActions, panicAction)), 3, 3).Draw(t, "answers")
	}
	if !f.plain {
		s.onDone = rapid.Bool().Draw(t, "onDone")
		s.unrulyHooks = oneIn(t, 4, "unrulyHooks")
		s.statsEvery = pick(t, "statsEvery", 1, 1, 25)
	}
	return s
}

// A machine drives a real pool and its model side by side.
type machine struct {
	t     *rapid.T
	focus focus
	model *reference
	pool  *pool.Pool

	calls    []*call
	groups   []*group
	callers  sync.WaitGroup
	released chan struct{} // closed to make every task return at once

	mu    sync.Mutex // guards the records' got parts, the model's sightings, and asked
	asked []policy.Overflow
}

// run is the property: whatever is done to a pool, it does as the model does.
func (f focus) run(t *rapid.T) {
	m := newMachine(t, f)
	actions := f.actions()
	for range 2 {
		t.Repeat(map[string]func(*rapid.T){"step": func(t *rapid.T) {
			if a := pick(t, "do", actions...); !m.model.raced {
				a.do(m)
			}
		}})
	}
	m.windDown()
	m.audit()
}

func newMachine(t *rapid.T, f focus) *machine {
	s := f.draw(t)
	m := &machine{t: t, focus: f, model: &reference{setup: s, ceilings: map[lineID]int{}, spied: linkedlistqueue.New()}, released: make(chan struct{})}
	m.model.stats.MaxWorkers = s.workers

	var wrap func(taskQueue) taskQueue
	if s.rank == nil {
		wrap = func(q taskQueue) taskQueue { return spyOn(q, m.sight) }
	}
	config := s.config(s.capacity, s.byField, wrap)
	config.MaxWorkers, config.MinWorkers, config.IdleTimeout = s.workers, s.minWorkers, machineIdleTimeout
	config.Overflow = policyFor(s.strategy, s.capacity, s.policy)
	config.OnError = func(failed pool.Task, err error) {
		m.hook(failed, func(t *task) { t.got.errors = append(t.got.errors, err) })
	}
	if s.policy == mixedPolicy && s.capacity != noBound {
		config.Overflow = policy.Func(m.decide)
	}
	if s.onDone {
		config.OnDone = func(r pool.Report) {
			m.hook(r.Task, func(t *task) { t.got.reports = append(t.got.reports, r) })
		}
	}
	m.pool = openPool(t, config)
	t.Cleanup(m.release)
	return m
}

func (m *machine) release() {
	if !isClosed(m.released) {
		close(m.released)
	}
}

func (m *machine) record(write func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	write()
}

func (m *machine) sight(how exit, t pool.Task) {
	if t.Func() == nil { // a cancelled task lets go of its function
		return
	}
	m.record(func() { m.model.spied.Enqueue(sighting{how, identify[*task](t)}) })
}

func (m *machine) hook(t pool.Task, note func(*task)) {
	m.record(func() { note(identify[*task](t)) })
	if m.model.unrulyHooks {
		m.pool.Stats()
		panic(errHook)
	}
}

func (m *machine) decide(o policy.Overflow) policy.Action {
	m.record(func() { m.asked = append(m.asked, o) })
	if m.model.unrulyHooks {
		m.pool.Stats()
	}
	action := m.model.actionFor(o.Priority, o.Key)
	if action == panicAction {
		panic(errPolicy)
	}
	return action
}

// step does one thing to the pool and to the model, and compares them at rest.
func (m *machine) step(onPool, onModel func()) {
	onPool()
	synctest.Wait()
	m.mu.Lock()
	defer m.mu.Unlock()
	onModel()
	m.model.settle()
	if !m.model.raced {
		m.compare()
	}
}

type governorKey struct{}

// newGovernor returns a context that is nested if by is not nil. It never ends with
// a task's, so that one step cancels one thing.
func (m *machine) newGovernor(by *task) *governor {
	g, parent := &governor{by: by}, context.Background()
	if by != nil {
		parent, g.attempt = context.WithoutCancel(by.got.ctx), by.want.attempts
	} else if ended := where(m.model.tasks, stale); ended != nil && oneIn(m.t, 5, "stale") {
		parent = context.WithoutCancel(ended[len(ended)-1].got.ctx)
	} else if running := m.free(); running != nil && oneIn(m.t, 8, "detached") {
		parent = pool.Detach(context.WithoutCancel(running[0].got.ctx))
	}
	g.ctx, g.cancel = context.WithCancel(context.WithValue(parent, governorKey{}, g))
	return g
}

// stale reports whether t has had a context whose mark has ended.
func stale(t *task) bool { return t.want.attempts > 0 && t.want.phase != underway }

// newCall returns a call for by to make, or for an outsider if by is nil.
func (m *machine) newCall(name string, by *task) *call {
	c := &call{governor: m.newGovernor(by), name: fmt.Sprintf("call %d (%s)", len(m.calls), name)}
	m.calls = append(m.calls, c)
	m.t.Logf("%s by %v", c.name, by)
	return c
}

// make is the step in which c is made.
func (m *machine) make(c *call, onPool func() error, onModel func()) {
	run := func() {
		var err error
		defer m.record(func() { c.got.over, c.got.err = true, err })
		err = onPool()
	}
	m.step(func() {
		if c.by == nil {
			m.callers.Go(run)
			return
		}
		c.by.want.busy = true
		c.by.orders <- run
	}, onModel)
}

func (m *machine) newTask(c *call, like task) *task {
	t := &like
	t.id, t.call = len(m.model.tasks), c
	t.err = fmt.Errorf("task %d failed", t.id)
	t.orders, t.ending = make(chan func(), 1), make(chan ending, 1)
	m.model.tasks, c.tasks = append(m.model.tasks, t), append(c.tasks, t)
	if t.group != nil {
		t.group.members = append(t.group.members, t)
	}
	return t
}

// options leaves out what is not set, so that a task can be plain.
func (t *task) options() (options []pool.Option) {
	add := func(set bool, option pool.Option) {
		if set {
			options = append(options, option)
		}
	}
	add(t.priority != 0, pool.Priority(t.priority))
	add(t.key != "", pool.Key(t.key))
	add(t.value != nil, pool.Value(t.value))
	add(!t.startBy.IsZero(), pool.StartBy(t.startBy))
	add(!t.startAt.IsZero(), pool.StartAt(t.startAt))
	add(t.retries > 0, pool.Retry(func(attempt int, _ error) (time.Duration, bool) { return t.delay, attempt <= t.retries }))
	add(t.unique, pool.Unique("id"))
	add(t.timeout != 0, pool.Timeout(t.timeout))
	return options
}

// body returns the function of t, which does only as it is told.
func (m *machine) body(t *task) pool.Func {
	return identifiable(t, func(ctx context.Context) error {
		var done <-chan struct{}
		if t.listens {
			done = ctx.Done()
		}
		m.record(func() { t.got.runs, t.got.ctx, t.got.done = t.got.runs+1, ctx, done })
		for {
			select {
			case order := <-t.orders:
				order()
			case how := <-t.ending:
				return how.happen(t.err)
			case <-m.released:
				return nil
			}
		}
	})
}

// submitAll gives the tasks of c to the real pool.
func (m *machine) submitAll(c *call) error {
	switch t := c.tasks[0]; t.via {
	case viaDo:
		return m.pool.Do(c.ctx, m.body(t), t.options()...)
	case viaAsync:
		future := pool.Async(c.ctx, m.pool, valued(t.id, m.body(t)), t.options()...)
		m.record(func() { t.got.future = future })
	case viaMap:
		run := func(ctx context.Context, item *task) (int, error) { return item.id, m.body(item)(ctx) }
		for id, err := range pool.Map(c.ctx, m.pool, slices.Values(c.tasks), run, t.options()...) {
			m.record(func() { c.got.results = append(c.got.results, mapResult{id, err}) })
		}
	default:
		submit := m.pool.Submit
		if t.via == viaTrySubmit {
			submit = m.pool.TrySubmit
		} else if t.tries {
			submit = t.group.real.TryGo
		} else if t.group != nil {
			submit = t.group.real.Go
		}
		for _, t := range c.tasks {
			err := submit(c.ctx, m.body(t), t.options()...)
			m.record(func() { t.got.answered, t.got.refusal = true, err })
		}
	}
	return nil
}

// free returns the running tasks that are not in a call.
func (m *machine) free() []*task {
	return where(m.model.tasks, func(t *task) bool { return t.want.phase == underway && !t.want.busy })
}
