package pool_test

import (
	"cmp"
	"context"
	"fmt"
	"runtime/pprof"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
)

// labels returns the calling goroutine's labels as a profile shows them.
func labels(t *testing.T) string {
	var profile strings.Builder
	assert.NoError(t, pprof.Lookup("goroutine").WriteTo(&profile, 1))
	for entry := range strings.SplitSeq(profile.String(), "\n\n") {
		if strings.Contains(entry, "pool_test.labels+") {
			_, rest, _ := strings.Cut(entry, "# labels: ")
			line, _, _ := strings.Cut(rest, "\n")
			return line
		}
	}
	t.Error("the profile lacks this goroutine")
	return ""
}

// as runs fn with the label who=name on its context and its goroutine.
func as(ctx context.Context, name string, fn func(context.Context)) {
	pprof.Do(ctx, pprof.Labels("who", name), fn)
}

// labelled returns a task that checks its goroutine's label, or that it has none.
func labelled(t *testing.T, name string) pool.Func {
	want := ""
	if name != "" {
		want = fmt.Sprintf(`{"who":%q}`, name)
	}
	return func(context.Context) error {
		assert.Equal(t, want, labels(t))
		return nil
	}
}

func TestProfilesBlameTheRightCaller(t *testing.T) {
	everyCall.runOn(t, strategies, func(t *testing.T, c call, s setup) {
		r := s.start(t, 1, 3)
		as(bg, "first", func(ctx context.Context) {
			r.spawnCall(c, ctx, func(ctx context.Context) error { return cmp.Or(labelled(t, "first")(ctx), r.held(ctx)) })
			want := ""
			if c.name == "Do" { // it runs in its caller, and bg has no labels to set
				want = "first"
			}
			r.spawnCall(c, bg, labelled(t, want))
		})
		as(bg, "third", func(ctx context.Context) { r.spawnCall(c, ctx, labelled(t, "third")) })
		r.finish()
		assert.Equal(t, tally{succeeded: 3}, r.tally())
	})
}

func TestLabelsThatATaskSetsEndWithIt(t *testing.T) {
	strategies.without(reverses).run(t, func(t *testing.T, s setup) {
		r := s.start(t, 1, 3)
		r.occupy()
		r.submit(func(ctx context.Context) error {
			pprof.SetGoroutineLabels(pprof.WithLabels(ctx, pprof.Labels("who", "stray")))
			return nil
		})
		r.submit(labelled(t, ""))
		r.finish()
	})
}

func TestCallerRunsAndLendingRestoreTheCallersLabels(t *testing.T) {
	for _, action := range []policy.Action{policy.Block, policy.CallerRuns} {
		t.Run(action.String(), func(t *testing.T) {
			policyCalls.run(t, func(t *testing.T, c call) {
				r := deciding(action.Decide).start(t, 1, 0)
				as(bg, "parent", func(ctx context.Context) {
					assert.NoError(t, r.Do(ctx, func(ctx context.Context) error {
						return cmp.Or(c.do(r.Pool, ctx, labelled(t, "parent")), labelled(t, "parent")(ctx))
					}))
				})
			})
		})
	}
}

func TestCallerRunsMemberHasItsGroupsLabels(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := deciding(policy.CallerRuns.Decide).start(t, 1, 0)
		r.occupy()
		g := r.Group(pprof.WithLabels(bg, pprof.Labels("who", "group")))
		as(bg, "adder", func(ctx context.Context) {
			r.add(ctx, g, 1, labelled(t, "group"))
			assert.NoError(t, labelled(t, "adder")(ctx))
		})
		assert.NoError(t, g.Wait())
	})
}
