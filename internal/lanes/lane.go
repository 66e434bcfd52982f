package lanes

import (
	"math"
	"time"

	"github.com/sluice/sluice/internal/inner"
	"github.com/sluice/sluice/internal/list"
	"github.com/sluice/sluice/internal/ring"
)

const unlimited = math.MaxInt

// Limits are those of one key. A field that is not positive sets no limit.
type Limits struct {
	Running, Queued int
	Rate            float64
	Burst           int
}

// A Bucket holds the tokens of one key's rate. Its times count from an epoch that
// the [Set] chooses. It is an interface so that only package fair imports a limiter.
type Bucket interface {
	// Reset makes the bucket a full one.
	Reset(rate float64, burst int)

	// Take uses one token.
	Take(now time.Duration)

	// Holds returns the time from which there are n tokens, which may be never.
	Holds(n int) time.Duration

	// Full returns the time from which the bucket is as good as new.
	Full() time.Duration
}

// A lane holds the items of one key or one priority.
type lane[T any] struct {
	id

	items   ring.Ring[T]
	inner   *inner.Queue[T] // stores the items in place of the ring, if set
	n       int             // items, when they were last counted
	running int

	maxRunning, maxQueued int
	rated                 bool
	shared                bool   // one stored item may be keeping the others back
	bucket                Bucket // in use if rated

	weight   int   // 0 until it has been asked
	popsLeft int   // in the current turn; 0 between turns
	ticket   int64 // the place in line: lower goes first
	changed  int64 // when n last changed

	node   list.Node[lane[T]] // in line, held or watched
	seat   seat[lane[T]]      // in ranked, timed or resting
	victim seat[lane[T]]
	round  list.Node[lane[T]]
	sheds  bool // round is in a list
}

func (l *lane[T]) len() int {
	if l.inner != nil {
		return l.inner.Len()
	}
	return l.items.Len()
}

// needsFinish reports whether the lane counts its running items even before Attach.
func (l *lane[T]) needsFinish() bool {
	return l.maxRunning != unlimited || l.inner != nil && l.inner.Finishes()
}

// trim discards the cancelled items that are the oldest, or all in an inner queue.
func (l *lane[T]) trim(cancelled func(T) bool) {
	switch {
	case cancelled == nil:
	case l.inner != nil:
		l.inner.Purge()
	default:
		for l.items.Len() > 0 && cancelled(*l.items.At(0)) {
			l.items.PopFront()
		}
	}
}

// makeRoom reports whether a lane at its bound has room without its cancelled items.
func (l *lane[T]) makeRoom(cancelled func(T) bool) bool {
	l.trim(cancelled)
	if cancelled != nil && l.items.Len() >= l.maxQueued {
		l.items.RemoveFunc(cancelled)
	}
	return l.len() < l.maxQueued
}

// bound returns the most items that the lane stores.
func (l *lane[T]) bound() int {
	if l.inner != nil {
		return min(l.maxQueued, l.inner.Cap())
	}
	return l.maxQueued
}

func orUnlimited(limit int) int {
	if limit > 0 {
		return min(limit, unlimited-1) // a limit, however large
	}
	return unlimited
}
