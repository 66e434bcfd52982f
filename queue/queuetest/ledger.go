package queuetest

import (
	"runtime"
	"slices"
	"time"
	"weak"
)

// A ledger knows where each item of one sequence should be. It holds on only to
// those that are stored, so that the others can be collected.
type ledger struct {
	stored  []*Item  // in order of Push or Requeue
	records []record // by Seq
}

type record struct {
	item weak.Pointer[Item]
	out  rule // what the item breaks by coming out now; empty while it is stored

	cancelled bool
	key       *key // nil until a Keyer has been asked
}

// A key is an answer of a Keyer's Key.
type key struct {
	text string
	ok   bool
}

func is(item *Item) func(*Item) bool { return func(other *Item) bool { return other.Seq == item.Seq } }

// create returns a new item, which is not yet stored.
func (l *ledger) create(t trait, out rule) *Item {
	item := &Item{Seq: len(l.records), Priority: t.priority, Key: t.key, Arrival: time.Now()}
	if t.patience > 0 {
		item.StartBy = item.Arrival.Add(t.patience)
	}
	l.records = append(l.records, record{item: weak.Make(item), out: out})
	return item
}

func (l *ledger) store(item *Item) {
	l.stored = append(l.stored, item)
	l.records[item.Seq].out = ""
}

// release notes that the matching items have left, and the rule that they would
// break by coming out again.
func (l *ledger) release(match func(*Item) bool, out rule) {
	l.stored = slices.DeleteFunc(l.stored, func(item *Item) bool {
		if !match(item) {
			return false
		}
		l.records[item.Seq].out = out
		return true
	})
}

// absent returns the rule that item breaks by being in the queue, if any.
func (l *ledger) absent(item *Item) (broken rule, ok bool) {
	if item == nil || item.Seq < 0 || item.Seq >= len(l.records) {
		return ruleInvent, true
	}
	out := l.records[item.Seq].out
	return out, out != ""
}

// survivor returns the Seq of an item that is not stored and yet outlives
// garbage collection, or -1.
func (l *ledger) survivor() int {
	// It takes two collections to empty a sync.Pool.
	for collections := 0; ; collections++ {
		seq := slices.IndexFunc(l.records, func(r record) bool { return r.out != "" && r.item.Value() != nil })
		if seq < 0 || collections == 2 {
			return seq
		}
		runtime.GC()
	}
}
