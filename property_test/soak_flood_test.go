package property_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
)

// A flooder is one client of a flood. Its slices have an entry for each task, and
// no lock: the race detector checks that the pool orders their use.
type flooder struct {
	dice
	accepted []bool
	runs     []uint8
}

// flood submits plain tasks as fast as it can, in bursts between which the workers
// go idle. In some rounds no other call is made, since any call could make up for a
// lost wake-up.
func (r *round) flood() {
	s := roll(r.dice, strategiesNamed("default", "fifo")...)
	if r.oneIn(8) {
		s = roll(r.dice, strategiesWhere(func(s strategy) bool { return s.name != "adaptive" })...) // it may shed
	}
	capacity := s.fit(roll(r.dice, 4, 64, 300, 4096, noBound))
	action := roll(r.dice, policy.Block, policy.Block, policy.Reject, policy.CallerRuns)
	r.open(s, capacity, action, pool.Config{Queue: s.newQueue(capacity, nil)})

	var clients, meddler sync.WaitGroup
	flooders, size := make([]flooder, r.clients), roll(r.dice, 200, 2000, 40_000)/r.clients
	for i := range flooders {
		f := &flooders[i]
		*f = flooder{r.split(), make([]bool, size), make([]uint8, size)}
		clients.Go(func() { f.submitAll(r) })
	}
	ran := func() (n int) {
		for _, f := range flooders {
			for _, runs := range f.runs {
				n += int(runs)
			}
		}
		return n
	}

	var finished atomic.Bool
	if d := r.split(); r.oneIn(2) {
		meddler.Go(func() {
			for !finished.Load() {
				if r.meddle(d); d.oneIn(40) {
					r.close(ran) // among the submitters, none of whose tasks may start later
					return
				}
			}
		})
	}
	clients.Wait()
	finished.Store(true)
	meddler.Wait()
	r.close(ran)
	for client, f := range flooders {
		for i, accepted := range f.accepted {
			if int(f.runs[i]) != count(accepted) {
				r.fault("task %d of client %d: accepted is %t, and it ran %d times", i, client, accepted, f.runs[i])
			}
		}
	}
}

func (f *flooder) submitAll(r *round) {
	var unfinished sync.WaitGroup
	for next := 0; next < len(f.runs); {
		from := next
		for end := min(len(f.runs), next+roll(f.dice, 1, 4, 7, 20, 300, 5000)); next < end; next++ {
			runs := &f.runs[next]
			unfinished.Add(1)
			err := r.pool.Submit(context.Background(), func(context.Context) error {
				r.executing.enter()
				*runs++
				r.executing.leave()
				unfinished.Done()
				return nil
			})
			if f.accepted[next] = err == nil; err == nil {
				continue
			}
			unfinished.Done()
			if !errors.Is(err, pool.ErrFull) {
				if !errors.Is(err, pool.ErrClosed) {
					r.fault("Submit: %w", err)
				}
				return
			}
		}
		switch f.IntN(4) {
		case 0:
			f.dawdle()
		case 1:
			r.expectNil("Wait", r.pool.Wait(context.Background()))
			for i := from; i < next; i++ {
				if f.accepted[i] && f.runs[i] == 0 {
					r.fault("Wait returned before task %d had run", i)
				}
			}
		default:
			unfinished.Wait()
		}
	}
	unfinished.Wait()
}
