package pool

import (
	"context"
	"iter"
)

// Map returns the results of fn for each item of in, in input order. The items run on p,
// each as a task with the given options, and ctx governs them. See also [Unordered].
//
// Map is lazy, and keeps at most a [Window] of items between the input and the consumer. It
// reads the input in the consumer's goroutine, so a database cursor is safe to use, and an
// input that blocks delays the results. For such an input, use [MapChan].
//
// An item's error is yielded and the loop goes on. That may be a refusal, but only when no
// other item is in flight. If ctx ends or the pool closes, Map yields that error and stops.
// However the loop ends, Map cancels the remaining items and waits for those that are running.
func Map[In, Out any](ctx context.Context, p *Pool, in iter.Seq[In],
	fn func(context.Context, In) (Out, error), opts ...Option,
) iter.Seq2[Out, error] {
	return streamOf(ctx, p, in == nil, fn, opts, func(s *stream[In, Out]) {
		for input := range in {
			if !s.add(input) {
				return
			}
		}
	})
}

// MapChan is [Map] for an input that may go quiet: it yields each result as soon as it is due.
// It ends when in is closed and the last result has been yielded.
func MapChan[In, Out any](ctx context.Context, p *Pool, in <-chan In,
	fn func(context.Context, In) (Out, error), opts ...Option,
) iter.Seq2[Out, error] {
	return streamOf(ctx, p, in == nil, fn, opts, func(s *stream[In, Out]) {
		s.eager = true
		var (
			input     In
			got, open bool
		)
		receive := func(signal <-chan struct{}) (signalled bool) {
			select {
			case input, open = <-in:
				got = true
			case <-signal:
				return true
			case <-s.ctx.Done():
			case <-s.poolClosing:
				s.poolClosing = nil
				s.starved = true
			}
			return false
		}
		for s.poolClosing = p.Closing(); ; {
			select {
			case input, open = <-in:
			default:
				for input, got = *new(In), false; !got; {
					if !s.deliver(s.size()) || !s.idle(receive) {
						return
					}
				}
			}
			if !open || !s.add(input) {
				return
			}
		}
	})
}
