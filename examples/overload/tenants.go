package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue/fair"
)

const (
	quietRate = 200                    // requests a second
	hangTime  = 500 * time.Millisecond // after which a call that hangs times out
	perTenant = 6                      // of the workers, under Limits
)

var tenantStrategies = []strategy{
	strategies[0],
	{"fair", policy.Reject, func() taskQueue { return fair.New(pool.Task.Key, fair.Config{}) }},
	{fmt.Sprintf("fair with Limits{Running: %d}", perTenant), policy.Reject, func() taskQueue {
		return fair.New(pool.Task.Key, fair.Config{Limits: func(string) fair.Limits { return fair.Limits{Running: perTenant} }})
	}},
}

// A neighbour is a tenant that misbehaves for a while.
type neighbour struct {
	name     string
	rate     float64 // requests a second
	taskTime time.Duration
}

var neighbours = []neighbour{
	{"floods", 2 * workers / taskTime.Seconds(), taskTime},
	{"hangs", quietRate, hangTime},
}

// noisyTime returns the part of a trial in which the neighbour misbehaves.
func noisyTime(length time.Duration) (from, to time.Duration) { return length / 5, length * 4 / 5 }

// A scene is one neighbour, and the quiet tenant's result on each strategy.
type scene struct {
	neighbour
	results []quietResult
}

type quietResult struct {
	ran      []served
	p50, p99 time.Duration // wait of those that were sent in the noisy time, and ran
	refused  int
}

type served struct{ at, waited time.Duration }

// between returns the waits of the requests that were sent in a span of time.
func (r quietResult) between(from, to time.Duration) (waits []time.Duration) {
	for _, s := range r.ran {
		if from <= s.at && s.at < to {
			waits = append(waits, s.waited)
		}
	}
	return waits
}

// besideNeighbours runs a scene for each neighbour, and prints the table.
func besideNeighbours(out io.Writer, seed uint64, length time.Duration) (scenes []scene, err error) {
	from, to := noisyTime(length)
	table := fmt.Appendf(nil, "%d workers, room for %d. The quiet tenant sends %d tasks of %v a second.\n", workers, room, quietRate, taskTime)
	for _, n := range neighbours {
		load := slices.Concat(sentBy("quiet", 0, newLoad(seed, quietRate, length)), sentBy("noisy", from, newLoad(seed+1, n.rate, to-from)))
		slices.SortFunc(load, func(a, b request) int { return cmp.Compare(a.at, b.at) })
		results, err := atOnce(tenantStrategies, func(s strategy) (quietResult, error) { return s.tryBeside(n, load, length) })
		if err != nil {
			return nil, err
		}
		scenes = append(scenes, scene{n, results})

		table = fmt.Appendf(table, "\n%-30s p50 wait ms  p99 wait ms  refused\n", "while another "+n.name)
		for i, r := range results {
			table = fmt.Appendf(table, "%-30s %11.1f  %11.1f  %6.0f%%\n", tenantStrategies[i].name, milliseconds(r.p50), milliseconds(r.p99),
				100*float64(r.refused)/float64(r.refused+len(r.between(from, to))))
		}
	}
	_, err = out.Write(table)
	return scenes, err
}

// sentBy gives a load to one tenant, and starts it at a later time.
func sentBy(tenant string, start time.Duration, load []request) []request {
	for i, r := range load {
		load[i] = request{at: start + r.at, tenant: tenant}
	}
	return load
}

// tryBeside offers the load to a new pool, and lets every accepted task run.
func (s strategy) tryBeside(n neighbour, load []request, length time.Duration) (result quietResult, err error) {
	p, err := s.newPool(func(r pool.Report) {
		if r.Task.Key() == "quiet" {
			result.ran = append(result.ran, served{r.Task.Value().(request).at, r.Waited})
		}
	})
	if err != nil {
		return quietResult{}, err
	}
	from, to := noisyTime(length)
	recovery := time.Now().Add(to)
	refused := offer(p, load, func(r request) time.Duration {
		if r.tenant == "quiet" {
			return taskTime
		}
		return max(taskTime, min(n.taskTime, time.Until(recovery)))
	})
	if err := p.Close(); err != nil {
		return quietResult{}, err
	}

	for _, r := range refused {
		if r.tenant == "quiet" && r.at < to {
			result.refused++
		}
	}
	waits := result.between(from, to)
	if len(waits) == 0 {
		return quietResult{}, errors.New("the quiet tenant ran no task beside the other: make -length longer")
	}
	slices.Sort(waits)
	result.p50, result.p99 = waits[len(waits)/2], waits[len(waits)*99/100]
	return result, nil
}
