package adaptive_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/queue/adaptive"
	"github.com/sluice/sluice/queue/bounded"
	"github.com/sluice/sluice/queue/fifo"
)

const (
	taskTime = 2 * time.Millisecond
	deadline = 50 * time.Millisecond
	room     = 1000
)

// A server plays a pool that rejects when it is full. Its items are the times at
// which the requests arrived.
type server struct {
	queue   queue.Queue[time.Time]
	workers int
	ends    []time.Time // of the running tasks, earliest first
	random  *rand.Rand
	latest  time.Time // the latest arrival that has started
	tally
}

type tally struct{ inTime, shed, rejected, overtaken int }

func newServer(workers int, q queue.Queue[time.Time]) *server {
	return &server{queue: bounded.New(q, room), workers: workers, random: rand.New(rand.NewPCG(1, 2))}
}

func newAdaptiveServer(workers int) *server {
	return newServer(workers, adaptive.New[time.Time](adaptive.Config{}))
}

// offer sends requests at random times for d, at load times the capacity. It
// returns the share of the capacity that went into answers in time.
func (s *server) offer(load float64, d time.Duration) (goodput float64) {
	s.tally = tally{}
	gap := float64(taskTime) / float64(s.workers) / load
	for end := time.Now().Add(d); time.Now().Before(end); {
		s.work(time.Duration(s.random.ExpFloat64() * gap))
		s.submit()
	}
	return float64(s.inTime) / float64(s.workers*int(d/taskTime))
}

func (s *server) submit() {
	if s.queue.Len() == room {
		s.shedStale()
	}
	if !s.queue.Push(time.Now()) {
		s.rejected++
	}
	s.dispatch()
}

// work lets d pass.
func (s *server) work(d time.Duration) {
	until := time.Now().Add(d)
	for len(s.ends) > 0 && !s.ends[0].After(until) {
		time.Sleep(time.Until(s.ends[0]))
		s.ends = s.ends[1:]
		s.dispatch()
	}
	time.Sleep(time.Until(until))
}

// dispatch gives a task to a free worker, if there is one of each.
func (s *server) dispatch() {
	if len(s.ends) == s.workers {
		return
	}
	s.shedStale()
	arrival, ok := s.queue.Pop()
	if !ok {
		return
	}
	s.ends = append(s.ends, time.Now().Add(taskTime))
	if time.Since(arrival)+taskTime <= deadline {
		s.inTime++
	}
	if arrival.Before(s.latest) {
		s.overtaken++
	} else {
		s.latest = arrival
	}
}

func (s *server) shedStale() {
	shedder, ok := queue.As[queue.Shedder[time.Time]](s.queue)
	for ok {
		if _, ok = shedder.Shed(); ok {
			s.shed++
		}
	}
}

func TestTwiceCapacityIsAnsweredInTime(t *testing.T) {
	// With 32 workers the queue fills before anything in it is stale.
	for _, workers := range []int{1, 8, 32} {
		t.Run(fmt.Sprint(workers, " workers"), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				got := newAdaptiveServer(workers).offer(2, time.Second)
				plain := newServer(workers, fifo.New[time.Time]()).offer(2, time.Second)
				t.Logf("goodput %.3f, and %.3f on a FIFO", got, plain)
				assert.GreaterOrEqual(t, got, 0.9)
				assert.Less(t, plain, 0.2, "the load is too light to tell the queues apart")
			})
		})
	}
}

func TestNothingIsShedBelowCapacity(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, load := range []float64{0.5, 0.9} {
			s := newAdaptiveServer(8)
			s.offer(load, 5*time.Second)
			assert.Equal(t, tally{inTime: s.inTime}, s.tally, "load %v", load)
			assert.InEpsilon(t, load*20_000, s.inTime, 0.05)
		}
	})
}

func TestBurstsThatClearWithinAnIntervalLoseNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const interval = 100 * time.Millisecond
		s := newAdaptiveServer(8)
		for range 5 {
			for range s.workers * int(interval/taskTime) {
				s.submit()
			}
			s.work(interval)
			assert.Zero(t, s.queue.Len())
		}
		assert.Equal(t, tally{inTime: s.inTime}, s.tally)
	})
}

func TestOrderRecoversAfterOverload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newAdaptiveServer(8)
		s.offer(2, time.Second)
		assert.Positive(t, s.shed)
		assert.Positive(t, s.overtaken)

		s.offer(0.8, 200*time.Millisecond)
		s.offer(0.8, time.Second)
		assert.Equal(t, tally{inTime: s.inTime}, s.tally)
	})
}
