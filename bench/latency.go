package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"time"
)

// latency offers tasks at random times, at a fraction of what the cores can do.
// The submitter spins on a core of its own, since sleeping is too coarse.
func latency(load float64) workload {
	const service = 50 * time.Microsecond
	workers := max(1, runtime.GOMAXPROCS(0)-1)
	work, gap := busy(service), float64(service)/float64(workers)/load
	return workload{
		name: fmt.Sprintf("%.0f%% load, %s", 100*load, count(workers, "worker")), tasks: int(load * 6000), target: target{channel: 1},
		contenders: contenders([]maker{byDefault.maker(), pondPool(), channelPool(channelCapacity)}, func(m maker, t *trial) func() {
			r, waits := m.open(workers, t, nil), make([]float64, t.tasks)
			random, due := rand.New(rand.NewPCG(1, 2)), time.Now()
			for i := range waits {
				for due = due.Add(time.Duration(gap * random.ExpFloat64())); time.Until(due) > 0; {
				}
				submitted := time.Now()
				r.fresh(background, func(context.Context) {
					waits[i] = float64(time.Since(submitted)) / float64(time.Microsecond)
					work()
					t.tick()
				})
			}
			<-t.done
			t.figure = quantile(waits, 0.99)
			return r.stop
		}),
	}
}

func latencySection() section {
	return section{
		name: "Time from submit to start", about: "Tasks of 50 µs arrive at random, from a submitter that keeps one core busy.",
		unit: "p99, µs", workloads: []workload{latency(0.1), latency(0.9)},
	}
}

func idleSection() section {
	const rest = 100 * time.Millisecond
	return section{
		name: "Idle", unit: "CPU µs",
		about: "The whole process's CPU time in the 100 ms after a burst on 64 workers. One spinning core would use 100,000 µs.",
		workloads: []workload{{
			name: "after a burst", tasks: 100_000, target: target{most: 1000},
			contenders: contenders([]maker{byDefault.maker(), channelPool(channelCapacity)}, func(m maker, t *trial) func() {
				r := m.open(64, t, nil)
				r.repeat(t.tasks)
				<-t.done
				time.Sleep(10 * time.Millisecond) // the kernel books other threads' time late
				before := cpuTime()
				time.Sleep(rest)
				t.figure = float64(cpuTime()-before) / float64(time.Microsecond)
				return r.stop
			}),
		}},
	}
}
