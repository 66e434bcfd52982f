package main

import (
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"time"
)

// computeFor returns a function that computes for about d.
func computeFor(d time.Duration) func() {
	if d == 0 {
		return func() {}
	}
	steps := int(float64(d) * stepsPerNanosecond())
	return func() { compute(steps) }
}

func compute(steps int) {
	x := uint64(steps) | 1
	for range steps {
		x = x*x + 2
	}
	if x == 0 { // keeps the compiler from dropping the loop
		panic("bench: an odd number is even")
	}
}

var stepsPerNanosecond = sync.OnceValue(func() (best float64) {
	const steps = 1_000_000
	for range 10 {
		start := time.Now()
		compute(steps)
		best = max(best, steps/float64(time.Since(start)+1))
	}
	return best
})

// liveBytes returns the size of the reachable heap and the goroutines' stacks.
func liveBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc + stats.StackInuse)
}

const hogVariable = "SLUICE_BENCH_HOG"

// startHog starts a copy of this program that keeps one core busy until stop.
func startHog() (stop func()) {
	self, err := os.Executable()
	check(err)
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), hogVariable+"=1")
	in, err := cmd.StdinPipe()
	check(err)
	out, err := cmd.StdoutPipe()
	check(err)
	check(cmd.Start())
	_, err = out.Read(make([]byte, 1)) // it is running
	check(err)
	return func() { check(in.Close()); check(cmd.Wait()) }
}

// hogIfAsked does not return in the copy that startHog starts. The copy ends with
// its standard input, so it cannot outlive the benchmark.
func hogIfAsked() {
	if os.Getenv(hogVariable) == "" {
		return
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	_, err := os.Stdout.WriteString("\n")
	check(err)
	for {
		compute(1_000_000)
	}
}
