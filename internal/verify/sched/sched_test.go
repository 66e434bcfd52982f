package sched_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/verify/sched"
)

func TestExplorerVisitsEveryOrderWithinItsBound(t *testing.T) {
	for preemptions, want := range [][]string{
		{"aabb", "bbaa"},
		{"aabb", "bbaa", "abba", "baab"},
		{"aabb", "bbaa", "abba", "baab", "abab", "baba"},
	} {
		var orders []string
		sched.Explore(t, preemptions, func(t *testing.T) {
			order := ""
			for _, name := range []string{"a", "b"} {
				sched.Go(func() {
					order += name
					sched.Yield()
					order += name
				})
			}
			t.Cleanup(func() { orders = append(orders, order) })
		})
		assert.ElementsMatch(t, want, orders)
	}
}

func TestMutexExcludesAndFinallyComesLast(t *testing.T) {
	var orders []string
	schedules, missed := sched.Explore(t, 2, func(*testing.T) {
		var mu sched.Mutex
		order := ""
		for _, name := range []string{"a", "b"} {
			sched.Go(func() {
				mu.Lock()
				defer mu.Unlock()
				order += name
				sched.Yield()
				order += name
			})
		}
		sched.Finally(func() { orders = append(orders, order) })
	})
	assert.Len(t, orders, schedules)
	assert.Zero(t, missed)
	slices.Sort(orders)
	assert.Equal(t, []string{"aabb", "bbaa"}, slices.Compact(orders))
}
