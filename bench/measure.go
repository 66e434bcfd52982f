package main

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A section is one table.
type section struct {
	name      string
	about     string
	unit      string // of the main figure
	mean      target // for the geometric means over the workloads, if it has any
	charted   bool
	workloads []workload
}

// A workload is one job, done in turn by each contender.
type workload struct {
	name       string
	tasks      int
	procs      int // GOMAXPROCS, if not 0
	target     target
	contenders []contender
}

// A target says how many times better than its peers Sluice should be.
type target struct {
	library, channel float64
	cpu              bool    // the library target holds for CPU time too
	most             float64 // an upper limit on the figure itself
}

type role int

const (
	roleSluice role = iota
	roleLibrary
	roleChannel
)

type contender struct {
	name string
	role role

	// run makes a pool and gives it t.tasks tasks, each of which calls t.tick. It
	// returns a function that tears the pool down, which is not timed.
	run func(t *trial) (stop func())
}

// A trial is one run of one contender.
type trial struct {
	tasks  int
	figure float64 // stands in for the wall time, if run sets it
	done   chan struct{}
	_      [128]byte
	left   atomic.Int64
	_      [128]byte
}

// tick is the whole of an empty task, for every contender alike. It counts the
// task, and the last one stops the clock.
func (t *trial) tick() {
	if t.left.Add(-1) == 0 {
		close(t.done)
	}
}

// share splits the trial's tasks among goroutines, and waits for those.
func (t *trial) share(goroutines int, each func(tasks int)) {
	if goroutines == 1 {
		each(t.tasks)
		return
	}
	var wg sync.WaitGroup
	for i := range goroutines {
		wg.Go(func() { each((t.tasks + i) / goroutines) })
	}
	wg.Wait()
}

// A sample is what one trial cost for each task.
type sample struct{ figure, cpu, allocs float64 }

func runTrial(c contender, tasks int) sample {
	t := &trial{tasks: tasks, figure: -1, done: make(chan struct{})}
	t.left.Store(int64(tasks))
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)

	cpu, start := cpuTime(), time.Now()
	stop := c.run(t)
	select {
	case <-t.done:
	case <-time.After(time.Minute):
	}
	wall, cpu := time.Since(start), cpuTime()-cpu

	runtime.ReadMemStats(&after)
	stop()
	if left := t.left.Load(); left != 0 {
		panic(fmt.Sprintf("bench: %s ran %d of %d tasks", c.name, int64(tasks)-left, tasks))
	}
	n := float64(tasks)
	if t.figure < 0 {
		t.figure = float64(wall) / n
	}
	return sample{t.figure, float64(cpu) / n, float64(after.Mallocs-before.Mallocs) / n}
}

// A score is a contender's medians on one workload.
type score struct {
	contender
	sample
	spread float64 // half the figure's interquartile range, relative to its median
}

type result struct {
	workload
	scores []score
}

// measure interleaves the contenders, and starts each round with a different one,
// so that a change in the machine's mood falls on all alike.
func measure(w workload, s settings) result {
	if w.procs != 0 {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(w.procs))
	}
	contenders := slices.DeleteFunc(slices.Clone(w.contenders), func(c contender) bool { return !s.only.MatchString(c.name) })
	samples := make([][]sample, len(contenders))
	for round := range s.rounds {
		for i := range contenders {
			i = (i + round) % len(contenders)
			samples[i] = append(samples[i], runTrial(contenders[i], max(1, int(float64(w.tasks)*s.scale))))
		}
	}
	r := result{workload: w}
	for i, c := range contenders {
		figures := column(samples[i], func(s sample) float64 { return s.figure })
		median := sample{
			figure: quantile(figures, 0.5),
			cpu:    quantile(column(samples[i], func(s sample) float64 { return s.cpu }), 0.5),
			allocs: quantile(column(samples[i], func(s sample) float64 { return s.allocs }), 0.5),
		}
		r.scores = append(r.scores, score{c, median, (quantile(figures, 0.75) - quantile(figures, 0.25)) / 2 / median.figure})
	}
	return r
}

func column(samples []sample, field func(sample) float64) (values []float64) {
	for _, s := range samples {
		values = append(values, field(s))
	}
	return values
}

// quantile sorts values, and returns the one nearest to the fraction q.
func quantile(values []float64, q float64) float64 {
	slices.Sort(values)
	return values[int(q*float64(len(values)-1)+0.5)]
}
