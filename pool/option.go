package pool

import (
	"context"
	"time"
)

// An Option sets one property of a task. If several set the same property, the
// last wins. Nested tasks do not inherit options. The zero Option sets nothing.
type Option struct {
	// Options are values because as functions they cost 46 ns and an allocation
	// even when none is passed.
	kind   optionKind
	number int64
	key    string
	value  any
	time   time.Time
}

type optionKind uint8

const (
	optionPriority optionKind = iota + 1
	optionKey
	optionValue
	optionStartBy
	optionTimeout
)

// Priority sets a task's priority, which is 0 otherwise. Higher goes first: on
// the default queue, on any other that asks [Task.Priority], and among blocked
// submitters.
func Priority(priority int) Option { return Option{kind: optionPriority, number: int64(priority)} }

// Key names what a task belongs to, such as a tenant, for the queues that ask
// [Task.Key], and for policies and hooks.
func Key(key string) Option { return Option{kind: optionKey, key: key} }

// Value attaches anything to a task, for queues and hooks to read with
// [Task.Value].
func Value(value any) Option { return Option{kind: optionValue, value: value} }

// StartBy drops a task with [ErrExpired] at time t if it has not started by then.
// If t passes before the task is accepted, it is refused with that error. The
// zero time means no limit.
func StartBy(t time.Time) Option { return Option{kind: optionStartBy, time: t} }

// Timeout ends a task's context d after the task starts, or when it returns if
// that is sooner. The pool still waits for the task. Zero means no limit, and
// with a negative d the context has ended from the start.
func Timeout(d time.Duration) Option { return Option{kind: optionTimeout, number: int64(d)} }

// A tag carries a task's key and value. It stands in the task in place of the
// submitter's context.
type tag struct {
	context.Context
	key   string
	value any
}

// timing holds a task's time limits.
type timing struct {
	startBy time.Time
	timeout time.Duration
	expiry  *time.Timer // for startBy while the task waits; guarded by Pool.mu
}

// applyOptions returns a task without a job, and its time limits if it has any.
// It allocates only for the options that need it.
func applyOptions(ctx context.Context, fn Func, opts []Option) (Task, *timing) {
	t := Task{fn: fn, origin: ctx}
	var (
		tagged *tag
		timed  *timing
	)
	for i := range opts {
		o := &opts[i]
		switch {
		case tagged == nil && (o.kind == optionKey || o.kind == optionValue):
			tagged = &tag{Context: ctx}
			t.origin = tagged
		case timed == nil && (o.kind == optionStartBy || o.kind == optionTimeout):
			timed = new(timing)
		}
		switch o.kind {
		case optionPriority:
			t.priority = int(o.number)
		case optionKey:
			tagged.key = o.key
		case optionValue:
			tagged.value = o.value
		case optionStartBy:
			timed.startBy = o.time
		case optionTimeout:
			timed.timeout = time.Duration(o.number)
		}
	}
	return t, timed
}
