package pool

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/taskctx"
	"github.com/sluice/sluice/internal/timers"
)

// A Snapshot shows what a pool is doing. Its times may be up to 200 ms too long.
type Snapshot struct {
	Stats   Stats
	Started []Started  // the longest first
	Keys    []KeyStats // the busiest first
}

// Started describes a running task.
type Started struct {
	Task    Task
	For     time.Duration // since this attempt started
	Waiting bool          // for another task, or for room
}

// KeyStats counts the tasks of one key: the key by which the queue keeps them apart, and
// else their [Key].
type KeyStats struct {
	Key                      string
	Running, Queued, Blocked int
	Oldest                   time.Duration // of the queued; 0 if not known
}

// snapshotStride is how many keys a snapshot reads before it lets others have the lock.
const snapshotStride = 4096

// Snapshot returns the running tasks, and the keys that have any task. It needs no set-up,
// and its cost does not depend on the number of queued tasks. With thousands of keys it lets
// the pool go on in between, so their counts may not be from the instant of Stats.
func (p *Pool) Snapshot() Snapshot {
	s := p.snapshot()
	slices.SortStableFunc(s.Started, func(a, b Started) int { return cmp.Compare(b.For, a.For) })
	s.Keys = slices.DeleteFunc(s.Keys, func(k KeyStats) bool { return k.Running+k.Queued+k.Blocked == 0 })
	slices.SortFunc(s.Keys, func(a, b KeyStats) int {
		if c := cmp.Compare(b.Running+b.Queued+b.Blocked, a.Running+a.Queued+a.Blocked); c != 0 {
			return c
		}
		return cmp.Compare(a.Key, b.Key)
	})
	return s
}

// snapshot takes the lock.
func (p *Pool) snapshot() Snapshot {
	p.lock()
	defer p.unlock()
	s, now := Snapshot{Stats: p.stats(), Keys: []KeyStats{{}}}, p.timers.Now()
	index := map[string]int{"": 0}
	keyOf := func(t Task) *KeyStats {
		key, apart := p.backlog.Key(t)
		if !apart {
			key = t.Key()
		}
		if _, known := index[key]; !known {
			index[key] = len(s.Keys)
			s.Keys = append(s.Keys, KeyStats{Key: key})
		}
		return &s.Keys[index[key]]
	}
	for r := range p.runs.All {
		if r.busy {
			s.Started = append(s.Started, Started{r.view(), now.Sub(r.began), r.parent != nil && r.parent.waits > 0})
		}
	}
	for i := range p.ready.Len() {
		s.Started = append(s.Started, Started{Task: p.ready.At(i).whole()})
	}
	for _, started := range s.Started {
		keyOf(started.Task).Running++
	}
	for w := range p.lines.blocked.All {
		keyOf(w.ticket.task).Blocked++
	}

	// The tasks that no account has counted are those without a key.
	keyless, read := s.Stats.Queued, 0
	var rest [][]KeyStats // in pieces, since growing one slice would copy it under the lock
	for a := range p.accounts.All() {
		k := KeyStats{Key: a.Key, Queued: a.Data.bare}
		if n, since := a.Items(); n > 0 {
			k.Queued, k.Oldest = k.Queued+n, max(0, now.Sub(since))
		}
		keyless -= k.Queued
		if i, known := index[a.Key]; known {
			s.Keys[i].Queued, s.Keys[i].Oldest = k.Queued, k.Oldest
			continue
		}
		if read++; read%snapshotStride == 0 {
			p.unlock()
			runtime.Gosched() // or those that slept on the lock would find it taken again
			rest = append(rest, make([]KeyStats, 0, snapshotStride))
			p.lock()
		}
		if rest == nil {
			s.Keys = append(s.Keys, k)
		} else {
			rest[len(rest)-1] = append(rest[len(rest)-1], k)
		}
	}
	s.Keys[0].Queued += max(0, keyless)
	if rest != nil {
		p.unlock()
		defer p.lock()
		s.Keys = slices.Concat(append(rest, s.Keys)...)
	}
	return s
}

// view returns r's task in the form for users.
func (r *run) view() Task {
	t := r.task.whole()
	if r.isDo && t.job() == nil {
		x := promote(t).extras
		x.job, x.governed = nil, true
		t.origin = &x
	}
	return t
}

// Current returns the running task that ctx belongs to, in whichever pool. It returns false
// once that task has ended.
func Current(ctx context.Context) (t Task, ok bool) {
	ok = inspect(ctx, func(r *run) { t = r.view() })
	return t, ok
}

// Attempt returns the number, from 1, of the running attempt that ctx belongs to, or 0 if there
// is none. It also returns how long the task waited before this attempt, if its pool has a Wrap
// or an OnDone hook.
func Attempt(ctx context.Context) (number int, waited time.Duration) {
	inspect(ctx, func(r *run) {
		number = 1
		var since timers.Time
		if j := r.task.job(); j != nil && j.past != nil {
			number, since = 1+j.past.count, j.past.ended
		} else if j != nil {
			since = j.submitted
		}
		if r.pool.hooked {
			waited = r.from.Sub(since)
		}
	})
	return number, waited
}

// inspect calls f, under its pool's lock, for the run that ctx belongs to, if there is one.
func inspect(ctx context.Context, f func(*run)) bool {
	if ctx == nil {
		return false
	}
	mark := taskctx.Innermost(ctx)
	if mark == nil {
		return false
	}
	r := runOf(mark)
	r.pool.lock()
	defer r.pool.unlock()
	if mark.Live() {
		f(r)
	}
	return mark.Live()
}
