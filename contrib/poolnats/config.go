package poolnats

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"runtime/debug"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/pool"
)

// A Handler does the work of one message, as a task of the pool. If it returns nil
// the message is acknowledged. If it returns an error or panics, the message is
// handed back for redelivery, unless the error matches [ErrPoison]. A message may
// be handled more than once, even after a success.
//
// A handler need not answer the server. If it does, with DoubleAck say, its answer
// stands.
type Handler func(context.Context, jetstream.Msg) error

var (
	// ErrPoison, returned or wrapped by a handler, ends a message that can never
	// succeed: the server is told not to deliver it again.
	ErrPoison = errors.New("poolnats: poison message")

	// ErrEnded matches the errors that [Config].OnError gets for a message which
	// did not succeed and will not be delivered again. The handler, Retry or the
	// consumer's MaxDeliver ended it.
	ErrEnded = errors.New("poolnats: message will not be delivered again")

	// ErrStalled matches the errors that [Config].OnError gets when work has stopped
	// although the server is up: failed messages fill the consumer's MaxAckPending,
	// the pool does not start the messages that it has, or the server takes no
	// acknowledgements. The error's text says which. Feed goes on when it can.
	ErrStalled = errors.New("poolnats: stalled")
)

// A Config tunes [Feed]. The zero value retries every failure for ever, and logs it.
//
// Retry and OnError may run concurrently. A panic in Options fails its message, one
// in Retry leaves the default back-off, and one in OnError is logged.
// None of the three may call runtime.Goexit.
type Config struct {
	// MaxHeld is the most messages that Feed has at once: asked for, waiting or
	// running. The default is twice the pool's MaxWorkers at the start, plus 64.
	// The most is 1,048,576.
	MaxHeld int

	// Options gives a message's task its priority, key and time limits. With
	// [pool.Retry], all attempts are one delivery, and a stop allows at most one more.
	// [pool.Notify] is Feed's own to set, and [pool.Unique] does not apply.
	Options func(jetstream.Msg) []pool.Option

	// Retry decides the fate of a message that failed or that the pool dropped: it
	// comes back after delay if again is true, and else it is ended. The default is
	// again after [Backoff]: for ever, or with DeadLetter until the fifth delivery.
	// Retry is not asked about ErrPoison, nor about messages that Feed hands back
	// at a stop or a stall.
	Retry func(Failure) (delay time.Duration, again bool)

	// DeadLetter is a subject that gets a copy of each message that is ended. A
	// stream must store it, and the consumer must not receive it. A message whose
	// copy is not stored comes back, unless the consumer's MaxDeliver forbids that.
	//
	// The copy has the message's body, and its headers except those that start with
	// "Nats-". If they fit in the server's max_payload it also has Sluice-Subject,
	// Sluice-Stream, Sluice-Sequence and Sluice-Error, which is quoted as in Go.
	DeadLetter string

	// Publisher publishes to DeadLetter, and is set with it. It is usually the
	// [jetstream.JetStream] that the consumer came from.
	Publisher jetstream.Publisher

	// OnError hears of every message that failed, was dropped or was ended, and
	// with a nil message of stalls and of trouble with the server. The pool's own
	// OnError hears of none of these. The default logs to [log/slog.Default] at
	// error level.
	OnError func(jetstream.Msg, error)
}

// A Failure tells [Config].Retry about a message that did not succeed.
type Failure struct {
	Msg jetstream.Msg

	// Err is the handler's error, a [*pool.PanicError], or the pool's reason for
	// not running the task, which matches [pool.ErrNotRun].
	Err error

	// Deliveries is 1 the first time. It counts deliveries to every process,
	// whether or not a handler saw them.
	Deliveries uint64
}

// Backoff returns the default delay before a redelivery: a second after the first
// delivery, doubling up to a minute. As in [pool.Backoff], jitter takes off up to half.
func Backoff(deliveries uint64) time.Duration {
	delay, _ := redeliveryBackoff(int(min(deliveries, math.MaxInt32)), nil)
	return delay
}

var redeliveryBackoff = pool.Backoff(math.MaxInt, time.Second, time.Minute)

const maxMaxHeld = 1 << 20

// complete checks cfg and fills in its defaults.
func (cfg *Config) complete(p *pool.Pool) error {
	switch {
	case cfg.MaxHeld < 0 || cfg.MaxHeld > maxMaxHeld:
		return fmt.Errorf("poolnats: Config.MaxHeld is %d, which is not from 0 to %d", cfg.MaxHeld, maxMaxHeld)
	case (cfg.DeadLetter == "") != (cfg.Publisher == nil):
		return errors.New("poolnats: Config.DeadLetter and Config.Publisher must be set together")
	case cfg.DeadLetter != "" && !isLiteralSubject(cfg.DeadLetter):
		return fmt.Errorf("poolnats: Config.DeadLetter is %q, which is not a subject to publish to", cfg.DeadLetter)
	}
	if cfg.MaxHeld == 0 {
		cfg.MaxHeld = min(2*min(p.Stats().MaxWorkers, maxMaxHeld)+64, maxMaxHeld)
	}
	if cfg.Options == nil {
		cfg.Options = func(jetstream.Msg) []pool.Option { return nil }
	}
	if cfg.Retry == nil {
		cfg.Retry = func(f Failure) (time.Duration, bool) {
			return Backoff(f.Deliveries), cfg.DeadLetter == "" || f.Deliveries < deliveriesForDead
		}
	}
	if cfg.OnError == nil {
		cfg.OnError = logError
	}
	return nil
}

// guard calls one of the user's hooks, and returns its panic if it has one.
func guard(hook string, call func()) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("poolnats: Config.%s: %w", hook, &pool.PanicError{Value: value, Stack: debug.Stack()})
		}
	}()
	call()
	return nil
}

// logError keeps users' text in attributes, which handlers quote.
func logError(msg jetstream.Msg, err error) {
	attrs := []any{slog.Any("err", err)}
	if panicked, ok := errors.AsType[*pool.PanicError](err); ok {
		attrs = append(attrs, slog.String("stack", string(panicked.Stack)))
	}
	if msg == nil {
		slog.Error("poolnats: trouble with the feed", attrs...)
		return
	}
	attrs = append(attrs, slog.String("subject", msg.Subject()))
	if meta, err := msg.Metadata(); err == nil {
		attrs = append(attrs, slog.Uint64("sequence", meta.Sequence.Stream), slog.Uint64("deliveries", meta.NumDelivered))
	}
	slog.Error("poolnats: message failed", attrs...)
}
