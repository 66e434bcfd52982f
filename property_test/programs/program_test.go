package programs

import (
	"fmt"
	"slices"
	"strings"

	"pgregory.net/rapid"
)

const maxDepth = 4

// A program is some goroutines that use one or two pools.
type program struct {
	pools   []settings
	clients [][]step
}

type settings struct {
	workers, capacity int
	queue, policy     string
	onDone, wrap      bool
	stuck             int // ticks that each hook takes
}

func (s settings) holdsBack() bool {
	return s.queue == "serial" || s.queue == "limits" || s.queue == "weighted"
}

// A step is one thing that a task or a goroutine does.
type step struct {
	call
	options options
	tasks   []*task
	steps   []step // between starting the tasks and waiting for them, or in a goroutine
}

type call struct {
	verb    string
	pool    int
	context string // "" for the caller's own
	timeout int    // of that context
	n       int    // ticks of work, a group's limit, a window or a size

	patience  int  // ticks after which a wait for a future is given up, or a loop is left
	cancel    bool // the futures
	abandon   bool // the futures
	try       bool
	unordered bool
}

type options struct {
	priority                  int
	key, unique               string
	timeout, startAt, startBy int
	retries, delay            int
	notify                    bool
}

type task struct {
	id    int
	steps []step
	end   string // "" for success
}

// A style says what a program may contain. Each program has only some of the features, so
// that the others do not drown them.
type style struct {
	oneWay     bool // no task of pool 1 calls pool 0
	everything bool // beyond waits: Submit, options, policies, queues, hooks and stopping

	twoPools, beside, outlive, parentContext, timeouts, failures bool
	sharing, wrongContext, options, control                      bool
}

// A place is where in a program a step stands. It keeps the generator from the mistakes
// that no pool can see, which the manual lists.
type place struct {
	style
	depth  int
	pool   int  // of the task whose context is at hand, or -1
	onTask bool // this is that task's own goroutine
	elders int  // the task's parent, grandparent and so on that are of the same pool
	member bool // of a group
	future bool // a future is in sight, which other tasks may wait for too
	batch  bool // an item of MapSlice, whose context is that of a whole batch

	// Two pools whose tasks wait for each other deadlock as two locks would. So a task of
	// pool 1 calls pool 0 only if a task of pool 0 is waiting for it.
	mayCallFirst bool
}

func drawProgram(t *rapid.T, everything bool) program {
	return rapid.Custom(func(t *rapid.T) (p program) {
		s := style{
			everything: everything, twoPools: oneIn(t, 3), beside: oneIn(t, 2), outlive: oneIn(t, 2),
			parentContext: oneIn(t, 2), timeouts: oneIn(t, 2), failures: oneIn(t, 2), sharing: oneIn(t, 2),
		}
		if everything {
			s.wrongContext, s.options, s.control = oneIn(t, 3), oneIn(t, 2), oneIn(t, 2)
		}
		s.sharing = s.sharing && !s.twoPools // it would let two pools wait for each other
		if p.pools = append(p.pools, s.settings(t)); s.twoPools {
			p.pools = append(p.pools, s.settings(t))
		}
		if slices.ContainsFunc(p.pools, settings.holdsBack) {
			s.parentContext = false // a child would be taken to have its parent's key
			s.oneWay = true         // a task that the queue holds back cannot borrow a slot
		}
		client := place{style: s, pool: -1, mayCallFirst: true}
		p.clients = several(t, 1, 4, func(t *rapid.T) []step { return client.steps(t, 1, 3) })
		id := 0
		for _, steps := range p.clients {
			number(steps, &id)
		}
		return p
	}).Draw(t, "program")
}

func number(steps []step, last *int) {
	for _, s := range steps {
		for _, t := range s.tasks {
			*last++
			t.id = *last
			number(t.steps, last)
		}
		number(s.steps, last)
	}
}

func (s style) settings(t *rapid.T) settings {
	c := settings{workers: between(t, 1, 4), capacity: pick(t, 100, 0, 1, 3), onDone: oneIn(t, 4)}
	if !s.everything {
		c.queue = pick(t, "", "fifo", "lifo", "fair")
		return c
	}
	c.queue = pick(t, "", "fifo", "lifo", "fair", "serial", "limits", "weighted", "adaptive", "reserve", "picky")
	c.policy = pick(t, "", "", "reject", "callerRuns", "evict", "mixed")
	c.wrap, c.stuck = oneIn(t, 4), sometimes(t, 4, 20)
	return c
}

func (at place) steps(t *rapid.T, low, high int) []step { return several(t, low, high, at.step) }

func (at place) verbs() []string {
	verbs := []string{"work", "work"}
	if at.future {
		verbs = append(verbs, "await", "await")
	}
	if at.depth >= maxDepth {
		return verbs
	}
	verbs = append(verbs, "do", "async", "group", "async", "group", "map", "mapChan", "mapSlice")
	if at.member {
		verbs = append(verbs, "join")
	}
	if at.beside && at.onTask {
		verbs = append(verbs, "beside")
	}
	if at.everything {
		verbs = append(verbs, "submit", "submit")
	}
	if at.control {
		verbs = append(verbs, "control")
	}
	return verbs
}

func (at place) step(t *rapid.T) (s step) {
	s.verb, s.pool = pick(t, at.verbs()...), max(at.pool, 0)
	inner := at
	inner.depth++
	switch s.verb {
	case "work":
		return step{call: call{verb: "work", n: between(t, 1, 4)}}
	case "await":
		s.timeout = sometimes(t, 3, 4)
		return s
	case "beside": // each step has a goroutine, and the task waits for them all
		inner.onTask, inner.elders = false, 0
		s.steps = inner.steps(t, 1, 3)
		return s
	}
	if at.twoPools && s.verb != "join" {
		if s.pool = between(t, 0, 1); !at.mayCallFirst {
			s.pool = 1
		}
	}
	at.chooseContext(t, &s)
	if at.options {
		s.options = drawOptions(t, s.verb)
	}

	most := 4 - at.depth/2*2
	switch s.verb {
	case "control":
		s.verb, s.n = pick(t, "pause", "resize", "wait", "pause", "resize", "shutdown", "stop", "abort"), between(t, 1, 4)
		if at.pool >= 0 && s.pool != at.pool && s.timeout == 0 {
			s.timeout = 5 // that pool may be waiting for the caller
		}
		if s.verb == "resize" && at.parentContext {
			s.n = 4 // a cut could leave only a slot that the pool has given to the wrong task
		}
		s.options = options{}
		return s
	case "do":
		most = 1
	case "submit", "join":
		s.try = at.everything && oneIn(t, 4)
	case "async":
		meanwhile := inner
		meanwhile.future = at.sharing
		s.steps = meanwhile.steps(t, 0, 2)
		if at.timeouts {
			s.patience, s.cancel, s.abandon = sometimes(t, 2, 3), oneIn(t, 5), !at.twoPools && oneIn(t, 5)
		}
	case "group":
		s.steps, s.n, s.try = inner.steps(t, 0, 1), sometimes(t, 2, 3), at.everything && oneIn(t, 6)
	case "map", "mapChan":
		s.n, s.unordered, s.patience = sometimes(t, 2, 3), oneIn(t, 3), sometimes(t, 4, 3)
	}

	inner.pool, inner.onTask, inner.member = s.pool, true, s.verb == "group" || s.verb == "join"
	if at.pool >= 0 && (s.context == "background" || s.context == "detached") {
		inner.depth = maxDepth // a task that passed its slot on might not get one back from this caller
	}
	if at.pool == 1 && s.pool == 0 && s.verb == "submit" {
		inner.depth = maxDepth // under CallerRuns the caller waits for it, yet it is an outsider to pool 1
	}
	inner.batch = s.verb == "mapSlice"
	nested := at.pool >= 0 && s.context != "background" && s.context != "detached"
	switch outlasts := s.verb == "submit" || s.abandon; {
	case !nested || !at.onTask || at.pool != s.pool || s.verb == "join" || outlasts && s.context != "":
		inner.elders = 0
	case outlasts: // the pool cannot trace a task's descent through one that has ended
		inner.elders = 1
	default:
		inner.elders++
	}
	inner.mayCallFirst = s.pool == 0 || nested && at.mayCallFirst && s.verb != "submit" && !at.oneWay
	if s.verb == "join" {
		inner.mayCallFirst = at.mayCallFirst
	}
	s.tasks = several(t, 1, most, inner.task)
	return s
}

func (at place) chooseContext(t *rapid.T, s *step) {
	if at.timeouts {
		s.timeout = sometimes(t, 5, 6)
	}
	switch {
	// Under CallerRuns, a member that adds another with the creator's context may wait for itself.
	case at.parentContext && at.elders > 0 && s.pool == at.pool && (s.verb != "join" || !at.everything) && oneIn(t, 2):
		if s.context = "parent"; at.elders > 1 && oneIn(t, 2) {
			s.context = "grandparent"
		}
	case at.wrongContext && oneIn(t, 4): // the caller is an outsider, which only a deadline saves
		s.context, s.timeout = pick(t, "background", "detached"), between(t, 1, 6)
	}
}

func drawOptions(t *rapid.T, verb string) options {
	o := options{
		priority: pick(t, 0, 0, 1, -1), key: pick(t, "", "", "a", "b"), notify: oneIn(t, 6),
		timeout: sometimes(t, 8, 4), startAt: sometimes(t, 6, 4), startBy: sometimes(t, 6, 6),
	}
	if o.retries = sometimes(t, 3, 2); o.retries > 0 {
		o.delay = between(t, 0, 3)
	}
	if verb == "submit" {
		o.unique = pick(t, "", "", "x")
	}
	return o
}

func (at place) task(t *rapid.T) *task {
	k := &task{steps: at.steps(t, 0, 3-at.depth/2)}
	if at.failures && oneIn(t, 3) {
		k.end = pick(t, "fail", "failOnce", "relay", "relay", "panic", "goexit")
		if k.end == "goexit" && at.parentContext { // during a Goexit, a deferred call needs its task's own context
			k.end = "panic"
		}
	}
	// A goroutine outlives its task. It comes last, or the task would execute beside it.
	if at.outlive && !at.batch && at.depth < maxDepth-1 && oneIn(t, 4) {
		stale := place{style: at.style, depth: at.depth + 1, pool: at.pool}
		stale.mayCallFirst = !at.twoPools
		k.steps = append(k.steps, step{call: call{verb: "outlive"}, steps: stale.steps(t, 1, 2)})
	}
	return k
}

// GoString keeps rapid's log short: a failure prints the program.
func (program) GoString() string { return "program" }

func (p program) String() string {
	var b strings.Builder
	for i, s := range p.pools {
		fmt.Fprintf(&b, "pool %d: %s\n", i, brief(s))
	}
	for _, steps := range p.clients {
		b.WriteString("client\n")
		printSteps(&b, steps, "  ")
	}
	return b.String()
}

func printSteps(b *strings.Builder, steps []step, indent string) {
	for _, s := range steps {
		fmt.Fprintf(b, "%s%s", indent, strings.TrimPrefix(brief(s.call), "verb:"))
		if s.options != (options{}) {
			fmt.Fprintf(b, " (%s)", brief(s.options))
		}
		b.WriteString("\n")
		for _, t := range s.tasks {
			fmt.Fprintf(b, "%s  task %d %s\n", indent, t.id, t.end)
			printSteps(b, t.steps, indent+"    ")
		}
		printSteps(b, s.steps, indent+"  ")
	}
}
