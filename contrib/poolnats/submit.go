package poolnats

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sluice/sluice/pool"
)

// sweepInterval is how often the futures are looked at. It is also the brake on a
// pool that drops all it gets, since a dropped message keeps its room until then.
const sweepInterval = 100 * time.Millisecond

var (
	errGoexit    = errors.New("poolnats: the handler called runtime.Goexit")
	errWithdrawn = fmt.Errorf("%w: the feed stopped", pool.ErrNotRun)
)

// submitAll offers each message to the pool, in order of arrival.
func (f *feeder) submitAll(helpers *sync.WaitGroup) {
	var current *delivery
	defer func() {
		if current != nil { // under caller-runs, a task's Goexit ends its submitter
			helpers.Go(func() { f.submitAll(helpers) })
			f.settle(current, errGoexit)
		}
	}()
	for current = f.held.next(f.intake); current != nil; current = f.held.next(f.intake) {
		f.submit(current)
	}
}

// submit returns when d is settled or the sweep has it.
//
// A message that finds the pool full is kept and offered again. To hand it back
// would cost it a delivery, and make room for another that fares no better.
func (f *feeder) submit(d *delivery) {
	var opts []pool.Option
	if err := guard("Options", func() { opts = f.Options(d.msg) }); err != nil {
		f.settle(d, err)
		return
	}
	task := func(ctx context.Context) (struct{}, error) { return struct{}{}, f.perform(ctx, d) }
	for pause := time.Millisecond; f.intake.Err() == nil; pause = min(2*pause, sweepInterval) {
		future := pool.Async(d.ctx, f.pool, task, opts...)
		_, err := peek(future)
		switch {
		case d.stage.Load() == waiting && errors.Is(err, pool.ErrFull):
			sleep(f.intake, pause)
		case d.stage.Load() == waiting && errors.Is(err, pool.ErrClosed):
			f.stop(poolClosed(err))
		default:
			d.future.Store(future)
			return
		}
	}
	f.withdraw(d)
}

// perform is the task. It settles its own message if the handler returns.
func (f *feeder) perform(ctx context.Context, d *delivery) error {
	if !d.start() {
		return errWithdrawn
	}
	err := f.handle(ctx, d.msg)
	d.returned.Store(true)
	if errors.Is(context.Cause(ctx), pool.ErrAborted) {
		f.stop(poolClosed(pool.ErrAborted))
		if err != nil && !errors.Is(err, ErrPoison) {
			f.handBackAtStop(d, err)
			return err
		}
	}
	f.settle(d, err)
	return err
}

// sweep settles the messages whose handler never returned: it panicked, or the task
// was dropped. Only the future tells of that whatever hooks the pool has, and to
// wait on each future would take a goroutine for each message.
func (f *feeder) sweep() {
	for _, d := range f.held.list() {
		future := d.future.Load()
		if future == nil {
			continue
		}
		resolved, err := peek(future)
		if !resolved || d.returned.Load() {
			continue
		}
		if d.stage.Load() == waiting && (errors.Is(err, pool.ErrAborted) || errors.Is(err, pool.ErrClosed)) {
			f.stop(poolClosed(err))
			f.withdraw(d)
		}
		f.settle(d, err)
	}
}

// peek returns a future's error without waiting for it.
func peek(future *pool.Future[struct{}]) (resolved bool, err error) {
	select {
	case <-future.Done():
		_, err = future.Wait(context.Background())
		return true, err
	default:
		return false, nil
	}
}

func poolClosed(reason error) error {
	if errors.Is(reason, pool.ErrClosed) {
		return fmt.Errorf("poolnats: %w", reason)
	}
	return fmt.Errorf("poolnats: %w: %w", pool.ErrClosed, reason)
}
