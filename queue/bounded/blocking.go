package bounded

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/internal/list"
	"github.com/sluice/sluice/internal/spin"
	"github.com/sluice/sluice/queue"
)

// ErrClosed is returned by Put on a closed [Blocking] queue, and by Take once that
// is empty too.
var ErrClosed = errors.New("bounded: queue is closed")

var errNilContext = errors.New("bounded: context is nil")

const maxSpares = 128

// A Blocking queue is a bounded queue that goroutines share, like a channel with
// an order of your choice. Blocked calls are served in order of arrival, except that
// a Put which waits for a limit of its key holds up no other key. A call that can
// finish without waiting does so even if its context has ended, and a call that
// returns an error has changed nothing.
type Blocking[T any] struct {
	mu     spin.Mutex
	queue  Queue[T]
	closed bool

	// Each capability is nil if the inner queue lacks it.
	finisher  queue.Finisher[T]
	scheduler queue.Scheduler[T]
	keyer     queue.Keyer[T]

	// Takers wait only while no item may leave, whether stored or a putter's.
	putters putters[T]
	takers  list.List[waiter[T]]
	spares  list.List[waiter[T]]
	due     time.Time   // when an item may next leave, or zero
	timer   *time.Timer // runs while takers wait for a time
}

// A waiter is a blocked call. Whoever serves it does its work for it, so no other
// call can get in between.
type waiter[T any] struct {
	item   T
	served bool
	aside  bool       // a Put that waits with others of its key
	key    string     // of a Put that is about to step aside
	answer chan error // has room for the one answer
	node   list.Node[waiter[T]]
}

// NewBlocking returns a blocking queue that holds up to capacity items in inner,
// which belongs to it from then on. With capacity 0, each Put waits for a Take.
//
// No item is ever evicted or shed. If inner is a [queue.Finisher], an item counts
// as finished once it is taken, and if inner has a rate, Take waits for it.
// NewBlocking panics if inner is nil or capacity is negative.
func NewBlocking[T any](inner queue.Queue[T], capacity int) *Blocking[T] {
	b := &Blocking[T]{queue: *New(inner, capacity)}
	for wrapper, ok := inner.(*Queue[T]); ok; wrapper, ok = wrapper.inner.(*Queue[T]) {
		b.queue = Queue[T]{wrapper.inner, min(b.queue.capacity, wrapper.capacity)}
	}
	b.finisher, _ = queue.As[queue.Finisher[T]](inner)
	if b.scheduler, _ = b.finisher.(queue.Scheduler[T]); b.scheduler != nil {
		b.keyer, _ = queue.As[queue.Keyer[T]](inner)
	}
	return b
}

// Put adds item, waiting for room until ctx ends or the queue is closed. If the inner
// queue panics over the item of a Put that had to wait, that Put returns an error.
func (b *Blocking[T]) Put(ctx context.Context, item T) error {
	if ctx == nil {
		return errNilContext
	}
	w, err := b.tryPut(item)
	if w != nil {
		_, err = b.wait(ctx, w)
	}
	return err
}

// tryPut returns a waiter if the caller may have to wait.
func (b *Blocking[T]) tryPut(item T) (w *waiter[T], err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.closed:
		return nil, ErrClosed
	case b.takers.Len() > 0 && b.scheduler == nil:
		b.takers.Front().giveLocked(item)
		return nil, nil
	case !b.putters.empty() || !b.queue.Push(item):
		w = b.enlistLocked(&b.putters.line, item)
	}
	b.dispatchLocked()
	return w, nil
}

// Take removes and returns the next item, waiting for one until ctx ends or the
// queue is closed and empty.
func (b *Blocking[T]) Take(ctx context.Context) (item T, err error) {
	if ctx == nil {
		return item, errNilContext
	}
	item, w := b.tryTake()
	if w != nil {
		return b.wait(ctx, w)
	}
	return item, nil
}

// tryTake returns a waiter if the caller may have to wait.
func (b *Blocking[T]) tryTake() (item T, w *waiter[T]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	ok := false
	if b.takers.Len() == 0 {
		item, ok = b.nextLocked()
	}
	if !ok {
		w = b.enlistLocked(&b.takers, item)
	}
	b.dispatchLocked()
	return item, w
}

// Len returns the number of items, not counting those of blocked Put calls.
func (b *Blocking[T]) Len() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.queue.Len()
}

// Close fails every blocked and later Put. Take goes on until the queue is empty.
// Close may be called again.
func (b *Blocking[T]) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	b.putters.serve(func(w *waiter[T]) outcome {
		w.serveLocked(ErrClosed)
		return served
	})
	b.dispatchLocked()
}

func (b *Blocking[T]) enlistLocked(l *list.List[waiter[T]], item T) *waiter[T] {
	w := b.spares.Back()
	if w == nil {
		w = &waiter[T]{answer: make(chan error, 1)}
	}
	w.node.Remove()
	w.item, w.served, w.aside = item, false, false
	l.PushBack(&w.node, w)
	return w
}

func (w *waiter[T]) serveLocked(err error) {
	w.node.Remove()
	w.served = true
	w.answer <- err
}

func (w *waiter[T]) giveLocked(item T) {
	w.item = item
	w.serveLocked(nil)
}

func (b *Blocking[T]) wait(ctx context.Context, w *waiter[T]) (item T, err error) {
	answered := true
	if done := ctx.Done(); done == nil {
		err = <-w.answer // much cheaper than a select
	} else {
		select {
		case err = <-w.answer:
		case <-done:
			err, answered = ctx.Err(), false
		}
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	if !w.served {
		w.node.Remove()
		b.dispatchLocked() // the inner queue may take the next item, though it refused this one
	} else if !answered {
		err = <-w.answer // it was served before it could leave, so that stands
	}
	item, w.item = w.item, item
	if b.spares.Len() < maxSpares {
		b.spares.PushBack(&w.node, w)
	}
	return item, err
}
