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
	*round
	accepted   []bool
	runs       []uint8
	unfinished sync.WaitGroup
	produced   bool // it has run as a task itself
}

// producerLead is how many tasks a task may submit beyond the room or a group's limit.
const producerLead = 4096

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
	r.open(s, capacity, action, s.config(capacity, r.oneIn(2), nil))

	var clients, meddler sync.WaitGroup
	flooders, size := make([]*flooder, r.clients), roll(r.dice, 200, 2000, 40_000)/r.clients
	producers := r.oneIn(4)
	for i := range flooders {
		f := &flooder{dice: r.split(), round: r, accepted: make([]bool, size), runs: make([]uint8, size)}
		if flooders[i] = f; producers {
			clients.Go(func() { f.produce(!s.serial && capacity != noBound, capacity) })
		} else {
			clients.Go(f.submitAll)
		}
	}
	closeAndCount := func() {
		stats, ran := r.close(), 0
		for _, f := range flooders {
			ran += count(f.produced)
			for _, runs := range f.runs {
				ran += int(runs)
			}
		}
		if stats.Succeeded != uint64(ran) {
			r.fault("%d tasks ran, and after Close the pool has %+v", ran, stats)
		}
	}

	var finished atomic.Bool
	if d := r.split(); r.oneIn(2) {
		meddler.Go(func() {
			for !finished.Load() {
				if r.meddle(d); d.oneIn(40) {
					closeAndCount() // among the submitters, none of whose tasks may start later
					return
				}
			}
		})
	}
	clients.Wait()
	finished.Store(true)
	meddler.Wait()
	closeAndCount()
	for client, f := range flooders {
		for i, accepted := range f.accepted {
			if int(f.runs[i]) != count(accepted) {
				r.fault("task %d of client %d: accepted is %t, and it ran %d times", i, client, accepted, f.runs[i])
			}
		}
	}
}

type submitFunc = func(context.Context, pool.Func, ...pool.Option) error

// offer submits task i, and reports whether the pool is still open.
func (f *flooder) offer(ctx context.Context, submit submitFunc, i int) bool {
	runs := &f.runs[i]
	f.unfinished.Add(1)
	err := submit(ctx, func(context.Context) error {
		f.executing.enter()
		*runs++
		f.executing.leave()
		f.unfinished.Done()
		return nil
	})
	if f.accepted[i] = err == nil; err == nil {
		return true
	}
	f.unfinished.Done()
	if !errors.Is(err, pool.ErrFull) && !errors.Is(err, pool.ErrClosed) {
		f.fault("a submit: %w", err)
	}
	return !errors.Is(err, pool.ErrClosed)
}

func (f *flooder) submitAll() {
	ctx := context.Background()
	for next := 0; next < len(f.runs); {
		from, submit, wait := next, f.pool.Submit, func() error { return f.pool.Wait(ctx) }
		then := f.IntN(5)
		if then == 0 { // TryGo, since a refusal of Go would drop the members that wait
			g := f.pool.Group(ctx)
			submit, wait = g.TryGo, g.Wait
		}
		for end := min(len(f.runs), next+roll(f.dice, 1, 4, 7, 20, 300, 5000)); next < end; next++ {
			if !f.offer(ctx, submit, next) {
				if then == 0 {
					f.forgive(wait, from, next)
				}
				return
			}
		}
		switch then {
		case 0, 1:
			f.expectNil("Wait", wait())
			for i := from; i < next; i++ {
				if f.accepted[i] && f.runs[i] == 0 {
					f.fault("Wait returned before task %d had run", i)
				}
			}
		case 2:
			f.dawdle()
		default:
			f.unfinished.Wait()
		}
	}
	f.unfinished.Wait()
}

// forgive waits for a group that a closing pool has failed, and so has dropped members of.
func (f *flooder) forgive(wait func() error, from, to int) {
	if err := wait(); !errors.Is(err, pool.ErrClosed) {
		f.fault("a member was refused with ErrClosed, and Wait returned %v", err)
	}
	for i := from; i < to; i++ {
		f.accepted[i] = f.accepted[i] && f.runs[i] > 0
	}
}

// produce submits all the tasks from within one. If it is held back, it checks that the
// producers keep within their lead.
func (f *flooder) produce(heldBack bool, capacity int) {
	err := f.pool.Do(context.Background(), func(ctx context.Context) error {
		f.produced = true
		for i := range f.runs {
			if !f.offer(ctx, f.pool.Submit, i) {
				return errors.New("a nested submit was refused with ErrClosed")
			}
			if heldBack && i%1024 == 0 {
				if queued := f.pool.Stats().Queued; queued > capacity+f.clients*producerLead {
					f.fault("%d tasks are queued", queued)
				}
			}
		}
		return nil
	})
	if !errors.Is(err, pool.ErrNotRun) {
		f.expectNil("a producer", err)
	}
}
