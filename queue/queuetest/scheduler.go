package queuetest

import (
	"slices"
	"time"

	"github.com/sluice/sluice/queue"
)

// maxWaits is how many times in a row Due may name a time at which nothing comes out.
const maxWaits = 1000

// A promise is what a Scheduler has said by returning nothing from Pop: that it will
// go on doing so until due, or for ever if due is zero, unless something changes.
type promise struct {
	rule rule // the one that an earlier item breaks; empty if there is no promise
	due  time.Time
}

// alike reports whether a queue must treat a and b as items of one key.
func alike(a, b *Item) bool { return a.Key == b.Key && a.Priority == b.Priority }

// free reports whether nothing may hold an item with these terms back.
func free(terms queue.Terms) bool { return !terms.Limited && !terms.Capped && !terms.Shared }

// terms returns the item's Terms, which are zero unless the queue is a Scheduler.
func (r *run[T]) terms(item *Item) (terms queue.Terms) {
	if r.scheduler != nil {
		terms = r.scheduler.Terms(r.config.Wrap(item))
	}
	if terms.Ordered && (!terms.Limited || !terms.Capped) || terms.Queued < 0 {
		r.fail(ruleTerms, "Terms(#%d) = %+v", item.Seq, terms)
	}
	return terms
}

// wanted returns the stored items that have not been cancelled.
func (r *run[T]) wanted() []*Item { return slices.DeleteFunc(slices.Clone(r.stored), r.isCancelled) }

func (r *run[T]) isCancelled(item *Item) bool { return r.records[item.Seq].cancelled }

func (r *run[T]) attach() {
	r.call("Attach(cancelled)")
	r.attached = true
	r.scheduler.Attach(func(value T) bool {
		item := r.config.Unwrap(value)
		if _, absent := r.absent(item); absent {
			r.fail(ruleDiscard, "it asked about %s, which is not stored", name(item))
		}
		if r.isCancelled(item) {
			r.release(is(item), ruleDiscard)
			r.discarded = true
		}
		return r.isCancelled(item)
	})
}

// cancel cancels every nth stored item, from the oldest on.
func (r *run[T]) cancel(n int) {
	r.promise = promise{}
	for i := 0; i < len(r.stored); i += n {
		r.call("#%d is cancelled", r.stored[i].Seq)
		r.records[r.stored[i].Seq].cancelled = true
	}
}

// sweep removes the cancelled items, and reports whether there were any.
func (r *run[T]) sweep() bool {
	if !slices.ContainsFunc(r.stored, r.isCancelled) {
		return false
	}
	r.call("RemoveFunc(cancelled)")
	r.scheduler.RemoveFunc(func(value T) bool { return r.isCancelled(r.config.Unwrap(value)) })
	r.release(r.isCancelled, ruleRemove)
	return true
}

// checkRefusal follows a Push that returned false. A wrapper's refusal is not the
// Scheduler's fault.
func (r *run[T]) checkRefusal(item *Item) {
	if _, outermost := r.queue.(queue.Scheduler[T]); outermost && r.sweep() && r.queue.Push(r.config.Wrap(item)) {
		r.fail(ruleCancel, "#%d was refused until the cancelled items were removed", item.Seq)
	}
}

// checkBound follows a Push that returned true.
func (r *run[T]) checkBound(item *Item) {
	bound := r.terms(item).Queued
	if bound == 0 {
		return
	}
	if same := slices.DeleteFunc(r.wanted(), func(other *Item) bool { return !alike(item, other) }); len(same) > bound {
		r.fail(ruleQueued, "%d items like #%d are stored, and Queued is %d", len(same), item.Seq, bound)
	}
}

// checkStart is called when item has been let out, before it counts as unfinished.
func (r *run[T]) checkStart(item *Item) {
	terms := r.terms(item)
	if r.isCancelled(item) && !free(terms) {
		r.fail(ruleCancel, "#%d was cancelled, and started under a limit", item.Seq)
	}
	if !terms.Ordered {
		return
	}
	for _, value := range r.unfinished {
		if other := r.config.Unwrap(value); alike(item, other) {
			r.fail(ruleOrdered, "#%d started while #%d was running", item.Seq, other.Seq)
		}
	}
	for _, other := range r.wanted() {
		if alike(item, other) && other.Seq < item.Seq {
			r.fail(ruleOrdered, "#%d started while #%d was stored", item.Seq, other.Seq)
		}
	}
}

// checkPop follows a Pop that returned item.
func (r *run[T]) checkPop(item *Item) {
	if p := r.promise; p.rule != "" && (p.due.IsZero() || time.Now().Before(p.due)) {
		r.fail(p.rule, "#%d came out, although Pop had returned false and was not due", item.Seq)
	}
	r.promise = promise{}
	r.checkStart(item)
}

// checkHold follows a Pop that returned false, and returns what Due says.
func (r *run[T]) checkHold() time.Time {
	for _, item := range r.wanted() {
		if free(r.terms(item)) {
			r.fail(ruleFree, "Pop returned false while #%d was stored", item.Seq)
		}
	}
	if r.sweep() {
		if _, ok := r.queue.Pop(); ok {
			r.fail(ruleCancel, "Pop returned false until the cancelled items were removed")
		}
	}
	r.call("Due()")
	due := r.scheduler.Due()
	if due.IsZero() {
		r.result("zero")
	} else if r.result("in %v", time.Until(due)); !due.After(time.Now()) {
		r.fail(ruleDue, "Pop returned false at a time that is due")
	}
	r.promise = promise{ruleDue, due}
	return due
}

// checkFinish keeps the promise in force if no item may be waiting for this one.
func (r *run[T]) checkFinish(item *Item) {
	if terms := r.terms(item); terms.Capped || terms.Shared {
		r.promise = promise{}
	} else if r.promise.rule != "" {
		r.promise.rule = ruleFree
	}
}

// recount checks Len after a call that breaks the given rule by getting it wrong.
func (r *run[T]) recount(broken rule) {
	if n := r.queue.Len(); n != len(r.stored) && !r.discarded {
		r.fail(broken, "Len is %d, want %d", n, len(r.stored))
	}
	r.audit(broken)
}

// stall tries what a Scheduler promises when Pop has returned false, against the passing
// of time and then against a Finish.
func (r *run[T]) stall(pause time.Duration) {
	for r.pop() {
	}
	for r.sleep(pause); r.pop(); {
	}
	if len(r.unfinished) > 0 {
		r.finish(0)
		r.pop()
	}
}

// startNow asks to start an item. If overtake is set, the item is like a stored one.
func (r *run[T]) startNow(t trait, overtake bool) {
	if n := len(r.stored); overtake && n > 0 {
		t.key, t.priority = r.stored[n-1].Key, r.stored[n-1].Priority
	}
	item := r.create(t, ruleStart)
	r.call("Start(%s)", description(item))
	value := r.config.Wrap(item)
	ok := r.scheduler.Start(value)
	r.result("%t", ok)
	if ok {
		r.promise = promise{}
		r.checkStart(item)
		r.unfinished = append(r.unfinished, value)
	} else if free(r.terms(item)) {
		r.fail(ruleFree, "Start refused #%d", item.Seq)
	}
	r.recount(ruleStart)
}

func (r *run[T]) requeue(i int) {
	value := r.unfinished[i]
	item := r.config.Unwrap(value)
	if !r.terms(item).Ordered {
		return
	}
	r.unfinished = slices.Delete(r.unfinished, i, i+1)
	r.call("Requeue(#%d)", item.Seq)
	r.store(item)
	r.promise = promise{}
	r.scheduler.Requeue(value)
	r.recount(ruleRequeue)
}

// decline looks at the next item, as a budget that has no room for it would.
func (r *run[T]) decline() {
	var seen *Item
	r.call("PopIf(never)")
	_, ok, declined := r.offerer.PopIf(func(value T) bool {
		seen = r.config.Unwrap(value)
		return false
	})
	r.result("_, %t, %t", ok, declined)
	if ok || declined != (seen != nil) {
		r.fail(ruleOffer, "it showed %s", name(seen))
	}
	r.recount(ruleOffer)
	if declined {
		if item := r.take(ruleOffer); item != seen {
			r.fail(ruleOffer, "%s was declined, and %s came next", name(seen), name(item))
		}
	}
}

// checkKey compares the item's key with what it was when first asked.
func (r *run[T]) checkKey(item *Item) (now key) {
	if r.keyer == nil {
		return now
	}
	now.text, now.ok = r.keyer.Key(r.config.Wrap(item))
	first := &r.records[item.Seq].key
	if *first == nil {
		*first = &now
	}
	if **first != now {
		r.fail(ruleKey, "Key(#%d) was %v, and is %v", item.Seq, **first, now)
	}
	return now
}

func (r *run[T]) evictOwn(newcomer *Item) {
	own := r.checkKey(newcomer)
	if !own.ok {
		return
	}
	if victim := r.evict("EvictOwn", r.keyer.EvictOwn, newcomer); victim != nil && r.checkKey(victim) != own {
		r.fail(ruleOwn, "#%d was evicted for #%d", victim.Seq, newcomer.Seq)
	}
}
