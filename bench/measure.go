package main

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A section is one table, and the targets that its rows are held to.
type section struct {
	name, about string
	targets     []target
	workloads   []workload
}

// A workload is one case, done in turn by each contender.
type workload struct {
	name       string
	shape      shape
	tasks      int
	size       time.Duration // how long a task computes
	maxRounds  int           // if not 0
	contenders []contender
}

// A shape is how many goroutines stand on each side of the pool.
type shape struct{ submitters, workers int }

func (s shape) String() string { return fmt.Sprintf("%d×%d", s.submitters, s.workers) }

// A team is a set of contenders of which only the best is compared with Sluice.
type team string

const (
	sluice    team = "sluice"
	libraries team = "library"
	channels  team = "channel"
	baseline  team = "baseline" // what a target names beside those, such as a semaphore
)

type contender struct {
	name string
	team team
	run  func(*trial) // makes a pool, has it call t.work t.tasks times, and waits for that
	busy bool         // another process keeps a core busy meanwhile
}

// A trial is one run of one contender.
type trial struct {
	shape
	ctx   context.Context // can be cancelled, as a server's can
	tasks int
	work  func()

	// A contender may set these.
	fewest, most int           // calls of work, if not one for each task
	result       time.Duration // stands in for the time of a task
	bytes        float64       // held for each queued task

	excluded sample
}

// share splits the tasks among the submitters, and waits for those.
func (t *trial) share(each func(from, to int)) {
	if t.submitters == 1 {
		each(0, t.tasks)
		return
	}
	var ready, done sync.WaitGroup
	start := make(chan struct{})
	part := func(i int) int { return int(int64(t.tasks) * int64(i) / int64(t.submitters)) }
	t.untimed(func() {
		ready.Add(t.submitters)
		for i := range t.submitters {
			done.Go(func() { ready.Done(); <-start; each(part(i), part(i+1)) })
		}
		ready.Wait()
	})
	close(start)
	done.Wait()
}

// untimed leaves what fn costs out of the trial's figures.
func (t *trial) untimed(fn func()) {
	for m, spent := range cost(fn) {
		t.excluded[m] += spent
	}
}

type metric int

const (
	wall metric = iota // in ns
	cpu                // in ns, of the whole process
	allocs
	bytes
	metrics
)

type sample [metrics]float64

func cost(fn func()) sample {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	used, start := cpuTime(), time.Now()
	fn()
	s := sample{wall: float64(time.Since(start)), cpu: float64(cpuTime() - used)}
	runtime.ReadMemStats(&after)
	s[allocs] = float64(after.Mallocs - before.Mallocs)
	return s
}

// try runs c once, and returns what each task cost.
func try(c contender, t *trial) sample {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	t.ctx, t.fewest, t.most = ctx, t.tasks, t.tasks
	s := cost(func() { c.run(t) })
	for m := range s {
		s[m] = max(0, s[m]-t.excluded[m]) / float64(t.tasks)
	}
	if t.result != 0 {
		s[wall] = float64(t.result)
	}
	s[bytes] = t.bytes
	return s
}

// verify checks that c runs all its tasks before it returns. The timed runs count
// nothing, since a shared counter favours a pool that uses only one worker.
func verify(c contender, s shape, tasks int) {
	var calls atomic.Int64
	t := &trial{shape: s, tasks: tasks, work: func() { calls.Add(1) }}
	try(c, t)
	if n := int(calls.Load()); n < t.fewest || n > t.most {
		panic(fmt.Sprintf("bench: %s ran %d of %d tasks", c.name, n, t.most))
	}
}

// A score is a contender's samples in one workload.
type score struct {
	contender
	samples []sample
}

func (s *score) quantile(m metric, q float64) float64 {
	var values []float64
	for _, sample := range s.samples {
		values = append(values, sample[m])
	}
	return quantile(values, q)
}

func (s *score) median(m metric) float64 { return s.quantile(m, 0.5) }

// spread returns half the interquartile range, relative to the median.
func (s *score) spread(m metric) float64 {
	return (s.quantile(m, 0.75) - s.quantile(m, 0.25)) / 2 / s.median(m)
}

// quantile sorts values, and interpolates at the fraction q of them.
func quantile(values []float64, q float64) float64 {
	slices.Sort(values)
	whole, part := math.Modf(q * float64(len(values)-1))
	i := int(whole)
	return values[i] + part*(values[min(i+1, len(values)-1)]-values[i])
}

// best returns the team's fastest score, or nil if it has none.
func best(scores []*score, of team) (found *score) {
	for _, s := range scores {
		if s.team == of && (found == nil || s.median(wall) < found.median(wall)) {
			found = s
		}
	}
	return found
}

// A row is one of Sluice's scores, beside all the scores of its workload.
type row struct {
	*score
	workload string
	field    []*score
}

func (r row) String() string { return r.name + ", " + r.workload }

// measure interleaves the contenders, and starts each round with a different one,
// so that a change in the machine's speed falls on all alike.
func measure(w workload, s settings) (rows []row) {
	var field []*score
	for _, c := range w.contenders {
		r := row{score: &score{contender: c}, workload: w.name}
		switch {
		case c.team == sluice && s.only.MatchString(r.String()):
			rows, field = append(rows, r), append(field, r.score)
		case c.team != sluice && !s.sluice:
			field = append(field, r.score)
		}
	}
	if rows == nil {
		return nil
	}
	tasks, work := max(1, int(float64(w.tasks)*s.scale)), computeFor(w.size)
	for _, c := range field {
		verify(c.contender, w.shape, 1+tasks/20)
	}
	for round := range s.rounds {
		if round == w.maxRounds && round > 0 {
			break
		}
		if round == 2 {
			field = withoutStragglers(field)
		}
		for i := range field {
			c, stopHog := field[(i+round)%len(field)], func() {}
			runtime.GC()
			if c.busy || s.busy {
				stopHog = startHog()
			}
			c.samples = append(c.samples, try(c.contender, &trial{shape: w.shape, tasks: tasks, work: work}))
			stopHog()
		}
	}
	for i := range rows {
		rows[i].field = field
	}
	return rows
}

// withoutStragglers leaves out each rival whose fastest run took 1.5 times the
// median of its team's best. Such rivals would take most of the benchmark's time.
func withoutStragglers(field []*score) []*score {
	return slices.DeleteFunc(slices.Clone(field), func(s *score) bool {
		return s.team != sluice && s.quantile(wall, 0) > 1.5*best(field, s.team).median(wall)
	})
}
