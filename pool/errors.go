package pool

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
)

// ErrNotRun matches, under [errors.Is], every error that tells of a refused or
// dropped task, including those that a context caused. It is proof: it never matches
// the error of a task that ran, even one that returned a refusal of its own.
var ErrNotRun = errors.New("pool: task not run")

// Reasons why a task did not run. Test for them with [errors.Is].
var (
	// ErrFull refuses a task that found no room.
	ErrFull error = notRunError("pool: queue is full")

	// ErrClosed refuses or drops a task because the pool is stopping or closed.
	ErrClosed error = notRunError("pool: closed")

	// ErrEvicted drops a task that the queue evicted or shed.
	ErrEvicted error = notRunError("pool: task evicted from the queue")

	// ErrExpired drops or refuses a task that had not started by its [StartBy].
	ErrExpired error = notRunError("pool: task not started in time")

	// ErrReplaced drops a [Unique] task in favour of a newer one.
	ErrReplaced error = notRunError("pool: task replaced by a newer one")

	// ErrAborted drops the tasks that were waiting at [Pool.Abort]. It is also
	// the cause of the running tasks' cancellation, so it matches [ErrNotRun]
	// only when it is reported for a dropped task.
	ErrAborted = errors.New("pool: aborted")

	// ErrDeadlock ends a wait that might never end: that of a task for its own pool,
	// or for a task that the queue could hold back until the waiter has ended. It
	// matches [ErrNotRun] only when it refuses a task.
	ErrDeadlock = errors.New("pool: deadlock")
)

var (
	errNilContext = notRunError("pool: context is nil")
	errNilFunc    = notRunError("pool: task function is nil")
	errNilPool    = notRunError("pool: pool is nil")
	errNilInput   = notRunError("pool: input is nil")

	errBroken           = fmt.Errorf("%w because its queue failed", ErrClosed)
	errRefuses          = errors.New("it is empty and refuses a task")
	errAbortedUnstarted = notRun(ErrAborted)
	errAbandoned        = notRun(errors.New("its submitter panicked or called runtime.Goexit"))
	errCancelled        = notRun(context.Canceled)

	errWaitNilContext = errors.New(string(errNilContext)) // says nothing of any task

	errBatchHidden = errors.New("pool: Config.Wrap skipped a batch of MapSlice or hid its failure, so results are missing")
	errGoexit      = errors.New("pool: task called runtime.Goexit")
	errSelfWait    = fmt.Errorf("%w: a task cannot wait for its own pool to finish", ErrDeadlock)
	errOpaque      = fmt.Errorf("%w: a task cannot wait for another on a bare queue.Finisher; use Submit", ErrDeadlock)
	errOtherKey    = fmt.Errorf("%w: on a queue that limits keys, a task can wait only for tasks "+
		"that it submitted with its own key or none", ErrDeadlock)
)

// A notRunError is a sentinel that matches ErrNotRun too.
type notRunError string

func (e notRunError) Error() string { return string(e) }
func (e notRunError) Unwrap() error { return ErrNotRun }

// A reasonedError matches both its parts. Unlike fmt.Errorf it formats them only
// when asked, so that no user's Error method runs under the pool's lock.
type reasonedError struct{ what, why error }

func (e *reasonedError) Error() string   { return e.what.Error() + ": " + e.why.Error() }
func (e *reasonedError) Unwrap() []error { return []error{e.what, e.why} }

func notRun(why error) error { return &reasonedError{ErrNotRun, why} }

// A ranError matches all that its error does, but for ErrNotRun. It has no Unwrap,
// since errors.Is would go on through that.
type ranError struct {
	err  error
	last error // of the task itself, if it was dropped between attempts
}

func (e *ranError) Error() string        { return e.err.Error() }
func (e *ranError) Is(target error) bool { return target != ErrNotRun && errors.Is(e.err, target) }
func (e *ranError) As(target any) bool   { return errors.As(e.err, target) }

// mayHaveRun returns err in a form that does not match ErrNotRun.
func mayHaveRun(err error) error {
	if matches(err, ErrNotRun) {
		return &ranError{err: err}
	}
	return err
}

// matches is errors.Is for a user's error, whose methods may panic: a nil pointer in
// an error value is a common mistake, and must not cost a worker.
func matches(err, target error) bool {
	defer func() { _ = recover() }()
	return errors.Is(err, target)
}

// contextError returns nil if ctx is live, and else an error that matches both
// its Err and its cause.
func contextError(ctx context.Context) error {
	err := ctx.Err()
	if err == nil {
		return nil
	}
	if cause := context.Cause(ctx); !errors.Is(err, cause) {
		return &reasonedError{err, cause}
	}
	return err
}

// checkArguments refuses a nil context, pool or function.
func checkArguments(ctx context.Context, p *Pool, nilFunc bool) error {
	switch {
	case ctx == nil:
		return errNilContext
	case nilFunc:
		return errNilFunc
	case p == nil:
		return errNilPool
	}
	return nil
}

// A PanicError is a panic in a task, a policy or a queue.
type PanicError struct {
	Value any    // what was passed to panic
	Stack []byte // the panicking goroutine's stack, as from [debug.Stack]
}

// newPanicError must be called while the panicking frames are on the stack.
func newPanicError(value any) error { return &PanicError{value, debug.Stack()} }

// Error describes the panic's value. It leaves the stack out.
func (e *PanicError) Error() string { return fmt.Sprintf("pool: panic: %v", e.Value) }

// Unwrap returns the panic's value, if that is an error.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}

// hasPanic reports whether err tells of a panic, here or in a task that this one
// waited for.
func hasPanic(err error) (found bool) {
	defer func() { _ = recover() }()                               // as in matches
	if dropped, ok := err.(*ranError); ok && dropped.last != nil { //nolint:errorlint // only the outermost is this task's
		err = dropped.last
	}
	_, found = errors.AsType[*PanicError](err)
	return found
}
