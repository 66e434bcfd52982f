package property_test

import (
	"cmp"
	"time"

	"github.com/emirpasic/gods/lists/arraylist"
	"github.com/emirpasic/gods/maps/treemap"
)

// The models say each queue's rules as plainly as they can, on gods' containers.
// They share no code with the queues and take no care over cost.

type queueItem struct {
	Seq, Priority int
	Key           string
	Arrival       time.Time
}

func queuePriority(item queueItem) int { return item.Priority }
func queueKey(item queueItem) string   { return item.Key }

func queueDescending(a, b queueItem) int { return cmp.Compare(b.Priority, a.Priority) }

// modelList holds items oldest first.
type modelList struct {
	items       arraylist.List
	newestFirst bool
}

func (m *modelList) Len() int { return m.items.Size() }

func (m *modelList) Push(item queueItem) bool {
	m.items.Add(item)
	return true
}

func (m *modelList) at(i int) (queueItem, bool) {
	value, _ := m.items.Get(i)
	item, ok := value.(queueItem)
	return item, ok
}

func (m *modelList) take(i int) (queueItem, bool) {
	defer m.items.Remove(i)
	return m.at(i)
}

func (m *modelList) Pop() (queueItem, bool) {
	if m.newestFirst {
		return m.take(m.Len() - 1)
	}
	return m.take(0)
}

func (m *modelList) Evict(queueItem) (queueItem, bool) { return m.take(0) }

func (m *modelList) RemoveFunc(remove func(queueItem) bool) {
	m.items = *m.items.Select(func(_ int, value any) bool { return !remove(value.(queueItem)) })
}

// modelPriority holds items as the keys of a sorted map, in the order of leaving.
type modelPriority struct{ items *treemap.Map }

func modelNewPriority() *modelPriority { return &modelPriority{treemap.NewWith(modelOrder)} }

func modelOrder(x, y any) int {
	a, b := x.(queueItem), y.(queueItem)
	return cmp.Or(queueDescending(a, b), cmp.Compare(a.Seq, b.Seq))
}

func (m *modelPriority) Len() int { return m.items.Size() }

func (m *modelPriority) Push(item queueItem) bool {
	m.items.Put(item, nil)
	return true
}

func (m *modelPriority) Pop() (queueItem, bool) {
	first, _ := m.items.Min()
	item, ok := first.(queueItem)
	if ok {
		m.items.Remove(item)
	}
	return item, ok
}

func (m *modelPriority) Evict(newcomer queueItem) (queueItem, bool) {
	last, _ := m.items.Max()
	item, ok := last.(queueItem)
	if !ok || item.Priority >= newcomer.Priority {
		return queueItem{}, false
	}
	m.items.Remove(item)
	return item, true
}

func (m *modelPriority) RemoveFunc(remove func(queueItem) bool) {
	for _, item := range m.items.Keys() {
		if remove(item.(queueItem)) {
			m.items.Remove(item)
		}
	}
}

// modelAdaptive watches the oldest item's wait millisecond by millisecond.
type modelAdaptive struct {
	modelList
	target, interval time.Duration
	above            time.Duration // for how long the wait has been above target
}

func (m *modelAdaptive) wait() time.Duration {
	if oldest, ok := m.at(0); ok {
		return time.Since(oldest.Arrival)
	}
	return 0
}

// observe is called between the calls, and after each millisecond that passes.
func (m *modelAdaptive) observe(passed time.Duration) {
	m.above += passed
	if m.wait() <= m.target {
		m.above = 0
	}
	m.newestFirst = m.above >= m.interval
}

func (m *modelAdaptive) Shed() (queueItem, bool) {
	if m.newestFirst && m.wait() > m.interval {
		return m.take(0)
	}
	return queueItem{}, false
}

// modelFair is the model of both fair queues.
type modelFair struct {
	weights map[string]int
	serial  bool
	items   modelList
	line    arraylist.List // of keys
	used    map[string]int // pops in the current turn
	busy    map[string]bool
	changes arraylist.List // of keys, the one whose number of items changed last first
}

func modelNewFair(weights map[string]int, serial bool) *modelFair {
	return &modelFair{weights: weights, serial: serial, used: map[string]int{}, busy: map[string]bool{}}
}

// of returns where the items of key stand, oldest first.
func (m *modelFair) of(key string) (places []int) {
	m.items.items.Each(func(i int, value any) {
		if value.(queueItem).Key == key {
			places = append(places, i)
		}
	})
	return places
}

// changed notes a change in the items of key, and gives or takes its place in line.
func (m *modelFair) changed(key string) {
	if i := m.changes.IndexOf(key); i >= 0 {
		m.changes.Remove(i)
	}
	m.changes.Insert(0, key)
	switch {
	case m.busy[key]:
	case len(m.of(key)) == 0:
		m.line.Remove(m.line.IndexOf(key))
		m.used[key] = 0
	case m.line.Contains(key):
	case m.used[key] > 0:
		m.line.Insert(0, key)
	default:
		m.line.Add(key)
	}
}

func (m *modelFair) Len() int { return m.items.Len() }

func (m *modelFair) Push(item queueItem) bool {
	defer m.changed(item.Key)
	return m.items.Push(item)
}

func (m *modelFair) Pop() (queueItem, bool) {
	first, ok := m.line.Get(0)
	if !ok {
		return queueItem{}, false
	}
	key := first.(string)
	m.line.Remove(0)
	m.busy[key] = m.serial
	if m.used[key]++; m.used[key] >= m.weights[key] {
		m.used[key] = 0
	}
	defer m.changed(key)
	return m.items.take(m.of(key)[0])
}

func (m *modelFair) Finish(item queueItem) {
	if m.serial {
		m.busy[item.Key] = false
		m.changed(item.Key)
	}
}

func (m *modelFair) Evict(newcomer queueItem) (queueItem, bool) {
	if m.Len() == 0 {
		return queueItem{}, false
	}
	key, most := newcomer.Key, m.of(newcomer.Key)
	for _, other := range m.changes.Values() {
		if places := m.of(other.(string)); len(places) > len(most) {
			key, most = other.(string), places
		}
	}
	defer m.changed(key)
	return m.items.take(most[len(most)-1])
}

func (m *modelFair) RemoveFunc(remove func(queueItem) bool) {
	hit := map[any]bool{}
	m.items.RemoveFunc(func(item queueItem) bool {
		hit[item.Key] = hit[item.Key] || remove(item)
		return remove(item)
	})
	for _, key := range m.line.Values() {
		if hit[key] {
			m.changed(key.(string))
		}
	}
}
