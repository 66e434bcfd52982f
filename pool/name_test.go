package pool_test

import (
	"context"
	"fmt"
	"log"
	"path"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/pool"
)

type mailer struct{}

func (*mailer) Flush(context.Context) error { return errBoom }

func fetchCount(context.Context) (int, error) { return 1, nil }

func square(_ context.Context, i int) (int, error) { return i * i, nil }

func TestNameIsThatOfTheUsersFunction(t *testing.T) {
	for name, tc := range map[string]struct {
		want string
		call func(*pool.Pool)
	}{
		"Submit":   {"nop", func(p *pool.Pool) { _ = p.Submit(bg, nop) }},
		"method":   {"(*mailer).Flush", func(p *pool.Pool) { _ = p.Submit(bg, new(mailer).Flush) }},
		"Do":       {"nop", func(p *pool.Pool) { _ = p.Do(bg, nop) }},
		"Async":    {"fetchCount", func(p *pool.Pool) { pool.Async(bg, p, fetchCount) }},
		"Group":    {"nop", func(p *pool.Pool) { _ = viaGroup(p, bg, nop) }},
		"Map":      {"square", func(p *pool.Pool) { _, _ = gather(pool.Map(bg, p, count(1), square)) }},
		"MapChan":  {"square", func(p *pool.Pool) { _, _ = gather(pool.MapChan(bg, p, filled(1), square)) }},
		"MapSlice": {"square", func(p *pool.Pool) { _, _ = pool.MapSlice(bg, p, upTo(1), square) }},
	} {
		inBubble(t, name, func(t *testing.T) {
			var names record[string]
			r := start(t, pool.Config{OnDone: func(report pool.Report) { names.add(report.Task.Name()) }})
			tc.call(r.Pool)
			r.drain()
			assert.Equal(t, []string{"github.com/sluice/sluice/pool_test." + tc.want}, names.all())
		})
	}
}

func TestKeptTaskOfAFutureKeepsItsName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reports record[pool.Report]
		r := start(t, pool.Config{OnDone: reports.add})
		require.NoError(t, await(bg, pool.Async(bg, r.Pool, fetchCount)))
		r.drain()
		assert.Equal(t, "pool_test.fetchCount", path.Base(reports.all()[0].Task.Name()))
	})
}

func TestZeroTaskHasNoNameAndNoStartAt(t *testing.T) {
	assert.Empty(t, pool.Task{}.Name())
	assert.Zero(t, pool.Task{}.StartAt())
}

func TestTaskStartAtIsWhatTheOptionSet(t *testing.T) {
	everyCall.run(t, func(t *testing.T, c call) {
		var times record[time.Time]
		r := start(t, pool.Config{OnDone: func(report pool.Report) { times.add(report.Task.StartAt()) }})
		at := time.Now().Add(time.Minute)
		require.NoError(t, r.outcome(c, bg, nop))
		require.NoError(t, r.outcome(c, bg, flaky(1, nop), pool.StartAt(at), again(2, time.Hour)))
		assert.Equal(t, []time.Time{{}, at}, times.all())
	})
}

// The name says which function failed, with no label from the submitter.
func ExampleTask_Name() {
	p, err := pool.New(pool.Config{
		OnError: func(task pool.Task, err error) { fmt.Println(path.Base(task.Name()), "failed:", err) },
	})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = p.Close() }()

	var m mailer
	if err := p.Submit(context.Background(), m.Flush); err != nil {
		log.Fatal(err)
	}
	// Output: pool_test.(*mailer).Flush failed: boom
}

// Stop returns the tasks that are not due, and each still knows its time.
func ExampleTask_StartAt() {
	p, err := pool.New(pool.Config{})
	if err != nil {
		log.Fatal(err)
	}

	ctx := context.Background()
	newYear := time.Date(2100, time.January, 1, 0, 0, 0, 0, time.UTC)
	if err := p.Submit(ctx, say("happy new year"), pool.StartAt(newYear)); err != nil {
		log.Fatal(err)
	}
	left, err := p.Stop(ctx)
	if err != nil {
		log.Fatal(err)
	}
	for _, task := range left {
		fmt.Println("due on", task.StartAt().Format(time.DateOnly))
	}
	// Output: due on 2100-01-01
}
