// Package spin provides a mutex that backs off, and the bounded delay that it is
// made of.
package spin

import (
	"sync"
	"sync/atomic"
	"time"
)

// Pause burns roughly n nanoseconds on a current processor, and touches no
// memory. It counts rather than reads the clock, which stands still inside a
// testing/synctest bubble.
func Pause(n int) {
	x := uint64(n) | 1
	for range n {
		x *= x // each step waits for the one before
	}
	if x == 0 { // keeps the compiler from dropping the loop
		panic("spin: the square of an odd number is even")
	}
}

const (
	shortPause = 128
	longPause  = 16384
	maxTries   = 8

	// A long pause has paid if the others took a turn this often meanwhile.
	busyTurn = 200 * time.Nanosecond

	// After a long pause that did not pay, so many collisions start with a short one.
	coolCollisions = 32
)

var epoch = time.Now()

// A Mutex is a [sync.Mutex] for critical sections of a few nanoseconds.
//
// A goroutine that finds a sync.Mutex taken polls it closely, so the lock and the
// data under it change cores on nearly every turn, and that trip costs far more
// than the work. Here, as long as the lock is in constant demand, the loser stays
// away while the winner takes hundreds of turns from its own cache. If collisions
// are only chance, it comes back soon.
//
// Only a loser that is alone pauses. Any other waits on the sync.Mutex as usual, so 50,000
// of them burn no more than one. Nobody starves: after maxTries pauses, about 0.1 ms at most,
// the lone loser does the same, and the sync.Mutex's starvation mode then serves it.
type Mutex struct {
	mu     sync.Mutex
	turns  uint32 // since the last collision; guarded by mu
	losers atomic.Int32

	// These belong to the lone loser.
	cool  uint32        // collisions since a long pause last failed to pay
	since time.Duration // the last collision
}

// Lock locks m.
func (m *Mutex) Lock() {
	if !m.mu.TryLock() {
		m.lockSlow()
	}
	m.turns++
}

func (m *Mutex) lockSlow() {
	defer m.losers.Add(-1)
	if m.losers.Add(1) > 1 {
		m.mu.Lock()
		return
	}
	long := m.cool >= coolCollisions
	if long {
		m.backOff(longPause)
	} else {
		m.backOff(shortPause)
	}
	now := time.Since(epoch)
	if !long {
		m.cool++
	} else if now-m.since > time.Duration(m.turns)*busyTurn {
		m.cool = 0
	}
	m.turns, m.since = 0, now
}

func (m *Mutex) backOff(pause int) {
	for range maxTries {
		Pause(pause)
		if m.mu.TryLock() {
			return
		}
		if m.losers.Load() > 1 {
			break
		}
		pause = min(2*pause, longPause)
	}
	m.mu.Lock()
}

// Unlock unlocks m.
func (m *Mutex) Unlock() { m.mu.Unlock() }

// rest is how many chances to pause are passed up after a pause that did not pay.
const rest = 32

// Patience keeps a goroutine from pausing again and again for something that is not coming, as
// when the other side has no core to run on. The zero value is willing to pause.
type Patience struct{ resting int }

// Try reports whether to pause now.
func (p *Patience) Try() bool {
	p.resting = max(-1, p.resting-1)
	return p.resting < 0
}

// Paid records whether the last pause was worth it.
func (p *Patience) Paid(paid bool) {
	if !paid {
		p.resting = rest
	}
}
