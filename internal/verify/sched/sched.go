// Package sched runs concurrent code under every schedule, up to a number of
// preemptions.
//
// The verify command compiles the pool with this package in place of its locks and
// of the lane's atomics. Each of those operations is then a scheduling point, where
// the goroutine stops until the explorer picks it.
package sched

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// maxSteps ends a run that spins.
const maxSteps = 10_000

// A thread is a goroutine that has reached a scheduling point.
type thread struct {
	id      int
	stopped bool
	enabled func() bool // nil means always
	delay   time.Duration
	resume  chan struct{}
}

// A choice is one step of a schedule.
type choice struct {
	taken, options int
	preemptive     bool // any option but the first preempts a thread that could go on
}

// A run is one execution of a scenario.
type run struct {
	mu      sync.Mutex
	threads []*thread
	byName  map[string]*thread
	pending int // goroutines from Go that have not returned
}

// current is the run in progress. There is one at a time.
var current *run

// point stops the calling goroutine until enabled holds and it is picked.
func point(enabled func() bool, delay time.Duration) {
	var header [32]byte
	name := string(bytes.Fields(header[:runtime.Stack(header[:], false)])[1])
	r := current
	r.mu.Lock()
	t := r.byName[name]
	if t == nil {
		t = &thread{id: len(r.threads), resume: make(chan struct{})}
		r.byName[name], r.threads = t, append(r.threads, t)
	}
	t.stopped, t.enabled, t.delay = true, enabled, delay
	r.mu.Unlock()
	<-t.resume
}

// Yield is a scheduling point.
func Yield() { point(nil, 0) }

// Advance is a scheduling point at which the fake clock moves on by d.
func Advance(d time.Duration) { point(nil, d) }

// Go starts one of a scenario's goroutines. The run goes on until all have returned.
func Go(f func()) {
	r := current
	r.add(1)
	go func() {
		defer r.add(-1)
		Yield()
		f()
	}()
	synctest.Wait() // so that threads are numbered alike in every run
}

func (r *run) add(n int) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending += n
	return r.pending
}

// Explore runs a scenario once for each schedule with at most the given number of
// preemptions, and returns how many there were. The scenario only sets up: it
// starts its goroutines with Go. Explore panics if a schedule hangs, and stops at
// the first that fails t.
func Explore(t *testing.T, preemptions int, scenario func(*testing.T)) (schedules int) {
	var schedule []choice
	for more := true; more; schedule, more = successor(schedule, preemptions) {
		synctest.Test(t, func(t *testing.T) {
			current = &run{byName: make(map[string]*thread)}
			scenario(t)
			schedule = current.follow(schedule)
		})
		schedules++
	}
	return schedules
}

// follow makes the choices of prefix, and after those never preempts. It returns
// the whole schedule.
func (r *run) follow(prefix []choice) (schedule []choice) {
	var (
		last  *thread
		order []int
	)
	for {
		synctest.Wait()
		options := r.options(last)
		if len(options) == 0 && r.add(0) == 0 {
			return schedule
		}
		if len(options) == 0 || len(schedule) == maxSteps {
			panic(fmt.Sprint("sched: hang after the threads ran in the order ", order))
		}
		c := choice{options: len(options), preemptive: options[0] == last}
		if step := len(schedule); step < len(prefix) {
			if prefix[step].options != c.options {
				panic("sched: the scenario is not deterministic")
			}
			c.taken = prefix[step].taken
		}
		last = options[c.taken]
		schedule, order = append(schedule, c), append(order, last.id)
		if last.delay > 0 {
			time.Sleep(last.delay)
			synctest.Wait()
		}
		last.stopped = false
		last.resume <- struct{}{}
	}
}

// options returns the threads that can go on, with last first if it is one.
func (r *run) options(last *thread) (options []*thread) {
	for _, t := range r.threads {
		switch {
		case !t.stopped || t.enabled != nil && !t.enabled():
		case t == last:
			options = slices.Insert(options, 0, t)
		default:
			options = append(options, t)
		}
	}
	return options
}

// successor returns the prefix of the next schedule in depth-first order.
func successor(schedule []choice, preemptions int) ([]choice, bool) {
	for _, c := range schedule {
		if c.preemptive && c.taken > 0 {
			preemptions--
		}
	}
	for i, c := range slices.Backward(schedule) {
		if c.preemptive && c.taken > 0 {
			preemptions++
		}
		if c.taken+1 < c.options && (!c.preemptive || preemptions > 0) {
			schedule[i].taken++
			return schedule[:i+1], true
		}
	}
	return nil, false
}
