package pool

import (
	"fmt"
	"math/rand/v2"
	"time"
)

// An Option sets one property of a task or a map. If several set the same property,
// the last wins. An option that does not apply to a call is an error. Nested tasks do
// not inherit options. The zero Option sets nothing.
type Option struct {
	// Options are values because as functions they cost 46 ns and an allocation
	// even when none is passed.
	kind   optionKind
	number int64
	text   string
	value  any
	time   time.Time
}

// An optionKind is one bit, so that a set of them is a mask.
type optionKind uint16

const (
	optionPriority optionKind = 1 << iota
	optionKey
	optionValue
	optionStartBy
	optionStartAt
	optionTimeout
	optionRetry
	optionNotify
	optionUnique
	optionUnordered
	optionWindow

	taskOptions   = optionUnique - 1 // those that every call takes
	submitOptions = taskOptions | optionUnique
	streamOptions = taskOptions | optionUnordered | optionWindow
	planOptions   = submitOptions &^ (optionPriority | optionKey | optionValue)
)

// Priority sets a task's priority, which is 0 otherwise. Higher goes first: on
// the default queue, on any other that asks [Task.Priority], and among blocked
// submitters.
func Priority(priority int) Option { return Option{kind: optionPriority, number: int64(priority)} }

// Key names what a task belongs to, such as a tenant, for the queues that ask
// [Task.Key], and for policies, hooks and snapshots.
func Key(key string) Option { return Option{kind: optionKey, text: key} }

// Value attaches anything to a task, for queues and hooks to read with
// [Task.Value].
func Value(value any) Option { return Option{kind: optionValue, value: value} }

// StartBy drops a task with [ErrExpired] at time t if it is still waiting then, for
// its first attempt or for a retry. If t passes before the task is accepted, it is
// refused with that error. The zero time means no limit.
func StartBy(t time.Time) Option { return Option{kind: optionStartBy, time: t} }

// StartAt keeps a task from starting before t. Until then it is a queued task that
// takes room, but no worker, goroutine or runtime timer. At t it joins the queue's
// order. From [Pool.Shutdown] on, a t in the future is refused with [ErrClosed].
func StartAt(t time.Time) Option { return Option{kind: optionStartAt, time: t} }

// Timeout ends a task's context d after each attempt starts, or when the attempt
// returns if that is sooner. The pool still waits for the task. Zero means no limit,
// and with a negative d the context has ended from the start.
func Timeout(d time.Duration) Option { return Option{kind: optionTimeout, number: int64(d)} }

// Retry runs a task again after it has failed. again is given the number of the failed
// attempt, from 1, and its error, and says whether to retry and after what delay. The
// task waits as under [StartAt], and is never refused for room. Its owner and the
// hooks hear only of its last attempt.
//
// A panic is not retried, nor is a task whose governing context has ended. A task that
// is dropped between attempts has failed, with an error that matches both its last one
// and the reason. If again panics, the task fails with that panic too.
func Retry(again func(attempt int, err error) (delay time.Duration, ok bool)) Option {
	return Option{kind: optionRetry, value: again}
}

// Backoff returns a function for [Retry] that allows so many attempts in all. The delay
// starts at first and doubles up to longest, and jitter takes off up to half of it.
func Backoff(attempts int, first, longest time.Duration) func(int, error) (time.Duration, bool) {
	return func(attempt int, _ error) (time.Duration, bool) {
		delay := max(0, longest)
		if doublings := max(1, attempt) - 1; first <= delay>>doublings {
			delay = max(0, first) << doublings
		}
		return delay - rand.N(delay/2+1), attempt < attempts
	}
}

// Unique makes a task from [Pool.Submit] or [Pool.TrySubmit] replace the waiting task
// that has the same [Key] and id, which is dropped with [ErrReplaced]. The newcomer
// needs no room: it takes the older task's place, with the earlier time and the higher
// priority of the two. A retry gives way to a newer task in the same way. A running
// task is never replaced.
func Unique(id string) Option { return Option{kind: optionUnique, text: id} }

// Notify sets a hook that is called once if the task is accepted, whatever its fate.
// It hears of a failure in place of [Config].OnError, and follows the same rules.
func Notify(hook func(Report)) Option { return Option{kind: optionNotify, value: hook} }

// Unordered makes [Map] and [MapChan] yield each result as soon as its task has ended.
func Unordered() Option { return Option{kind: optionUnordered} }

// Window makes [Map] and [MapChan] keep at most n items between the input and the
// consumer. n must be at least 1. The default is 2 x MaxWorkers + 64.
func Window(n int) Option { return Option{kind: optionWindow, number: int64(n)} }

// survey returns the kinds of option in opts, and the priority that they set.
func survey(opts []Option) (kinds optionKind, priority int) {
	for i := range opts {
		o := &opts[i]
		if kinds |= o.kind; o.kind == optionPriority {
			priority = int(o.number)
		}
	}
	return kinds, priority
}

// check returns an error that names an option among kinds that call does not allow.
func (kinds optionKind) check(allowed optionKind, call string) error {
	if stray := kinds &^ allowed; stray != 0 {
		return strayOption(stray, call)
	}
	return nil
}

func strayOption(stray optionKind, call string) error {
	name := "Window"
	if stray&optionUnique != 0 {
		name = "Unique"
	} else if stray&optionUnordered != 0 {
		name = "Unordered"
	}
	return notRunError(fmt.Sprintf("pool: the option %s does not apply to %s", name, call))
}
