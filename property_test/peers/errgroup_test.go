package peers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/pool"
)

// A script is one use of a group. No two of its events are at the same time, unless one causes the other.
type script struct {
	Limit    int // 0 for none
	CancelAt time.Duration
	Nested   bool // a task makes the group
	Members  []member
}

type member struct {
	At, Takes time.Duration
	Try       bool
	Fails     bool
	OnCancel  string // "" to take no notice, "return" the context's error, or "fail" after cleaning up
	Adds      bool   // it tries to add a helper as it starts
}

func drawScript(t *rapid.T) script {
	millis := func(most int) time.Duration {
		return time.Duration(rapid.IntRange(0, most).Draw(t, "ms")) * time.Millisecond
	}
	s := script{
		Limit: rapid.IntRange(0, 3).Draw(t, "limit"), Nested: rapid.Bool().Draw(t, "nested"),
		CancelAt: millis(40) + time.Millisecond/2,
	}
	at := time.Duration(0)
	for i := range rapid.IntRange(0, 8).Draw(t, "members") {
		at += millis(2) + 10*time.Microsecond
		s.Members = append(s.Members, member{
			At: at, Takes: millis(8) + 4<<i,
			Try: rapid.IntRange(0, 3).Draw(t, "try") == 2, Fails: rapid.IntRange(0, 6).Draw(t, "fails") == 3,
			OnCancel: rapid.SampledFrom([]string{"", "return", "fail"}).Draw(t, "on cancel"),
			Adds:     rapid.IntRange(0, 3).Draw(t, "adds") == 2,
		})
	}
	return s
}

// A group is what the two libraries have in common.
type group interface {
	add(ctx context.Context, try bool, fn pool.Func)
	Wait() error
}

// A history is all that a program can see of its group.
type history struct {
	Events      []string // sorted
	Err, Cause  string
	WaitEndedAt time.Duration
}

type failure int

func (f failure) Error() string { return fmt.Sprint("member ", int(f), " failed") }

// play runs s on the group that open returns, with the group's context.
func (s script) play(ctx context.Context, open func(context.Context) (group, context.Context)) (h history) {
	began, mu := time.Now(), new(sync.Mutex)
	note := func(what ...any) {
		mu.Lock()
		defer mu.Unlock()
		h.Events = append(h.Events, fmt.Sprintln(time.Since(began), what))
	}
	ctx, cancel := context.WithTimeout(ctx, s.CancelAt)
	defer cancel()
	g, groupCtx := open(ctx)
	for i, m := range s.Members {
		time.Sleep(m.At - time.Since(began))
		g.add(ctx, m.Try, func(ctx context.Context) error {
			note(i, "starts")
			defer func() { note(i, "ends", ctx.Err(), context.Cause(ctx)) }()
			if m.Adds {
				time.Sleep(time.Nanosecond)
				g.add(ctx, true, func(context.Context) error {
					note(i, "is helped")
					time.Sleep(m.Takes / 2)
					return nil
				})
			}
			return m.run(ctx, failure(i))
		})
		if groupCtx.Err() == nil {
			time.Sleep(3 * time.Nanosecond) // for the member to add its helper
		}
	}
	err := g.Wait()
	if errors.Is(err, context.DeadlineExceeded) {
		err = context.DeadlineExceeded
	}
	h.Err, h.Cause, h.WaitEndedAt = fmt.Sprint(err), fmt.Sprint(context.Cause(groupCtx)), time.Since(began)
	slices.Sort(h.Events)
	return h
}

func (m member) run(ctx context.Context, own error) error {
	done := ctx.Done()
	if m.OnCancel == "" {
		done = nil
	}
	select {
	case <-time.After(m.Takes):
		if m.Fails {
			return own
		}
		return nil
	case <-done:
	}
	if m.OnCancel == "return" {
		return ctx.Err()
	}
	time.Sleep(m.Takes)
	return own
}

type sluiceGroup struct{ *pool.Group }

func (g sluiceGroup) add(ctx context.Context, try bool, fn pool.Func) {
	if try {
		_ = g.TryGo(ctx, fn) // the history shows whether fn ran
	} else {
		_ = g.Go(ctx, fn)
	}
}

// A peerGroup is an errgroup, with the two differences that a script can show spelled out.
type peerGroup struct {
	*errgroup.Group
	ctx context.Context

	mu            sync.Mutex
	real, skipped error
}

// skips is the first difference: no member starts once the context has ended, and that is a failure.
func (g *peerGroup) skips() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.skipped = g.ctx.Err()
	return g.skipped != nil
}

func (g *peerGroup) add(_ context.Context, try bool, fn pool.Func) {
	run := func() error {
		if g.skips() {
			return nil
		}
		err := fn(g.ctx)
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.real == nil && !errors.Is(err, g.ctx.Err()) {
			g.real = err
		}
		return err
	}
	switch {
	case g.skips():
	case try:
		g.TryGo(run)
	default:
		g.Go(run)
	}
}

// Wait has the second difference: an error that only repeats the context's never hides a real one.
func (g *peerGroup) Wait() error {
	err := g.Group.Wait()
	return cmp.Or(g.real, err, g.skipped)
}

func TestGroupBehavesAsErrgroup(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := rapid.Custom(drawScript).Draw(t, "script")
		rapid.SyncTest(t, func(t *rapid.T) {
			want := s.play(context.Background(), func(ctx context.Context) (group, context.Context) {
				g, ctx := errgroup.WithContext(ctx)
				g.SetLimit(cmp.Or(s.Limit, -1))
				return &peerGroup{Group: g, ctx: ctx}, ctx
			})
			if got := s.playOnPool(t); !reflect.DeepEqual(got, want) {
				t.Fatalf("Group:\n%+v\nerrgroup:\n%+v", got, want)
			}
		})
	})
}

func (s script) playOnPool(t *rapid.T) (h history) {
	p, err := pool.New(pool.Config{MaxWorkers: 2*len(s.Members) + 1}) // errgroup has a goroutine for everyone
	if err != nil {
		t.Fatal(err)
	}
	play := func(ctx context.Context) error {
		h = s.play(ctx, func(ctx context.Context) (group, context.Context) {
			g := p.Group(ctx)
			g.SetLimit(s.Limit)
			return sluiceGroup{g}, g.Context()
		})
		return nil
	}
	if s.Nested {
		err = p.Do(context.Background(), play)
	} else {
		err = play(context.Background())
	}
	if err := errors.Join(err, p.Close()); err != nil {
		t.Fatal(err)
	}
	return h
}
