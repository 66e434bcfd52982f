package pool

import (
	"context"
	"fmt"
	"iter"
	"sync/atomic"

	"github.com/sluice/sluice/internal/ring"
)

// A stream is one loop over the results of Map or MapChan. Only the consumer's goroutine calls
// its methods, and they take the lock.
type stream[In, Out any] struct {
	cohort
	pool  *Pool
	fn    func(context.Context, In) (Out, error)
	yield func(Out, error) bool

	opts      []Option
	kinds     optionKind
	priority  int
	most      int // the Window, or 0
	unordered bool
	eager     bool // it would sooner yield a result than keep its place in line

	// In order, window holds the items that have been submitted and not yet yielded. Else
	// it holds those of them that have ended, which get there by way of ends.
	window ring.Ring[*item[In, Out]]
	ends   ring.Ring[*item[In, Out]] // guarded by the pool's lock
	anyEnd atomic.Bool               // ends is not empty
	flying int                       // items that have been submitted and not yet yielded

	// Items are used again if nothing else can have kept them, which takes a quarter off their
	// cost. The pool is done with one that has been yielded when the stream next has the lock.
	yielded, spare []*item[In, Out]

	poolClosing <-chan struct{}
	starved     bool  // the pool is closing, and the input is quiet
	over        bool  // nothing more is to be yielded, but for last
	last        error // ends the loop
}

// An item is the owner of one task of a stream.
type item[In, Out any] struct {
	job    job
	stream *stream[In, Out]
	in     In
	out    Out
	err    error
	ran    bool
	done   atomic.Bool
	panic  *Task // the task, if err is a panic
}

func (i *item[In, Out]) produce(ctx context.Context) (err error) {
	i.out, err = i.stream.fn(ctx, i.in)
	return err
}

func (i *item[In, Out]) discarding() Func {
	fn, in := i.stream.fn, i.in
	return func(ctx context.Context) error {
		_, err := fn(ctx, in)
		return err
	}
}

func (i *item[In, Out]) forget() { i.in = *new(In) }

func (i *item[In, Out]) claim(err error) bool {
	if hasPanic(err) && !matches(err, context.Cause(i.stream.ctx)) {
		i.panic = new(Task{i.discarding(), i.stream.priority, &i.job.extras})
	}
	return true
}

func (i *item[In, Out]) ended(err error, ran bool) {
	i.err, i.ran = err, ran
	if s := i.stream; s.unordered {
		if s.ends.PushBack(i); s.ends.Len() == 1 {
			s.anyEnd.Store(true)
		}
	}
	i.done.Store(true)
}

// An item's failure is not the stream's.
func (*stream[In, Out]) claim(error) bool  { return true }
func (*stream[In, Out]) ended(error, bool) {}

// streamOf returns the results of a stream that feed adds the items to.
func streamOf[In, Out any](ctx context.Context, p *Pool, nilInput bool, fn func(context.Context, In) (Out, error),
	opts []Option, feed func(*stream[In, Out]),
) iter.Seq2[Out, error] {
	opts = append([]Option(nil), opts...)
	return func(yield func(Out, error) bool) {
		s := &stream[In, Out]{pool: p, fn: fn, yield: yield, opts: opts}
		if s.last = s.check(ctx, nilInput); s.last == nil {
			s.run(ctx, feed)
		}
		if s.last != nil {
			yield(*new(Out), s.last)
		}
	}
}

func (s *stream[In, Out]) check(ctx context.Context, nilInput bool) error {
	s.kinds, s.priority = survey(s.opts)
	s.unordered = s.kinds&optionUnordered != 0
	for _, o := range s.opts {
		if o.kind == optionWindow {
			if s.most = int(o.number); s.most < 1 {
				return notRunError(fmt.Sprintf("pool: the option Window is below 1 (%d)", s.most))
			}
		}
	}
	err := checkMap(ctx, s.pool, s.fn == nil, s.kinds.check(streamOptions, "a map"))
	if s.kinds &= taskOptions; err == nil && nilInput {
		return errNilInput
	}
	return err
}

// checkMap returns the reason why a map cannot begin, if there is one.
func checkMap(ctx context.Context, p *Pool, nilFunc bool, badOption error) error {
	if err := checkArguments(ctx, p, nilFunc); err != nil {
		return err
	}
	if badOption == nil && ctx.Err() != nil {
		return notRun(contextError(ctx))
	}
	return badOption
}

// run returns once no item is running.
func (s *stream[In, Out]) run(ctx context.Context, feed func(*stream[In, Out])) {
	s.open(s.pool, ctx, s)
	s.private, s.source = true, s.fn
	defer s.finish()
	if feed(s); s.deliver(0) && s.starved {
		s.last = ErrClosed
	}
}

// finish cancels the remaining items, waits for those that run, and reports the panics that the
// consumer has not seen.
func (s *stream[In, Out]) finish() {
	p := s.pool
	defer func() {
		s.collect()
		for i, ok := s.window.PopFront(); ok; i, ok = s.window.PopFront() {
			if i.out = *new(Out); i.panic != nil {
				p.callOnError(*i.panic, i.err)
			}
		}
	}()
	defer s.creator.visit()()
	p.lock()
	defer p.unlockAndReport()
	defer s.close(nil)
	if p.state != stopping || s.last == nil { // Stop lets running tasks end uncancelled
		s.close(nil)
	}
	p.cancelCohort(&s.cohort, errCancelled)
	p.awaitMembers(&s.cohort)
}

// size returns the most items that may be in flight.
func (s *stream[In, Out]) size() int {
	if s.most > 0 {
		return s.most
	}
	return 2*s.pool.limit() + 64
}

// add submits one item, and yields results until there is room for the next. It reports whether
// the loop wants more.
func (s *stream[In, Out]) add(input In) bool {
	for {
		var i *item[In, Out]
		if n := len(s.spare); n > 0 {
			i, s.spare = s.spare[n-1], s.spare[:n-1]
		} else {
			i = new(item[In, Out])
		}
		i.stream, i.in = s, input
		i.job.owner, i.job.member = i, &s.cohort
		s.pool.prepare(&i.job, s.ctx, s.kinds, s.priority, s.opts)
		err := s.submit(i)
		if err == errLater {
			if !s.deliver(s.size()) {
				return false
			}
			continue
		}
		if s.flying++; !s.unordered {
			s.window.PushBack(i)
		}
		return !endsMap(err) && s.deliver(s.size()-1)
	}
}

func (s *stream[In, Out]) submit(i *item[In, Out]) error {
	defer s.creator.visit()()
	s.pool.lock()
	defer s.pool.unlockAndReport()
	for n, old := range s.yielded {
		if s.yielded[n] = nil; !old.job.shown && !old.job.buried {
			*old = item[In, Out]{}
			s.spare = append(s.spare, old)
		}
	}
	s.yielded = s.yielded[:0]
	return s.pool.feed(&s.cohort, i.job.task(), s.eager)
}

// feed submits a task of a map. While the map has another in flight, it is not refused for room
// and evicts nothing: feed waits for one of those to end instead, and returns errLater.
func (p *Pool) feed(c *cohort, t Task, eager bool) error {
	busy := c.pending
	r := request{ctx: c.ctx, task: t, caller: c.creator, timid: busy > 0, eager: eager}
	err := p.admit(&r)
	if err == errLater && c.pending == busy {
		_ = p.await(&wait{ctx: c.ctx, caller: c.creator, cohort: c, eager: true}) // the next try has the error
	}
	return err
}

// endsMap reports whether err, the reason why an item did not run, will hold for all later ones.
func endsMap(err error) bool {
	return err != nil && (matches(err, ErrClosed) || matches(err, ErrAborted) || matches(err, ErrDeadlock))
}

// deliver yields the results that are due, and waits for more until at most keep items are in flight.
// It reports whether the loop goes on.
func (s *stream[In, Out]) deliver(keep int) bool {
	for !s.over && s.flying > 0 {
		i := s.due()
		switch err := contextError(s.ctx); {
		case err != nil:
			s.over, s.last = true, mayHaveRun(err)
		case i == nil && s.flying <= keep:
			return true
		case i == nil:
			s.await(nil)
		case !i.ran && endsMap(i.err):
			s.over, s.last = true, i.err
		default:
			s.window.PopFront()
			s.flying--
			out := i.out
			i.out = *new(Out) // the item's tombstone may stay for long
			if i.err == nil && s.pool.order != orderUnknown && s.kinds&^optionPriority == 0 && !s.pool.hooked {
				i.in, s.yielded = *new(In), append(s.yielded, i)
			}
			s.over = !s.yield(out, i.err)
		}
	}
	return !s.over
}

// due returns the item that is next to be yielded, if it has ended.
func (s *stream[In, Out]) due() *item[In, Out] {
	if s.window.Len() == 0 && s.anyEnd.Load() {
		s.collect()
	}
	if s.window.Len() > 0 {
		if i := *s.window.At(0); i.done.Load() {
			return i
		}
	}
	return nil
}

// collect moves the items that have ended out of order into the window.
func (s *stream[In, Out]) collect() {
	s.pool.lock()
	defer s.pool.unlock()
	for i, ok := s.ends.PopFront(); ok; i, ok = s.ends.PopFront() {
		s.window.PushBack(i)
	}
	s.anyEnd.Store(false)
}

// await waits until a result may be due, or until block, which may be nil, gives up.
func (s *stream[In, Out]) await(block func(<-chan struct{}) bool) {
	p := s.pool
	w := wait{ctx: s.ctx, caller: s.creator, cohort: &s.cohort, eager: true, prompt: s.unordered, block: block}
	defer s.creator.visit()()
	p.lock()
	defer p.unlock()
	if s.unordered && s.ends.Len() > 0 {
		return
	}
	if !s.unordered {
		if w.job, w.inline = &(*s.window.At(0)).job, block == nil; w.job.state == jobEnded {
			return
		}
	}
	if err := p.await(&w); err != nil {
		s.over, s.last = true, mayHaveRun(err)
	}
}

// idle is for a quiet input. It sleeps in receive, which a result that is due cuts short, and
// reports whether the loop wants more.
func (s *stream[In, Out]) idle(receive func(<-chan struct{}) bool) bool {
	if s.flying > 0 {
		s.await(receive)
	} else if receive(nil); s.ctx.Err() != nil {
		s.over, s.last = true, mayHaveRun(contextError(s.ctx))
	}
	if s.starved { // a task's own map may go on while the pool drains
		s.pool.lock()
		defer s.pool.unlock()
		s.starved = s.pool.state == closed || s.pool.parentFor(s.creator) == nil
	}
	return !s.over && !s.starved
}
