package property_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/pool"
)

// The records in this file are shared by the model and the real pool's driver.
// The model writes only their want parts, and the driver only their got parts.

// An errorShape describes an error as far as the guarantees do.
type errorShape struct {
	kind errorKind
	is   error // nil if none is promised
	last error // of the attempt before a drop, which it matches too
}

type errorKind string

const (
	anyError   errorKind = "an error"
	taskError  errorKind = "a task's failure"
	taskPanic  errorKind = "a *PanicError"
	notRunKind errorKind = "ErrNotRun"
)

func (s errorShape) String() string { return fmt.Sprintf("%s (%v)", s.kind, s.is) }

func (s errorShape) fits(err error) bool {
	if err == nil || s.is != nil && !errors.Is(err, s.is) || s.last != nil && !errors.Is(err, s.last) {
		return false
	}
	if s.kind == taskPanic {
		panicked, ok := errors.AsType[*pool.PanicError](err)
		return ok && len(panicked.Stack) > 0
	}
	return s.kind == anyError || errors.Is(err, pool.ErrNotRun) == (s.kind == notRunKind)
}

// A fate lists the errors that would be right. If it is empty, only nil is.
type fate []errorShape

func notRunFor(reason error) fate { return fate{{notRunKind, reason, nil}} }
func errorOf(reason error) fate   { return fate{{anyError, reason, nil}} }

func (f fate) allows(err error) bool {
	return len(f) == 0 && err == nil || slices.ContainsFunc(f, func(s errorShape) bool { return s.fits(err) })
}

func (f fate) has(reason error) bool {
	return slices.ContainsFunc(f, func(s errorShape) bool { return errors.Is(s.is, reason) })
}

// A via is a way of submitting.
type via string

const (
	viaSubmit    via = "Submit"
	viaTrySubmit via = "TrySubmit"
	viaDo        via = "Do"
	viaAsync     via = "Async"
	viaGo        via = "Go"
	viaMap       via = "Map"
	viaMapSlice  via = "MapSlice"
)

func (v via) owned() bool { return v != viaSubmit && v != viaTrySubmit }

type phase int

const (
	unsubmitted phase = iota
	entering          // its submitter is in the call, and in no line
	inLine            // the pool's or a group's; accepted only if it is nested
	delayed           // it has a place, and waits for its time
	inQueue
	setAside // by Stop
	underway
	over
)

type task struct {
	id       int
	via      via
	call     *call  // that submits it
	group    *group // for Go and Map
	priority int
	key      string
	value    any
	startBy  time.Time
	startAt  time.Time
	timeout  time.Duration
	retries  int
	delay    time.Duration // before each retry
	unique   bool
	tries    bool  // by TryGo
	listens  bool  // it asks for Done as soon as it starts
	err      error // what it fails or panics with

	orders chan func() // calls for it to make
	ending chan ending

	want struct {
		phase     phase
		line      *[]*task
		standing  int // its priority in line
		since     int // the event that brought it to its phase
		due       time.Time
		successor *task // that has taken its place in the queue
		keepsKey  bool  // on a serial queue, until its retry
		raised    bool  // it has taken the place of a task of lower priority
		accepted  bool
		attempts  int

		// Its slot, while it runs.
		inCaller bool // it has one of its own, by caller-runs
		onExtra  bool // it runs in the goroutine of such a task
		borrowed bool
		inline   bool // it runs in the goroutine of its heir
		heir     *wait

		busy               bool       // it is in a call
		answer             func(fate) // the submitter's next move, until it is answered
		answered, returned bool       // by the submitting call; by Stop or Abort
		unclaimed          bool       // its failure is for OnError
		refusal, fate      fate
		cause              fate // why its context has ended
		doomed             bool // that rules out a retry
		startStep          int
		ran                time.Duration

		submit, firstStart, start, stop time.Time
	}
	got struct {
		runs, returned int
		ctx            context.Context
		done           <-chan struct{}
		answered       bool
		refusal        error
		future         *pool.Future[int]
		errors         []error // from OnError
		reports        []pool.Report
	}
}

func (t *task) String() string { return fmt.Sprintf("task %d (%s)", t.id, t.via) }

func (t *task) waiting() bool {
	return t.want.accepted && inLine <= t.want.phase && t.want.phase <= setAside
}
func (t *task) early() bool   { return !t.want.due.IsZero() }
func (t *task) expired() bool { return !t.startBy.IsZero() && !t.startBy.After(time.Now()) }

// onWorker reports whether t is running in a goroutine of the pool's.
func (t *task) onWorker() bool {
	return t.want.phase == underway && t.via != viaDo && !t.want.inCaller && !t.want.inline
}

// governor returns the context whose values t has.
func (t *task) governor() *governor {
	if t.group != nil {
		return t.group.governor
	}
	return t.call.governor
}

// A governor is a context that the test can cancel.
type governor struct {
	ctx       context.Context
	cancel    context.CancelFunc
	cancelled bool
	by        *task // whose context it is derived from, if that makes it nested
	attempt   int   // of by
}

// nested reports whether the context still has its mark, which ends with the attempt.
func (g *governor) nested() bool {
	return g.by != nil && g.by.want.phase == underway && g.by.want.attempts == g.attempt
}

// A call is one goroutine's use of the pool: an outsider's, or a running task's.
type call struct {
	*governor
	name  string
	tasks []*task

	closes, stops bool // it is Shutdown or Stop; it is Stop

	want struct {
		left []*task
		over bool
		fate fate
	}
	got struct {
		over    bool
		err     error
		results []mapResult
		left    []*task
	}
}

func (c *call) String() string { return c.name }

type mapResult struct {
	id  int
	err error
}

// A group is a pool.Group, or the items of one Map.
type group struct {
	*governor
	real    *pool.Group // nil for Map
	members []*task

	want struct {
		limit    int
		pending  int // members that have entered and not ended
		line     []*task
		failure  fate
		real     bool // the failure does not just repeat the end of the context
		failStep int
		ended    bool // its context has, by a failure, Abort or Wait
		settled  bool // Wait has returned nil, and nothing was added since
	}
}

func (g *group) contextEnded() bool { return g.cancelled || g.want.ended }
