package fair_test

import (
	"path"
	"runtime"
	"strings"
	"testing"
	"unsafe"
	"weak"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/queue/fair"
)

func filled(jobs string) *fair.Queue[string] {
	q := fair.New(path.Dir, fair.Config{})
	for job := range strings.FieldsSeq(jobs) {
		q.Push(job)
	}
	return q
}

func TestVictim(t *testing.T) {
	for name, c := range map[string]struct{ stored, newcomer, victim string }{
		"another key holds most":   {"a/1 a/2 b/1", "b/2", "a/2"},
		"its own key holds most":   {"a/1 a/2 b/1", "a/3", "a/2"},
		"its own key ties":         {"a/1 a/2 b/1 b/2", "a/3", "a/2"},
		"other keys tie":           {"a/1 b/1 b/2 a/2", "c/1", "a/2"},
		"every key holds one item": {"a/1 b/1", "c/1", "b/1"},
	} {
		victim, ok := filled(c.stored).Evict(c.newcomer)
		assert.True(t, ok, name)
		assert.Equal(t, c.victim, victim, name)
	}
}

func TestWeightIsAskedWhenATurnStarts(t *testing.T) {
	var log []string
	q := fair.New(path.Dir, fair.Config{Weight: func(key string) int {
		log = append(log, key+"?")
		return 2
	}})
	for _, job := range []string{"a/1", "a/2", "a/3", "b/1"} {
		q.Push(job)
	}
	for job, ok := q.Pop(); ok; job, ok = q.Pop() {
		log = append(log, job)
	}
	assert.Equal(t, "a? a/1 a/2 b? b/1 a? a/3", strings.Join(log, " "))
}

func TestFinishWithoutPopPanics(t *testing.T) {
	q := fair.NewSerial(path.Dir, fair.Config{})
	q.Push("a/1")
	assert.PanicsWithValue(t, `fair: Finish for key "a", which has no unfinished item`, func() { q.Finish("a/1") })
	assert.PanicsWithValue(t, `fair: Finish for key "b", which has no unfinished item`, func() { q.Finish("b/1") })
}

// each runs test on both queues. Its argument next pops an item and finishes it.
func each(t *testing.T, test func(t *testing.T, q queue.Queue[string], next func())) {
	itself := func(key string) string { return key }
	plain, serial := fair.New(itself, fair.Config{}), fair.NewSerial(itself, fair.Config{})
	t.Run("New", func(t *testing.T) { test(t, plain, func() { plain.Pop() }) })
	t.Run("NewSerial", func(t *testing.T) {
		test(t, serial, func() {
			key, _ := serial.Pop()
			serial.Finish(key)
		})
	})
}

func TestKeysComeAndGoWithoutAllocating(t *testing.T) {
	keys := strings.Split("abcdefghijklmnopqrstuvwxyz", "")
	each(t, func(t *testing.T, q queue.Queue[string], next func()) {
		round := 0
		assert.Zero(t, testing.AllocsPerRun(200, func() {
			round++
			for i := range 100 {
				q.Push(keys[(round+i%10)%len(keys)])
			}
			for q.Len() > 0 {
				next()
			}
		}))
	})
}

func TestKeyThatHasGoneIsCollected(t *testing.T) {
	each(t, func(t *testing.T, q queue.Queue[string], next func()) {
		key := strings.Repeat("k", 1000)
		text := weak.Make(unsafe.StringData(key))
		q.Push(key)
		q.Push("stays")
		next()
		runtime.GC()
		assert.Nil(t, text.Value())
		assert.Equal(t, 1, q.Len())
	})
}
