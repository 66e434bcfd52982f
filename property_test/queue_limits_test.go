package property_test

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/queue/fair"
	"github.com/sluice/sluice/queue/fifo"
)

// queueLimits are a key's limits, with its rate as the time that one token takes.
type queueLimits struct {
	Running, Queued, Burst int
	Every                  time.Duration
}

var queueSomeLimits = rapid.Custom(func(t *rapid.T) queueLimits {
	small := rapid.IntRange(-1, 4)
	return queueLimits{
		small.Draw(t, "running"), small.Draw(t, "queued"), small.Draw(t, "burst"),
		rapid.SampledFrom([]time.Duration{0, 0, 3 * time.Millisecond, 70 * time.Millisecond}).Draw(t, "every"),
	}
})

func (l queueLimits) fair() fair.Limits {
	return fair.Limits{Running: l.Running, Queued: l.Queued, Rate: rate.Every(l.Every), Burst: l.Burst}
}

func queueBelow(n, limit int) bool { return limit <= 0 || n < limit }

// A modelRate is the time at which all the tokens that were taken are back.
type modelRate struct{ recovered time.Time }

func (r *modelRate) has(n int, l queueLimits) bool {
	spare := time.Duration(max(1, l.Burst)-n) * l.Every
	return l.Every == 0 || max(0, time.Until(r.recovered)) <= spare
}

func (r *modelRate) take(l queueLimits) {
	r.recovered = time.Now().Add(max(0, time.Until(r.recovered)) + l.Every)
}

// modelKey is one key of modelShares.
type modelKey struct {
	queueLimits
	modelRate
	weight, running, used int
	items                 []queueItem
}

// modelShares is the model of a fair queue that has been attached.
type modelShares struct {
	serial bool
	keys   map[string]*modelKey
	line   []*modelKey
}

func (m *modelShares) leave(k *modelKey) {
	m.line = slices.DeleteFunc(m.line, func(other *modelKey) bool { return other == k })
}

// settle gives k a place in line if it needs one, and takes it away if not.
func (m *modelShares) settle(k *modelKey) {
	switch {
	case m.serial && k.running > 0:
		m.leave(k)
	case len(k.items) == 0:
		m.leave(k)
		k.used = 0
	case slices.Contains(m.line, k):
	case k.used > 0:
		m.line = slices.Insert(m.line, 0, k)
	default:
		m.line = append(m.line, k)
	}
}

func (k *modelKey) mayRun() bool { return queueBelow(k.running, k.Running) && k.has(1, k.queueLimits) }

func (m *modelShares) run(k *modelKey, turn bool) {
	k.running++
	k.take(k.queueLimits)
	if turn {
		if k.used++; k.used >= k.weight {
			k.used = 0
			m.leave(k)
		}
	}
	m.settle(k)
}

func (m *modelShares) pop() (queueItem, bool) {
	ready := slices.DeleteFunc(slices.Clone(m.line), func(k *modelKey) bool { return len(k.items) == 0 || !k.mayRun() })
	if len(ready) == 0 {
		return queueItem{}, false
	}
	k := slices.MinFunc(ready, func(a, b *modelKey) int { return cmp.Compare(a.running*b.weight, b.running*a.weight) })
	item := k.items[0]
	k.items = k.items[1:]
	m.run(k, true)
	return item, true
}

func (m *modelShares) start(k *modelKey) bool {
	ok := k.mayRun() && k.has(len(k.items)+1, k.queueLimits) && (!m.serial || len(k.items) == 0)
	if ok {
		m.run(k, m.serial)
	}
	return ok
}

type queueScheduler[T any] interface {
	queue.Queue[T]
	queue.Scheduler[T]
	queue.Keyer[T]
}

func TestQueueSharesAndLimitsMatchTheirModel(t *testing.T) {
	for _, kind := range []string{"New", "NewSerial", "Over"} {
		t.Run(kind, rapid.MakeCheck(func(t *rapid.T) {
			rapid.SyncTest(t, func(t *rapid.T) { queueCheckShares(t, kind) })
		}))
	}
}

func queueCheckShares(t *rapid.T, kind string) {
	weights, limits := queueWeights.Draw(t, "weights"), rapid.MapOf(queueKeys, queueSomeLimits).Draw(t, "limits")
	config := queueWeighted(weights)
	config.Limits = func(key string) fair.Limits { return limits[key].fair() }
	m := &modelShares{serial: kind == "NewSerial", keys: map[string]*modelKey{}}
	var q queueScheduler[queueItem]
	switch kind {
	case "New":
		q = fair.New(queueKey, config)
	case "NewSerial":
		q = fair.NewSerial(queueKey, config)
	case "Over":
		q = fair.Over(queueKey, config, func(string) queue.Queue[queueItem] { return fifo.New[queueItem]() })
	}

	// The queue chooses when to discard a cancelled item, and the model follows it.
	cancelled := map[queueItem]bool{}
	q.Attach(func(item queueItem) bool {
		k := m.keys[item.Key]
		k.items = slices.DeleteFunc(k.items, func(other queueItem) bool { return other == item && cancelled[item] })
		return cancelled[item]
	})
	var running []queueItem
	seq := 0
	draw := func(t *rapid.T) (queueItem, *modelKey) {
		seq++
		key := queueKeys.Draw(t, "key")
		if m.keys[key] == nil {
			m.keys[key] = &modelKey{queueLimits: limits[key], weight: max(1, weights[key])}
			if m.serial {
				m.keys[key].Running = 1
			}
		}
		return queueItem{Seq: seq, Key: key}, m.keys[key]
	}
	settle := func() {
		for _, k := range slices.Clone(m.line) {
			m.settle(k)
		}
	}
	often := (&queuePair{burst: 8}).repeated
	push := often(func(t *rapid.T) {
		item, k := draw(t)
		ok := q.Push(item)
		require.Equal(t, queueBelow(len(k.items), k.Queued), ok, "Push")
		if ok {
			k.items = append(k.items, item)
		} else {
			require.False(t, slices.ContainsFunc(k.items, func(item queueItem) bool { return cancelled[item] }))
		}
		m.settle(k)
	})
	t.Repeat(map[string]func(*rapid.T){
		"push": push, "push again": push,
		"pop": often(func(t *rapid.T) {
			got, ok := q.Pop()
			settle()
			want, _ := m.pop()
			require.Equal(t, want, got, "Pop")
			require.False(t, cancelled[got])
			if ok {
				running = append(running, got)
			}
		}),
		"start": func(t *rapid.T) {
			item, k := draw(t)
			ok := q.Start(item)
			require.Equal(t, m.start(k), ok, "Start")
			settle()
			if ok {
				running = append(running, item)
			}
		},
		"end": often(func(t *rapid.T) {
			if len(running) == 0 {
				return
			}
			i := rapid.IntRange(0, len(running)-1).Draw(t, "which")
			item := running[i]
			k := m.keys[item.Key]
			running = slices.Delete(running, i, i+1)
			if k.running--; m.serial && rapid.Bool().Draw(t, "requeue") {
				k.items = slices.Insert(k.items, 0, item)
				q.Requeue(item)
			} else {
				q.Finish(item)
			}
			m.settle(k)
		}),
		"cancel": func(t *rapid.T) {
			if _, k := draw(t); len(k.items) > 0 {
				cancelled[rapid.SampledFrom(k.items).Draw(t, "item")] = true
			}
		},
		"sleep": func(t *rapid.T) { time.Sleep(time.Duration(rapid.IntRange(1, 80).Draw(t, "ms")) * time.Millisecond) },
	})
}
