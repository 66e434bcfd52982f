package sched

// A Mutex is a lock with a scheduling point before each turn. The zero value is unlocked.
//
// A goroutine gets the lock only as the explorer picks it, so plain fields will do.
type Mutex struct{ held, used bool }

// Lock waits until m is free and the caller is picked.
func (m *Mutex) Lock() {
	point(func() bool { return !m.held }, 0)
	if m.held = true; !m.used {
		m.used = true
		current.mutexes++
	}
}

// Unlock frees m.
func (m *Mutex) Unlock() {
	if !m.held {
		panic("sched: unlock of an unlocked Mutex")
	}
	m.held = false
}

// Mutexes returns how many different mutexes have been locked in this run. A scenario
// can tell by it whether it has reached the code that it is about.
func Mutexes() int { return current.mutexes }

// Grab is Lock.
func (m *Mutex) Grab() { m.Lock() }
