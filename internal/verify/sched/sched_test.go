package sched_test

import (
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
