package queuetest_test

import (
	"slices"
	"time"

	"github.com/sluice/sluice/queue"
)

// A faultyScheduler runs each key's items one at a time, stores three for each key, and
// starts an item every 50 ms at most. It is sound but for the fault it is named after.
type faultyScheduler struct {
	fault     string
	items     []item
	running   []string
	next      time.Time
	cancelled func(item) bool
}

// The message that each fault must get.
var schedulerFaults = map[string]string{
	"is ordered but not capped":    "broken rule: Ordered implies",
	"holds back a free item":       "broken rule: an item is held back",
	"hides that items wait":        "broken rule: an item is held back",
	"runs two of a key":            "broken rule: a key's Ordered items",
	"starts past a stored item":    "broken rule: a key's Ordered items",
	"requeues at the back":         "broken rule: a key's Ordered items",
	"loses a requeued item":        "broken rule: Requeue stores",
	"stores one too many":          "broken rule: Push stores no more",
	"names no time":                "broken rule: once every popped item is finished",
	"names a late time":            "broken rule: Due is the earliest",
	"names a past time":            "broken rule: Due is the earliest",
	"counts a refused start":       "broken rule: once every popped item is finished",
	"stores what it starts":        "broken rule: Start stores nothing",
	"keeps a cancelled item":       "broken rule: cancelled is asked",
	"starts a cancelled item":      "broken rule: a cancelled item uses no limit",
	"gives a cancelled item room":  "broken rule: a cancelled item uses no limit",
	"changes a key":                "broken rule: an item's key",
	"evicts another key's item":    "broken rule: the victim of EvictOwn",
	"drops an item that's refused": "broken rule: an item that PopIf declines",
}

func (q *faultyScheduler) is(fault string) bool { return q.fault == fault }

func ofKey(key string) func(item) bool { return func(it item) bool { return it.Key == key } }

func (q *faultyScheduler) Len() int                         { return len(q.items) }
func (q *faultyScheduler) Attach(cancelled func(item) bool) { q.cancelled = cancelled }
func (q *faultyScheduler) RemoveFunc(remove func(item) bool) {
	q.items = slices.DeleteFunc(q.items, remove)
}

func (q *faultyScheduler) purge() {
	if q.cancelled != nil {
		q.RemoveFunc(func(it item) bool { return q.cancelled(it) && !q.is("keeps a cancelled item") })
	}
}

func (q *faultyScheduler) take(i int) item {
	it := q.items[i]
	q.items = slices.Delete(q.items, i, i+1)
	return it
}

func (q *faultyScheduler) Push(it item) bool {
	if !q.is("gives a cancelled item room") && !q.is("starts a cancelled item") || q.is("starts a cancelled item") && q.full(it) {
		q.purge()
	}
	if q.full(it) {
		return false
	}
	q.items = append(q.items, it)
	return true
}

func (q *faultyScheduler) full(it item) bool {
	n := len(q.items) - len(slices.DeleteFunc(slices.Clone(q.items), ofKey(it.Key)))
	return n > 3 || n == 3 && !q.is("stores one too many")
}

func (q *faultyScheduler) mayRun(it item) bool {
	return !time.Now().Before(q.next) && (!slices.Contains(q.running, it.Key) || q.is("runs two of a key"))
}

func (q *faultyScheduler) run(it item) {
	q.running, q.next = append(q.running, it.Key), time.Now().Add(50*time.Millisecond)
}

func (q *faultyScheduler) Pop() (item, bool) {
	it, ok, _ := q.PopIf(nil)
	return it, ok
}

func (q *faultyScheduler) PopIf(accept func(item) bool) (it item, ok, declined bool) {
	if !q.is("starts a cancelled item") {
		q.purge()
	}
	i := slices.IndexFunc(q.items, q.mayRun)
	if i < 0 {
		return nil, false, false
	}
	if accept != nil && !accept(q.items[i]) {
		if q.is("drops an item that's refused") {
			q.take(i)
		}
		return nil, false, true
	}
	q.run(q.items[i])
	return q.take(i), true, false
}

func (q *faultyScheduler) Start(it item) bool {
	q.purge()
	ok := q.mayRun(it) && (!slices.ContainsFunc(q.items, ofKey(it.Key)) || q.is("starts past a stored item"))
	if ok || q.is("counts a refused start") {
		q.run(it)
	}
	if ok && q.is("stores what it starts") {
		q.items = append(q.items, it)
	}
	return ok
}

func (q *faultyScheduler) Finish(it item) {
	i := slices.Index(q.running, it.Key)
	q.running = slices.Delete(q.running, i, i+1)
}

func (q *faultyScheduler) Requeue(it item) {
	q.Finish(it)
	switch {
	case q.is("loses a requeued item"):
	case q.is("requeues at the back"):
		q.items = append(q.items, it)
	default:
		q.items = slices.Insert(q.items, 0, it)
	}
}

func (q *faultyScheduler) Due() time.Time {
	switch {
	case q.is("names no time") && len(q.running) == 0, !time.Now().Before(q.next):
		return time.Time{}
	case q.is("names a late time"):
		return q.next.Add(time.Second)
	case q.is("names a past time"):
		return q.next.Add(-time.Second)
	}
	return q.next
}

func (q *faultyScheduler) Terms(item) queue.Terms {
	switch {
	case q.is("holds back a free item"):
		return queue.Terms{}
	case q.is("hides that items wait"):
		return queue.Terms{Limited: true}
	}
	return queue.Terms{Limited: true, Capped: !q.is("is ordered but not capped"), Ordered: true, Queued: 3}
}

func (q *faultyScheduler) Key(it item) (string, bool) {
	return it.Key, !q.is("changes a key") || len(q.items) < 2
}

func (q *faultyScheduler) EvictOwn(newcomer item) (item, bool) {
	i := slices.IndexFunc(q.items, func(it item) bool { return it.Key == newcomer.Key || q.is("evicts another key's item") })
	if i < 0 {
		return nil, false
	}
	return q.take(i), true
}
