package pool

import (
	"math"

	"github.com/sluice/sluice/internal/keys"
)

// An account counts the waiting tasks of one key: the key that the queue keeps a task
// apart by, and else its Key. Plain tasks without either have no account.
type (
	account = keys.Account[share]
	stamp   = keys.Stamp[share]
)

// A share is the room that one key has, and who waits for more.
type share struct {
	places  int      // tasks that have room
	delayed int      // those of them that wait for their time
	bare    int      // waiting tasks that have no extras to keep a stamp in
	lines   *[2]line // made on demand; the second is for tasks that are not due
}

const (
	// A key gets a place only while it has fewer than shareFactor times the places left.
	shareFactor = 4

	// never is the need of a key that is at a bound of its own.
	never = math.MaxInt
)

// accountOf returns the account of t, or nil, and whether t's key is kept apart.
func (p *Pool) accountOf(t Task) (a *account, apart bool) {
	key, apart := p.backlog.Key(t)
	if !apart {
		if key = t.Key(); key == "" {
			return nil, false
		}
	}
	return p.accounts.Get(key), apart
}

// room returns the number of places left, which may be below 0. Dropped tasks whose
// hooks are overdue keep theirs, so that a stuck hook slows submitters down.
func (p *Pool) room() int {
	return p.capacity - p.places - p.lane.Len() - p.lines.entitled - p.backlog.Clutter() - len(p.reports.overdue)
}

// need returns how many places must be left for t to get one. a is the account of a
// key that is kept apart, or nil.
func (p *Pool) need(a *account, t Task) int {
	if a == nil {
		return 1
	}
	if a.Key == "" && p.lines.stalled > p.capacity {
		return never
	}
	switch bound := p.backlog.Terms(t).Queued; {
	case bound <= 0:
		return a.Data.places/shareFactor + 1
	case a.Data.places >= bound:
		return never
	}
	return 1
}

func (p *Pool) hasRoom(t Task, a *account, apart bool) bool {
	room := p.room()
	if !apart {
		return room > 0
	}
	// Push checks a bound of the key's own, but cannot see the delayed tasks.
	if room > a.Data.places/shareFactor && a.Data.delayed+p.lines.stalled == 0 && !t.job().early() {
		return true
	}
	return room >= p.need(a, t)
}

// crowdedOut reports whether t must not even take a free slot. Tasks that wait for a
// time or a limit leave slots free, so without this there could be any number of them.
func (p *Pool) crowdedOut(t Task) bool {
	if p.crowded() {
		return true
	}
	a, apart := p.accountOf(t)
	return apart && (a.Data.delayed > 0 || a.Key == "" && p.lines.stalled > p.capacity) &&
		p.need(a, t)-1 > max(0, p.room())
}

// inert returns the number of tasks that have room, and are not in the queue to use a free slot.
func (p *Pool) inert() int { return p.lines.delayed + p.lines.entitled + len(p.reports.overdue) }

// crowded reports whether those have more than all the room.
func (p *Pool) crowded() bool { return p.inert() > p.capacity }

// count records a task that has begun to wait in the given state.
func (p *Pool) count(t Task, a *account, state jobState) {
	if a != nil {
		if x := t.extras(); x != nil {
			x.stamp = p.accounts.Enter(a, p.roughly())
		} else {
			p.accounts.Hold(a)
			a.Data.bare++
		}
	}
	p.tally(a, state, 1)
}

func (p *Pool) uncount(t Task, state jobState) {
	if x := t.extras(); x != nil && x.stamp != nil {
		p.tally(x.stamp.Account, state, -1)
		p.accounts.Leave(x.stamp)
		x.stamp = nil
	} else if x == nil && p.backlog.Keyed() {
		a, _ := p.accountOf(t)
		if p.tally(a, state, -1); a != nil {
			a.Data.bare--
			p.accounts.Release(a)
		}
	} else {
		p.tally(nil, state, -1)
	}
}

func (p *Pool) tally(a *account, state jobState, n int) {
	if state == jobHeld || state == jobLined {
		p.lines.accepted += n
		return
	}
	p.places += n
	if state == jobDelayed {
		if p.lines.delayed += n; n < 0 && p.inert() == p.capacity {
			p.retryHeld()
		}
	}
	if a != nil {
		a.Data.places += n
		if state == jobDelayed {
			a.Data.delayed += n
		}
		p.reopen(a)
	}
}
