package lane

import (
	"runtime"
	"sync"
	"testing"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// Items are numbered in order, so counts are all the model that a lane needs.
func TestLaneMatchesAModel(t *testing.T) {
	guests := []*string{nil, new("a"), new("b")}
	sizes := rapid.SampledFrom([]int{1, 1, 2, 3, 30, chunk - 1, chunk, 2*chunk + 1})
	rapid.Check(t, func(t *rapid.T) {
		var (
			l                      Lane[int, string]
			added, counted, popped int
			room, ofGuest          int
			open                   bool
			invited                *string
		)
		collect := func(newRoom int) {
			arrived, guest, n := l.Collect(newRoom)
			require.Equal(t, [2]int{added - counted, ofGuest}, [2]int{arrived, n})
			require.True(t, guest == invited)
			counted, room, ofGuest, open = added, max(0, newRoom-arrived), 0, newRoom > 0
			if !open {
				invited = nil
			}
		}
		for range 20 {
			n, guest := sizes.Draw(t, "n"), rapid.SampledFrom(guests).Draw(t, "guest")
			switch rapid.SampledFrom([]string{"push", "open", "offer", "pop"}).Draw(t, "step") {
			case "push":
				collect(0)
				for range n {
					l.Push(added)
					added++
				}
				l.Invite(guest)
				counted, invited = added, guest
			case "open":
				collect(n)
			case "offer":
				want, before := min(n, room), added
				if guest != nil && guest != invited {
					want = 0
				}
				for added < before+n && l.Offer(added, guest) {
					added++
				}
				require.Equal(t, want, added-before)
				if room -= want; guest != nil {
					ofGuest += want
				}
			case "pop":
				for end := min(popped+n, counted); popped < end; popped++ {
					if !l.Ready() {
						require.True(t, open)
						collect(n)
						require.True(t, l.Ready())
					}
					if item := l.Pop(); item != popped {
						t.Fatalf("popped %d, not %d", item, popped)
					}
				}
				l.Trim()
			}
			require.Equal(t, counted-popped, l.Len())
			require.Equal(t, open, l.IsOpen())
			require.False(t, l.Len() == 0 && l.Ready())
		}
	})
}

func TestProducersKeepTheirOrderAndTheRoomWhileTheInboxOpensAndShuts(t *testing.T) {
	const producers, each, room = 3, 2000, 64
	var (
		l   Lane[[2]int, struct{}]
		all sync.WaitGroup
	)
	for p := range producers {
		all.Go(func() {
			for i := range each {
				for !l.Offer([2]int{p, i}, nil) {
					runtime.Gosched()
				}
			}
		})
	}
	var next [producers]int
	for round, left := 0, producers*each; left > 0; round++ {
		if round%3 == 0 {
			l.Collect(0)
		} else {
			l.Collect(room - l.Len())
		}
		require.LessOrEqual(t, l.Len(), room)
		for ; l.Ready(); left-- {
			item := l.Pop()
			require.Equal(t, next[item[0]], item[1])
			next[item[0]]++
		}
		runtime.Gosched()
	}
	all.Wait()
}

func TestLaneKeepsNoItemThatItHasPopped(t *testing.T) {
	var l Lane[*[64]byte, struct{}]
	l.Push(new([64]byte))
	l.Push(nil)
	popped := weak.Make(l.Pop())
	runtime.GC()
	assert.Nil(t, popped.Value())
	assert.Equal(t, 1, l.Len())
}

func TestLaneLetsGoOfABurst(t *testing.T) {
	var l Lane[int, struct{}]
	for i := range 3 * chunk {
		l.Push(i)
	}
	for l.Ready() {
		l.Pop()
	}
	l.Trim()
	assert.Less(t, cap(l.in)+cap(l.out), chunk)
}
