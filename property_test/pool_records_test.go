package property_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/emirpasic/gods/lists/arraylist"

	"github.com/sluice/sluice/pool"
)

// The records in this file are shared by the model and the real pool's driver.
// The model writes only their want parts, and the driver only their got parts.

// An errorShape describes an error as far as the guarantees do.
type errorShape struct {
	kind errorKind
	is   error // nil if none is promised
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
	if err == nil || s.is != nil && !errors.Is(err, s.is) {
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

func notRunFor(reason error) fate { return fate{{notRunKind, reason}} }
func errorOf(reason error) fate   { return fate{{anyError, reason}} }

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
	inQueue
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
	timeout  time.Duration
	listens  bool  // it asks for Done as soon as it starts
	err      error // what it fails or panics with

	orders chan func() // calls for it to make
	ending chan ending

	want struct {
		phase               phase
		line                *arraylist.List
		fixed               bool // in its place in line
		arrival             int
		accepted, started   bool
		hasSlot, inCaller   bool
		busy                bool       // it is in a call
		answer              func(fate) // the submitter's next move, until it is answered
		answered, returned  bool       // by the submitting call; by Abort
		refusal, fate       fate
		cause               fate // why its context has ended
		startStep           int
		submit, start, stop time.Time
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
	return t.want.phase == inQueue || t.want.phase == inLine && t.want.accepted
}

// A governor is a context that the test can cancel.
type governor struct {
	ctx       context.Context
	cancel    context.CancelFunc
	cancelled bool
	by        *task // whose context it is derived from, if that makes it nested
}

// A call is one goroutine's use of the pool: an outsider's, or a running task's.
type call struct {
	*governor
	name  string
	tasks []*task

	want struct {
		over bool
		fate fate
	}
	got struct {
		over    bool
		err     error
		results []mapResult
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
		line     arraylist.List
		eligible arraylist.List // members that the limit has let through, in that order
		failure  fate
		failStep int
		settled  bool // Wait has returned, and nothing was added since
	}
}
