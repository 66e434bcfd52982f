package waitline_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/waitline"
)

type ticket struct {
	waitline.Ticket[int64]
	priority int
	firm     bool
}

type line struct {
	waitline.Line[int64]
	arrivals int64
}

func (l *line) join(priority int, firm bool) *ticket {
	l.arrivals++
	k := &ticket{priority: priority, firm: firm}
	k.Value = l.arrivals
	l.Join(&k.Ticket, priority, l.arrivals, firm)
	return k
}

func (l *line) leave(k *ticket) { l.Leave(&k.Ticket, k.firm) }

func (l *line) first() int64 {
	arrival, _ := l.First()
	return arrival
}

var priorities = rapid.SampledFrom([]int{math.MinInt, -1, 0, 1, math.MaxInt})

func TestLineGoesByPriorityThenArrival(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			l     line
			model []*ticket
		)
		for range 40 {
			if len(model) > 0 && rapid.Bool().Draw(t, "leave") {
				i := rapid.IntRange(0, len(model)-1).Draw(t, "ticket")
				l.leave(model[i])
				model = slices.Delete(model, i, i+1)
			} else {
				priority, i := priorities.Draw(t, "priority"), 0
				for i < len(model) && model[i].priority >= priority {
					i++
				}
				require.Equal(t, i == 0, l.Leads(priority))
				model = slices.Insert(model, i, l.join(priority, false))
			}
			if require.Equal(t, len(model), l.Len()); len(model) > 0 {
				require.Equal(t, model[0].Value, l.first())
			}
		}
	})
}

func TestNothingPassesAFirmTicket(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			l       line
			tickets []*ticket // by arrival
		)
		for range 40 {
			if len(tickets) == 0 || rapid.Bool().Draw(t, "join") {
				priority := priorities.Draw(t, "priority")
				leads, k := l.Leads(priority), l.join(priority, rapid.Bool().Draw(t, "firm"))
				require.Equal(t, leads, l.first() == k.Value)
				tickets = append(tickets, k)
				continue
			}
			i := slices.IndexFunc(tickets, func(k *ticket) bool { return k.Value == l.first() })
			require.False(t, slices.ContainsFunc(tickets[:i], func(k *ticket) bool { return k.firm }))
			l.leave(tickets[i])
			tickets = slices.Delete(tickets, i, i+1)
		}
	})
}

func TestPriorityCountsAgainOnceTheFirmTicketsHaveLeft(t *testing.T) {
	var l line
	firm := l.join(0, true)
	l.join(0, false)
	assert.False(t, l.Leads(1))
	l.leave(firm)
	assert.True(t, l.Leads(1))
}
