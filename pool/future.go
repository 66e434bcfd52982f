package pool

import (
	"context"
	"runtime"
	"sync/atomic"
)

// A Future is the result of a task from [Async]. It resolves when the task has
// ended, or is refused or dropped, and never while the task is running. Its
// methods are safe for concurrent use.
//
// If the task panics and the future is garbage collected before any Wait has returned
// that, the panic is logged.
type Future[T any] struct {
	pool     *Pool
	resolved atomic.Bool // set under the pool's lock; from then on the rest needs no lock
	value    T
	err      error
	unseen   *runtime.Cleanup // logs err

	job  *job          // until it has resolved, so that a kept future keeps no closure
	done chan struct{} // made on demand
}

// A promise is the owner of a future's task. It is apart from the future, which users may
// keep long after the end.
type promise[T any] struct {
	job    job
	fn     func(context.Context) (T, error)
	future *Future[T]
}

func (p *promise[T]) produce(ctx context.Context) (err error) {
	p.future.value, err = p.fn(ctx)
	return err
}

func (p *promise[T]) discarding() Func {
	fn := p.fn
	return func(ctx context.Context) error {
		_, err := fn(ctx)
		return err
	}
}

func (p *promise[T]) source() any { return p.fn }

func (p *promise[T]) forget() { p.fn = nil }

func (p *promise[T]) claim(err error) bool {
	if plan := p.job.plan; hasPanic(err) && (plan == nil || plan.notify == nil) {
		p.future.unseen = logIfCollected(p.future, err)
	}
	return true
}

func (p *promise[T]) ended(err error, _ bool) {
	f := p.future
	p.future, f.err, f.job = nil, err, nil
	if f.done != nil {
		close(f.done) // first, or Wait could return while Done is open
	}
	f.resolved.Store(true)
}

// logIfCollected logs the panic in err when holder is collected, unless the result is stopped.
func logIfCollected[T any](holder *T, err error) *runtime.Cleanup {
	return new(runtime.AddCleanup(holder, func(err error) {
		logError(context.Background(), "pool: task panicked, and nobody waited for it", err)
	}, err))
}

// Async submits fn and returns a future for its result. Like Submit it may wait
// for room. A refusal resolves the future. ctx governs the task, as for [Pool.Do].
func Async[T any](ctx context.Context, p *Pool, fn func(context.Context) (T, error), opts ...Option) *Future[T] {
	f := &Future[T]{pool: p, err: checkArguments(ctx, p, fn == nil)}
	kinds, priority := survey(opts)
	if f.err == nil {
		f.err = kinds.check(taskOptions, "Async")
	}
	if f.err != nil {
		f.resolved.Store(true)
		return f
	}
	promise := &promise[T]{fn: fn, future: f}
	f.job, promise.job.owner = &promise.job, promise
	p.prepare(f.job, ctx, kinds, priority, opts)
	ctx.Done() // or in nested calls each Err would ask every ancestor in turn
	r := request{ctx: ctx, task: f.job.task()}
	p.lock()
	defer p.unlockAndReport()
	_ = p.admit(&r) // the future has the refusal
	return f
}

// Wait returns the task's result once the future has resolved. If ctx ends first,
// Wait returns the context's error and leaves the task alone.
//
// A nested Wait passes its slot on, and returns only when it has one again. If the task
// has not started, and the wait could not end before it, the calling goroutine runs it.
func (f *Future[T]) Wait(ctx context.Context) (value T, err error) {
	if ctx == nil {
		return value, errWaitNilContext
	}
	if !f.resolved.Load() {
		if err := f.await(ctx); err != nil {
			return value, err
		}
	}
	if f.unseen != nil {
		f.unseen.Stop()
	}
	return f.value, f.err
}

func (f *Future[T]) await(ctx context.Context) error {
	p, done := f.pool, ctx.Done()
	who := p.identify(ctx)
	defer who.visit()()
	p.lock()
	defer p.unlock()
	if f.job == nil {
		return nil
	}
	return p.awaitJob(&wait{ctx: ctx, caller: who, job: f.job, inline: done == nil || done == f.job.ctx.Done()})
}

// Done returns a channel that is closed when the future resolves. A task that
// receives from it does not pass its slot on, as it would with Wait.
func (f *Future[T]) Done() <-chan struct{} {
	if !f.resolved.Load() {
		f.pool.lock()
		defer f.pool.unlock()
		if f.job != nil && f.done == nil {
			f.done = make(chan struct{})
		}
	}
	if f.done != nil {
		return f.done
	}
	done := make(chan struct{})
	close(done)
	return done
}

// Cancel drops the task if it is waiting, which resolves the future with
// [context.Canceled]. If it is running, Cancel cancels its context.
func (f *Future[T]) Cancel() {
	if f.resolved.Load() {
		return
	}
	p := f.pool
	p.lock()
	defer p.unlockAndReport()
	if j := f.job; j != nil {
		if j.cancelled.Store(true); j.run != nil {
			j.run.own.Interrupt(nil)
		}
		p.cancel(j, errCancelled)
	}
}
