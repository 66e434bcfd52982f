// Package waitline orders those who wait for room: by priority, then by arrival.
package waitline

import "github.com/sluice/sluice/internal/heap"

// A Ticket is a place in a line.
type Ticket[T any] = heap.Node[T]

// A Line holds tickets. Joining and leaving take O(log n) time. The zero value is
// empty.
type Line[T any] struct {
	tickets heap.Heap[T]
	firm    int // tickets that nobody may pass
	ceiling int // the priority of the last of them
}

// Len returns the number of tickets.
func (l *Line[T]) Len() int { return l.tickets.Len() }

// Join adds t. arrival must grow from call to call. No later ticket passes a firm
// one, whatever its priority.
func (l *Line[T]) Join(t *Ticket[T], priority int, arrival int64, firm bool) {
	priority = l.limit(priority)
	if firm {
		l.firm, l.ceiling = l.firm+1, priority
	}
	l.tickets.Set(t, heap.Key{Second: ^int64(priority), Third: arrival})
}

// Leave removes t, which joined with the same value of firm.
func (l *Line[T]) Leave(t *Ticket[T], firm bool) {
	l.tickets.Remove(t)
	if firm {
		l.firm--
	}
}

// First returns the first ticket of a line that is not empty, and a key that
// compares it with those of other lines. The key's First is left for the caller.
func (l *Line[T]) First() (T, heap.Key) {
	t, key := l.tickets.Min()
	return t.Value, key
}

// Leads reports whether a newcomer with the given priority would be first.
func (l *Line[T]) Leads(priority int) bool {
	if l.Len() == 0 {
		return true
	}
	_, first := l.tickets.Min()
	return ^int64(l.limit(priority)) < first.Second
}

func (l *Line[T]) limit(priority int) int {
	if l.firm > 0 {
		return min(priority, l.ceiling)
	}
	return priority
}
