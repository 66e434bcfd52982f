package recipes

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// A workQueue is a model of the rules that client-go documents for its work queue, and of the
// objects that a controller looks after. It is told what happens, and knows what may happen next.
type workQueue struct {
	sync.Mutex
	objects map[string]*object
	broken  []string
}

type object struct {
	version, reconciled int
	dirty               bool      // it was added after its last run began
	processing          bool      // it is running
	retryBy             time.Time // if its last run failed
	failures            int       // in a row, since it was last added
	runs                []outcome // those to come; any more succeed at once
}

type outcome struct {
	Takes time.Duration
	Fails bool
}

func (q *workQueue) expect(ok bool, rule, key string) {
	if !ok {
		q.broken = append(q.broken, rule+": "+key)
	}
}

func (q *workQueue) change(key string) {
	q.Lock()
	defer q.Unlock()
	q.objects[key].version++
	q.objects[key].dirty = true
}

func (q *workQueue) resync() (keys []string) {
	q.Lock()
	defer q.Unlock()
	for key, o := range q.objects {
		o.dirty, keys = true, append(keys, key)
	}
	slices.Sort(keys)
	return keys
}

func (q *workQueue) reconcile(_ context.Context, key string) error {
	// Runs begin a moment after whatever caused them, so no change arrives at the same instant.
	time.Sleep(time.Nanosecond)
	q.Lock()
	defer q.Unlock()
	o := q.objects[key]
	q.expect(!o.processing, "a key never runs twice at once", key)
	q.expect(o.dirty || !o.retryBy.IsZero(), "any number of changes cause one run", key)
	if o.dirty {
		o.failures = 0
	}
	o.processing, o.dirty, o.retryBy = true, false, time.Time{}
	version, run := o.version, outcome{}
	if len(o.runs) > 0 {
		run, o.runs = o.runs[0], o.runs[1:]
	}

	q.Unlock()
	time.Sleep(run.Takes)
	q.Lock()

	if o.processing = false; run.Fails {
		o.retryBy = time.Now().Add(5 * time.Millisecond << o.failures)
		o.failures++
		return errors.New("conflict")
	}
	o.reconciled = version
	return nil
}

// checkQuiet checks that no key waits beside an idle worker.
func (q *workQueue) checkQuiet(workers int) {
	q.Lock()
	defer q.Unlock()
	for _, o := range q.objects {
		if o.processing {
			workers--
		}
	}
	q.expect(workers >= 0, "no more keys run than there are workers", "")
	for key, o := range q.objects {
		due := o.dirty || !o.retryBy.IsZero() && time.Since(o.retryBy) > time.Microsecond
		q.expect(!due || o.processing || workers == 0, "a key that has changed, or is due for a retry, runs", key)
	}
}

func TestControlKeepsTheRulesOfAWorkQueue(t *testing.T) {
	const step = time.Millisecond
	runs := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) outcome {
		return outcome{time.Duration(rapid.IntRange(0, 6).Draw(t, "takes")) * step, rapid.Bool().Draw(t, "fails")}
	}), 0, 5)
	rapid.Check(t, func(t *rapid.T) {
		workers, keys := rapid.IntRange(1, 3).Draw(t, "workers"), []string{"a", "b", "c", ""}
		resync := rapid.SampledFrom([]time.Duration{time.Hour, 20*step + step/7}).Draw(t, "resync")
		script := rapid.SliceOfN(rapid.SliceOfN(rapid.SampledFrom(keys), 0, 2), 0, 40).Draw(t, "changes at each step")
		q := &workQueue{objects: make(map[string]*object)}
		for _, key := range keys {
			q.objects[key] = &object{runs: runs.Draw(t, "runs")}
		}

		rapid.SyncTest(t, func(t *rapid.T) {
			ctx, cancel := context.WithCancel(context.Background())
			changes, ended := make(chan string), make(chan error)
			go func() { ended <- Control(ctx, workers, changes, resync, q.resync, q.reconcile) }()
			for _, changed := range append(script, make([][]string, 400)...) {
				for _, key := range changed {
					time.Sleep(time.Microsecond)
					q.change(key)
					changes <- key
				}
				time.Sleep(step + 13*time.Microsecond)
				synctest.Wait()
				q.checkQuiet(workers)
			}
			cancel()
			require.NoError(t, <-ended)
		})
		require.Empty(t, q.broken)
		for key, o := range q.objects {
			require.Equal(t, o.version, o.reconciled, "key %q ends on its newest version", key)
		}
	})
}
