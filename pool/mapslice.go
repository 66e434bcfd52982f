package pool

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/timers"
)

const (
	// quantum is how long a batch goes on before it looks whether other tasks want its slot.
	quantum = 100 * time.Microsecond

	// maxSpan is the most items that a batch takes between two readings of the clock.
	maxSpan = 1024
)

// MapSlice is the usual errgroup loop in one call. It returns the results of fn for the items
// of in, in order, or else the first failure, as [Group.Wait] does. A failure cancels the
// context of the items that are running, and the rest do not start.
//
// It takes items in batches, so that tiny ones cost next to nothing and slow ones spread over
// all workers. A batch is one task, and gives way to other tasks after about 100 µs, or one
// item. With any option but [Priority], or on a queue with limits, each item is a task.
func MapSlice[In, Out any](ctx context.Context, p *Pool, in []In,
	fn func(context.Context, In) (Out, error), opts ...Option,
) ([]Out, error) {
	kinds, priority := survey(opts)
	if err := checkMap(ctx, p, fn == nil, kinds.check(taskOptions, "MapSlice")); err != nil {
		return nil, err
	}
	out := make([]Out, len(in))
	l := &loop{round: newRound(ctx, p), size: len(in), left: []span{{0, len(in)}}}
	l.source = fn
	l.waiting.Store(int64(len(in)))
	l.do = func(ctx context.Context, s span, stop *atomic.Bool) (next int, err error) {
		in, out := in[:s.to], out[:s.to]
		for next = s.from; ; {
			if out[next], err = fn(ctx, in[next]); err != nil {
				return next, err
			}
			if next++; next == s.to || stop.Load() {
				return next, nil
			}
		}
	}
	if err := l.run(kinds, priority, opts); err != nil {
		return nil, err
	}
	return out, nil
}

// A span is the items from one index up to another.
type span struct{ from, to int }

// A loop is the untyped part of a call of MapSlice.
type loop struct {
	*round
	size int

	// do does the items of s until stop is set, but at least one, and returns where it got to.
	do func(ctx context.Context, s span, stop *atomic.Bool) (next int, err error)

	mu       sync.Mutex
	left     []span // what no batch has taken; the last comes first
	failed   atomic.Bool
	returned atomic.Int64 // batches that returned nil
	waiting  atomic.Int64 // the items in left
}

// run submits tasks until all items are done, or one has failed. It takes the lock.
func (l *loop) run(kinds optionKind, priority int, opts []Option) (err error) {
	l.watched = true
	p, batch := l.pool, func(ctx context.Context) error {
		err := l.batch(ctx)
		if err == nil {
			l.returned.Add(1)
		}
		return err
	}
	sample := l.member(batch, kinds, priority, opts)
	defer l.creator.visit()()
	p.lock()
	defer p.unlockAndReport()
	defer func() { err = l.wait() }() // also if an item that runs here calls Goexit
	single := kinds&^optionPriority != 0
	if p.state != closed { // else the queue may be another pool's by now
		terms := p.backlog.Terms(sample)
		single = single || terms.Limited || terms.Shared
	}
	w := wait{caller: l.creator, cohort: &l.cohort, eager: true}
	for next := 0; ; {
		// A batch that is running may give items back, so the end is when none is.
		left, most := int(l.waiting.Load()), p.limit()
		if single {
			left, most = l.size-next, 2*most+64
		}
		switch {
		case l.first != nil:
			return nil
		case !single && l.returned.Load() < int64(next-l.pending), l.failed.Load() && l.pending == 0:
			l.ended(errBatchHidden, false)
		case left == 0 && l.pending == 0:
			return nil
		case left == 0 || l.failed.Load() || l.pending >= most || !single && l.pending >= l.size:
			_ = p.await(&w) // it has no context, and each member was allowed as it came
		default:
			fn := batch
			if single {
				fn = l.item(next)
			}
			if p.feed(&l.cohort, l.member(fn, kinds, priority, opts), false) != errLater { // the round has a refusal
				next++
			}
		}
		if l.pending > 0 && p.ready.Len() > 0 { // let a worker come for it
			p.unlock()
			p.lock()
		}
	}
}

// item returns a task for one item.
func (l *loop) item(i int) Func {
	return func(ctx context.Context) error {
		_, err := l.do(ctx, span{i, i + 1}, nil)
		return err
	}
}

// batch is a task that does items for as long as nothing else wants its slot. It takes them in
// spans that grow while they are quick. A timer cuts a span short if its items turn out to be
// slow, and the batch then ends, so that what it gives back goes to all workers.
func (l *loop) batch(ctx context.Context) error {
	var (
		stop  atomic.Bool
		timer *time.Timer
		clock = &l.pool.timers
		began = clock.Now()
		now   = began
	)
	defer func() {
		if timer != nil {
			timer.Stop()
		}
	}()
	for size, armed := 1, timers.Time(-1); ; {
		if ctx.Err() != nil {
			return l.abandon(ctx)
		}
		s := l.take(size)
		if s.from == s.to {
			return nil
		}
		if size > 1 && armed != began {
			if armed = began; timer == nil {
				timer = time.AfterFunc(4*quantum, func() { stop.Store(true) })
			} else {
				timer.Reset(4 * quantum)
			}
		}
		next, err := l.do(ctx, s, &stop)
		if err != nil {
			l.failed.Store(true) // the context ends only after the hooks
			return err
		}
		if stop.Load() {
			l.giveBack(span{next, s.to})
			return nil
		}
		took := clock.Now().Sub(now)
		if now = now.Add(took); took < quantum/8 {
			size = min(2*size, maxSpan)
		} else if took > quantum/2 {
			size = 1
		}
		if now.Sub(began) >= quantum {
			if began = now; l.pool.wanted() {
				return nil
			}
		}
	}
}

// abandon returns the error of a batch whose context has ended, unless nothing was left to do.
func (l *loop) abandon(ctx context.Context) error {
	if l.waiting.Load() == 0 {
		return nil
	}
	return contextError(ctx)
}

// take takes up to n items.
func (l *loop) take(n int) span {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.left) == 0 || l.failed.Load() {
		return span{}
	}
	last := &l.left[len(l.left)-1]
	s := span{last.from, min(last.from+n, last.to)}
	if last.from = s.to; last.from == last.to {
		l.left = l.left[:len(l.left)-1]
	}
	l.waiting.Add(int64(s.from - s.to))
	return s
}

func (l *loop) giveBack(s span) {
	if s.from < s.to {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.left = append(l.left, s)
		l.waiting.Add(int64(s.to - s.from))
	}
}

// wanted takes the lock, and reports whether a running task should end if it can, for the sake
// of others.
func (p *Pool) wanted() bool {
	p.lock()
	defer p.unlock()
	return p.queued()+p.lines.tickets+p.resumers.Len() > p.lines.delayed || p.paused || p.free < 0 || p.state != open
}
