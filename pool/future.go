package pool

import "context"

// Do waits for a turn, runs fn on a worker and returns its error, or the reason
// why it did not run. ctx governs the task: if it ends first, the task never runs
// and Do returns at once. If it ends later, the task's context ends with it. Do
// never returns while fn is running.
func (p *Pool) Do(ctx context.Context, fn Func, opts ...Option) error {
	if err := checkArguments(ctx, fn == nil); err != nil {
		return err
	}
	ctx.Done() // or in nested calls each Err would ask every ancestor in turn
	call := new(struct {
		job     job
		outcome outcome
	})
	call.outcome.own(&call.job)
	if err := p.admitOwned(ctx, ctx, &call.job, fn, opts); err != nil {
		return err
	}
	if err := p.await(ctx, &call.outcome, true); err != nil {
		return err
	}
	return call.outcome.err
}

// A Future is the result of a task from [Async]. It resolves when the task has
// ended, or is refused or dropped, and never while the task is running. Its
// methods are safe for concurrent use.
type Future[T any] struct {
	pool    *Pool // nil if an argument was
	outcome outcome
	value   T
}

// A futureJob is apart from its future, which users may keep long after the end.
type futureJob[T any] struct {
	job    job
	fn     func(context.Context) (T, error)
	future *Future[T]
}

func (j *futureJob[T]) produce(ctx context.Context) (err error) {
	j.future.value, err = j.fn(ctx)
	return err
}

func (j *futureJob[T]) discarding() Func {
	return func(ctx context.Context) error {
		_, err := j.fn(ctx)
		return err
	}
}

// Async submits fn and returns a future for its result. Like Submit it may wait
// for room. A refusal resolves the future. ctx governs the task, as for [Pool.Do].
func Async[T any](ctx context.Context, p *Pool, fn func(context.Context) (T, error), opts ...Option) *Future[T] {
	err := checkArguments(ctx, fn == nil)
	if err == nil && p == nil {
		err = errNilPool
	}
	if err != nil {
		f := &Future[T]{outcome: outcome{err: err}}
		f.outcome.settled.Store(true)
		return f
	}
	f := &Future[T]{pool: p}
	j := &futureJob[T]{fn: fn, future: f}
	j.job.producer = j
	j.job.watch = ctx.Done() != nil
	f.outcome.own(&j.job)
	_ = p.admitOwned(ctx, ctx, &j.job, nil, opts) // the future has the refusal
	return f
}

// Wait returns the task's result once the future has resolved. If ctx ends first,
// Wait returns the context's error and leaves the task alone.
//
// A nested Wait lends its slot to the task if that has not started. It then
// returns only when the task has, since it needs the slot back.
func (f *Future[T]) Wait(ctx context.Context) (value T, err error) {
	if ctx == nil {
		return value, errWaitNilContext
	}
	if err := f.pool.await(ctx, &f.outcome, false); err != nil {
		return value, err
	}
	return f.value, f.outcome.err
}

// Done returns a channel that is closed when the future resolves. A task that
// receives from it does not lend its slot, as it would with Wait.
func (f *Future[T]) Done() <-chan struct{} {
	if o := &f.outcome; !o.settled.Load() {
		f.pool.mu.Lock()
		defer f.pool.mu.Unlock()
		if o.job != nil {
			if o.done == nil {
				o.done = make(chan struct{})
			}
			return o.done
		}
	}
	if f.outcome.done != nil {
		return f.outcome.done
	}
	done := make(chan struct{})
	close(done)
	return done
}

// Cancel drops the task if it has not started, which resolves the future with
// [context.Canceled]. If it is running, Cancel cancels its context.
func (f *Future[T]) Cancel() {
	if f.outcome.settled.Load() {
		return
	}
	p := f.pool
	p.lock()
	defer p.unlockAndReport()
	if j := f.outcome.job; j != nil {
		if j.state == jobStarted {
			j.listen().cancel(nil)
		}
		j.stopped.Store(true) // in case no worker has entered it yet
		p.cancelLocked(j, errCancelled)
	}
}
