// Package keys counts waiting items by key, and knows each key's oldest.
package keys

import (
	"iter"
	"time"

	"github.com/sluice/sluice/internal/list"
	"github.com/sluice/sluice/internal/timers"
)

const (
	// Grain is the time within which items of one key count as equally old.
	Grain = 100 * time.Millisecond

	// spare is how many idle keys are kept, so that a key whose items come one at a
	// time costs no allocation.
	spare = 256
)

// A Table has an account for each key that is in use. The zero value is empty.
type Table[V any] struct {
	accounts map[string]*Account[V]
	used     int
}

// An Account is what is known of one key. It is in use while it is held or has items.
// One that is not in use is valid only until the next call of Get, Leave or Release.
type Account[V any] struct {
	Data  V
	Key   string
	items int
	users int // items and holds
	first Stamp[V]
	ages  list.List[Stamp[V]]
}

// A Stamp is shared by the items of a key that came within one Grain.
type Stamp[V any] struct {
	Account *Account[V]
	since   timers.Time
	items   int
	node    list.Node[Stamp[V]]
}

// Find returns the account of key, or nil.
func (t *Table[V]) Find(key string) *Account[V] { return t.accounts[key] }

// Get returns the account of key, which it opens if there is none.
func (t *Table[V]) Get(key string) *Account[V] {
	a := t.accounts[key]
	if a == nil {
		if t.accounts == nil || t.wasteful() {
			t.sweep()
		}
		a = &Account[V]{Key: key}
		t.accounts[key] = a
	}
	return a
}

// Hold keeps a in use until Release.
func (t *Table[V]) Hold(a *Account[V]) {
	if a.users++; a.users == 1 {
		t.used++
	}
}

// Release undoes a Hold.
func (t *Table[V]) Release(a *Account[V]) {
	if a.users--; a.users == 0 {
		if t.used--; t.wasteful() {
			t.sweep()
		}
	}
}

// Enter counts an item that arrives at the given time.
func (t *Table[V]) Enter(a *Account[V], now timers.Time) *Stamp[V] {
	t.Hold(a)
	a.items++
	s := a.ages.Back()
	if s == nil || now.Sub(s.since) >= Grain {
		if s = &a.first; s.items > 0 {
			s = new(Stamp[V])
		}
		s.Account, s.since = a, now
		a.ages.PushBack(&s.node, s)
	}
	s.items++
	return s
}

// Leave undoes the Enter that returned s.
func (t *Table[V]) Leave(s *Stamp[V]) {
	if s.items--; s.items == 0 {
		s.node.Remove()
	}
	s.Account.items--
	t.Release(s.Account)
}

// Items returns the number of items, and when the oldest of them came.
func (a *Account[V]) Items() (n int, since timers.Time) {
	if s := a.ages.Front(); s != nil {
		since = s.since
	}
	return a.items, since
}

// All yields the accounts, idle ones too. The table may change during the loop.
func (t *Table[V]) All() iter.Seq[*Account[V]] {
	return func(yield func(*Account[V]) bool) {
		for _, a := range t.accounts {
			if !yield(a) {
				return
			}
		}
	}
}

func (t *Table[V]) wasteful() bool { return len(t.accounts) > spare+4*t.used }

// sweep forgets the idle keys. It makes a new map, since a map never shrinks.
func (t *Table[V]) sweep() {
	accounts := make(map[string]*Account[V], t.used)
	for key, a := range t.accounts {
		if a.users > 0 {
			accounts[key] = a
		}
	}
	t.accounts = accounts
}
