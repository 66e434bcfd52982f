// Package telemetry is what poolprom, poolotel and poolhttp have in common: which
// metrics a pool has, and the names of a drop's reason and of a task's function.
package telemetry

import (
	"time"

	"github.com/sluice/sluice/pool"
)

// PoolLabel is the label that holds the pool's name, on every series.
const PoolLabel = "pool"

// A Kind tells what a metric measures. Each exporter derives the metric's type, its
// unit and the end of its name from that.
type Kind int

// The kinds of metric.
const (
	Level   Kind = iota // a number of things now
	Total               // a count since the pool was made
	Seconds             // a length of time
)

// A Metric describes the series of one name.
type Metric struct {
	Name, Help string
	Kind       Kind
	Label      string // what tells one pool's series apart; "" if it has only one
}

// The histograms, which take each accepted task when it ends.
var (
	Wait = &Metric{"wait", "Time from a task's submission to its first start or its drop.", Seconds, ""}
	Run  = &Metric{"run", "Time that a task ran, over all its attempts.", Seconds, ""}
)

// Buckets returns the histograms' default upper bounds in seconds.
func Buckets() []float64 {
	return []float64{.0001, .0005, .001, .005, .01, .05, .1, .5, 1, 5, 10, 60}
}

var (
	maxWorkers = &Metric{"max_workers", "Limit on the tasks that execute at once.", Level, ""}
	workers    = &Metric{"workers", "Workers, busy or idle.", Level, ""}
	running    = &Metric{"running_tasks", "Tasks that have started and not ended.", Level, ""}
	queued     = &Metric{"queued_tasks", "Accepted tasks that wait to start.", Level, ""}
	delayed    = &Metric{"delayed_tasks", "Queued tasks that wait for their start time or for a retry.", Level, ""}
	blocked    = &Metric{"blocked_submitters", "Submitters that wait for room.", Level, ""}
	oldest     = &Metric{"oldest_running_task", "Age of the task that has been running longest.", Seconds, ""}
	accepted   = &Metric{"accepted_tasks", "Tasks taken in.", Total, ""}
	retries    = &Metric{"retries", "Failed attempts after which the task was to run again.", Total, ""}
	outcomes   = &Metric{"tasks", "Tasks that succeeded, failed, were dropped or were rejected.", Total, "outcome"}
	dropped    = &Metric{"dropped_tasks", "Accepted tasks that never ran.", Total, "reason"}
)

// Sampled lists the metrics that [Source.Sample] reads.
var Sampled = []*Metric{maxWorkers, workers, running, queued, delayed, blocked, oldest, accepted, retries, outcomes, dropped}

// A Sample is the present value of one series.
type Sample struct {
	Metric *Metric
	Label  string // the value of Metric.Label
	Value  float64
}

// Sample returns the pool's gauges and counters. All but the reasons for drops,
// which a hook counts, come from one snapshot.
func (s *Source[T]) Sample() []Sample {
	snapshot := s.pool.Snapshot()
	var age time.Duration
	if len(snapshot.Started) > 0 {
		age = snapshot.Started[0].For
	}
	samples := append(samplesOf(snapshot.Stats), Sample{oldest, "", age.Seconds()})
	for reason := range s.drops {
		samples = append(samples, Sample{dropped, Reason(reason).String(), float64(s.drops[reason].Load())})
	}
	return samples
}

func samplesOf(s pool.Stats) []Sample {
	return []Sample{
		{maxWorkers, "", float64(s.MaxWorkers)},
		{workers, "", float64(s.Workers)},
		{running, "", float64(s.Running)},
		{queued, "", float64(s.Queued)},
		{delayed, "", float64(s.Delayed)},
		{blocked, "", float64(s.Blocked)},
		{accepted, "", float64(s.Accepted)},
		{retries, "", float64(s.Retried)},
		{outcomes, "succeeded", float64(s.Succeeded)},
		{outcomes, "failed", float64(s.Failed)},
		{outcomes, "dropped", float64(s.Dropped)},
		{outcomes, "rejected", float64(s.Rejected)},
	}
}
