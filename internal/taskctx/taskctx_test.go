package taskctx_test

import (
	"context"
	"errors"
	"runtime"
	"runtime/pprof"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/taskctx"
)

type key struct{}

var (
	bg       = context.Background()
	errCause = errors.New("cause")
)

func newRunner() *taskctx.Runner { return &taskctx.Runner{Domain: &taskctx.Domain{Life: bg}} }

func enter(c *taskctx.Own) *taskctx.Own {
	c.Enter(false)
	return c
}

var kinds = []struct {
	name     string
	governed bool
	mark     func(*taskctx.Runner, context.Context) taskctx.Mark
}{
	{"shared", false, func(r *taskctx.Runner, ctx context.Context) taskctx.Mark { return r.Shared(ctx, false) }},
	{"shared and governed", true, func(r *taskctx.Runner, ctx context.Context) taskctx.Mark { return r.Shared(ctx, true) }},
	{"governed", true, func(r *taskctx.Runner, ctx context.Context) taskctx.Mark { return enter(r.Governed(ctx)) }},
	{"timed", false, func(r *taskctx.Runner, ctx context.Context) taskctx.Mark {
		return enter(r.Timed(ctx, false, time.Hour))
	}},
	{"timed and governed", true, func(r *taskctx.Runner, ctx context.Context) taskctx.Mark {
		return enter(r.Timed(ctx, true, time.Hour))
	}},
}

func TestOnlyTheLatestMarkIsLive(t *testing.T) {
	for _, kind := range kinds {
		r := newRunner()
		var marks []taskctx.Mark
		for i := range 600 { // through scopes of every size
			marks = append(marks, kind.mark(r, bg))
			for j, m := range marks {
				if m.Live() != (j == i) {
					t.Fatalf("%s: during task %d, Live is %v for task %d", kind.name, i, m.Live(), j)
				}
			}
			if r.Next(); i%7 == 0 {
				r.Rest()
			}
			require.False(t, marks[i].Live(), kind.name)
		}
	}
}

func TestMarkHasItsParentsValuesAndEndsWithItOnlyIfGoverned(t *testing.T) {
	r := newRunner()
	for _, kind := range kinds {
		parent, cancel := context.WithCancelCause(pprof.WithLabels(context.WithValue(bg, key{}, kind.name), pprof.Labels("a", "b")))
		m := kind.mark(r, parent)
		child, stop := context.WithCancel(m)
		label, _ := pprof.Label(child, "a")
		assert.Equal(t, []any{kind.name, "b"}, []any{child.Value(key{}), label})

		var want error
		if cancel(errCause); kind.governed {
			want = errCause
		}
		assert.Equal(t, want, context.Cause(m), kind.name)
		assert.Equal(t, want, context.Cause(child), "%s: a child must end at once, with no goroutine", kind.name)
		stop()
		r.Next()
	}
}

func TestOneContextMayGovernOneTaskAndNotTheNext(t *testing.T) {
	life, abort := context.WithCancelCause(bg)
	r := &taskctx.Runner{Domain: &taskctx.Domain{Life: life}}
	parent, cancel := context.WithCancel(bg)
	cancel()
	abort(errCause)
	for range 5 {
		assert.Equal(t, context.Canceled, context.Cause(r.Shared(parent, true)))
		r.Next()
		assert.Equal(t, errCause, context.Cause(r.Shared(parent, false)))
		r.Next()
	}
}

func TestFindPassesAnotherDomainsTaskOnlyIfThatIsGoverned(t *testing.T) {
	for _, kind := range kinds {
		a, b := newRunner(), newRunner()
		outer := a.Shared(context.WithValue(bg, key{}, 1), false)
		inner := kind.mark(b, context.WithoutCancel(outer))
		ctx := context.WithoutCancel(inner)
		assert.Same(t, b, inner.Runner(), kind.name)
		assert.Same(t, inner, taskctx.Innermost(ctx), kind.name)
		assert.Same(t, inner, b.Domain.Find(ctx), kind.name)
		assert.Equal(t, kind.governed, a.Domain.Find(ctx) == outer, kind.name)

		detached := taskctx.Detach(ctx)
		assert.Nil(t, taskctx.Innermost(detached), kind.name)
		assert.Nil(t, a.Domain.Find(detached), kind.name)
		assert.Equal(t, 1, detached.Value(key{}), kind.name)
	}
}

func TestValuesAndCancellerStripWhatTheyCan(t *testing.T) {
	root, cancel := context.WithCancel(bg)
	defer cancel()
	ctx := root
	for _, kind := range kinds {
		ctx = taskctx.Detach(kind.mark(newRunner(), ctx))
	}
	assert.Same(t, root, taskctx.Values(ctx))
	assert.Same(t, root, taskctx.Canceller(context.WithValue(root, key{}, 1)))
	assert.Nil(t, taskctx.Canceller(context.WithoutCancel(root)).Done())
}

// The real context is made on demand, and the answer must not depend on when that is.
func TestOwnKeepsItsFirstCause(t *testing.T) {
	ends := map[error]func(*taskctx.Own, context.CancelCauseFunc){
		context.Canceled:         func(c *taskctx.Own, _ context.CancelCauseFunc) { c.Exit() },
		context.DeadlineExceeded: func(*taskctx.Own, context.CancelCauseFunc) { time.Sleep(time.Second) },
		errCause:                 func(_ *taskctx.Own, cancel context.CancelCauseFunc) { cancel(errCause) },
		errors.ErrUnsupported:    func(c *taskctx.Own, _ context.CancelCauseFunc) { c.Interrupt(errors.ErrUnsupported) },
	}
	synctest.Test(t, func(t *testing.T) {
		for cause, first := range ends {
			for _, second := range ends {
				for _, listens := range []bool{false, true} {
					parent, cancel := context.WithCancelCause(bg)
					c := enter(newRunner().Timed(parent, true, time.Second))
					if listens {
						c.Done()
					}
					assert.NoError(t, c.Err())
					first(c, cancel)
					synctest.Wait()
					second(c, cancel)
					<-c.Done()
					assert.Equal(t, cause, context.Cause(c))
				}
			}
		}
	})
}

func TestTimeoutThatNobodyLookedAtOutlastsExit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := enter(newRunner().Timed(bg, false, time.Second))
		time.Sleep(time.Second)
		c.Exit()
		assert.Equal(t, context.DeadlineExceeded, c.Err())
	})
}

func TestRunnerAtRestKeepsNoContext(t *testing.T) {
	r, value := newRunner(), new([64]byte)
	kept, ctx := weak.Make(value), context.WithValue(bg, key{}, value)
	for range 3 {
		r.Shared(ctx, false)
		r.Next()
	}
	r.Rest()
	runtime.GC()
	assert.Nil(t, kept.Value())
	runtime.KeepAlive(r)
}
