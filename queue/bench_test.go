package queue_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/queue/fair"
	"github.com/sluice/sluice/queue/fifo"
	"github.com/sluice/sluice/queue/priority"
	"github.com/sluice/sluice/queue/weighted"
)

// A task has the size of the pool's.
type task struct {
	run      func()
	key      string
	priority int
}

func keyOf(t task) string   { return t.key }
func priorityOf(t task) int { return t.priority }

func someTasks(keys int) *[4096]task {
	var tasks [4096]task
	names, random := make([]string, keys), rand.New(rand.NewPCG(1, 2))
	for i := range names {
		names[i] = "tenant-" + strconv.Itoa(i)
	}
	for i := range tasks {
		tasks[i] = task{key: names[random.IntN(keys)], priority: random.IntN(8)}
	}
	return &tasks
}

type scheduler interface {
	queue.Queue[task]
	queue.Scheduler[task]
	queue.Keyer[task]
}

func limitedTo(limits fair.Limits) fair.Config {
	return fair.Config{Limits: func(string) fair.Limits { return limits }}
}

func newFair(int) queue.Queue[task] { return fair.New(keyOf, fair.Config{}) }

// BenchmarkCycle makes the calls that a pool makes for one task, on 64 keys.
func BenchmarkCycle(b *testing.B) {
	tasks := someTasks(64)
	for _, c := range []struct {
		name string
		make func() scheduler
	}{
		{"fair", func() scheduler { return fair.New(keyOf, fair.Config{}) }},
		{"serial", func() scheduler { return fair.NewSerial(keyOf, fair.Config{}) }},
		{"limits", func() scheduler { return fair.New(keyOf, limitedTo(fair.Limits{Running: 4, Queued: 1000})) }},
		{"rate", func() scheduler { return fair.New(keyOf, limitedTo(fair.Limits{Rate: 1e8, Burst: 1000})) }},
		{"priority over fair", func() scheduler { return priority.Over(priorityOf, newFair) }},
		{"weighted", func() scheduler { return weighted.New(fifo.New[task](), func(task) int64 { return 1 }, 8) }},
	} {
		for _, backlog := range []int{0, 2000} {
			b.Run(fmt.Sprintf("%s/backlog=%d", c.name, backlog), func(b *testing.B) {
				q := c.make()
				q.Attach(func(t task) bool { return t.run != nil })
				for _, t := range tasks[:backlog] {
					q.Push(t)
				}
				b.ReportAllocs()
				for i := 0; b.Loop(); i++ {
					t := tasks[i%len(tasks)]
					q.Key(t)
					q.Push(t)
					t, _ = q.Pop()
					q.Finish(t)
				}
			})
		}
	}
}

// BenchmarkPriority pushes and pops batches of tasks with 8 priorities.
func BenchmarkPriority(b *testing.B) {
	tasks := someTasks(1)
	for _, batch := range []int{1, 64, 2048} {
		b.Run(fmt.Sprint("batch=", batch), func(b *testing.B) {
			var q queue.Queue[task] = priority.New(priorityOf)
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if q.Push(tasks[i%len(tasks)]); (i+1)&(batch-1) == 0 {
					for range batch {
						q.Pop()
					}
				}
			}
		})
	}
}

// BenchmarkKeys takes one task of each of many keys through a queue.
func BenchmarkKeys(b *testing.B) {
	for _, keys := range []int{100_000, 1_000_000} {
		b.Run(strconv.Itoa(keys), func(b *testing.B) {
			tasks := make([]task, keys)
			for i := range tasks {
				tasks[i].key = strconv.Itoa(i)
			}
			for b.Loop() {
				q := fair.New(keyOf, limitedTo(fair.Limits{Running: 2}))
				q.Attach(func(task) bool { return false })
				for _, t := range tasks {
					q.Push(t)
				}
				for t, ok := q.Pop(); ok; t, ok = q.Pop() {
					q.Finish(t)
				}
			}
		})
	}
}
