package park_test

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/park"
)

func TestSleepEndsWithTheSignalOrEitherChannel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := park.New()
		signal := func() {
			var b park.Batch
			b.Add(&s)
			b.Wake()
		}
		sleep := func(done, other <-chan struct{}, end func()) bool {
			result := make(chan bool, 1)
			go func() { result <- s.Sleep(done, other) }()
			synctest.Wait()
			assert.Empty(t, result, "it did not sleep")
			end()
			return <-result
		}
		done, other := make(chan struct{}), make(chan struct{})
		assert.True(t, sleep(nil, nil, signal))
		assert.True(t, sleep(done, other, signal))
		assert.False(t, sleep(done, nil, func() { close(done) }))
		assert.False(t, sleep(nil, other, func() { close(other) }))
	})
}

// Nobody is asleep yet, so a Wake that blocked would end the bubble.
func TestWakeSignalsItsOwnBatchAndNoSooner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sleepers := []park.Sleeper{park.New(), park.New(), park.New()}
		signalled := func() (which []int) {
			for i := range sleepers {
				select {
				case <-sleepers[i].Signal():
					which = append(which, i)
				default:
				}
			}
			return which
		}
		for _, members := range [][]int{{0, 1, 2}, {2}, {0, 1}} {
			var b park.Batch
			assert.True(t, b.Empty())
			for _, i := range members {
				b.Add(&sleepers[i])
			}
			assert.False(t, b.Empty())
			assert.Empty(t, signalled())
			b.Wake()
			assert.Equal(t, members, signalled())
		}
	})
}
