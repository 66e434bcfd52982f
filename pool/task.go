package pool

import (
	"context"
	"reflect"
	"runtime"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/taskctx"
	"github.com/sluice/sluice/internal/timers"
)

// Func is the work of a task. Its context carries the submitter's values, and
// marks calls to the same pool as nested until the task has ended.
type Func = func(context.Context) error

// A Task is what a pool's queue holds and its hooks receive. It is a small value
// that never changes, and is safe to keep and to read from any goroutine.
type Task struct {
	// Four words travel in registers. With five, a push and a pop through a
	// wrapped queue take 48 ns rather than 8.
	fn       Func // nil while only the task's job has it
	priority int

	// origin is the submitter's context.Context, or the *cohort of a group's member,
	// or an *extras if the task needs more than that.
	origin any
}

// extras is the record of what does not fit in a Task. Only stamp ever changes.
type extras struct {
	ctx      context.Context // the submitter's
	key      string
	value    any
	plan     *plan // nil without any of planOptions
	job      *job  // nil if only the queue needs to know where the task is
	stamp    *stamp
	governed bool // a caller waits for the task, and ctx governs it
}

// A plan holds the options that concern time.
type plan struct {
	startBy, startAt time.Time
	timeout          time.Duration
	retry            func(int, error) (time.Duration, bool)
	notify           func(Report)
	id               string
	unique           bool

	// The rest is the pool's, once the task has a job.
	due    timers.Time // when the task may start, or 0 if it may now
	expiry timers.Time // startBy, or Never
	alarm  timers.Alarm[*job]
}

// NewTask returns a task that belongs to no pool, for testing a custom queue.
func NewTask(fn Func, opts ...Option) Task {
	kinds, priority := survey(opts)
	x := &extras{ctx: context.Background()}
	x.apply(kinds, opts)
	return Task{fn, priority, x}
}

// apply fills x in from opts, which are of the given kinds.
func (x *extras) apply(kinds optionKind, opts []Option) {
	if kinds&planOptions != 0 {
		x.plan = &plan{expiry: timers.Never}
	}
	for i := range opts {
		switch o := &opts[i]; o.kind {
		case optionKey:
			x.key = o.text
		case optionValue:
			x.value = o.value
		case optionStartBy:
			x.plan.startBy = o.time
		case optionStartAt:
			x.plan.startAt = o.time
		case optionTimeout:
			x.plan.timeout = time.Duration(o.number)
		case optionRetry:
			x.plan.retry = o.value.(func(int, error) (time.Duration, bool))
		case optionNotify:
			x.plan.notify = o.value.(func(Report))
		case optionUnique:
			x.plan.id, x.plan.unique = o.text, true
		}
	}
}

// Priority returns what the [Priority] option set, or 0.
func (t Task) Priority() int { return t.priority }

// Key returns what the [Key] option set, or "".
func (t Task) Key() string {
	if x := t.extras(); x != nil {
		return x.key
	}
	return ""
}

// Value returns what the [Value] option set, or nil.
func (t Task) Value() any {
	if x := t.extras(); x != nil {
		return x.value
	}
	return nil
}

// StartBy returns what the [StartBy] option set, or the zero time.
func (t Task) StartBy() time.Time {
	if plan := t.plan(); plan != nil {
		return plan.startBy
	}
	return time.Time{}
}

// StartAt returns what the [StartAt] option set, or the zero time.
func (t Task) StartAt() time.Time {
	if plan := t.plan(); plan != nil {
		return plan.startAt
	}
	return time.Time{}
}

// Options returns the options that the task was submitted with, to submit it again.
func (t Task) Options() (opts []Option) {
	add := func(set bool, o Option) {
		if set {
			opts = append(opts, o)
		}
	}
	add(t.priority != 0, Priority(t.priority))
	add(t.Key() != "", Key(t.Key()))
	add(t.Value() != nil, Value(t.Value()))
	if plan := t.plan(); plan != nil {
		add(!plan.startBy.IsZero(), StartBy(plan.startBy))
		add(!plan.startAt.IsZero(), StartAt(plan.startAt))
		add(plan.timeout != 0, Timeout(plan.timeout))
		add(plan.retry != nil, Retry(plan.retry))
		add(plan.notify != nil, Notify(plan.notify))
		add(plan.unique, Unique(plan.id))
	}
	return opts
}

// Context returns a context with the submitter's values. It ends with the
// submitter's context if that governs the task, and so never for a task from
// Submit. Calls made with it are not nested.
func (t Task) Context() context.Context {
	if t.origin == nil {
		return context.Background()
	}
	ctx, governed := t.context()
	if c := t.cohort(); c != nil {
		ctx = c.parent
	} else if !governed {
		if ctx = taskctx.Values(ctx); ctx.Done() != nil { // else each resubmit would add a layer
			ctx = context.WithoutCancel(ctx)
		}
	}
	return Detach(ctx)
}

// Func returns the task's function. For a task from [Async] or a map, it returns
// one that does the same work and discards the value.
func (t Task) Func() Func {
	if j := t.job(); j != nil && t.fn == nil {
		return j.work()
	}
	return t.fn
}

// Name returns the name of the function that the task was submitted with, as a stack trace
// gives it, such as "example.com/shop/mail.(*Sender).Flush".
func (t Task) Name() string {
	var fn any = t.Func()
	if c := t.cohort(); c != nil && c.source != nil {
		fn = c.source
	} else if j := t.job(); j != nil {
		j.mu.Lock()
		defer j.mu.Unlock()
		if promise, ok := j.owner.(interface{ source() any }); ok {
			fn = promise.source()
		}
	}
	name := runtime.FuncForPC(reflect.ValueOf(fn).Pointer()).Name()
	return strings.TrimSuffix(name, "-fm") // the compiler's mark on a method value
}

// whole returns t in the form for users to keep, which holds on to its function.
func (t Task) whole() Task {
	t.fn = t.Func()
	return t
}

func (t Task) extras() *extras {
	x, _ := t.origin.(*extras)
	return x
}

func (t Task) job() *job {
	if x := t.extras(); x != nil {
		return x.job
	}
	return nil
}

func (t Task) plan() *plan {
	if x := t.extras(); x != nil {
		return x.plan
	}
	return nil
}

// context returns the submitter's context, and whether it governs the task.
func (t Task) context() (ctx context.Context, governed bool) {
	switch origin := t.origin.(type) {
	case *extras:
		return origin.ctx, origin.governed
	case *cohort:
		return origin.ctx, true
	}
	return t.origin.(context.Context), false
}

// cohort returns the group or map that the task is a member of, or nil.
func (t Task) cohort() *cohort {
	if j := t.job(); j != nil {
		return j.member
	}
	c, _ := t.origin.(*cohort)
	return c
}

// Detach returns a context with the values, deadline and cancellation of ctx, for
// which no call to a pool is nested. Give it to a goroutine that runs beside its task
// and should get slots of its own, rather than share the task's.
func Detach(ctx context.Context) context.Context {
	if ctx == nil {
		return nil
	}
	return taskctx.Detach(ctx)
}
