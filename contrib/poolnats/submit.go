package poolnats

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/pool"
)

// dropPause is how long a dropped message keeps its room. Without it, a pool that
// drops all it gets would use up deliveries as fast as the server can make them.
const dropPause = 100 * time.Millisecond

var (
	errWithdrawn  = fmt.Errorf("%w: the feed handed it back", pool.ErrNotRun)
	errPoolClosed = fmt.Errorf("poolnats: %w", pool.ErrClosed)

	// offerBackoff spaces out the offers to a pool that refuses tasks when it is full.
	offerBackoff = pool.Backoff(math.MaxInt, time.Millisecond, 200*time.Millisecond)
)

// submitAll offers each message to the pool, in order of arrival.
func (f *feeder) submitAll(helpers *sync.WaitGroup) {
	var current *delivery
	defer func() {
		if current != nil { // under caller-runs, a task's Goexit ends its submitter
			helpers.Go(func() { f.submitAll(helpers) })
		}
	}()
	for current = f.held.next(f.intake); current != nil; current = f.held.next(f.intake) {
		f.submit(current)
	}
}

// submit returns when the pool has accepted d, or never will. It uses Async, since a
// task from Submit cannot be taken back out of the queue.
//
// A message that finds the pool full is kept and offered again. To hand it back
// would cost it a delivery, and make room for another that fares no better.
func (f *feeder) submit(d *delivery) {
	var opts []pool.Option
	if err := guard("Options", func() { opts = f.Options(d.msg) }); err != nil {
		f.drop(d, err)
		return
	}
	opts = append(slices.Clip(opts), pool.Notify(func(r pool.Report) { f.taskEnded(d, r) }))
	task := func(ctx context.Context) (struct{}, error) { return struct{}{}, f.perform(ctx, d) }

	d.offering.Lock()
	defer d.offering.Unlock()
	for offers := 1; f.intake.Err() == nil; offers++ {
		d.future = pool.Async(d.ctx, f.pool, task, opts...)
		err := peek(d.future)
		if !errors.Is(err, pool.ErrNotRun) {
			return
		}
		if !errors.Is(err, pool.ErrFull) {
			f.drop(d, err)
			return
		}
		pause, _ := offerBackoff(offers, err)
		sleep(f.intake, pause)
	}
	f.withdraw(d)
}

// perform is the task. A [pool.Retry] among the options may run it several times.
func (f *feeder) perform(ctx context.Context, d *delivery) error {
	if !d.start() {
		return errWithdrawn
	}
	err := f.handle(ctx, d.msg)
	d.aborted = errors.Is(context.Cause(ctx), pool.ErrAborted)
	if err != nil && (errors.Is(err, ErrPoison) || f.intake.Err() != nil) {
		d.cancel() // so that the pool does not retry it
	}
	return err
}

// taskEnded hears the fate of each accepted task. It may run inside a call that drops
// tasks, such as Abort, so it never waits for the feeder's goroutines.
func (f *feeder) taskEnded(d *delivery, r pool.Report) {
	switch {
	case !r.Started:
		f.drop(d, r.Err)
	case r.Err != nil && (d.aborted || f.isClosure(r.Err)) && !errors.Is(r.Err, ErrPoison) && d.start():
		f.handBackAtStop(d, r.Err)
	default:
		f.settle(d, r.Err)
	}
	if _, panicked := errors.AsType[*pool.PanicError](r.Err); panicked {
		go d.collect()
	}
}

// drop deals with a message that was refused or dropped. A second call does no harm.
func (f *feeder) drop(d *delivery, err error) {
	if f.isClosure(err) {
		f.withdraw(d)
	} else if d.stage.Load() == waiting {
		time.AfterFunc(dropPause, func() { f.settle(d, err) })
	}
}

// isClosure reports whether err comes of the closing of this pool, not some other.
func (f *feeder) isClosure(err error) bool {
	return (errors.Is(err, pool.ErrClosed) || errors.Is(err, pool.ErrAborted)) && f.pool.Stats().Closing
}

// peek returns a future's error, or nil if it has not resolved.
func peek(future *pool.Future[struct{}]) (err error) {
	select {
	case <-future.Done():
		_, err = future.Wait(context.Background())
	default:
	}
	return err
}
