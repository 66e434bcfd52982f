package queuetest

import (
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/argument"
	"github.com/sluice/sluice/queue"
)

// A run plays one script against one queue, and checks every call.
type run[T any] struct {
	report
	ledger
	config Config[T]

	queue     queue.Queue[T]
	evicter   queue.Evicter[T] // each capability is nil if the queue lacks it
	remover   queue.Remover[T]
	shedder   queue.Shedder[T]
	finisher  queue.Finisher[T]
	scheduler queue.Scheduler[T]
	keyer     queue.Keyer[T]
	offerer   queue.Offerer[T]

	attached  bool
	discarded bool // cancelled has returned true since the last audit
	promise   promise

	unfinished []T
	exercised  bool // the queue has accepted an item, or has capacity 0
}

// start makes the queue. The calls that an owner need not make are used only if
// optional is set.
func (r *run[T]) start(optional, attach bool) {
	q := r.config.New()
	r.queue = q
	if argument.IsNil(q) {
		r.fail(ruleNew, "it returned nil")
	}
	if n := q.Len(); n != 0 {
		r.fail(ruleNew, "Len is %d", n)
	}
	if optional {
		r.evicter, _ = queue.As[queue.Evicter[T]](q)
		r.remover, _ = queue.As[queue.Remover[T]](q)
		r.shedder, _ = queue.As[queue.Shedder[T]](q)
		r.keyer, _ = queue.As[queue.Keyer[T]](q)
		r.offerer, _ = q.(queue.Offerer[T])
	}
	r.finisher, _ = queue.As[queue.Finisher[T]](q)
	if r.scheduler, _ = r.finisher.(queue.Scheduler[T]); r.scheduler != nil && attach {
		r.attach()
	}
	if _, ok := queue.As[interface{ Finish(T) }](q); ok && r.finisher == nil {
		r.fail(ruleBoth, "its owner would never call Finish")
	}
	if bounded, ok := queue.As[interface{ Cap() int }](q); ok {
		r.exercised = bounded.Cap() == 0
	}
}

func (r *run[T]) play(steps script) {
	for _, s := range steps {
		r.step(s)
	}
	// This comes before the last pops, since emptying a queue often clears it.
	r.finishAll()
	if seq := r.survivor(); seq >= 0 {
		r.fail(ruleRelease, "#%d is still reachable", seq)
	}
	r.drain(r.pop)
}

// drain calls pop until the queue is empty, and waits for the times that Due names.
func (r *run[T]) drain(pop func() bool) {
	for waits := 0; ; {
		switch r.finishAll(); {
		case pop():
			waits = 0
		case len(r.stored) == 0:
			return
		case waits == maxWaits:
			r.fail(ruleFinish, "Due has named %d times in a row, and nothing came out", waits)
		default:
			waits++
			r.sleep(time.Until(r.promise.due))
		}
	}
}

func (r *run[T]) sleep(pause time.Duration) {
	r.call("%v passes", pause)
	time.Sleep(pause)
}

func (r *run[T]) step(s step) {
	switch s.action {
	case push:
		for i := range s.n {
			r.push(r.create(s.traits[i%len(s.traits)], ruleRefuse))
		}
	case pop:
		for i := 0; i < s.n && r.pop(); i++ {
		}
	case finish:
		for i := 0; i < s.n && len(r.unfinished) > 0; i++ {
			r.finish(s.n % len(r.unfinished))
			r.audit(ruleLose)
		}
	case evict:
		for i := 0; i < len(s.traits) && r.evicter != nil; i++ {
			r.evict("Evict", r.evicter.Evict, r.create(s.traits[i], ruleEvict))
		}
	case remove:
		if r.remover != nil {
			r.remove(s.n)
		}
	case shed:
		for i := 0; i < s.n && r.shedder != nil && r.shed(); i++ {
		}
	case sleep:
		r.sleep(pauses[s.n%len(pauses)])
		r.audit(ruleLose)
	case start:
		for i := 0; i < len(s.traits) && r.attached; i++ {
			r.startNow(s.traits[i], s.n%2 == 1)
		}
	case requeue:
		if r.attached && len(r.unfinished) > 0 {
			r.requeue(s.n % len(r.unfinished))
		}
	case cancel:
		if r.attached {
			r.cancel(1 + s.n%4)
		}
	case evictOwn:
		for i := 0; i < len(s.traits) && r.keyer != nil; i++ {
			r.evictOwn(r.create(s.traits[i], ruleEvict))
		}
	case decline:
		if r.offerer != nil {
			r.decline()
		}
	case stall:
		if r.scheduler != nil {
			r.stall(pauses[(s.n-1)%len(pauses)])
		}
	}
}

func (r *run[T]) push(item *Item) {
	r.checkKey(item)
	r.promise = promise{}
	r.call("Push(%s)", description(item))
	ok := r.queue.Push(r.config.Wrap(item))
	r.result("%t", ok)
	if !ok {
		r.records[item.Seq].out = ruleRefuse
		r.audit(ruleRefuse)
		r.checkRefusal(item)
		return
	}
	r.exercised = true
	r.store(item)
	r.audit(ruleLose)
	r.checkBound(item)
}

func (r *run[T]) pop() bool {
	ordered := r.config.Before != nil && len(r.unfinished) == 0
	item := r.take(ruleLose)
	if item != nil && ordered {
		for _, other := range r.wanted() {
			if r.config.Before(other, item) && !r.mayPass(item, other) {
				r.diagnose(ruleLose, ruleOrder, "Pop returned #%d while #%d was stored", item.Seq, other.Seq)
			}
		}
	}
	r.audit(ruleLose)
	return item != nil
}

// mayPass reports whether a limit may have made item go ahead of other.
func (r *run[T]) mayPass(item, other *Item) bool {
	terms := r.terms(other)
	return terms.Shared || terms.Limited && !alike(item, other)
}

// take calls Pop, and returns nil if it gave nothing. If it should have, the rule
// loss is blamed.
func (r *run[T]) take(loss rule) *Item {
	r.call("Pop()")
	value, ok := r.queue.Pop()
	item := r.leave(value, ok, ruleRepeat)
	var due time.Time
	if r.scheduler != nil && ok {
		r.checkPop(item)
	} else if r.scheduler != nil {
		due = r.checkHold()
	}
	switch {
	case ok && r.finisher != nil:
		r.unfinished = append(r.unfinished, value)
	case !ok && len(r.stored) > 0 && len(r.unfinished) == 0 && due.IsZero():
		if r.finisher != nil && r.queue.Len() == len(r.stored) {
			loss = ruleFinish
		}
		r.fail(loss, "Pop returned false, but #%d was accepted and has not come out", r.stored[0].Seq)
	}
	return item
}

func (r *run[T]) finish(i int) {
	value := r.unfinished[i]
	r.unfinished = slices.Delete(r.unfinished, i, i+1)
	r.call("Finish(#%d)", r.config.Unwrap(value).Seq)
	r.finisher.Finish(value)
	r.checkFinish(r.config.Unwrap(value))
}

func (r *run[T]) finishAll() {
	for len(r.unfinished) > 0 {
		r.finish(0)
	}
}

// evict offers the newcomer as a pool does: it is pushed if there was a victim.
func (r *run[T]) evict(method string, evict func(T) (T, bool), newcomer *Item) *Item {
	r.call("%s(%s)", method, description(newcomer))
	value, ok := evict(r.config.Wrap(newcomer))
	victim := r.leave(value, ok, ruleEvict)
	r.audit(ruleEvict)
	if ok {
		r.push(newcomer)
	}
	return victim
}

// remove removes every nth item.
func (r *run[T]) remove(n int) {
	match := func(item *Item) bool { return (item.Seq+1)%n == 0 }
	r.call("RemoveFunc((Seq+1)%%%d == 0)", n)
	r.remover.RemoveFunc(func(value T) bool {
		item := r.config.Unwrap(value)
		if _, absent := r.absent(item); absent {
			r.fail(ruleRemove, "it asked about %s, which is not stored", name(item))
		}
		return match(item)
	})
	r.release(match, ruleRemove)
	r.promise = promise{}
	r.audit(ruleRemove)
}

func (r *run[T]) shed() bool {
	r.call("Shed()")
	value, ok := r.shedder.Shed()
	r.leave(value, ok, ruleShed)
	r.promise = promise{}
	r.audit(ruleShed)
	return ok
}

// leave books the result of a call that hands out an item, and returns the item
// or nil. If the same item comes out later, it breaks the rule again.
func (r *run[T]) leave(value T, ok bool, again rule) *Item {
	if !ok {
		r.result("_, false")
		return nil
	}
	item := r.config.Unwrap(value)
	r.result("%s, true", name(item))
	if broken, absent := r.absent(item); absent {
		r.fail(broken, "%s came out, but should not have been in the queue", name(item))
	}
	r.release(is(item), again)
	r.checkKey(item)
	return item
}

// audit checks Len after a call. If the call lost an item, it broke the rule loss.
func (r *run[T]) audit(loss rule) {
	discarded := r.discarded
	r.discarded = false
	if n := r.queue.Len(); n != len(r.stored) {
		r.call("Len() = %d", n)
		if discarded && n > len(r.stored) {
			r.fail(ruleDiscard, "Len is %d, want %d", n, len(r.stored))
		}
		r.diagnose(loss, ruleLen, "Len is %d, want %d", n, len(r.stored))
	}
}

// diagnose fails the run. A wrong length or order is often just the first sign of
// an item that was lost or repeated, so it empties the queue to look for one, and
// blames the rule seen only if there is none.
func (r *run[T]) diagnose(loss, seen rule, format string, args ...any) {
	detail, calls := fmt.Sprintf(format, args...), len(r.calls)
	r.drain(func() bool { return r.take(loss) != nil })
	r.calls = r.calls[:calls]
	r.fail(seen, "%s", detail)
}
