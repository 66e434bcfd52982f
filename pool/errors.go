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
	ErrFull error = &notRunError{text: "pool: queue is full"}

	// ErrClosed refuses a task because the pool is shutting down or closed.
	ErrClosed error = &notRunError{text: "pool: closed"}

	// ErrEvicted drops a task that the queue evicted or shed.
	ErrEvicted error = &notRunError{text: "pool: task evicted from the queue"}

	// ErrExpired drops or refuses a task that had not started by its [StartBy].
	ErrExpired error = &notRunError{text: "pool: task not started in time"}

	// ErrAborted drops the tasks that were waiting at [Pool.Abort]. It is also
	// the cause of the running tasks' cancellation, so it matches [ErrNotRun]
	// only when it is reported for a dropped task.
	ErrAborted = errors.New("pool: aborted")
)

var (
	errNilContext = &notRunError{text: "pool: context is nil"}
	errNilFunc    = &notRunError{text: "pool: task function is nil"}
	errNilPool    = &notRunError{text: "pool: pool is nil"}
	errNilInput   = &notRunError{text: "pool: input sequence is nil"}

	errAbortedUnstarted = notRun(ErrAborted)
	errCancelled        = notRun(context.Canceled)

	errWaitNilContext = errors.New(errNilContext.text) // says nothing of any task

	errGoexit   = errors.New("pool: task called runtime.Goexit")
	errSelfWait = errors.New("pool: a task cannot wait for its own pool to finish")
	errOrdered  = errors.New("pool: a task cannot wait for another on a queue that holds tasks back " +
		"(a queue.Finisher); use Submit")
)

// A notRunError matches ErrNotRun as well as its reason.
type notRunError struct {
	text   string // used if there is no reason
	reason error
}

func notRun(reason error) error { return &notRunError{reason: reason} }

func (e *notRunError) Error() string {
	if e.reason == nil {
		return e.text
	}
	return ErrNotRun.Error() + ": " + e.reason.Error()
}

func (e *notRunError) Is(target error) bool { return target == ErrNotRun }
func (e *notRunError) Unwrap() error        { return e.reason }

// contextError returns nil if ctx is live, and else an error that matches both
// its Err and its cause.
func contextError(ctx context.Context) error {
	err := ctx.Err()
	if err == nil {
		return nil
	}
	if cause := context.Cause(ctx); !errors.Is(err, cause) {
		return fmt.Errorf("%w: %w", err, cause)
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
