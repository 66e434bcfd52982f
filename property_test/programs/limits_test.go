package programs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue/bounded"
)

// On composed queues no limit is exceeded, a serial key keeps its order, a key at its bound
// holds up no other, and no task that may start waits beside a free slot.
func TestComposedQueues(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawShop(t)
		s.play(t, s, s.run)
	})
}

func drawShop(t *rapid.T) *shop {
	s := &shop{
		composition: drawComposition(t), workers: between(t, 1, 4), capacity: pick(t, 100, 0, 1, 2, 6),
		policy: pick(t, "block", "reject", "callerRuns", "evict", "mixed"),
	}
	for i, r := range several(t, 1, 20, drawRequest) {
		s.orders = append(s.orders, &order{request: r, id: i})
	}
	return s
}

// A request describes a task from outside the pool.
type request struct {
	after int // ticks after the one before
	verb  string
	key   string
	host  string

	priority, cost, work    int
	startAt, cancel         int
	failures, delay         int
	parts                   int  // nested tasks, which share its work
	partsKeyed, partsInside bool // they name its key; they come from Do, not from a group
}

func drawRequest(t *rapid.T) request {
	r := request{
		after: sometimes(t, 3, 3), verb: pick(t, "submit", "async", "do"),
		key: pick(t, "a", "b", "a", "c", ""), host: pick(t, "x", "y"),
		priority: between(t, 0, 1), cost: between(t, 1, 3), work: between(t, 1, 5), startAt: sometimes(t, 8, 4),
	}
	if r.verb != "submit" {
		r.cancel = sometimes(t, 4, 6)
	}
	if r.failures = sometimes(t, 5, 2); r.failures > 0 {
		r.delay = between(t, 0, 3)
	}
	if r.parts = sometimes(t, 4, 3); r.parts > 0 {
		r.partsKeyed, r.partsInside = oneIn(t, 2), oneIn(t, 2)
	}
	return r
}

// An order is a request and its books.
type order struct {
	request
	id     int
	scopes []*scope

	offered, accepted, over bool
	behind                  []*order // those that had been accepted when it was offered
	open                    bool     // an attempt has started and not returned
	working                 int      // it, or its parts
	starts                  []time.Time
	due, cancelled          time.Time
	spent                   time.Time // when it may last have counted against a rate
}

func (o *order) waiting() bool         { return o.offered && !o.over && !o.open }
func (o *order) betweenAttempts() bool { return o.waiting() && len(o.starts) > 0 }

// A shop is a pool on a composed queue.
type shop struct {
	journal
	composition       composition
	workers, capacity int
	policy            string
	orders            []*order

	pool   *pool.Pool
	scopes []*scope
}

func (s *shop) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%d workers, capacity %d, %s\n", s.workers, s.capacity, s.policy)
	for _, l := range s.composition {
		fmt.Fprintf(&b, "queue: %s\n", brief(l))
	}
	for _, o := range s.orders {
		fmt.Fprintf(&b, "task %d: %s\n", o.id, brief(o.request))
	}
	return b.String()
}

func (s *shop) run() {
	q := bounded.New(s.composition.build(), s.capacity)
	s.pool = mustOpen(pool.Config{MaxWorkers: s.workers, Queue: q, Overflow: newPolicy(s.policy, q)})
	s.scopes = s.composition.scopes(s.orders)
	defer time.Sleep(stuckAfter)
	defer s.pool.Abort()
	for _, o := range s.orders {
		for range o.after {
			s.nextTick()
		}
		s.offer(o)
	}
	for s.nextTick() {
	}
}

// nextTick reports whether there is more to see.
func (s *shop) nextTick() bool {
	time.Sleep(tick / 2)
	synctest.Wait()
	s.locked(s.checkQuiet)
	time.Sleep(tick / 2)
	synctest.Wait()
	s.Lock()
	defer s.Unlock()
	return s.broken == "" && slices.ContainsFunc(s.orders, func(o *order) bool { return !o.over })
}

func (s *shop) offer(o *order) {
	s.Lock()
	s.note("task %d is offered", o.id)
	stats := s.pool.Stats()
	o.offered, o.due = true, time.Now().Add(ticks(o.startAt))
	o.cancelled = time.Now().Add(cmp.Or(ticks(o.cancel), time.Hour))
	o.behind = slices.DeleteFunc(slices.Clone(s.orders), func(o *order) bool { return !o.accepted })
	mustStart, mustEnter := s.mayStart(o, stats), s.hasRoom(o, stats)
	s.Unlock()

	go s.call(o)
	synctest.Wait()

	s.Lock()
	defer s.Unlock()
	s.expect(!mustStart || len(o.starts) > 0, "a newcomer that may start does", o.id, stats)
	s.expect(!mustEnter || o.accepted || len(o.starts) > 0, "a key at its bound holds up no other", o.id, stats)
}

func (s *shop) call(o *order) {
	ctx := context.Background()
	if o.cancel > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, ticks(o.cancel))
		defer cancel()
	}
	end := func(err error) {
		s.locked(func() {
			s.note("task %d is over: %v", o.id, err)
			if o.over = true; !errors.Is(err, pool.ErrFull) && err != nil {
				o.spent = time.Now() // it may have been dropped as it started
			}
		})
	}
	opts := append(o.options(true), pool.Notify(func(r pool.Report) { end(r.Err) }))
	if o.startAt > 0 {
		opts = append(opts, pool.StartAt(o.due))
	}
	if o.failures > 0 {
		opts = append(opts, pool.Retry(func(int, error) (time.Duration, bool) { return ticks(o.delay), true }))
	}
	attempt := func(ctx context.Context) error { return s.attempt(ctx, o) }
	switch o.verb {
	case "do":
		end(s.pool.Do(ctx, attempt, opts...))
	case "async":
		f := pool.Async(ctx, s.pool, func(ctx context.Context) (int, error) { return 0, attempt(ctx) }, opts...)
		select {
		case <-f.Done():
		default:
			s.locked(func() { o.accepted = true })
		}
		_, err := f.Wait(context.Background())
		end(err)
	default:
		if err := s.pool.Submit(ctx, attempt, opts...); err != nil {
			end(err)
		} else {
			s.locked(func() { o.accepted = true })
		}
	}
}

func (o *order) options(keyed bool) []pool.Option {
	opts := []pool.Option{pool.Priority(o.priority), pool.Value(traits{o.host, o.cost})}
	if keyed {
		opts = append(opts, pool.Key(o.key))
	}
	return opts
}

func (s *shop) attempt(ctx context.Context, o *order) (err error) {
	s.locked(func() {
		s.note("task %d starts", o.id)
		s.expect(!time.Now().Before(o.due), "no task starts early", o.id)
		o.open, o.starts, o.spent = true, append(o.starts, time.Now()), time.Now()
		s.checkStart(o)
	})
	defer s.locked(func() {
		s.note("task %d returns: %v", o.id, err)
		s.expect(!errors.Is(err, pool.ErrDeadlock), "a task may wait for its own parts", o.id)
		if o.open, o.due, err = false, time.Now().Add(ticks(o.delay)), nil; len(o.starts) <= o.failures {
			err = errFailed
		}
	})
	if o.parts == 0 {
		return s.work(o, true)
	}
	part := func(ctx context.Context) error {
		t, _ := pool.Current(ctx)
		return s.work(o, t.Key() == o.key)
	}
	g := s.pool.Group(ctx)
	for range o.parts {
		if o.partsInside {
			err = errors.Join(err, s.pool.Do(ctx, part, o.options(o.partsKeyed)...))
		} else {
			_ = g.Go(ctx, part, o.options(o.partsKeyed)...) // Wait has the error
		}
	}
	return errors.Join(err, g.Wait())
}

func (s *shop) work(o *order, counts bool) error {
	if counts {
		s.locked(func() {
			s.note("task %d works", o.id)
			o.working++
			s.checkWork(o)
		})
		defer s.locked(func() { o.working-- })
	}
	time.Sleep(ticks(o.work))
	return nil
}

// checkStart checks the rates, and the order of a serial key.
func (s *shop) checkStart(o *order) {
	for _, in := range o.scopes {
		s.expect(in.keepsRate(), "a rate holds", in.path)
		for _, other := range in.orders {
			if in.kind != "serial" || other == o || other.over || !time.Now().Before(other.cancelled) {
				continue
			}
			s.expect(len(other.starts) == 0, "a serial key is kept until its task is over", o.id, other.id)
			s.expect(other.startAt > 0 || !slices.Contains(o.behind, other), "a serial key keeps its order", o.id, other.id)
		}
	}
}

// checkWork checks the limits on what runs at once. A part counts as a task does.
func (s *shop) checkWork(o *order) {
	for _, in := range o.scopes {
		n, cost := 0, 0
		for _, o := range in.orders {
			n, cost = n+o.working, cost+o.working*o.cost
		}
		s.expect(in.running == 0 || n <= in.running, "a Running limit holds", in.path, n)
		s.expect(in.budget == 0 || cost <= in.budget || n == 1, "a budget holds", in.path, cost)
	}
}

func (s *shop) checkQuiet() {
	stats := s.pool.Stats()
	s.expect(time.Since(s.latest) < stuckAfter, "every task ends", stats)
	for _, in := range s.scopes {
		n, _ := in.load(func(o *order) bool { return o.accepted && o.waiting() && len(o.starts) == 0 && o.startAt == 0 })
		s.expect(in.queued == 0 || n <= in.queued, "a Queued limit holds", in.path, n)
	}
	for _, o := range s.orders {
		s.expect(!o.waiting() || !s.mayStart(o, stats), "no task that may start waits beside a free slot", o.id, stats)
	}
}

// mayStart reports whether it is certain that a slot is free, and that nothing holds o back.
func (s *shop) mayStart(o *order, stats pool.Stats) bool {
	hasBound := slices.ContainsFunc(o.scopes, func(in *scope) bool { return in.queued > 0 })
	inside := o.accepted || len(o.starts) > 0
	if hasBound && (len(o.starts) > 0 || o.startAt > 0) { // when it came due, its key may have had no room
		inside = false
	}
	hasParts := func(in *scope) bool { // which count against limits in ways that the books cannot see
		return slices.ContainsFunc(s.orders, func(o *order) bool { return o.parts > 0 && (o.open || time.Since(o.due) < ticks(in.every)) })
	}
	heldBack := func(in *scope) bool {
		return in.mayHoldBack(inside) || in.running+in.every+in.budget > 0 && hasParts(in)
	}
	// Without room, a task passes none of its key, whichever limit that one waits for.
	short := 2*stats.Queued >= s.capacity || hasBound
	inLine := short && slices.ContainsFunc(s.orders, func(other *order) bool {
		return other != o && other.waiting() && s.sameKey(o, other)
	})
	return stats.Running < s.workers && !time.Now().Before(o.due) && (inside || stats.Delayed == 0 && !inLine) &&
		!slices.ContainsFunc(o.scopes, heldBack)
}

// sameKey goes by the outermost layer that has keys, as the pool does.
func (s *shop) sameKey(a, b *order) bool {
	switch first := slices.IndexFunc(s.composition, layer.keyed); {
	case first < 0:
		return true
	case s.composition[first].byHost:
		return a.host == b.host
	}
	return a.key == b.key
}

// hasRoom reports whether o is the only task of its key that waits, and a place is left.
func (s *shop) hasRoom(o *order, stats pool.Stats) bool {
	keyed := slices.ContainsFunc(s.composition, layer.keyed)
	return keyed && o.verb != "do" && stats.Queued < s.capacity && !slices.ContainsFunc(s.orders, func(other *order) bool {
		return other != o && (other.waiting() && s.sameKey(o, other) || other.open && other.parts > 0)
	})
}
