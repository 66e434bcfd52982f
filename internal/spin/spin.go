// Package spin provides a mutex that backs off, and the bounded delays that it
// is made of.
package spin

import "sync"

// Pause burns roughly n nanoseconds on a current processor, and touches no
// memory. It counts rather than reads the clock, which stands still inside a
// testing/synctest bubble.
//
//go:noinline
func Pause(n int) uint64 {
	x := uint64(n) | 1
	for range n {
		x *= x // each step waits for the one before
	}
	return x
}

// Tuning
var First, Tries = 256, 6

// A Mutex is a [sync.Mutex] for critical sections of a few nanoseconds.
//
// A goroutine that finds a sync.Mutex taken polls it closely, so the lock and
// the data under it change cores on nearly every turn, and that trip costs far
// more than the work. Here the loser stays away for a growing time while the
// winner takes many turns from its own cache. After a few tries it queues on the
// sync.Mutex, whose starvation mode also stops TryLock from overtaking it.
type Mutex struct{ mu sync.Mutex }

// Lock locks m.
func (m *Mutex) Lock() {
	if !m.mu.TryLock() {
		m.lockSlow()
	}
}

func (m *Mutex) lockSlow() {
	for try := range Tries {
		Pause(First << try)
		if m.mu.TryLock() {
			return
		}
	}
	m.mu.Lock()
}

// Unlock unlocks m.
func (m *Mutex) Unlock() { m.mu.Unlock() }
