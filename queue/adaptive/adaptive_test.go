package adaptive_test

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/queue/adaptive"
)

// waited returns a queue in which 1, 2 and 3 have waited for d.
func waited(config adaptive.Config, d time.Duration) *adaptive.Queue[int] {
	q := adaptive.New[int](config)
	for i := range 3 {
		q.Push(i + 1)
	}
	time.Sleep(d)
	return q
}

// all calls next, which is Pop or Shed, until it fails.
func all(next func() (int, bool)) (items []int) {
	for item, ok := next(); ok; item, ok = next() {
		items = append(items, item)
	}
	return items
}

func TestDefaultDelayStandsAfter105Milliseconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := waited(adaptive.Config{}, 105*time.Millisecond-1)
		assert.Empty(t, all(q.Shed))
		assert.Equal(t, []int{1, 2, 3}, all(q.Pop))

		q = waited(adaptive.Config{}, 105*time.Millisecond)
		assert.Equal(t, []int{1, 2, 3}, all(q.Shed))
	})
}

func TestOnlyShedGivesItemsUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		assert.Equal(t, []int{3, 2, 1}, all(waited(adaptive.Config{}, time.Hour).Pop))
	})
}

func TestFIFOReturnsWhenTheDelayIsGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := waited(adaptive.Config{}, time.Hour)
		q.Push(4)
		q.Push(5)
		assert.Equal(t, []int{1, 2, 3}, all(q.Shed))
		assert.Equal(t, []int{4, 5}, all(q.Pop))
	})
}

func TestLongestSettingsMeanNever(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := waited(adaptive.Config{Target: math.MaxInt64, Interval: math.MaxInt64}, time.Hour)
		assert.Empty(t, all(q.Shed))
		assert.Equal(t, []int{1, 2, 3}, all(q.Pop))
	})
}

func TestItemIsStaleOnlyBeyondTheInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := waited(adaptive.Config{}, time.Hour)
		q.Push(4)
		time.Sleep(100 * time.Millisecond)
		assert.Equal(t, []int{1, 2, 3}, all(q.Shed))
		time.Sleep(time.Nanosecond)
		assert.Equal(t, []int{4}, all(q.Shed))
	})
}

func TestWaitOfExactlyTheTargetIsNoDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := waited(adaptive.Config{}, time.Hour)
		q.Push(4)
		q.Push(5)
		time.Sleep(5 * time.Millisecond)
		assert.Equal(t, []int{1, 2, 3}, all(q.Shed))
		assert.Equal(t, []int{4, 5}, all(q.Pop))
	})
}
