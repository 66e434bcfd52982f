package pool

import (
	"context"
	"errors"
	"log/slog"
	"time"
)

// A Report tells [Config].OnDone how an accepted task ended.
type Report struct {
	Task    Task
	Err     error         // the task's error, or the reason why it was dropped
	Started bool          // false if it was dropped
	Waited  time.Duration // from the submitting call to the start or the drop, time spent blocked included
	Ran     time.Duration // from the start to the end
}

// callHooks runs the hooks for one task. OnError hears of a failure that no
// caller owns, if it is unclaimed.
func (p *Pool) callHooks(r *Report, unclaimed bool) {
	if p.onDone != nil {
		defer p.callOnDone(r) // deferred in case OnError calls Goexit
	}
	if r.Err != nil && unclaimed && !r.Task.owned() {
		p.callOnError(r.Task, r.Err)
	}
}

func (p *Pool) callOnError(t Task, err error) {
	defer logHookPanic("OnError")
	p.onError(t, err)
}

func (p *Pool) callOnDone(r *Report) {
	defer logHookPanic("OnDone")
	p.onDone(*r)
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
