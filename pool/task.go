package pool

import (
	"context"
	"time"
	"unsafe"
)

// Func is the work of a task. Its context carries the submitter's values, and
// marks calls to the same pool as nested.
type Func = func(context.Context) error

// A Task is what a pool's queue holds and its hooks receive. It is a small value
// that never changes, and is safe to keep and to read from any goroutine.
type Task struct {
	// Four words travel in registers. With five, a push and a pop through a
	// wrapped queue take 48 ns rather than 8.
	fn       Func
	priority int

	// origin is the submitter's context. A task that needs more wraps it in a
	// *tag, in a *job, or in both with the job outermost.
	origin context.Context
}

// NewTask returns a task that belongs to no pool, for testing a custom queue.
func NewTask(fn Func, opts ...Option) Task {
	t, timed := applyOptions(context.Background(), fn, opts)
	if timed != nil {
		return new(job).init(t, timed)
	}
	return t
}

// Priority returns what the [Priority] option set, or 0.
func (t Task) Priority() int { return t.priority }

// Key returns what the [Key] option set, or "".
func (t Task) Key() string {
	if tagged := t.tag(); tagged != nil {
		return tagged.key
	}
	return ""
}

// Value returns what the [Value] option set, or nil.
func (t Task) Value() any {
	if tagged := t.tag(); tagged != nil {
		return tagged.value
	}
	return nil
}

// StartBy returns what the [StartBy] option set, or the zero time.
func (t Task) StartBy() time.Time {
	if j := t.job(); j != nil && j.timing != nil {
		return j.timing.startBy
	}
	return time.Time{}
}

// Context returns a context with the submitter's values. It ends with the
// submitter's context if that governs the task, and so never for a task from
// Submit. Calls made with it are not nested.
func (t Task) Context() context.Context {
	if t.origin == nil {
		return context.Background()
	}
	if j := t.job(); j != nil && j.owned() {
		return Detach(t.submitter())
	}
	values := valuesOf(t.submitter())
	if values.Done() != nil { // else each retry with this context would add a layer
		values = context.WithoutCancel(values)
	}
	return Detach(values)
}

// Func returns the task's function. For a task from [Async] or [Map], it returns
// one that does the same work and discards the value.
func (t Task) Func() Func {
	if j := t.job(); j != nil && j.producer != nil {
		return j.producer.discarding()
	}
	return t.fn
}

// job returns the task's record, or nil if it is a plain task.
func (t Task) job() *job {
	j, _ := t.origin.(*job)
	return j
}

func (t Task) tag() *tag {
	origin := t.origin
	if j := t.job(); j != nil {
		origin = j.Context
	}
	tagged, _ := origin.(*tag)
	return tagged
}

// submitter returns the context that the task was submitted with.
func (t Task) submitter() context.Context {
	if tagged := t.tag(); tagged != nil {
		return tagged.Context
	}
	if j := t.job(); j != nil {
		return j.Context
	}
	return t.origin
}

// same reports whether nothing tells t and u apart.
func (t Task) same(u Task) bool {
	return *(*[4]uintptr)(unsafe.Pointer(&t)) == *(*[4]uintptr)(unsafe.Pointer(&u))
}

// group returns the group that the task is a member of, or nil.
func (t Task) group() *Group {
	if j := t.job(); j != nil {
		return j.group
	}
	return nil
}

// owned reports whether a caller waits for the task's result.
func (t Task) owned() bool {
	j := t.job()
	return j != nil && j.owned()
}
