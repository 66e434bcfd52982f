package property_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
)

// inFakeTime makes a test of a property, each case of which has its own bubble.
// A goroutine that is left when a case returns fails it.
func inFakeTime(property func(*rapid.T)) func(*testing.T) {
	return rapid.MakeCheck(func(t *rapid.T) { rapid.SyncTest(t, property) })
}

// oneIn is true about once in n draws, and shrinks to false.
func oneIn(t *rapid.T, n int, label string) bool {
	return rapid.IntRange(0, n-1).Draw(t, label) == n/2
}

func pick[T any](t *rapid.T, label string, from ...T) T {
	return rapid.SampledFrom(from).Draw(t, label)
}

type cleaningT interface {
	require.TestingT
	Cleanup(func())
}

// openPool returns a pool that is aborted when the test ends, however it ends.
func openPool(t cleaningT, config pool.Config) *pool.Pool {
	p, err := pool.New(config)
	require.NoError(t, err)
	t.Cleanup(func() { p.Abort() })
	return p
}

func doNothing(context.Context) error { return nil }

// holdUntil returns a task that waits for the gate to close, or for Abort.
func holdUntil(gate <-chan struct{}) pool.Func {
	return func(ctx context.Context) error {
		select {
		case <-gate:
		case <-ctx.Done():
		}
		return nil
	}
}

// valued makes fn fit Async.
func valued[T any](value T, fn pool.Func) func(context.Context) (T, error) {
	return func(ctx context.Context) (T, error) { return value, fn(ctx) }
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// A probe is a context that asks a task's function who it is. So a test can tell
// tasks apart that have no options and share a context, as those on the pool's
// fastest path do.
type probe struct {
	context.Context
	answer any
}

// identifiable returns fn, made to answer probes with self.
func identifiable(self any, fn pool.Func) pool.Func {
	return func(ctx context.Context) error {
		if p, ok := ctx.(*probe); ok {
			p.answer = self
			return nil
		}
		return fn(ctx)
	}
}

func identify[T any](t pool.Task) T {
	p := &probe{Context: context.Background()}
	_ = t.Func()(p) // always nil for a probe
	return p.answer.(T)
}

// An ending is a way for a task to end.
type ending string

const (
	succeeds ending = "return nil"
	fails    ending = "return an error"
	panics   ending = "panic"
	exits    ending = "Goexit"
)

func (e ending) happen(err error) error {
	switch e {
	case fails:
		return err
	case panics:
		panic(err)
	case exits:
		runtime.Goexit()
	}
	return nil
}

var (
	errTask   = errors.New("the task failed")
	errPolicy = errors.New("the policy panicked")
	errHook   = errors.New("the hook panicked")
)

// These two are no actions. One stands for a policy that answers differently for
// different tasks, and the other for its answering with a panic.
const (
	mixedPolicy policy.Action = -1 - iota
	panicAction
)

var (
	plainActions = []policy.Action{policy.Block, policy.Reject, policy.CallerRuns, policy.Evict}
	allPolicies  = append(plainActions[:4:4], mixedPolicy)
)

func policyName(action policy.Action) string {
	if action == mixedPolicy {
		return "Mixed"
	}
	return action.String()
}

// policyFor returns action as a policy that New accepts for the strategy. Without
// a victim only a custom policy may answer Evict, and without a bound New takes only Block.
func policyFor(s strategy, capacity int, action policy.Action) policy.Policy {
	if capacity == noBound {
		return policy.Block
	}
	if action == policy.Evict && s.victim == noVictim {
		return policy.Func(action.Decide)
	}
	return action
}

// A gauge counts tasks that execute at once, and keeps the peak.
type gauge struct{ now, peak atomic.Int32 }

func (g *gauge) enter() {
	for now := g.now.Add(1); ; {
		if peak := g.peak.Load(); now <= peak || g.peak.CompareAndSwap(peak, now) {
			return
		}
	}
}

func (g *gauge) leave() { g.now.Add(-1) }

// imbalance returns an error unless s accounts for every accepted task.
func imbalance(s pool.Stats) error {
	if s.Running < 0 || s.Delayed < 0 || s.Queued < s.Delayed || s.Accepted != s.Succeeded+s.Failed+s.Dropped+uint64(s.Running+s.Queued) {
		return fmt.Errorf("the counts do not add up: %+v", s)
	}
	return nil
}

// memoryNow returns the figures after a full collection.
func memoryNow() (stats runtime.MemStats) {
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats
}
