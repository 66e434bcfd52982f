package property_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/emirpasic/gods/queues/arrayqueue"
	"github.com/emirpasic/gods/queues/circularbuffer"
	"github.com/emirpasic/gods/queues/linkedlistqueue"
	"github.com/emirpasic/gods/queues/priorityqueue"
	"github.com/emirpasic/gods/stacks/arraystack"
	"github.com/emirpasic/gods/stacks/linkedliststack"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/queue/adaptive"
	"github.com/sluice/sluice/queue/bounded"
	"github.com/sluice/sluice/queue/fair"
	"github.com/sluice/sluice/queue/fifo"
	"github.com/sluice/sluice/queue/godsqueue"
	"github.com/sluice/sluice/queue/lifo"
	"github.com/sluice/sluice/queue/priority"
)

var (
	queueFewPriorities  = rapid.IntRange(-2, 2)
	queueManyPriorities = rapid.OneOf(
		rapid.IntRange(-30, 30), rapid.Int(), rapid.SampledFrom([]int{math.MinInt, math.MaxInt}),
	)
	queueKeys    = rapid.SampledFrom([]string{"", "a", "b", "c", "d", "e"})
	queueWeights = rapid.MapOf(queueKeys, rapid.OneOf(rapid.IntRange(-1, 5), rapid.Just(math.MinInt)))
)

func queueWeighted(weights map[string]int) fair.Config {
	return fair.Config{Weight: func(key string) int { return weights[key] }}
}

// A queuePair is a queue and its model, which must answer every call alike.
type queuePair struct {
	real, model queue.Queue[queueItem]
	capacity    int                   // beyond which the model is not given items
	priorities  *rapid.Generator[int] // of new items
	burst       int                   // the most calls in one action
	seq         int
	unfinished  []queueItem
}

func queueNewPair(q, model queue.Queue[queueItem]) *queuePair {
	return &queuePair{real: q, model: model, capacity: math.MaxInt, priorities: queueFewPriorities, burst: 20}
}

func (p *queuePair) draw(t *rapid.T) queueItem {
	p.seq++
	return queueItem{p.seq, p.priorities.Draw(t, "priority"), queueKeys.Draw(t, "key"), time.Now()}
}

// same makes a call on both, and compares what comes out.
func (p *queuePair) same(t *rapid.T, call string, onReal, onModel func() (queueItem, bool)) (queueItem, bool) {
	got, gotOK := onReal()
	want, wantOK := onModel()
	if got != want || gotOK != wantOK {
		t.Fatalf("%s = %v, %t; want %v, %t", call, got, gotOK, want, wantOK)
	}
	p.pass(0)
	return got, gotOK
}

// pass lets d pass, in sight of a model that watches the clock.
func (p *queuePair) pass(d time.Duration) {
	if m, ok := p.model.(*modelAdaptive); ok {
		time.Sleep(d)
		m.observe(d)
	}
}

func (p *queuePair) push(t *rapid.T) {
	item := p.draw(t)
	require.Equal(t, p.model.Len() < p.capacity && p.model.Push(item), p.real.Push(item), "Push")
}

func (p *queuePair) pop(t *rapid.T) {
	var peeked queueItem
	peeker, peeks := p.real.(interface{ Peek() (queueItem, bool) })
	if peeks {
		peeked, _ = peeker.Peek()
	}
	item, ok := p.same(t, "Pop", p.real.Pop, p.model.Pop)
	if ok {
		p.unfinished = append(p.unfinished, item)
	}
	if peeks {
		require.Equal(t, item, peeked, "Peek")
	}
}

// repeated makes an action of a run of calls.
func (p *queuePair) repeated(call func(*rapid.T)) func(*rapid.T) {
	return func(t *rapid.T) {
		for range rapid.IntRange(1, p.burst).Draw(t, "times") {
			call(t)
		}
	}
}

// queueBoth returns the capability C of the queue and of its model.
func queueBoth[C any](p *queuePair) (ofReal, ofModel C, ok bool) {
	if ofReal, ok = queue.As[C](p.real); ok {
		ofModel = p.model.(C)
	}
	return ofReal, ofModel, ok
}

// check plays generated actions, as many kinds as the queue is capable of, and
// then empties it.
func (p *queuePair) check(t *rapid.T) {
	actions := map[string]func(*rapid.T){
		"":           func(t *rapid.T) { require.Equal(t, p.model.Len(), p.real.Len(), "Len") },
		"push":       p.repeated(p.push),
		"push again": p.repeated(p.push),
		"pop":        p.repeated(p.pop),
	}
	if q, m, ok := queueBoth[queue.Evicter[queueItem]](p); ok {
		actions["evict"] = p.repeated(func(t *rapid.T) {
			newcomer := p.draw(t)
			p.same(t, "Evict",
				func() (queueItem, bool) { return q.Evict(newcomer) },
				func() (queueItem, bool) { return m.Evict(newcomer) })
		})
	}
	if q, m, ok := queueBoth[queue.Remover[queueItem]](p); ok {
		actions["remove"] = func(t *rapid.T) {
			mask := rapid.Uint16().Draw(t, "mask")
			remove := func(item queueItem) bool { return mask>>(item.Seq%16)&1 == 1 }
			q.RemoveFunc(remove)
			m.RemoveFunc(remove)
			p.pass(0)
		}
	}
	if q, m, ok := queueBoth[queue.Shedder[queueItem]](p); ok {
		actions["shed"] = p.repeated(func(t *rapid.T) { p.same(t, "Shed", q.Shed, m.Shed) })
		actions["sleep"] = p.repeated(func(*rapid.T) { p.pass(time.Millisecond) })
	}
	finishOne := func(int) {}
	if q, m, ok := queueBoth[queue.Finisher[queueItem]](p); ok {
		finishOne = func(which int) {
			if n := len(p.unfinished); n > 0 {
				item := p.unfinished[which%n]
				p.unfinished[which%n] = p.unfinished[n-1]
				p.unfinished = p.unfinished[:n-1]
				q.Finish(item)
				m.Finish(item)
			}
		}
		actions["finish"] = p.repeated(func(t *rapid.T) { finishOne(rapid.IntRange(0, 5).Draw(t, "which")) })
	}
	t.Repeat(actions)
	for p.model.Len() > 0 {
		finishOne(0)
		p.pop(t)
	}
	p.pop(t)
}

func TestQueueMatchesItsModel(t *testing.T) {
	ranked := func(q queue.Queue[queueItem], priorities *rapid.Generator[int], burst int) *queuePair {
		p := queueNewPair(q, modelNewPriority())
		p.priorities, p.burst = priorities, burst
		return p
	}
	for name, newPair := range map[string]func(*rapid.T) *queuePair{
		"fifo": func(*rapid.T) *queuePair { return queueNewPair(fifo.New[queueItem](), &modelList{}) },
		"lifo": func(*rapid.T) *queuePair { return queueNewPair(lifo.New[queueItem](), &modelList{newestFirst: true}) },

		"few priorities":  func(*rapid.T) *queuePair { return ranked(priority.New(queuePriority), queueFewPriorities, 20) },
		"many priorities": func(*rapid.T) *queuePair { return ranked(priority.New(queuePriority), queueManyPriorities, 40) },
		"priority func":   func(*rapid.T) *queuePair { return ranked(priority.NewFunc(queueDescending), queueManyPriorities, 40) },
		"bounded": func(t *rapid.T) *queuePair {
			capacity := rapid.IntRange(0, 40).Draw(t, "capacity")
			p := ranked(bounded.New(priority.New(queuePriority), capacity), queueManyPriorities, 20)
			p.capacity = capacity
			return p
		},
		"fair": func(t *rapid.T) *queuePair {
			weights := queueWeights.Draw(t, "weights")
			return queueNewPair(fair.New(queueKey, queueWeighted(weights)), modelNewFair(weights, false))
		},
		"serial": func(t *rapid.T) *queuePair {
			weights := queueWeights.Draw(t, "weights")
			return queueNewPair(fair.NewSerial(queueKey, queueWeighted(weights)), modelNewFair(weights, true))
		},
		"adaptive": func(t *rapid.T) *queuePair {
			target := time.Duration(rapid.IntRange(1, 8).Draw(t, "target")) * time.Millisecond
			interval := time.Duration(rapid.IntRange(1, 15).Draw(t, "interval")) * time.Millisecond
			q := adaptive.New[queueItem](adaptive.Config{Target: target, Interval: interval})
			return queueNewPair(q, &modelAdaptive{target: target, interval: interval})
		},
		"gods queue": func(t *rapid.T) *queuePair {
			if rapid.Bool().Draw(t, "array") {
				return queueNewPair(godsqueue.FromQueue[queueItem](arrayqueue.New()), &modelList{})
			}
			return queueNewPair(godsqueue.FromQueue[queueItem](linkedlistqueue.New()), &modelList{})
		},
		"gods stack": func(t *rapid.T) *queuePair {
			model := &modelList{newestFirst: true}
			if rapid.Bool().Draw(t, "array") {
				return queueNewPair(godsqueue.FromStack[queueItem](arraystack.New()), model)
			}
			return queueNewPair(godsqueue.FromStack[queueItem](linkedliststack.New()), model)
		},
		"gods circular buffer": func(t *rapid.T) *queuePair {
			capacity := rapid.IntRange(1, 20).Draw(t, "capacity")
			p := queueNewPair(godsqueue.FromQueue[queueItem](circularbuffer.New(capacity)), &modelList{})
			p.capacity = capacity
			return p
		},
		"gods priority queue": func(*rapid.T) *queuePair {
			return ranked(godsqueue.FromQueue[queueItem](priorityqueue.NewWith(modelOrder)), queueManyPriorities, 20)
		},
	} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			rapid.SyncTest(t, func(t *rapid.T) { newPair(t).check(t) })
		}))
	}
}

// Thousands of items take the heap many levels down, and take it and the rings
// past the sizes at which they shrink.
func TestQueueMatchesItsModelWhenDeep(t *testing.T) {
	for _, distinct := range []int{2, 17, 100, math.MaxInt} {
		for _, q := range []*priority.Queue[queueItem]{priority.New(queuePriority), priority.NewFunc(queueDescending)} {
			model, random := modelNewPriority(), rand.New(rand.NewPCG(1, 2))
			const pushes = 15_000
			for seq := 0; seq < pushes || model.Len() > 0; seq++ {
				item := queueItem{Seq: seq, Priority: random.IntN(distinct) - distinct/2}
				var got, want queueItem
				switch {
				case seq == pushes:
					remove := func(item queueItem) bool { return item.Seq%3 == 0 }
					q.RemoveFunc(remove)
					model.RemoveFunc(remove)
				case seq < pushes && seq%8 > 0:
					q.Push(item)
					model.Push(item)
				case random.IntN(2) == 0:
					got, _ = q.Evict(item)
					want, _ = model.Evict(item)
				default:
					got, _ = q.Pop()
					want, _ = model.Pop()
				}
				if got != want || q.Len() != model.Len() {
					t.Fatalf("%d priorities, call %d: %v left %d, want %v and %d", distinct, seq, got, q.Len(), want, model.Len())
				}
			}
		}
	}
}
