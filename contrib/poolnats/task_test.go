package poolnats_test

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/contrib/poolnats"
	"github.com/sluice/sluice/pool"
)

func TestClosingThePoolEndsAnIdleFeed(t *testing.T) {
	for name, infoErr := range map[string]error{"idle": nil, "waiting for the server": context.DeadlineExceeded} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c, p := newFake(0), newPool(t, pool.Config{})
				c.infoErr = infoErr
				f := startFeed(t, c, p, succeed, poolnats.Config{})
				time.Sleep(time.Minute)
				require.NoError(t, p.Close())
				assert.ErrorIs(t, f.wait(), pool.ErrClosed)
			})
		})
	}
}

func TestOnErrorMayAbortThePool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, p := newFake(2), newPool(t, pool.Config{})
		p.Pause()
		f := startFeed(t, c, p, succeed, poolnats.Config{OnError: func(jetstream.Msg, error) { p.Abort() }})
		c.after(0, func() { c.fetchErr = errFailed })
		assert.ErrorIs(t, f.wait(), pool.ErrClosed)
		assert.Equal(t, map[int]string{0: "nak", 1: "nak"}, c.answers)
	})
}

func TestPoolRetriesWithinOneDelivery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newFake(3)
		var runs [3]atomic.Int32
		f := startFeed(t, c, newPool(t, pool.Config{}), func(_ context.Context, msg jetstream.Msg) error {
			if id := idOf(msg); runs[id].Add(1) < 3 || id > 0 {
				return []error{errFailed, poolnats.ErrPoison, errFailed}[id]
			}
			return nil
		}, poolnats.Config{Options: func(jetstream.Msg) []pool.Option {
			return []pool.Option{pool.Retry(pool.Backoff(math.MaxInt, time.Second, time.Second))}
		}})
		c.after(time.Minute, func() { assert.Equal(t, map[int]string{0: "ack", 1: "term"}, c.answers) })
		require.NoError(t, f.stop())
		assert.Equal(t, "nak later", c.answers[2])
		assert.EqualValues(t, 1, runs[1].Load(), "poison was retried")
	})
}

func TestWrapDecidesTheAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newFake(1)
		p := newPool(t, pool.Config{Wrap: func(ctx context.Context, _ pool.Task, next pool.Func) error {
			return errors.Join(next(ctx), poolnats.ErrPoison)
		}})
		startFeed(t, c, p, succeed, poolnats.Config{})
		c.after(0, func() { assert.Equal(t, "term", c.answers[0]) })
	})
}

type lineCounter struct{ atomic.Int32 }

func (c *lineCounter) Write(p []byte) (int, error) {
	c.Add(1)
	return len(p), nil
}

// The pool logs a panic whose future is collected with nobody having looked.
func TestPanicIsReportedAtOnceAndOnlyOnce(t *testing.T) {
	var lines lineCounter
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&lines, nil)))
	synctest.Test(t, func(t *testing.T) {
		c, p := newFake(10), newPool(t, pool.Config{})
		p.Pause()
		startFeed(t, c, p, func(context.Context, jetstream.Msg) error { panic("boom") }, poolnats.Config{})
		synctest.Wait()
		p.Resume()
		c.after(0, func() { assert.Len(t, c.errs, 10) })
	})
	for range 3 {
		collected := make(chan struct{})
		runtime.AddCleanup(new([64]byte), func(c chan struct{}) { close(c) }, collected)
		runtime.GC()
		<-collected
	}
	assert.Zero(t, lines.Load())
}
