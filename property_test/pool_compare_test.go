package property_test

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/pool"
)

// The comparisons run for every task after every step, so they call testify only
// where that is seldom.

func same[T comparable](m *machine, subject any, what string, want, got T) {
	if want != got {
		m.t.Fatalf("%v: %s is %+v, want %+v", subject, what, got, want)
	}
}

func (m *machine) allowed(subject any, what string, want fate, got error) {
	if !want.allows(got) {
		m.t.Fatalf("%v: %s is %v, want one of %v", subject, what, got, want)
	}
}

func count(happened bool) int {
	if happened {
		return 1
	}
	return 0
}

// compare fails the test unless all that can be seen of the pool is as in the model.
func (m *machine) compare() {
	r := m.model
	for _, t := range r.tasks {
		m.compareTask(t)
	}
	for _, c := range m.calls {
		m.compareCall(c)
	}
	for _, g := range m.groups {
		same(m, g.members, "whether the group's context has ended", g.contextEnded(), g.real.Context().Err() != nil)
	}
	same(m, "the queue", "the complaint", "", r.complaint)
	if !slices.Equal(r.asked, m.asked) {
		m.t.Fatalf("the policy was asked %+v, want %+v", m.asked, r.asked)
	}
	if r.step%r.statsEvery == 0 || r.closed {
		m.compareStats()
	}
}

func (m *machine) compareStats() {
	r, snapshot := m.model, m.pool.Snapshot()
	got, least := snapshot.Stats, len(where(r.tasks, (*task).onWorker))
	most := least
	if !r.closed {
		least, most = max(least, r.minWorkers), max(r.stats.MaxWorkers, r.mostWorkers)
	}
	if got.Workers < least || got.Workers > most {
		m.t.Fatalf("Stats.Workers is %d, want %d to %d", got.Workers, least, most)
	}
	got.Workers = 0
	same(m, "the pool", "Stats", r.stats, got)
	same(m, "the pool", "whether Closing is closed", r.stats.Closing, isClosed(m.pool.Closing()))
	same(m, "the snapshot", "the number of started tasks", r.stats.Running, len(snapshot.Started))
	for _, started := range snapshot.Started {
		t := identify[*task](started.Task)
		same(m, t, "whether it runs, as the snapshot says", underway, t.want.phase)
		same(m, t, "Started.Waiting", r.waitOf(t) != nil, started.Waiting)
	}
}

// compareReturned compares what Stop or Abort returned. Keys have no order among them.
func (m *machine) compareReturned(by any, want, got []*task) {
	if m.model.keyed {
		byKey := func(a, b *task) int { return strings.Compare(a.key, b.key) }
		slices.SortStableFunc(got, byKey)
		slices.SortStableFunc(want, byKey)
	}
	if !slices.Equal(got, want) {
		m.t.Fatalf("%v returned %v, want %v", by, got, want)
	}
}

func (m *machine) compareTask(t *task) {
	want, got := &t.want, &t.got
	ended := want.phase == over
	same(m, t, "the number of runs", want.attempts, got.runs)
	if got.ctx != nil && m.model.step%m.model.statsEvery == 0 {
		attempt, _ := pool.Attempt(got.ctx)
		same(m, t, "the attempt that its context marks", want.attempts*count(want.phase == underway), attempt)
	}
	if want.phase == underway {
		m.compareContext(t)
	}

	switch t.via {
	case viaSubmit, viaTrySubmit, viaGo:
		same(m, t, "whether its submitter has returned", want.answered, got.answered)
		m.allowed(t, "the submitter's error", want.refusal, got.refusal)
	case viaAsync:
		same(m, t, "whether Async has returned", want.answered, got.future != nil)
		if got.future != nil {
			m.compareFuture(t)
		}
	}

	unyielded := t.via == viaMap && t.call.got.over && !slices.ContainsFunc(t.call.got.results, func(r mapResult) bool { return errors.Is(r.err, t.err) })
	silentPanic := unyielded && len(want.fate) > 0 && want.fate[0].kind == taskPanic
	same(m, t, "the number of calls of OnError", count(want.unclaimed || silentPanic), len(got.errors))
	for _, err := range got.errors {
		m.allowed(t, "OnError's error", want.fate, err)
	}
	same(m, t, "the number of calls of OnDone", count(ended && want.accepted && m.model.onDone), len(got.reports))
	for _, report := range got.reports {
		m.compareReport(t, report)
	}
}

func (m *machine) compareContext(t *task) {
	ctx, ended := t.got.ctx, t.want.cause != nil
	same[any](m, t, "its context's value", t.governor(), ctx.Value(governorKey{}))
	if t.listens {
		same(m, t, "whether Done is closed", ended, isClosed(t.got.done))
	}
	same(m, t, "whether its context has ended", ended, ctx.Err() != nil)
	m.allowed(t, "its context's cause", t.want.cause, context.Cause(ctx))
	deadline, limited := ctx.Deadline()
	same(m, t, "whether it has a deadline", t.timeout > 0, limited)
	if limited {
		same(m, t, "its time limit", t.timeout, deadline.Sub(t.want.start))
	}
}

func (m *machine) compareFuture(t *task) {
	resolved := isClosed(t.got.future.Done())
	same(m, t, "whether its future has resolved", t.want.phase == over, resolved)
	if resolved {
		id, err := t.got.future.Wait(context.Background())
		m.allowed(t, "its future's error", t.want.fate, err)
		if err == nil {
			same(m, t, "its future's value", t.id, id)
		}
	}
}

func (m *machine) compareReport(t *task, report pool.Report) {
	want := &t.want
	m.allowed(t, "Report.Err", want.fate, report.Err)
	same(m, t, "Report.Started", want.attempts > 0, report.Started)
	same(m, t, "Report.Attempts", want.attempts, report.Attempts)
	start := want.firstStart
	if want.attempts == 0 {
		start = want.stop
	}
	same(m, t, "Report.Waited", start.Sub(want.submit), report.Waited)
	same(m, t, "Report.Ran", want.ran, report.Ran)
	same(m, t, "Task.Priority", t.priority, report.Task.Priority())
	same(m, t, "Task.Key", t.key, report.Task.Key())
	same(m, t, "Task.Value", t.value, report.Task.Value())
	same(m, t, "Task.StartBy", t.startBy, report.Task.StartBy())
}

func (m *machine) compareCall(c *call) {
	same(m, c, "whether it has returned", c.want.over, c.got.over)
	if !c.got.over {
		return
	}
	m.allowed(c, "its error", c.want.fate, c.got.err)
	m.compareReturned(c, c.want.left, c.got.left)
	if len(c.tasks) > 0 && c.tasks[0].via == viaMap {
		m.compareMap(c)
	}
}

// compareMap expects each item's result in turn, up to the one that ends the loop.
// The end of the context may cut that short anywhere.
func (m *machine) compareMap(c *call) {
	results, due := c.got.results, len(c.tasks)
	if i := slices.IndexFunc(c.tasks, m.model.endsMap); i >= 0 {
		due = i + 1
	}
	if n := len(results); c.cancelled && n > 0 && n <= due && errors.Is(results[n-1].err, context.Canceled) {
		results, due = results[:n-1], n-1
	}
	same(m, c, "the number of results", due, len(results))
	for i, result := range results {
		t := c.tasks[i]
		same(m, t, "whether it had ended when its result came", true, t.want.phase == over)
		m.allowed(t, "its result's error", t.want.fate, result.err)
		if result.err == nil {
			same(m, t, "its result", t.id, result.id)
		}
	}
}

// audit checks a pool that has ended for one fate per task. It does not use the
// model, and so holds after a race too.
func (m *machine) audit() {
	var runs, reports int
	for _, t := range m.model.tasks {
		got := &t.got
		runs, reports = runs+min(1, got.runs), reports+len(got.reports)
		drops := got.returned*count(got.runs == 0) + len(where(got.errors, notRunFor(nil).allows))
		if got.future != nil {
			_, err := got.future.Wait(context.Background())
			drops += count(errors.Is(err, pool.ErrNotRun))
		}
		if t.via == viaDo {
			drops += count(errors.Is(t.call.got.err, pool.ErrNotRun))
		}
		fates := min(1, got.runs) + drops + count(got.refusal != nil)
		if got.answered && t.via != viaGo && !t.unique || t.via == viaDo || got.future != nil {
			same(m, t, "the number of fates", 1, fates)
		}
		same(m, t, "whether anything happened to it twice", false, max(fates, len(got.errors), len(got.reports), got.returned, got.runs-t.retries) > 1)
	}
	stats := m.pool.Stats()
	require.NoError(m.t, imbalance(stats))
	require.Zero(m.t, stats.Workers+stats.Running+stats.Queued+stats.Blocked, "%+v", stats)
	require.EqualValues(m.t, runs, stats.Succeeded+stats.Failed, "tasks that ran")
	if m.model.onDone {
		require.EqualValues(m.t, stats.Accepted, reports, "calls of OnDone")
	}
}
