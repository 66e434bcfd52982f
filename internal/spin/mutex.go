//go:build !interleave

package spin

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	shortPause = 128
	longPause  = 16384

	// After so many pauses a loser has been polite enough, and polls closely.
	politeTries = 8

	// A long pause has paid if the others took a turn this often meanwhile.
	busyTurn = 200 * time.Nanosecond

	// After a long pause that did not pay, so many collisions start with a short one.
	coolCollisions = 32
)

var epoch = time.Now()

// A Mutex is a lock for critical sections of a few nanoseconds. The zero value is unlocked.
//
// A goroutine that finds a [sync.Mutex] taken polls it closely, so the lock and the data under
// it change cores on nearly every turn, and that trip costs far more than the work. Here, as long
// as the lock is in constant demand, the loser stays away while the winner takes hundreds of turns
// from its own cache. If collisions are only chance, it comes back soon. Without the long pauses
// an empty task on a priority queue takes 147 ns rather than 69.
//
// If one turn lasts through a long pause, its holder has lost its core or has much to do. All
// losers then sleep until that turn ends, so 50,000 of them burn no more than one. They do not
// form a queue: once thousands wait in that of a sync.Mutex, each newcomer must join it, and
// every turn costs a trip through the scheduler.
type Mutex struct {
	turn    atomic.Uint32 // odd while the lock is held
	stalled atomic.Uint32 // the turn whose end has sleepers, or 0
	cool    atomic.Uint32 // collisions since a long pause last failed to pay

	// The last collision. Guarded by the lock itself.
	lastTurn uint32
	lastTime time.Duration

	sleepers atomic.Pointer[sync.Cond] // made on demand
}

// Lock locks m.
func (m *Mutex) Lock() {
	if free := m.turn.Load() &^ 1; !m.turn.CompareAndSwap(free, free+1) {
		m.lockSlow()
	}
}

// Grab locks m for a goroutine that seldom needs it, and so should not stay away from one that
// always does.
func (m *Mutex) Grab() {
	for range 64 {
		if free := m.turn.Load(); free&1 == 0 && m.turn.CompareAndSwap(free, free+1) {
			return
		}
		Pause(shortPause / 8)
	}
	m.Lock()
}

// Unlock unlocks m.
func (m *Mutex) Unlock() {
	if m.turn.Add(1); m.stalled.Load() != 0 {
		m.wake()
	}
}

func (m *Mutex) lockSlow() {
	turn, long, pause := m.turn.Load(), m.cool.Load() >= coolCollisions, shortPause
	if long {
		// Stay away for long only from a lock that others keep taking.
		if Pause(2 * shortPause); m.turn.Load()-turn > 2 {
			pause = longPause
		}
		turn = m.turn.Load()
	}
	for tries, waited := 1, 0; ; tries++ {
		if turn&1 == 1 && (waited >= longPause || turn == m.stalled.Load()) {
			m.sleep(turn)
			pause = shortPause
		} else {
			Pause(pause)
			waited += pause
			if pause = min(2*pause, longPause); tries >= politeTries {
				pause = shortPause
			}
		}
		was := turn
		if turn = m.turn.Load(); turn&1 == 0 && m.turn.CompareAndSwap(turn, turn+1) {
			break
		} else if turn != was {
			waited = 0
		}
	}

	now := time.Since(epoch)
	if !long {
		m.cool.Add(1)
	} else if now-m.lastTime > time.Duration((turn-m.lastTurn)/2)*busyTurn {
		m.cool.Store(0)
	}
	m.lastTurn, m.lastTime = turn, now
}

// sleep returns when the given turn has ended. It writes stalled and then reads turn, and Unlock
// does the opposite, so at least one of them sees the other.
func (m *Mutex) sleep(turn uint32) {
	if m.sleepers.Load() == nil {
		m.sleepers.CompareAndSwap(nil, sync.NewCond(new(sync.Mutex)))
	}
	sleepers := m.sleepers.Load()
	sleepers.L.Lock()
	defer sleepers.L.Unlock()
	for m.turn.Load() == turn {
		if m.stalled.Store(turn); m.turn.Load() == turn {
			sleepers.Wait()
		}
	}
}

func (m *Mutex) wake() {
	sleepers := m.sleepers.Load()
	sleepers.L.Lock()
	defer sleepers.L.Unlock()
	m.stalled.Store(0)
	sleepers.Broadcast()
}
