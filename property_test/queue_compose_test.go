package property_test

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/queue/adaptive"
	"github.com/sluice/sluice/queue/bounded"
	"github.com/sluice/sluice/queue/fair"
	"github.com/sluice/sluice/queue/fifo"
	"github.com/sluice/sluice/queue/lifo"
	"github.com/sluice/sluice/queue/priority"
	"github.com/sluice/sluice/queue/weighted"
)

const queueDepth = 3

// A queueJob has a key or priority for each layer of a composition.
type queueJob struct {
	Path      [queueDepth + 1]int
	Cost      int64
	cancelled bool
}

// A queueLayer describes one queue of a composition. Inner has one for each key.
type queueLayer struct {
	Kind     string
	Limits   [3]queueLimits
	Budget   int64
	Capacity int // of a bounded wrapper, or 0
	Inner    []queueLayer
}

func queueDrawLayer(t *rapid.T, depth int) queueLayer {
	kinds := []string{"fair.Over", "priority.Over", "weighted", "fair", "serial", "fifo", "lifo", "plain", "adaptive", "finisher"}
	switch depth {
	case 0:
		kinds = kinds[:3]
	case queueDepth:
		kinds = kinds[3:]
	}
	l := queueLayer{Kind: rapid.SampledFrom(kinds).Draw(t, "kind")}
	inners := map[string]int{"fair.Over": 3, "priority.Over": 3, "weighted": 1}[l.Kind]
	switch l.Kind {
	case "fair.Over", "fair", "serial":
		copy(l.Limits[:], rapid.SliceOfN(queueSomeLimits, 0, 3).Draw(t, "limits"))
	case "weighted":
		l.Budget = rapid.Int64Range(1, 12).Draw(t, "budget")
	}
	if depth > 0 {
		l.Capacity = max(0, rapid.IntRange(-12, 6).Draw(t, "capacity"))
	}
	for range inners {
		l.Inner = append(l.Inner, queueDrawLayer(t, depth+1))
	}
	return l
}

// A queueTurnstile is a bare Finisher, which runs one item at a time.
type queueTurnstile struct {
	*fifo.Queue[*queueJob]
	busy bool
}

func (q *queueTurnstile) Finish(*queueJob) { q.busy = false }

func (q *queueTurnstile) Pop() (job *queueJob, ok bool) {
	if !q.busy {
		job, ok = q.Queue.Pop()
		q.busy = ok
	}
	return job, ok
}

func (l queueLayer) build(depth int) (q queue.Queue[*queueJob]) {
	level := func(j *queueJob) int { return j.Path[depth] }
	key := func(j *queueJob) string { return strconv.Itoa(level(j)) }
	config := fair.Config{Limits: func(key string) fair.Limits { return l.Limits[key[0]-'0'].fair() }}
	inner := func(i int) queue.Queue[*queueJob] { return l.Inner[i].build(depth + 1) }
	switch l.Kind {
	case "fair.Over":
		q = fair.Over(key, config, func(key string) queue.Queue[*queueJob] { return inner(int(key[0] - '0')) })
	case "priority.Over":
		q = priority.Over(level, inner)
	case "weighted":
		q = weighted.New(inner(0), func(j *queueJob) int64 { return j.Cost }, l.Budget)
	case "fair":
		q = fair.New(key, config)
	case "serial":
		q = fair.NewSerial(key, config)
	case "fifo":
		q = fifo.New[*queueJob]()
	case "lifo":
		q = lifo.New[*queueJob]()
	case "plain":
		q = struct{ queue.Queue[*queueJob] }{fifo.New[*queueJob]()}
	case "adaptive":
		q = adaptive.New[*queueJob](adaptive.Config{Target: time.Millisecond, Interval: 20 * time.Millisecond})
	case "finisher":
		q = &queueTurnstile{Queue: fifo.New[*queueJob]()}
	}
	if l.Capacity > 0 {
		q = bounded.New(q, l.Capacity)
	}
	return q
}

// A modelScope is a set of jobs with limits in common: one queue, or one key of one.
type modelScope struct {
	queueLimits
	modelRate
	budget          int64
	stored, running []*queueJob
}

func (s *modelScope) wanted() []*queueJob {
	return slices.DeleteFunc(slices.Clone(s.stored), func(j *queueJob) bool { return j.cancelled })
}

// admits reports whether the scope's own limits let j start.
func (s *modelScope) admits(j *queueJob) bool {
	sum := max(0, float64(j.Cost))
	for _, other := range s.running {
		sum += max(0, float64(other.Cost))
	}
	fits := s.budget == 0 || len(s.running) == 0 || sum <= float64(s.budget)
	return fits && queueBelow(len(s.running), s.Running) && s.has(1, s.queueLimits)
}

// modelComposition knows the limits of a composition, and nothing of its order.
type modelComposition struct {
	root   queueLayer
	scopes map[string]*modelScope
	known  map[*queueJob][]*modelScope
}

// of returns the scopes of j, outermost first.
func (m *modelComposition) of(j *queueJob) []*modelScope {
	if m.known[j] != nil {
		return m.known[j]
	}
	add := func(name string, s modelScope) {
		if m.scopes[name] == nil {
			m.scopes[name] = &s
		}
		m.known[j] = append(m.known[j], m.scopes[name])
	}
	for l, depth, name := m.root, 0, ""; ; depth++ {
		whole, i := modelScope{queueLimits: queueLimits{Queued: l.Capacity}, budget: l.Budget}, j.Path[depth]
		own := modelScope{queueLimits: l.Limits[i]}
		switch l.Kind {
		case "finisher":
			whole.Running = 1
		case "serial":
			own.Running = 1
		case "weighted":
			i = 0
		}
		add(name, whole)
		add(fmt.Sprint(name, "#", i), own)
		if l.Inner == nil {
			return m.known[j]
		}
		l, name = l.Inner[i], fmt.Sprint(name, "/", i)
	}
}

// held reports whether a limit in the scopes of j, from the index from on, explains why
// j waits. A budget also holds j behind any job that is free to be next and does not fit.
func (m *modelComposition) held(j *queueJob, from int) bool {
	for i, s := range m.of(j)[from:] {
		heavy := func(other *queueJob) bool { return !s.admits(other) && m.mayBeNext(other, from+i+1) }
		if !s.admits(j) || s.budget > 0 && slices.ContainsFunc(s.wanted(), heavy) {
			return true
		}
	}
	return false
}

func (m *modelComposition) mayBeNext(j *queueJob, from int) bool {
	return !slices.ContainsFunc(m.of(j)[from:], func(s *modelScope) bool { return !s.admits(j) })
}

func (m *modelComposition) unstore(t *rapid.T, j *queueJob) {
	for _, s := range m.of(j) {
		i := slices.Index(s.stored, j)
		require.NotEqual(t, -1, i, "%v is not stored", j)
		s.stored = slices.Delete(s.stored, i, i+1)
	}
}

func (m *modelComposition) run(t *rapid.T, j *queueJob) {
	for i, s := range m.of(j) {
		require.True(t, s.admits(j), "%v exceeds the limits of scope %d", j, i)
		s.take(s.queueLimits)
		s.running = append(s.running, j)
	}
}

func TestQueueCompositionsKeepEveryLimitAndHoldNothingElse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { rapid.SyncTest(t, queueCheckComposition) })
}

func queueCheckComposition(t *rapid.T) {
	m := &modelComposition{queueDrawLayer(t, 0), map[string]*modelScope{}, map[*queueJob][]*modelScope{}}
	q := m.root.build(0).(interface {
		queueScheduler[*queueJob]
		queue.Evicter[*queueJob]
		queue.Shedder[*queueJob]
	})
	all := m.of(new(queueJob))[0]
	q.Attach(func(j *queueJob) bool {
		if j.cancelled {
			m.unstore(t, j)
		}
		return j.cancelled
	})
	costs := rapid.OneOf(rapid.Int64Range(-1, 8), rapid.SampledFrom([]int64{3, 5, math.MaxInt64, math.MinInt64}))
	draw := func(t *rapid.T) *queueJob {
		j := &queueJob{Cost: costs.Draw(t, "cost")}
		copy(j.Path[:], rapid.SliceOfN(rapid.IntRange(0, 2), len(j.Path), len(j.Path)).Draw(t, "path"))
		return j
	}
	store := func(j *queueJob) {
		for _, s := range m.of(j) {
			s.stored = append(s.stored, j)
		}
	}
	push := func(t *rapid.T) {
		j := draw(t)
		room := !slices.ContainsFunc(m.of(j), func(s *modelScope) bool { return !queueBelow(len(s.wanted()), s.Queued) })
		require.Equal(t, room, q.Push(j), "Push(%v)", j)
		if room {
			store(j)
		}
	}
	var due time.Time
	pop := func(t *rapid.T) bool {
		j, ok := q.Pop()
		if ok {
			require.False(t, j.cancelled)
			m.unstore(t, j)
			m.run(t, j)
			return true
		}
		for _, j := range all.wanted() {
			require.True(t, m.held(j, 0), "%v is held back for nothing", j)
		}
		due = q.Due()
		return false
	}
	end := func(j *queueJob, requeue bool) {
		for _, s := range m.of(j) {
			s.running = slices.DeleteFunc(s.running, func(other *queueJob) bool { return other == j })
		}
		if requeue && q.Terms(j).Ordered {
			store(j)
			q.Requeue(j)
		} else {
			q.Finish(j)
		}
	}
	lose := func(j *queueJob, ok bool) {
		if ok {
			m.unstore(t, j)
		}
	}
	often := (&queuePair{burst: 12}).repeated
	t.Repeat(map[string]func(*rapid.T){
		"":     func(t *rapid.T) { require.Equal(t, len(all.stored), q.Len(), "Len") },
		"push": often(push), "push again": often(push),
		"pop": often(func(t *rapid.T) { pop(t) }),
		"pop all, and wait almost until due": func(t *rapid.T) {
			for pop(t) {
			}
			if due.IsZero() {
				due = time.Now().Add(time.Second)
			}
			time.Sleep(time.Until(due) - 1)
			require.False(t, pop(t), "Due was late")
			time.Sleep(time.Nanosecond)
		},
		"start": often(func(t *rapid.T) {
			if j := draw(t); q.Start(j) {
				m.run(t, j)
			}
		}),
		"end": often(func(t *rapid.T) {
			if len(all.running) > 0 {
				end(rapid.SampledFrom(all.running).Draw(t, "job"), rapid.Bool().Draw(t, "requeue"))
			}
		}),
		"cancel": often(func(t *rapid.T) {
			if n := len(all.stored); n > 0 {
				all.stored[rapid.IntRange(0, n-1).Draw(t, "which")].cancelled = true
			}
		}),
		"lose some": func(t *rapid.T) {
			lose(q.Evict(draw(t)))
			lose(q.EvictOwn(draw(t)))
			lose(q.Shed())
			cost := costs.Draw(t, "cost to remove")
			q.RemoveFunc(func(j *queueJob) bool {
				lose(j, j.Cost == cost)
				return j.Cost == cost
			})
		},
		"sleep": func(t *rapid.T) { time.Sleep(time.Duration(rapid.IntRange(1, 80).Draw(t, "ms")) * time.Millisecond) },
	})
	for len(all.wanted()) > 0 {
		for len(all.running) > 0 {
			end(all.running[0], false)
		}
		if !pop(t) {
			require.True(t, due.After(time.Now()), "jobs are lost")
			time.Sleep(time.Until(due))
		}
	}
}
