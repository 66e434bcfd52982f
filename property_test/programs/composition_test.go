package programs

import (
	"fmt"
	"slices"
	"time"

	"golang.org/x/time/rate"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/queue/adaptive"
	"github.com/sluice/sluice/queue/fair"
	"github.com/sluice/sluice/queue/fifo"
	"github.com/sluice/sluice/queue/lifo"
	"github.com/sluice/sluice/queue/priority"
	"github.com/sluice/sluice/queue/weighted"
)

// A composition is a queue made of others, the outermost first.
type composition []layer

type layer struct {
	kind   string
	byHost bool // its keys are hosts, and else the tasks' keys

	running, queued int
	every, burst    int // a start every so many ticks
	budget          int
}

// Traits are what the queues know of a task. They are its Value.
type traits struct {
	host string
	cost int
}

func drawComposition(t *rapid.T) composition {
	outer := several(t, 0, 2, func(t *rapid.T) layer {
		return drawLayer(t, pick(t, "weighted", "priority.Over", "fair.Over"))
	})
	return append(outer, drawLayer(t, pick(t, "fifo", "fair", "serial", "fair", "serial", "lifo", "adaptive")))
}

func drawLayer(t *rapid.T, kind string) layer {
	l := layer{kind: kind}
	switch kind {
	case "weighted":
		l.budget = between(t, 1, 5)
	case "fair", "serial", "fair.Over":
		l.byHost, l.running, l.queued = oneIn(t, 4), sometimes(t, 2, 2), sometimes(t, 3, 3)
		if l.every = sometimes(t, 3, 4); l.every > 0 {
			l.burst = between(t, 1, 2)
		}
	}
	if kind == "serial" {
		l.running = 1
	}
	return l
}

func (l layer) keyed() bool { return l.kind == "fair" || l.kind == "serial" || l.kind == "fair.Over" }

func (c composition) build() queue.Queue[pool.Task] {
	l, key, config := c[0], pool.Task.Key, fair.Config{}
	if l.byHost {
		key = func(t pool.Task) string { return t.Value().(traits).host }
	}
	limits := fair.Limits{Running: l.running, Queued: l.queued, Burst: l.burst}
	if l.every > 0 {
		limits.Rate = rate.Every(ticks(l.every))
	}
	if limits != (fair.Limits{}) {
		config.Limits = func(string) fair.Limits { return limits }
	}
	switch l.kind {
	case "weighted":
		cost := func(t pool.Task) int64 { return int64(t.Value().(traits).cost) }
		return weighted.New(c[1:].build(), cost, int64(l.budget))
	case "priority.Over":
		return priority.Over(pool.Task.Priority, func(int) queue.Queue[pool.Task] { return c[1:].build() })
	case "fair.Over":
		return fair.Over(key, config, func(string) queue.Queue[pool.Task] { return c[1:].build() })
	case "fair":
		return fair.New(key, config)
	case "serial":
		return fair.NewSerial(key, config)
	case "lifo":
		return lifo.New[pool.Task]()
	case "adaptive":
		return adaptive.New[pool.Task](adaptive.Config{Target: tick, Interval: 4 * tick})
	}
	return fifo.New[pool.Task]()
}

// A scope is a set of tasks to which the limits of one layer apply together.
type scope struct {
	layer
	path   string
	orders []*order
}

// scopes sorts orders into their scopes, and tells each order its own.
func (c composition) scopes(orders []*order) (all []*scope) {
	for _, o := range orders {
		path := ""
		for _, l := range c {
			switch path += "/" + l.kind; {
			case l.kind == "priority.Over":
				path += fmt.Sprint(" ", o.priority)
			case l.keyed() && l.byHost:
				path += " " + o.host
			case l.keyed():
				path += " " + o.key
			}
			i := slices.IndexFunc(all, func(s *scope) bool { return s.path == path })
			if i < 0 {
				i, all = len(all), append(all, &scope{layer: l, path: path})
			}
			all[i].orders, o.scopes = append(all[i].orders, o), append(o.scopes, all[i])
		}
	}
	return all
}

// load returns the number and the cost of the orders in s that match.
func (s *scope) load(match func(*order) bool) (n, cost int) {
	for _, o := range s.orders {
		if match(o) {
			n, cost = n+1, cost+o.cost
		}
	}
	return n, cost
}

// keepsRate reports whether the starts in s fit its rate and burst.
func (s *scope) keepsRate() bool {
	var starts []time.Time
	for _, o := range s.orders {
		starts = append(starts, o.starts...)
	}
	slices.SortFunc(starts, time.Time.Compare)
	for i, from := range starts {
		for n, to := range starts[i:] {
			if to.Sub(from)+time.Microsecond < ticks((n+1-s.burst)*s.every) {
				return false
			}
		}
	}
	return true
}

// ratePoll is how often a pool tries the submitters that are blocked while their rate recovers.
const ratePoll = 100 * time.Millisecond

// mayHoldBack reports whether a limit of s could be the reason why a task waits, in the queue or outside.
func (s *scope) mayHoldBack(inside bool) bool {
	recovery := ticks(s.every)
	if s.every > 0 && !inside {
		recovery += ratePoll
	}
	// A task that keeps its serial key for a retry counts as running in the queues around that one too.
	n, cost := s.load(func(o *order) bool {
		return o.open || o.betweenAttempts() && o.scopes[len(o.scopes)-1].kind == "serial"
	})
	heavyWaits := slices.ContainsFunc(s.orders, func(o *order) bool { return o.waiting() && cost+o.cost > s.budget })
	recent := slices.ContainsFunc(s.orders, func(o *order) bool { return time.Since(o.spent) < recovery })
	return s.running > 0 && n >= s.running || s.budget > 0 && n > 0 && heavyWaits || recent
}
