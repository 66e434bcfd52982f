package pool_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
)

var (
	serial        = strategies.with(serializes)
	bareFinishers = strategies.with(bare)
)

func TestFinisherRunsAKeyInOrderAndKeysInParallel(t *testing.T) {
	serial.under(policy.Block, policy.CallerRuns).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 8, 5)
		var all gauge
		var keys [3]struct {
			inside gauge
			ran    record[int]
		}
		endings := []pool.Func{nop, fail, explode, goexit}
		for id := range 40 {
			for k := range keys {
				r.submit(all.around(keys[k].inside.around(func(ctx context.Context) error {
					keys[k].ran.add(id)
					time.Sleep(time.Second)
					return endings[id%len(endings)](ctx)
				})), pool.Key(strconv.Itoa(k)))
			}
		}
		r.drain()
		assert.Equal(t, len(keys), all.peak())
		for k := range keys {
			assert.Equal(t, 1, keys[k].inside.peak())
			assert.Equal(t, upTo(40), keys[k].ran.all())
		}
	})
}

var sameKey = pool.Key("same")

func TestBareFinisherIsNeverBypassed(t *testing.T) {
	bareFinishers.under(policy.Block, policy.CallerRuns).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 4, 1)
		r.submit(r.held, sameKey)
		r.submit(nop, sameKey)
		assert.ErrorIs(t, r.TrySubmit(bg, r.forbidden, r.key()), pool.ErrFull)
		r.spawnSubmit(bg, nop)
		r.settlesAt(load{running: 1, queued: 1, blocked: 1})
	})
}

func TestNestedWaitOnABareFinisherIsAClearError(t *testing.T) {
	governedCalls.runOn(t, bareFinishers, func(t *testing.T, c call, s setup) {
		r := s.start(t, 4, 4)
		err := r.inTask(func(ctx context.Context) error { return c.do(r.Pool, ctx, r.forbidden, r.key()) })
		assert.ErrorContains(t, err, "Finisher")
		assertNotRun(t, err, pool.ErrDeadlock)
		assert.NoError(t, r.inTask(func(ctx context.Context) error { return c.do(r.Pool, pool.Detach(ctx), nop, r.key()) }))
	})
}

func TestNestedWaitOnAFinisherLeavesAnOutsidersFutureAlone(t *testing.T) {
	serial.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 2, 4)
		ctx, _ := r.contextOf(submitCall, bg, sameKey)
		f := async(bg, r.Pool, nop, sameKey)
		assertRanAndFailed(t, await(ctx, f), pool.ErrDeadlock)
		r.finish()
		assert.NoError(t, await(bg, f))
	})
}

func TestNestedMapOnABareFinisherStopsAtOnce(t *testing.T) {
	bareFinishers.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 2, 4)
		ctx, _ := r.contextOf(submitCall, bg)
		values, errs := gather(pool.Map(ctx, r.Pool, count(100), double))
		assert.Empty(t, values)
		assert.Len(t, errs, 1)
	})
}

func TestNothingOvertakesAnAcceptedNestedTaskOnAFinisher(t *testing.T) {
	serial.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 2, 1)
		ctx, _ := r.contextOf(submitCall, bg, sameKey)
		for id := range 4 {
			require.NoError(t, r.Submit(ctx, r.mark(id), sameKey, pool.Priority(id)))
		}
		r.spawnSubmit(bg, r.mark(4), sameKey, pool.Priority(9))
		r.finish()
		assert.Equal(t, upTo(5), r.ran.all())
	})
}

func TestDroppedTaskDoesNotBlockItsKey(t *testing.T) {
	serial.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 2, 10)
		r.submit(r.held, sameKey)
		cancelled := async(bg, r.Pool, r.forbidden, sameKey)
		r.submit(r.forbidden, sameKey, pool.StartBy(time.Now().Add(time.Second)))
		for id := range 5 {
			r.submit(r.mark(id), sameKey)
		}
		cancelled.Cancel()
		time.Sleep(time.Second)
		r.settlesAt(load{running: 1, queued: 5})
		r.finish()
		assert.Equal(t, upTo(5), r.ran.all())
	})
}

func TestAbortReturnsTasksThatAFinisherHoldsBack(t *testing.T) {
	serial.run(t, func(t *testing.T, s setup) {
		r := s.start(t, 2, 10)
		r.submit(r.held, sameKey)
		owned := async(bg, r.Pool, r.forbidden, sameKey)
		for id := range 5 {
			r.submit(r.forbidden, sameKey, pool.Value(id))
		}
		assert.Equal(t, upTo(5), valuesOf(r.Abort()))
		assertNotRun(t, await(bg, owned), pool.ErrAborted)
		r.finish()
		assert.Empty(t, r.errs.all())
	})
}
