package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/queue/fair"
	"github.com/sluice/sluice/queue/priority"
)

const (
	workers      = 32
	attempts     = 5
	maxRedirects = 10
	timeout      = 20 * time.Second // of each attempt
	longestWait  = 5 * time.Minute  // a link whose Retry-After asks for more counts as broken
)

// A crawler checks each link in a task of its own. The pool does all the waiting:
// for a host's turn, for its rate, and between attempts.
type crawler struct {
	pool      *pool.Pool
	transport http.RoundTripper

	mu    sync.Mutex
	state *state
}

func newCrawler(st *state, limits fair.Limits, transport http.RoundTripper) (c *crawler, err error) {
	c = &crawler{state: st, transport: transport}
	perHost := fair.Config{Limits: func(string) fair.Limits { return limits }}
	shallowFirst := func(string) queue.Queue[pool.Task] { return priority.New(pool.Task.Priority) }
	c.pool, err = pool.New(pool.Config{
		MaxWorkers: workers,
		Queue:      fair.Over(pool.Task.Key, perHost, shallowFirst),
		OnError:    func(t pool.Task, err error) { c.broken(t.Value().(*link), err) }, // after the last attempt
	})
	return c, err
}

// crawl checks the pending links and all that they lead to. If ctx ends first, the
// running requests finish, and the links that are left become the pending ones.
func (c *crawler) crawl(ctx context.Context) error {
	c.pool.Pause() // a deep link that is submitted first must not start first
	for _, l := range c.state.Pending {
		c.submit(context.Background(), l)
	}
	c.pool.Resume()
	_ = c.pool.Wait(ctx) // either way, Stop tells what is left

	left, err := c.pool.Stop(context.Background())
	c.state.Pending = nil
	for _, t := range left {
		c.state.Pending = append(c.state.Pending, *t.Value().(*link))
	}
	return err
}

func (c *crawler) submit(ctx context.Context, l link) {
	target, err := url.Parse(l.Target)
	if err == nil {
		err = c.pool.Submit(ctx, func(ctx context.Context) error { return c.visit(ctx, &l, target) },
			pool.Key(target.Hostname()), pool.Priority(-l.Depth), pool.Value(&l),
			pool.StartAt(l.NotBefore), pool.Timeout(timeout), pool.Retry(l.again))
	}
	if err != nil {
		c.broken(&l, err)
	}
}

var backoff = pool.Backoff(attempts, 500*time.Millisecond, 30*time.Second)

// again retries a failure that may pass, and no sooner than the server asked. The
// link keeps the count and the time, since the next attempt may be another run's.
func (l *link) again(_ int, err error) (time.Duration, bool) {
	temporary, ok := errors.AsType[*temporaryError](err)
	if !ok || temporary.wait > longestWait {
		return 0, false
	}
	l.Failures++
	delay, ok := backoff(l.Failures, err)
	delay = max(delay, temporary.wait)
	l.NotBefore = time.Now().Add(delay)
	return delay, ok
}

// visit makes one attempt at a link, and submits the links that it finds.
func (c *crawler) visit(ctx context.Context, l *link, target *url.URL) error {
	c.mu.Lock()
	if l.Depth == 0 { // a given URL, or where that redirects to
		c.state.Sites[target.Host] = true
	}
	ours := c.state.Sites[target.Host]
	c.mu.Unlock()

	page, err := fetch(ctx, c.transport, target, ours)
	switch {
	case err != nil:
		return err
	case page.redirect != "" && l.Redirects == maxRedirects:
		return errors.New("too many redirects")
	case page.redirect != "":
		// A task of its own keeps the next request within the limits of its host.
		c.submit(ctx, link{URL: l.URL, Target: page.redirect, Page: l.Page, Depth: l.Depth, Redirects: l.Redirects + 1})
	}
	for _, found := range page.links {
		if c.firstSight(found) {
			c.submit(ctx, link{URL: found, Target: found, Page: l.Target, Depth: l.Depth + 1})
		}
	}
	return nil
}

func (c *crawler) firstSight(url string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	seen := c.state.Seen[url]
	c.state.Seen[url] = true
	return !seen
}

func (c *crawler) broken(l *link, err error) {
	line := fmt.Sprintf("%q: %v", l.URL, err)
	if l.Page != "" {
		line += fmt.Sprintf(", on %q", l.Page)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state.Broken = append(c.state.Broken, line)
}
