package property_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/pool"
)

// An errand is one call of a mixture, and what its options ask for.
type errand struct {
	via     via
	depth   int // of the calls that its tasks may make
	options []pool.Option

	key              string
	cost             int64
	attempts         int
	startAt          time.Time
	unique, notifies bool
}

type errandKey struct{}

// newErrand draws a call for a task of by to make.
func (m *mixture) newErrand(d dice, by *errand) *errand {
	e := &errand{via: roll(d, viaSubmit, viaTrySubmit, viaDo, viaAsync, viaGo, viaMap), depth: by.depth - 1, attempts: 1}
	if m.slices && d.oneIn(6) {
		e.via = viaMapSlice
	}
	if d.oneIn(4) {
		return e
	}
	add := func(oneIn int, option pool.Option) bool {
		chosen := d.oneIn(oneIn)
		if chosen {
			e.options = append(e.options, option)
		}
		return chosen
	}
	soon := func() time.Duration { return time.Duration(d.IntN(200)) * time.Microsecond }
	add(3, pool.Priority(d.IntN(soakPriorities)-1))
	add(8, pool.Timeout(soon()))
	add(8, pool.StartBy(time.Now().Add(soon())))
	if key := roll(d, roll(d, soakKeys[:]...), by.key); key != "" && add(2, pool.Key(key)) {
		e.key = key
	}
	// A task that runs in another's place is paid for by that one, so it costs no more.
	if cost := d.Int64N(by.cost + 1); m.budget > 0 && add(1, pool.Value(cost)) {
		e.cost = cost
	}
	if at := time.Now().Add(soon()); add(8, pool.StartAt(at)) {
		e.startAt = at
	}
	if add(4, pool.Retry(pool.Backoff(3, roll(d, 0, soon()/4), 50*time.Microsecond))) {
		e.attempts = 3
	}
	e.unique = !e.via.owned() && add(3, pool.Unique(roll(d, "", "x")))
	e.notifies = add(5, pool.Notify(func(r pool.Report) { m.reported(r, func(c *chore) { c.notices.Add(1) }) }))
	return e
}

// call makes one call of any kind, with a context that may end at any moment.
func (m *mixture) call(ctx context.Context, d dice, by *errand) {
	e := m.newErrand(d, by)
	ctx, cancel := context.WithCancel(context.WithValue(ctx, errandKey{}, e))
	defer cancel()
	if d.oneIn(5) {
		go cancel()
	}
	switch e.via {
	case viaSubmit, viaTrySubmit:
		submit := m.pool.Submit
		if e.via == viaTrySubmit {
			submit = m.pool.TrySubmit
		}
		for range roll(d, 1, 1, 6) {
			c := m.newChore(d, e)
			m.answered(c, submit(ctx, c.fn, e.options...))
		}
	case viaDo:
		c := m.newChore(d, e)
		if m.told(c, "its caller", m.pool.Do(ctx, c.fn, e.options...)); c.ended(exits) {
			m.fault("Do returned after Goexit, so its task ran in another goroutine")
		}
	case viaAsync:
		m.async(ctx, d, e)
	case viaGo:
		m.group(ctx, d, e)
	case viaMap:
		m.stream(ctx, d, e)
	case viaMapSlice:
		m.slice(ctx, d, e)
	}
}

func (m *mixture) newChores(d dice, e *errand, most int) (chores []*chore) {
	for range 1 + d.IntN(most) {
		chores = append(chores, m.newChore(d, e))
	}
	return chores
}

func (m *mixture) answered(c *chore, refusal error) {
	c.accepted.Store(refusal == nil)
	if c.refused.Store(refusal != nil); refusal != nil {
		m.told(c, "its submitter", refusal)
	}
}

func (m *mixture) async(ctx context.Context, d dice, e *errand) {
	chores := m.newChores(d, e, 2)
	var futures []*pool.Future[*chore]
	for _, c := range chores {
		futures = append(futures, pool.Async(ctx, m.pool, valued(c, c.fn), e.options...))
	}
	for i, future := range futures {
		if d.oneIn(4) {
			d.dawdle()
			future.Cancel()
		}
		patience, giveUp := context.WithCancel(ctx)
		if d.oneIn(4) {
			go giveUp()
		}
		_, _ = future.Wait(roll(d, ctx, patience)) // it may give up first
		if giveUp(); isClosed(future.Done()) {
			got, err := future.Wait(context.Background())
			if m.told(chores[i], "its future", err); err == nil && got != chores[i] {
				m.fault("a future has another task's value")
			}
		}
	}
}

func (m *mixture) group(ctx context.Context, d dice, e *errand) {
	g := m.pool.Group(ctx)
	for again := true; again; {
		var members []*chore
		for _, c := range m.newChores(d, e, 4) {
			if d.oneIn(2) {
				g.SetLimit(d.IntN(3))
			}
			add, try := g.Go, d.oneIn(4)
			if try {
				add = g.TryGo
			}
			err := add(ctx, c.fn, e.options...)
			if m.answered(c, err); !try || !errors.Is(err, pool.ErrFull) {
				members = append(members, c)
			}
		}
		err := g.Wait()
		m.joined(members, err)
		if g.Context().Err() == nil {
			m.fault("a group's context is live after Wait")
		}
		unheard := where(members, func(c *chore) bool { return c.ended(panics) && !c.notifies && c.errors.Load() == 0 })
		if len(unheard) > count(errors.Is(err, errChorePanic)) {
			m.fault("OnError did not hear of %d panics, and Wait returned %v", len(unheard), err)
		}
		again = err == nil && d.oneIn(3)
	}
}

// joined checks the verdict on tasks that succeed or fail together.
func (m *mixture) joined(chores []*chore, err error) {
	failed := where(chores, func(c *chore) bool { return !c.ended(succeeds) })
	if running := where(chores, func(c *chore) bool { return c.open.Load() }); running != nil || err == nil && failed != nil {
		m.fault("%s: the verdict is %v, while %d tasks run and %d have not succeeded", chores[0].via, err, len(running), len(failed))
	}
	// A batch may be refused or dropped after the others have done its items.
	if err != nil && failed == nil && len(chores) > 0 && chores[0].via != viaMapSlice {
		m.fault("all members succeeded, and the verdict is %v", err)
	}
}

func runChore(ctx context.Context, c *chore) (*chore, error) { return c, c.fn(ctx) }

func (m *mixture) slice(ctx context.Context, d dice, e *errand) {
	chores := m.newChores(d, e, 5)
	got, err := pool.MapSlice(ctx, m.pool, chores, runChore, e.options...)
	if m.joined(chores, err); err == nil && !slices.Equal(got, chores) {
		m.fault("MapSlice returned the wrong results")
	}
}

func (m *mixture) stream(ctx context.Context, d dice, e *errand) {
	chores, options := m.newChores(d, e, 5), slices.Clone(e.options)
	window, unordered := roll(d, 1, 2, 3, 100), d.oneIn(2)
	if window < len(chores) {
		options = append(options, pool.Window(window))
	}
	if unordered {
		options = append(options, pool.Unordered())
	}
	var yielded atomic.Int32
	run := func(ctx context.Context, c *chore) (*chore, error) {
		if ahead := slices.Index(chores, c) - int(yielded.Load()); ahead >= window {
			m.fault("an item ran %d ahead of the consumer, with a window of %d", ahead, window)
		}
		return runChore(ctx, c)
	}
	results := pool.Map(ctx, m.pool, slices.Values(chores), run, options...)
	if d.oneIn(2) {
		results = pool.MapChan(ctx, m.pool, trickle(d.split(), chores), run, options...)
	}

	var seen []*chore
	cut := false
	for c, err := range results {
		if next := int(yielded.Add(1)) - 1; c != nil {
			if m.told(c, "the loop", err); slices.Contains(seen, c) || !unordered && c != chores[next] {
				m.fault("result %d is item %d", next, slices.Index(chores, c))
			}
			seen = append(seen, c)
		}
		if cut = c == nil && err != nil; d.oneIn(6) { // that may be the error which ends the loop
			cut = true
			break
		}
	}
	if n := int(yielded.Load()); !cut && n != len(chores) || slices.ContainsFunc(chores, func(c *chore) bool { return c.open.Load() }) {
		m.fault("a map ended after %d of %d results, or with an item running", n, len(chores))
	}
}

// trickle returns a channel that gives the chores, with pauses.
func trickle(d dice, chores []*chore) <-chan *chore {
	in := make(chan *chore, len(chores))
	go func() {
		defer close(in)
		for _, c := range chores {
			d.dawdle()
			in <- c
		}
	}()
	return in
}
