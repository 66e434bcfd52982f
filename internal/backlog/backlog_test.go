package backlog_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/backlog"
	"github.com/sluice/sluice/queue"
)

// A plain queue is a FIFO with nothing but the three methods that every queue has.
type plain struct {
	items  []int
	bound  int    // 0 for none
	broken string // the method that panics
}

func (q *plain) did(method string) {
	if q.broken == method {
		panic(method)
	}
}

func (q *plain) Len() int { return len(q.items) }

func (q *plain) Push(item int) bool {
	if q.bound > 0 && len(q.items) == q.bound {
		return false
	}
	q.items = append(q.items, item)
	q.did("Push")
	return true
}

func (q *plain) Pop() (item int, ok bool) {
	q.did("Pop")
	if ok = len(q.items) > 0; ok {
		item, q.items = q.items[0], q.items[1:]
	}
	return item, ok
}

type remover struct{ *plain }

func (q remover) RemoveFunc(remove func(int) bool) { q.items = slices.DeleteFunc(q.items, remove) }
func (q remover) Evict(int) (int, bool)            { return q.Pop() }

// A serial queue lets one item run at a time.
type serial struct {
	remover
	busy bool
}

func (q *serial) Pop() (item int, ok bool) {
	if !q.busy {
		item, ok = q.plain.Pop()
		q.busy = ok
	}
	return item, ok
}

func (q *serial) Finish(int) {
	q.did("Finish")
	q.busy = false
}

type guard struct {
	backlog.Backlog[int]
	dead map[int]bool
}

func adopt(q queue.Queue[int], items ...int) *guard {
	g := &guard{dead: make(map[int]bool)}
	g.Adopt(q, func(item int) bool { return g.dead[item] }, func(value any) error { return fmt.Errorf("%v", value) })
	for _, item := range items {
		g.Push(item)
	}
	return g
}

func (g *guard) cancel(item int) {
	g.dead[item] = true
	g.Bury(1)
}

func TestTombstonesNeverShow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		store := &plain{bound: rapid.IntRange(0, 6).Draw(t, "bound")}
		q := rapid.SampledFrom([]queue.Queue[int]{store, remover{store}, &serial{remover: remover{store}}}).Draw(t, "queue")
		_, removes := q.(queue.Remover[int])
		g, model := adopt(q), []int{}
		for next := range 50 {
			switch step := rapid.SampledFrom([]string{"push", "push", "cancel", "pop", "evict"}).Draw(t, "step"); {
			case step == "push":
				room := store.bound == 0 || len(model)+g.Clutter() < store.bound
				if require.Equal(t, room, g.Push(next)); room {
					model = append(model, next)
				}
			case len(model) == 0:
				_, ok := g.Pop()
				require.False(t, ok)
			case step == "cancel":
				i := rapid.IntRange(0, len(model)-1).Draw(t, "item")
				g.cancel(model[i])
				model = slices.Delete(model, i, i+1)
			case step == "pop":
				item, ok := g.Pop()
				require.True(t, ok && item == model[0], "popped %d of %v", item, model)
				require.Equal(t, len(model) == 1 && !g.Finishes(), g.Idle())
				g.Finish(item)
				model = model[1:]
			default:
				victim, ok := g.Evict(next, false)
				if require.Equal(t, removes, ok); ok {
					require.Equal(t, model[0], victim)
					model = model[1:]
				}
			}
			require.Equal(t, len(model), g.Len())
			if removes || len(model) == 0 {
				require.Zero(t, g.Clutter())
				require.LessOrEqual(t, q.Len(), 2*len(model), "tombstones pile up")
			} else {
				require.Equal(t, q.Len()-len(model), g.Clutter())
			}
		}
		require.Equal(t, model, append([]int{}, g.Drain()...))
		require.NoError(t, g.Fault())
	})
}

func TestPanicIsAFaultAndDrainSavesTheAcceptedItems(t *testing.T) {
	for _, method := range []string{"Push", "Pop", "Finish"} {
		store := new(plain)
		g := adopt(&serial{remover: remover{store}}, 1, 2, 3, 4)
		running, _ := g.Pop()
		g.cancel(3)
		switch store.broken = method; method {
		case "Push":
			assert.False(t, g.Push(5)) // though the queue has stored it
		case "Pop":
			g.Finish(running)
			_, ok := g.Pop()
			assert.False(t, ok)
		case "Finish":
			g.Finish(running)
		}
		assert.False(t, g.Push(6), method)
		assert.Equal(t, []int{2, 4}, g.Drain(), method)
		assert.EqualError(t, g.Fault(), method)
	}
}

func TestQueueIsStuckOnlyIfNothingIsLeftToFinish(t *testing.T) {
	q := &serial{remover: remover{new(plain)}}
	g := adopt(q, 1, 2)
	running, _ := g.Pop()
	assert.Zero(t, g.Due())
	assert.NoError(t, g.Fault())

	g.Finish(running)
	q.busy = true
	assert.Zero(t, g.Due())
	assert.ErrorContains(t, g.Fault(), "will not pop")
}

func TestNothingBypassesABareFinisher(t *testing.T) {
	g := adopt(&serial{remover: remover{new(plain)}})
	assert.False(t, g.Start(1))
	assert.Equal(t, queue.Terms{Limited: true, Capped: true, Shared: true}, g.Terms(1))

	g = adopt(new(plain))
	assert.True(t, g.Start(1))
	assert.Zero(t, g.Terms(1))
}
