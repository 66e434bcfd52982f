package telemetry

import (
	"context"
	"errors"

	"github.com/sluice/sluice/pool"
)

// A Reason tells why an accepted task never ran. There are only a few, so a Reason
// is safe as a label, which an error's text is not.
type Reason int

// The reasons. Other is for an error that matches none of the rest.
const (
	Canceled Reason = iota
	Expired
	Evicted
	Replaced
	Aborted
	Closed
	Other
)

// ReasonOf returns the reason that err gives for a task's not running.
func ReasonOf(err error) Reason {
	switch {
	// A context's error goes first, since it comes with a cause that may be any of
	// the others: a group is cancelled because one member was evicted, say.
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return Canceled
	case errors.Is(err, pool.ErrExpired):
		return Expired
	case errors.Is(err, pool.ErrEvicted):
		return Evicted
	case errors.Is(err, pool.ErrReplaced):
		return Replaced
	case errors.Is(err, pool.ErrAborted):
		return Aborted
	case errors.Is(err, pool.ErrClosed):
		return Closed
	}
	return Other
}

// String returns the reason as a label's value.
func (r Reason) String() string {
	return [...]string{
		Canceled: "canceled", Expired: "expired", Evicted: "evicted", Replaced: "replaced",
		Aborted: "aborted", Closed: "closed", Other: "other",
	}[r]
}
