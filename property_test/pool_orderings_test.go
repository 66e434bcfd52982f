package property_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue/adaptive"
	"github.com/sluice/sluice/queue/bounded"
	"github.com/sluice/sluice/queue/fair"
	"github.com/sluice/sluice/queue/fifo"
)

// On one worker, while every key has tasks waiting, each has had its share of the starts
// so far, give or take its weight.
func TestFairTurnsInAPoolAreWithinOneWeightOfExact(t *testing.T) {
	inFakeTime(func(t *rapid.T) {
		weights := rapid.SliceOfN(rapid.IntRange(1, 4), 2, 5).Draw(t, "weights")
		config := fair.Config{Weight: func(key string) int { return weights[key[0]-'0'] }}
		var q taskQueue = fair.New(pool.Task.Key, config)
		if oneIn(t, 3, "serial") {
			q = fair.NewSerial(pool.Task.Key, config)
		}
		p := openPool(t, pool.Config{MaxWorkers: 1, Queue: q})

		var arrivals []int
		left, total := make([]int, len(weights)), 0
		for key, weight := range weights {
			total += weight
			left[key] = weight * rapid.IntRange(3, 12).Draw(t, "turns")
			for range left[key] {
				arrivals = append(arrivals, key)
			}
		}
		p.Pause()
		starts, next := make(chan int, len(arrivals)), make(chan struct{})
		for _, key := range rapid.Permutation(arrivals).Draw(t, "arrivals") {
			require.NoError(t, p.Submit(t.Context(), func(ctx context.Context) error {
				starts <- key
				return holdUntil(next)(ctx)
			}, pool.Key(strconv.Itoa(key))))
		}
		p.Resume()

		// Each task but the first starts when the test ends another.
		had := make([]int, len(weights))
		for n := 1; ; n++ {
			key := <-starts
			if had[key]++; had[key] == left[key] {
				return
			}
			for key, weight := range weights {
				exact := float64(n*weight) / float64(total)
				require.InDelta(t, exact, had[key], float64(weight), "key %d after %d starts", key, n)
			}
			next <- struct{}{}
		}
	})(t)
}

// A keyAudit watches the tasks of one key.
type keyAudit struct {
	submitted int
	executing gauge
	last      atomic.Int64
	overtaken atomic.Bool
}

func TestSerialKeepsEachKeyInOrderAndAloneInAPool(t *testing.T) {
	for _, action := range allPolicies {
		t.Run("model/"+policyName(action), inFakeTime(focus{
			strategies: strategiesNamed("serial"), policies: []policy.Action{action}, workers: []int{2, 3},
			vias:    []via{viaSubmit, viaAsync, viaSubmit, viaDo},
			endings: []ending{succeeds, panics, exits},
			more:    map[string]int{"submit": 5, "nested submit": 8, "cancel": 3},
		}.run))
	}
	for _, action := range plainActions {
		t.Run("racing/"+policyName(action), inFakeTime(func(t *rapid.T) { raceOnSerial(t, action) }))
	}
}

// raceOnSerial gives each key one submitter, which numbers its tasks. That is an
// outsider, or the key's own tasks, each of which submits a few more.
func raceOnSerial(t *rapid.T, action policy.Action) {
	s := strategiesNamed("serial")[0]
	capacity := pick(t, "capacity", 1, 2, 5, 0, noBound)
	p := openPool(t, pool.Config{
		MaxWorkers: rapid.IntRange(1, 4).Draw(t, "workers"), Overflow: policyFor(s, capacity, action),
		Queue: s.newQueue(capacity, nil),
	})
	type plan struct {
		ending    ending
		priority  int
		cost      time.Duration
		cancelled bool
	}
	plans := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) plan {
		return plan{
			pick(t, "ending", succeeds, panics, exits, fails), pick(t, "priority", 0, 1, -1),
			pick[time.Duration](t, "cost", 0, 1, 3), oneIn(t, 5, "cancelled"),
		}
	}), 5, 20).Draw(t, "plans")

	audits := make([]keyAudit, rapid.IntRange(1, 4).Draw(t, "keys"))
	var submitters sync.WaitGroup
	for key := range audits {
		a, nested := &audits[key], rapid.Bool().Draw(t, "nested")
		var submitNext func(context.Context)
		submitNext = func(ctx context.Context) {
			if a.submitted == len(plans) {
				return
			}
			plan := plans[a.submitted]
			a.submitted++
			number := int64(a.submitted)
			fn := func(ctx context.Context) error {
				a.executing.enter()
				defer a.executing.leave()
				if a.last.Swap(number) >= number {
					a.overtaken.Store(true)
				}
				for i := 0; nested && i < 3; i++ {
					submitNext(ctx)
				}
				time.Sleep(plan.cost)
				return plan.ending.happen(errTask)
			}
			options := []pool.Option{pool.Key(strconv.Itoa(key)), pool.Priority(plan.priority)}
			if plan.cancelled && !nested {
				time.AfterFunc(plan.cost, pool.Async(ctx, p, valued(0, fn), options...).Cancel)
			} else {
				_ = p.Submit(ctx, fn, options...) // a refusal only leaves a gap in the numbers
			}
		}
		submitters.Go(func() {
			submitNext(context.Background())
			for i := 1; !nested && i < len(plans); i++ {
				submitNext(context.Background())
			}
		})
	}
	if oneIn(t, 3, "abort") {
		time.Sleep(time.Duration(rapid.IntRange(0, 10).Draw(t, "after")))
		p.Abort()
	}
	submitters.Wait()
	require.NoError(t, p.Close())
	require.NoError(t, imbalance(p.Stats()))
	for key := range audits {
		require.LessOrEqual(t, int(audits[key].executing.peak.Load()), 1, "tasks of key %d at once", key)
		require.False(t, audits[key].overtaken.Load(), "key %d ran out of order", key)
	}
}

const (
	requestCost     = 2 * time.Millisecond
	requestDeadline = 50 * time.Millisecond
	offerFor        = 5 * time.Second
)

type service struct{ offered, inTime, shed, possible int }

// offerLoad sends requests at load times what the workers can do, with gaps whose
// mean is 1 before scaling. The pool is not told of the deadline, so only the queue
// can save it from serving requests that are too late.
func offerLoad(t *testing.T, q taskQueue, workers int, load float64, gap func() float64) service {
	var inTime, shed atomic.Int32
	p := openPool(t, pool.Config{
		MaxWorkers: workers, Queue: bounded.New(q, 1000), Overflow: policy.Reject,
		OnError: func(_ pool.Task, err error) { shed.Add(int32(count(errors.Is(err, pool.ErrEvicted)))) },
	})
	offered := 0
	for end := time.Now().Add(offerFor); time.Now().Before(end); offered++ {
		arrival := time.Now()
		_ = p.Submit(context.Background(), func(context.Context) error { // a refusal is a request not answered
			time.Sleep(requestCost)
			inTime.Add(int32(count(time.Since(arrival) <= requestDeadline)))
			return nil
		})
		time.Sleep(time.Duration(gap() * float64(requestCost) / float64(workers) / load))
	}
	require.NoError(t, p.Close())
	return service{offered, int(inTime.Load()), int(shed.Load()), workers * int(offerFor/requestCost)}
}

func TestAdaptiveAnswersInTimeUnderOverload(t *testing.T) {
	newAdaptive := func() taskQueue { return adaptive.New[pool.Task](adaptive.Config{}) }
	for _, workers := range []int{1, 4} {
		t.Run(strconv.Itoa(workers)+" workers", func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				// The seed is fixed, since chance can bunch any random load into an overload.
				random, even := rand.New(rand.NewPCG(1, 2)).ExpFloat64, func() float64 { return 1 }
				for _, gap := range []func() float64{random, even} {
					got := offerLoad(t, newAdaptive(), workers, 2, gap)
					onFIFO := offerLoad(t, fifo.New[pool.Task](), workers, 2, gap)
					t.Logf("at twice capacity %+v, and on a FIFO %+v", got, onFIFO)
					require.GreaterOrEqual(t, got.inTime, got.possible*9/10)
					require.Positive(t, got.shed)
					require.Less(t, onFIFO.inTime, onFIFO.possible/10, "the load does not overwhelm a FIFO")
				}
				for _, got := range []service{
					offerLoad(t, newAdaptive(), workers, 0.7, random), offerLoad(t, newAdaptive(), workers, 0.99, even),
				} {
					require.Zero(t, got.shed, "below capacity")
					require.Equal(t, got.offered, got.inTime, "below capacity")
				}
			})
		})
	}
}
