package pool

import (
	"context"
	"errors"
	"log/slog"
	"time"
)

// A Report tells [Config].OnDone and a [Notify] hook how an accepted task ended.
type Report struct {
	Task     Task
	Err      error         // the task's error, or the reason why it was dropped
	Started  bool          // false if it was dropped before its first attempt
	Attempts int           // how often it was started
	Waited   time.Duration // from the submitting call to the first start or the drop, time spent blocked included
	Ran      time.Duration // the time of all its attempts
}

// Nothing in this file needs the pool's lock, or may have it.

// reportOf describes the end of t, whose last attempt or drop is o.
func reportOf(t Task, o *outcome) Report {
	r := Report{Task: t, Err: o.err, Started: !o.skipped, Ran: o.to.Sub(o.from)}
	if r.Started {
		r.Attempts = 1
	}
	j := t.job()
	switch {
	case j != nil && j.past != nil:
		if o.skipped {
			r.Err = &ranError{&reasonedError{j.past.err, o.err}, j.past.err}
		}
		r.Started, r.Waited = true, j.past.waited
		r.Attempts += j.past.count
		r.Ran += j.past.ran
	case j != nil:
		r.Waited = o.from.Sub(j.submitted)
	}
	return r
}

// callHooks runs the hooks for one task. If the failure is unclaimed, OnError hears of it,
// unless the task has an owner that claims it, or a hook of its own.
func (p *Pool) callHooks(r *Report, unclaimed bool) {
	if r.Err != nil {
		if j := r.Task.job(); j != nil && j.owner != nil {
			unclaimed = r.Started && !j.owner.claim(r.Err)
		} else if c := r.Task.cohort(); c != nil {
			unclaimed = r.Started && !c.owner.claim(r.Err)
		}
	}
	r.Task = r.Task.whole()
	if p.onDone != nil {
		defer callHook("OnDone", p.onDone, r) // deferred in case the other calls Goexit
	}
	if plan := r.Task.plan(); plan != nil && plan.notify != nil {
		callHook("Notify", plan.notify, r)
	} else if r.Err != nil && unclaimed {
		p.callOnError(r.Task, r.Err)
	}
}

func (p *Pool) callOnError(t Task, err error) {
	defer logHookPanic("OnError")
	p.onError(t, err)
}

func callHook(name string, hook func(Report), r *Report) {
	defer logHookPanic(name)
	hook(*r)
}

func logHookPanic(hook string) {
	if value := recover(); value != nil {
		logError(context.Background(), "pool: hook panicked", newPanicError(value), slog.String("hook", hook))
	}
}

// logFailure is the default OnError.
func logFailure(t Task, err error) {
	if t.origin == nil {
		logError(t.Context(), "pool: queue failed", err)
		return
	}
	logError(t.Context(), "pool: task failed", err, slog.String("key", t.Key()), slog.Int("priority", t.priority))
}

// logError keeps users' text in attributes, which handlers quote.
func logError(ctx context.Context, message string, err error, attrs ...slog.Attr) {
	attrs = append(attrs, slog.Any("err", err))
	if panicked, ok := errors.AsType[*PanicError](err); ok {
		attrs = append(attrs, slog.String("stack", string(panicked.Stack)))
	}
	slog.LogAttrs(ctx, slog.LevelError, message, attrs...)
}
