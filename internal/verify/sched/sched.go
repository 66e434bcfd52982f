// Package sched runs concurrent code under every schedule, up to a number of
// preemptions.
//
// Under the build tag interleave, package spin takes its lock and its pause from here.
// Each is then a scheduling point, where the goroutine stops until the explorer picks it.
// This package's tests explore the pool in that way:
//
//	go test -tags interleave ./internal/verify/sched
package sched

import (
	"bytes"
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

const (
	maxSteps = 10_000 // ends a run that spins
	maxTries = 20     // to repeat the start of an earlier run

	untilRest time.Duration = -1 // the delay of a thread that goes after all others
)

// A thread is a goroutine that has reached a scheduling point.
type thread struct {
	id      int // the goroutine's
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
	root    int // the goroutine that sets up, and then picks the others
	mutexes int
	finally func()
	order   []int // the threads as they were picked, numbered from root

	mu      sync.Mutex
	threads []*thread // oldest first
	pending int       // goroutines from Go that have not returned
}

// current is the run in progress. There is one at a time.
var current *run

func goroutineID() int {
	var header [32]byte
	id, _ := strconv.Atoi(string(bytes.Fields(header[:runtime.Stack(header[:], false)])[1]))
	return id
}

// point stops the calling goroutine until enabled holds and it is picked.
func point(enabled func() bool, delay time.Duration) {
	r, id := current, goroutineID()
	if id == r.root {
		return
	}
	r.mu.Lock()
	i, found := slices.BinarySearchFunc(r.threads, id, func(t *thread, id int) int { return cmp.Compare(t.id, id) })
	if !found {
		r.threads = slices.Insert(r.threads, i, &thread{id: id, resume: make(chan struct{})})
	}
	t := r.threads[i]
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
}

// Finally sets a function to run once every goroutine from Go has returned and no other can
// go on. From then on only one schedule is tried.
func Finally(f func()) { current.finally = f }

// Rest waits until no other goroutine can go on.
func Rest() { point(nil, untilRest) }

func (r *run) add(n int) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending += n
	return r.pending
}

// Explore runs a scenario once for each schedule with at most the given number of
// preemptions. The scenario only sets up: it passes scheduling points without stopping, so it
// must not block, and it starts its goroutines with Go. Explore panics if a schedule hangs, and
// stops at the first that fails t.
//
// It returns how many schedules it ran, and how many it could not follow to their last choice.
// That happens when a select has two cases ready, since the runtime then picks at random.
func Explore(t *testing.T, preemptions int, scenario func(*testing.T)) (schedules, missed int) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // goroutines are then numbered in order
	var schedule []choice
	for more := true; more; schedule, more = successor(schedule, preemptions) {
		followed := false
		for try := 0; try < maxTries && !followed; try++ {
			synctest.Test(t, func(t *testing.T) {
				r := &run{root: goroutineID()}
				current = r
				scenario(t)
				if whole := r.follow(schedule); len(whole) >= len(schedule) && slices.Equal(whole[:len(schedule)], schedule) {
					schedule, followed = whole, true
				}
				if r.finally != nil {
					Go(r.finally)
					r.follow(nil)
				}
				if t.Failed() {
					t.Log("the threads ran in the order", r.order)
				}
			})
		}
		if followed {
			schedules++
		} else {
			missed++
		}
	}
	return schedules, missed
}

// follow makes the choices of prefix as far as it can, and after those never preempts.
// It returns the whole schedule.
func (r *run) follow(prefix []choice) (schedule []choice) {
	var last *thread
	for {
		synctest.Wait()
		options := r.options(last)
		if len(options) == 0 && r.add(0) == 0 {
			return schedule
		}
		if len(options) == 0 || len(schedule) == maxSteps {
			panic(fmt.Sprint("sched: hang after the threads ran in the order ", r.order))
		}
		c := choice{options: len(options), preemptive: options[0] == last}
		if step := len(schedule); step < len(prefix) {
			c.taken = min(prefix[step].taken, c.options-1)
		}
		last = options[c.taken]
		schedule, r.order = append(schedule, c), append(r.order, last.id-r.root)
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
	var resting []*thread
	for _, t := range r.threads {
		switch {
		case !t.stopped || t.enabled != nil && !t.enabled():
		case t.delay == untilRest:
			resting = append(resting, t)
		case t == last:
			options = slices.Insert(options, 0, t)
		default:
			options = append(options, t)
		}
	}
	if len(options) == 0 {
		return resting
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
