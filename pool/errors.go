package pool

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
)

// ErrNotRun matches, under [errors.Is], every error that tells of a refused or
// dropped task, including those that a context caused.
var ErrNotRun = errors.New("pool: task not run")

// Reasons why a task did not run. Test for them with [errors.Is].
var (
	// ErrFull refuses a task that found no room.
	ErrFull error = notRunError("pool: queue is full")

	// ErrClosed refuses a task because the pool is shutting down or closed.
	ErrClosed error = notRunError("pool: closed")

	// ErrEvicted drops a task that the queue evicted or shed.
	ErrEvicted error = notRunError("pool: task evicted from the queue")

	// ErrExpired drops or refuses a task that had not started by its [StartBy].
	ErrExpired error = notRunError("pool: task not started in time")

	// ErrAborted drops the tasks that were waiting at [Pool.Abort]. It is also
	// the cause of the running tasks' cancellation, so it matches [ErrNotRun]
	// only when it is reported for a dropped task.
	ErrAborted = errors.New("pool: aborted")
)

var (
	errNilContext = notRunError("pool: context is nil")
	errNilFunc    = notRunError("pool: task function is nil")
	errNilPool    = notRunError("pool: pool is nil")
	errNilInput   = notRunError("pool: input sequence is nil")

	errBroken           = fmt.Errorf("%w because its queue failed", ErrClosed)
	errAbortedUnstarted = notRun(ErrAborted)
	errCancelled        = notRun(context.Canceled)

	errWaitNilContext = errors.New(string(errNilContext)) // says nothing of any task

	errGoexit   = errors.New("pool: task called runtime.Goexit")
	errSelfWait = errors.New("pool: a task cannot wait for its own pool to finish")
	errOrdered  = errors.New("pool: a task cannot wait for another on a queue that holds tasks back " +
		"(a queue.Finisher); use Submit")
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

// checkArguments refuses a nil context or function.
func checkArguments(ctx context.Context, nilFunc bool) error {
	switch {
	case ctx == nil:
		return errNilContext
	case nilFunc:
		return errNilFunc
	}
	return nil
}

// A PanicError is a panic in a task, a policy or a queue.
type PanicError struct {
	Value any    // what was passed to panic
	Stack []byte // the panicking goroutine's stack, as from [debug.Stack]
}

// newPanicError must be called while the panicking frames are on the stack.
func newPanicError(value any) *PanicError { return &PanicError{value, debug.Stack()} }

// Error describes the panic's value. It leaves the stack out.
func (e *PanicError) Error() string { return fmt.Sprintf("pool: panic: %v", e.Value) }

// Unwrap returns the panic's value, if that is an error.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}
