package programs

import (
	"context"
	"errors"
	"iter"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/pool"
)

var errFailed = errors.New("the task failed")

// A caller is a goroutine that carries out steps.
type caller struct {
	*execution
	ctx    context.Context
	record *record           // of the task that ctx is from, or nil
	onTask bool              // this is that task's own goroutine
	future *pool.Future[int] // the last that was made before this step, and is in sight
	heard  error             // the last error of a call, unless that was a panic
}

func (c *caller) perform(steps []step) {
	for _, s := range steps {
		c.step(s)
	}
}

// fork returns a caller for another goroutine.
func (c *caller) fork(ctx context.Context) *caller {
	return &caller{execution: c.execution, ctx: ctx, record: c.record, future: c.future}
}

func (c *caller) step(s step) {
	switch s.verb {
	case "work":
		c.work(s.n)
		return
	case "outlive":
		c.spawn(c.fork(context.WithoutCancel(c.ctx)), s.steps)
		return
	case "beside":
		defer c.count(&c.record.site.keeping)()
		var wg sync.WaitGroup
		for _, s := range s.steps {
			wg.Go(func() { c.fork(c.ctx).step(s) })
		}
		wg.Wait()
		return
	}

	at, ctx := c.sites[s.pool], c.context(s)
	if s.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, ticks(s.timeout))
		defer cancel()
	}
	if c.onTask && (s.context != "" || s.verb == "await" || at != c.record.site) {
		defer c.count(&c.record.site.keeping)()
	}
	defer c.count(&at.calls)()
	switch s.verb {
	case "do":
		r := c.offer(s)[0]
		c.learn(r, at.Do(ctx, r.run, r.options()...))
	case "await":
		_, _ = c.future.Wait(ctx) // its maker checks the result
	case "submit":
		c.submit(ctx, s)
	case "async":
		c.async(ctx, s)
	case "group":
		c.group(ctx, s)
	case "join":
		c.addMembers(ctx, c.record.team, s)
	case "map", "mapChan":
		c.stream(ctx, s)
	case "mapSlice":
		records := c.offer(s)
		_, err := pool.MapSlice(ctx, at.Pool, records, produce, c.options(s.options, nil)...)
		c.learnOfAll(records, err)
	default:
		c.control(ctx, s)
	}
}

func (c *caller) context(s step) context.Context {
	switch s.context {
	case "parent", "grandparent":
		c.locked(func() { c.checksIdling = false }) // the pool may now mistake whose slot is whose
		if s.context == "grandparent" {
			return c.record.submitter.record.submitter.ctx
		}
		return c.record.submitter.ctx
	case "background":
		return context.Background()
	case "detached":
		return pool.Detach(c.ctx)
	}
	return c.ctx
}

func (c *caller) work(n int) {
	if c.onTask {
		defer c.count(&c.record.site.working)()
		c.locked(func() {
			c.note("task %d works for %d", c.record.id, n)
			c.checkLimit(c.record.site)
		})
	}
	time.Sleep(ticks(n))
}

// run is the function of every task.
func (r *record) run(ctx context.Context) (err error) {
	c := &caller{execution: r.execution, ctx: ctx, record: r, onTask: true, future: r.future}
	attempt := r.start()
	err = errFailed // if a panic or a Goexit passes through
	defer func() { r.finish(err) }()
	switch c.perform(r.steps); {
	case r.end == "panic":
		panic(r)
	case r.end == "goexit":
		runtime.Goexit()
	case r.end == "relay":
		return c.heard
	case r.end == "fail", r.end == "failOnce" && attempt == 1:
		return errFailed
	}
	return nil
}

func produce(ctx context.Context, r *record) (int, error) { return r.id, r.run(ctx) }

func (r *record) options() []pool.Option { return r.execution.options(r.step.options, r) }

// options makes the options of r's task, or of a map's if r is nil.
func (e *execution) options(o options, r *record) (opts []pool.Option) {
	add := func(wanted bool, option pool.Option) {
		if wanted {
			opts = append(opts, option)
		}
	}
	add(o.priority != 0, pool.Priority(o.priority))
	add(o.key != "", pool.Key(o.key))
	add(o.unique != "", pool.Unique(o.unique))
	add(o.timeout > 0, pool.Timeout(ticks(o.timeout)))
	add(o.startAt > 0, pool.StartAt(time.Now().Add(ticks(o.startAt))))
	add(o.startBy > 0, pool.StartBy(time.Now().Add(ticks(o.startBy))))
	add(o.retries > 0, pool.Retry(func(attempt int, _ error) (time.Duration, bool) {
		return ticks(o.delay), attempt <= o.retries
	}))
	add(o.notify && r != nil, pool.Notify(r.notified))
	return opts
}

func (c *caller) submit(ctx context.Context, s step) {
	submit := c.sites[s.pool].Submit
	if s.try {
		submit = c.sites[s.pool].TrySubmit
	}
	for _, r := range c.offer(s) {
		c.learnOfAdmission(r, submit(context.WithValue(ctx, recordKey{}, r), r.run, r.options()...))
	}
}

func (c *caller) async(ctx context.Context, s step) {
	records := c.offer(s)
	var futures []*pool.Future[int]
	for _, r := range records {
		work := func(ctx context.Context) (int, error) { return produce(ctx, r) }
		futures = append(futures, pool.Async(ctx, r.site.Pool, work, r.options()...))
	}
	outer := c.future
	c.future = futures[0]
	c.perform(s.steps)
	if c.future = outer; c.onTask && mentions(s.steps, "await") { // only the first to wait passes its slot on
		defer c.count(&c.record.site.keeping)()
	}
	for i, f := range futures {
		if s.patience > 0 {
			short, cancel := context.WithTimeout(ctx, ticks(s.patience))
			_, _ = f.Wait(short)
			cancel()
		}
		if s.cancel {
			f.Cancel()
		}
		if s.abandon {
			continue
		}
		id, err := f.Wait(ctx)
		if ctx.Err() != nil { // the error may be the wait's
			id, err = f.Wait(context.WithoutCancel(ctx))
		}
		c.learn(records[i], err)
		c.locked(func() { c.expect(err != nil || id == records[i].id, "a future has its task's value", id) })
	}
}

func mentions(steps []step, verb string) bool {
	return slices.ContainsFunc(steps, func(s step) bool {
		inTask := slices.ContainsFunc(s.tasks, func(t *task) bool { return mentions(t.steps, verb) })
		return s.verb == verb || inTask || mentions(s.steps, verb)
	})
}

// A team is the books of one group.
type team struct {
	*pool.Group
	limit, running int
	members        []*record
}

func (c *caller) group(ctx context.Context, s step) {
	g := &team{Group: c.sites[s.pool].Group(ctx), limit: s.n}
	g.SetLimit(s.n)
	var err error
	defer func() { // members must not be left to a context that a Goexit has made stale
		err = g.Wait()
		c.Lock()
		members := slices.DeleteFunc(slices.Clone(g.members), func(r *record) bool { return !r.accepted })
		c.Unlock()
		c.learnOfAll(members, err)
	}()
	c.addMembers(ctx, g, s)
	c.perform(s.steps)
}

func (c *caller) addMembers(ctx context.Context, g *team, s step) {
	add := g.Go
	if s.try {
		add = g.TryGo
	}
	for _, r := range c.offer(s) {
		c.locked(func() { r.team, g.members = g, append(g.members, r) })
		c.learnOfAdmission(r, add(ctx, r.run, r.options()...))
	}
}

func (c *caller) stream(ctx context.Context, s step) {
	p, records, opts := c.sites[s.pool].Pool, c.offer(s), c.options(s.options, nil)
	if s.n > 0 {
		opts = append(opts, pool.Window(s.n))
	}
	if s.unordered {
		opts = append(opts, pool.Unordered())
	}
	var results iter.Seq2[int, error]
	if s.verb == "map" {
		results = pool.Map(ctx, p, slices.Values(records), produce, opts...)
	} else {
		in := make(chan *record, len(records))
		for _, r := range records {
			in <- r
		}
		close(in)
		results = pool.MapChan(ctx, p, in, produce, opts...)
	}
	n, failure := 0, error(nil)
	for id, err := range results {
		if err == nil && !s.unordered {
			c.locked(func() { c.expect(id == records[n].id, "a map keeps the input's order", id) })
		}
		failure = errors.Join(failure, err)
		if n++; n == s.patience {
			failure = errors.Join(failure, context.Canceled)
			break
		}
	}
	c.learnOfAll(records, failure)
}

func (c *caller) control(ctx context.Context, s step) {
	at := c.sites[s.pool]
	c.locked(func() { c.note("%s pool %d", s.verb, s.pool) })
	switch s.verb {
	case "pause":
		at.Pause()
		time.AfterFunc(ticks(s.n), at.Resume)
	case "resize":
		c.locked(func() { at.limit = max(at.limit, s.n) })
		err := at.Resize(s.n)
		c.locked(func() { c.expect(err == nil, "Resize takes any size from 1", err) })
	case "wait":
		_ = at.Wait(ctx)
	case "shutdown":
		_ = at.Shutdown(ctx)
	case "stop":
		tasks, _ := at.Stop(ctx)
		c.handedBack(tasks)
	case "abort":
		c.handedBack(at.Abort())
	}
}
