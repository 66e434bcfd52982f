package poolprom

import (
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/internal/telemetry"
	"github.com/sluice/sluice/pool"
)

// classic histograms have fixed buckets. Two of client_golang's would cost each task
// eight atomic writes to memory that all processors share. These cost one lock,
// which a processor usually has to itself, and a scrape adds the shards up.
type classic struct {
	name      string
	created   time.Time
	wait, run []float64 // upper bounds
	shards    []shard
	nearby    sync.Pool // of pointers into shards, for its habit of keeping one for each processor
}

// cacheLine is the size of padding that keeps two processors' writes apart.
const cacheLine = 64

type shard struct {
	mu        sync.Mutex
	wait, run tally
	_         [cacheLine]byte
}

// A tally is one shard's part of a histogram.
type tally struct {
	sum    float64
	counts []uint64 // one for each bound, and one for all above
}

func newClassic(name string, wait, run []float64) *classic {
	h := &classic{name: name, created: time.Now(), wait: wait, run: run, shards: make([]shard, runtime.GOMAXPROCS(0))}
	for i := range h.shards {
		h.shards[i].wait, h.shards[i].run = newTally(wait), newTally(run)
	}
	var turn atomic.Uint32
	h.nearby.New = func() any { return &h.shards[turn.Add(1)%uint32(len(h.shards))] }
	return h
}

func newTally(bounds []float64) tally {
	n := len(bounds) + 1
	return tally{counts: make([]uint64, n, n+cacheLine/8)}
}

func (h *classic) Observe(r pool.Report) {
	s := h.nearby.Get().(*shard)
	s.mu.Lock()
	s.wait.observe(h.wait, r.Waited)
	if r.Started {
		s.run.observe(h.run, r.Ran)
	}
	s.mu.Unlock()
	h.nearby.Put(s)
}

func (t *tally) observe(bounds []float64, d time.Duration) {
	// The search is linear because the tasks that feel its cost are in the first buckets.
	seconds, i := float64(d)/float64(time.Second), 0
	for i < len(bounds) && seconds > bounds[i] {
		i++
	}
	t.counts[i]++
	t.sum += seconds
}

func (t *tally) add(other tally) {
	t.sum += other.sum
	for i, n := range other.counts {
		t.counts[i] += n
	}
}

func (h *classic) collect(out chan<- prometheus.Metric) {
	wait, run := newTally(h.wait), newTally(h.run)
	for i := range h.shards {
		s := &h.shards[i]
		s.mu.Lock()
		wait.add(s.wait)
		run.add(s.run)
		s.mu.Unlock()
	}
	out <- h.metric(telemetry.Wait, h.wait, wait)
	out <- h.metric(telemetry.Run, h.run, run)
}

func (h *classic) metric(m *telemetry.Metric, bounds []float64, t tally) prometheus.Metric {
	var count uint64
	buckets := make(map[float64]uint64, len(bounds))
	for i, n := range t.counts {
		count += n
		if i < len(bounds) && !math.IsInf(bounds[i], 1) { // the format implies +Inf
			buckets[bounds[i]] = count
		}
	}
	return prometheus.MustNewConstHistogramWithCreatedTimestamp(descs[m], count, t.sum, buckets, h.created, h.name)
}
