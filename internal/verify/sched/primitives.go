package sched

// Only one thread runs between two scheduling points, so plain fields will do.

// Pause stands in for spin.Pause.
func Pause(int) { Yield() }

// Mutex stands in for spin.Mutex.
type Mutex struct{ held bool }

// Lock waits for m to be free.
func (m *Mutex) Lock() {
	point(func() bool { return !m.held }, 0)
	m.held = true
}

// Unlock frees m.
func (m *Mutex) Unlock() { m.held = false }

// Bool stands in for atomic.Bool. A lock follows each load that matters, and
// brings a scheduling point of its own.
type Bool struct{ value bool }

// Load returns the value.
func (b *Bool) Load() bool { return b.value }

// Store sets the value.
func (b *Bool) Store(value bool) {
	Yield()
	b.value = value
}

// Uint32 stands in for atomic.Uint32.
type Uint32 struct{ value uint32 }

// Load returns the value.
func (u *Uint32) Load() uint32 {
	Yield()
	return u.value
}

// Store sets the value.
func (u *Uint32) Store(value uint32) { u.Swap(value) }

// Swap sets the value, and returns the one before.
func (u *Uint32) Swap(value uint32) (old uint32) {
	Yield()
	old, u.value = u.value, value
	return old
}

// CompareAndSwap sets the value if it is old. The winner may stall before it acts
// on its win.
func (u *Uint32) CompareAndSwap(old, value uint32) bool {
	if u.Load() != old {
		return false
	}
	u.value = value
	Yield()
	return true
}
