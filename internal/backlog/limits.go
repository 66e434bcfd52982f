package backlog

import "github.com/sluice/sluice/queue"

// Start reports whether item may run without having been stored. If so, it must be
// finished like one from Pop.
func (b *Backlog[T]) Start(item T) bool {
	if b.finisher == nil {
		return b.fault == nil
	}
	return b.scheduler != nil && b.fault == nil && b.start(item)
}

func (b *Backlog[T]) start(item T) bool {
	defer b.contain()
	ok := b.scheduler.Start(item)
	if ok {
		b.out++
	}
	return ok
}

// Finish tells a Finisher that a running item has ended.
func (b *Backlog[T]) Finish(item T) {
	if b.finisher == nil {
		return
	}
	defer b.contain()
	b.out--
	if b.fault == nil {
		b.finisher.Finish(item)
	}
}

// Requeue stores a running item again, ahead of the others of its key. Its terms must
// be Ordered.
func (b *Backlog[T]) Requeue(item T) {
	defer b.contain()
	b.out--
	b.live++
	if b.fault == nil {
		b.scheduler.Requeue(item)
	}
}

// Terms returns the limits that apply to item. Of an opaque queue it assumes the worst.
func (b *Backlog[T]) Terms(item T) queue.Terms {
	if b.scheduler == nil {
		opaque := b.finisher != nil
		return queue.Terms{Limited: opaque, Capped: opaque, Shared: opaque}
	}
	defer b.contain()
	return b.scheduler.Terms(item)
}

// Key returns the key under which the queue keeps item apart, if it does.
func (b *Backlog[T]) Key(item T) (key string, ok bool) {
	if b.keyer == nil {
		return "", false
	}
	defer b.contain()
	return b.keyer.Key(item)
}
