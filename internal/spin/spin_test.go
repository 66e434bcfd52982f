//go:build !interleave

package spin_test

import (
	"runtime"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/spin"
)

// Some holders give up their core, so the losers both pause and sleep.
func TestMutexExcludes(t *testing.T) {
	const goroutines, turns = 8, 20_000
	var (
		mu    spin.Mutex
		count int
		all   sync.WaitGroup
	)
	for range goroutines {
		all.Go(func() {
			for turn := range turns {
				mu.Lock()
				before := count
				if turn%100 == 0 {
					runtime.Gosched()
				}
				count = before + 1
				mu.Unlock()
			}
		})
	}
	all.Wait()
	assert.Equal(t, goroutines*turns, count)
}

// The bubble comes to rest only if every loser sleeps, and panics if one is never woken.
func TestCrowdSleepsThroughAStalledTurnAndThenGetsThrough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu spin.Mutex
		for _, crowd := range []int{1, largeCrowd, 2} {
			var all sync.WaitGroup
			through := 0
			mu.Lock()
			for range crowd {
				all.Go(func() {
					mu.Lock()
					defer mu.Unlock()
					through++
				})
			}
			synctest.Wait()
			assert.Zero(t, through)
			mu.Unlock()
			all.Wait()
			assert.Equal(t, crowd, through)
		}
	})
}

func TestPatienceRestsLongerAfterEachPauseThatDidNotPay(t *testing.T) {
	var p spin.Patience
	passes := func() (n int) {
		for ; !p.Try(); n++ {
		}
		return n
	}
	var rests []int
	for range 10 {
		rests = append(rests, passes())
		p.Paid(false)
	}
	assert.Equal(t, []int{8, 16, 32, 64, 128, 256, 512, 1024, 1032, 1032}, rests)
	passes()
	p.Paid(true)
	assert.Zero(t, passes())
}
