package bounded

import (
	"context"
	"errors"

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
// an order of your choice. Blocked calls are served in order of arrival. A call
// that can finish without waiting does so even if its context has ended, and a call
// that returns an error has changed nothing.
type Blocking[T any] struct {
	mu       spin.Mutex
	queue    Queue[T]
	finisher queue.Finisher[T]
	closed   bool

	// Takers wait only while the queue is empty and no putter waits.
	putters, takers list.List[waiter[T]]
	spares          list.List[waiter[T]]
}

// A waiter is a blocked call. Whoever serves it does its work for it, so no other
// call can get in between.
type waiter[T any] struct {
	item   T
	served bool
	answer chan error // has room for the one answer
	node   list.Node[waiter[T]]
}

// NewBlocking returns a blocking queue that holds up to capacity items in inner,
// which belongs to it from then on. With capacity 0, each Put waits for a Take.
//
// No item is ever evicted or shed. If inner is a [queue.Finisher], an item counts
// as finished once it is taken. NewBlocking panics if inner is nil or capacity is
// negative.
func NewBlocking[T any](inner queue.Queue[T], capacity int) *Blocking[T] {
	b := &Blocking[T]{queue: *New(inner, capacity)}
	b.finisher, _ = queue.As[queue.Finisher[T]](inner)
	return b
}

// Put adds item, waiting for room until ctx ends or the queue is closed.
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

// tryPut returns a waiter if the caller has to wait.
func (b *Blocking[T]) tryPut(item T) (*waiter[T], error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.closed:
		return nil, ErrClosed
	case b.takers.Len() > 0:
		taker := b.takers.Front()
		taker.item = item
		taker.serveLocked(nil)
	case b.putters.Len() > 0 || !b.queue.Push(item):
		return b.enlistLocked(&b.putters, item), nil
	}
	return nil, nil
}

// Take removes and returns the next item, waiting for one until ctx ends or the
// queue is closed and empty.
func (b *Blocking[T]) Take(ctx context.Context) (item T, err error) {
	if ctx == nil {
		return item, errNilContext
	}
	item, w, err := b.tryTake()
	if w != nil {
		return b.wait(ctx, w)
	}
	return item, err
}

// tryTake returns a waiter if the caller has to wait.
func (b *Blocking[T]) tryTake() (item T, w *waiter[T], err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	item, ok := b.queue.Pop()
	switch putter := b.putters.Front(); {
	case ok && b.finisher != nil:
		b.finisher.Finish(item)
	case ok:
	case putter != nil: // the queue has no room even when it is empty
		item = putter.item
		putter.serveLocked(nil)
	case b.closed:
		return item, nil, ErrClosed
	default:
		return item, b.enlistLocked(&b.takers, item), nil
	}
	b.refillLocked()
	return item, nil, nil
}

// refillLocked moves blocked putters' items into whatever room there is.
func (b *Blocking[T]) refillLocked() {
	for b.putters.Len() > 0 && b.queue.Push(b.putters.Front().item) {
		b.putters.Front().serveLocked(nil)
	}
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
	for _, w := range append(b.putters.Values(), b.takers.Values()...) {
		w.serveLocked(ErrClosed)
	}
}

func (b *Blocking[T]) enlistLocked(l *list.List[waiter[T]], item T) *waiter[T] {
	w := b.spares.Back()
	if w == nil {
		w = &waiter[T]{answer: make(chan error, 1)}
	}
	w.node.Remove()
	w.item, w.served = item, false
	l.PushBack(&w.node, w)
	return w
}

func (w *waiter[T]) serveLocked(err error) {
	w.node.Remove()
	w.served = true
	w.answer <- err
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
		b.refillLocked() // the inner queue may take the next item, though it refused this one
	} else if !answered {
		err = <-w.answer // it was served before it could leave, so that stands
	}
	item, w.item = w.item, item
	if b.spares.Len() < maxSpares {
		b.spares.PushBack(&w.node, w)
	}
	return item, err
}
