package recipes

import (
	"cmp"
	"time"

	"github.com/sluice/sluice/pool"
)

// ByDeadline puts the earliest StartBy first, and tasks that have none last.
func ByDeadline(a, b pool.Task) int {
	x, y := a.StartBy(), b.StartBy()
	if x.IsZero() || y.IsZero() {
		return y.Compare(x) // the zero time is before any real one
	}
	return x.Compare(y)
}

// Aged makes each level of priority worth one second of waiting.
func Aged(level int) pool.Option {
	return pool.Value(time.Now().Add(-time.Duration(level) * time.Second))
}

// ByAge orders tasks that were submitted with Aged. Others go first.
func ByAge(a, b pool.Task) int {
	x, _ := a.Value().(time.Time)
	y, _ := b.Value().(time.Time)
	return x.Compare(y)
}

// ByEstimate orders tasks by the time.Duration in their Value. Others go first.
func ByEstimate(a, b pool.Task) int {
	x, _ := a.Value().(time.Duration)
	y, _ := b.Value().(time.Duration)
	return cmp.Compare(x, y)
}
