package main

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue/bounded"
	"github.com/sluice/sluice/queue/fifo"
	"github.com/sluice/sluice/queue/priority"
)

const (
	orderWorkers, orderRoom = 4, 16
	auditWorkers, auditRoom = 2, 256

	// patience is how long an order may wait for a worker. Without it, paid
	// orders could keep a free one waiting for ever.
	patience = time.Second
)

// An order is a request, and once filled also its audit record.
type order struct {
	ID   string `json:"id"`
	Paid bool   `json:"paid"`
}

func (o order) priority() int {
	if o.Paid {
		return 1
	}
	return 0
}

// A backend does the real work. Its functions are called concurrently.
type backend struct {
	fill  func(context.Context, order) error // the client waits for this
	audit func(context.Context, order) error // but not for this
	save  func(order) error                  // keeps a record that audit did not write
}

// A service has two pools, because an order may be dropped and its record may not.
type service struct {
	backend
	orders, audits *pool.Pool
	saved, lost    atomic.Int64 // records that save kept, and that it could not
}

func newService(b backend) (s *service, err error) {
	s = &service{backend: b}
	s.orders, err = pool.New(pool.Config{
		MaxWorkers: orderWorkers,
		Queue:      bounded.New(priority.New(pool.Task.Priority), orderRoom),
		Overflow:   policy.Evict,
	})
	if err != nil {
		return nil, err
	}
	s.audits, err = pool.New(pool.Config{
		MaxWorkers: auditWorkers,
		Queue:      bounded.New(fifo.New[pool.Task](), auditRoom),
		Overflow:   policy.Block, // a slow store slows the orders down
		OnError: func(t pool.Task, err error) {
			if o, ok := t.Value().(order); ok {
				slog.Warn("audit write failed", "id", o.ID, "err", err)
				s.keep(o)
			}
		},
	})
	return s, err
}

func (s *service) handleOrder(w http.ResponseWriter, r *http.Request) {
	// A real service would look the plan up, and not take the client's word for it.
	o := order{ID: r.PathValue("id"), Paid: r.Header.Get("Plan") == "paid"}

	// If the client hangs up, the order leaves the queue or is cancelled.
	err := s.orders.Do(r.Context(), func(ctx context.Context) error {
		if err := s.fill(ctx, o); err != nil {
			return err
		}
		s.record(ctx, o)
		return nil
	}, pool.Priority(o.priority()), pool.StartBy(time.Now().Add(patience)))

	switch {
	case err == nil:
		w.WriteHeader(http.StatusOK)
	case errors.Is(err, pool.ErrNotRun), errors.Is(err, context.Canceled):
		w.Header().Set("Retry-After", "1")
		http.Error(w, "busy, try again", http.StatusServiceUnavailable)
	default:
		slog.Error("order failed", "id", o.ID, "err", err)
		http.Error(w, "order failed", http.StatusInternalServerError)
	}
}

// record has a filled order audited in the background. A task from Submit outlives
// its context anyway. WithoutCancel makes the wait for room outlive it too.
func (s *service) record(ctx context.Context, o order) {
	write := func(ctx context.Context) error { return s.audit(ctx, o) }
	if err := s.audits.Submit(context.WithoutCancel(ctx), write, pool.Value(o)); err != nil {
		s.keep(o)
	}
}

// keep is where every record ends that was not written: refused, failed,
// cancelled or never started.
func (s *service) keep(o order) {
	if err := s.save(o); err != nil {
		slog.Error("audit record lost", "id", o.ID, "paid", o.Paid, "err", err)
		s.lost.Add(1)
		return
	}
	s.saved.Add(1)
}
