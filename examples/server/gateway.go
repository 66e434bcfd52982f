package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/poolhttp"
	"github.com/sluice/sluice/queue"
	"github.com/sluice/sluice/queue/fair"
	"github.com/sluice/sluice/queue/priority"
)

const (
	orderWorkers, orderRoom = 4, 20
	auditWorkers, auditRoom = 2, 256
	patience                = time.Second // or paid orders could keep a free one waiting for ever
)

// An order is a request, and once filled also its audit record.
type order struct{ ID, Tenant string }

// A gateway has two pools, because an order may be dropped and its record may not.
type gateway struct {
	fill  func(context.Context, order) error // the client waits for this
	audit func(context.Context, order) error // but not for this
	save  func(order) error                  // keeps a record that audit did not write

	orders, audits *pool.Pool
	lost           atomic.Int64 // records that save could not keep
}

// open makes the pools, and returns the handlers for clients and for operators.
func (g *gateway) open() (public, debug http.Handler, err error) {
	tenants := func(int) queue.Queue[pool.Task] { return fair.New(pool.Task.Key, fair.Config{}) }
	g.orders, err = pool.New(pool.Config{
		MaxWorkers: orderWorkers,
		Queue:      priority.Over(pool.Task.Priority, tenants), // a fair queue for each tier
		Capacity:   orderRoom,
		Overflow:   policy.Evict,
	})
	if err != nil {
		return nil, nil, err
	}
	g.audits, err = pool.New(pool.Config{MaxWorkers: auditWorkers, Capacity: auditRoom, OnError: g.auditFailed})
	if err != nil {
		return nil, nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("POST /orders/{id}", poolhttp.Limit(g.orders, http.HandlerFunc(g.handleOrder), classify))
	return mux, poolhttp.Debug(map[string]*pool.Pool{"orders": g.orders, "audits": g.audits}), nil
}

// classify takes the client's word for its tenant and plan. A real gateway looks them up.
func classify(r *http.Request) []pool.Option {
	tier := 0
	if r.Header.Get("Plan") == "paid" {
		tier = 1
	}
	return []pool.Option{pool.Priority(tier), pool.Key(r.Header.Get("Tenant")), pool.StartBy(time.Now().Add(patience))}
}

func (g *gateway) handleOrder(w http.ResponseWriter, r *http.Request) {
	o := order{ID: r.PathValue("id"), Tenant: r.Header.Get("Tenant")}
	if err := g.fill(r.Context(), o); err != nil {
		slog.Error("order failed", "id", o.ID, "err", err)
		http.Error(w, "order failed", http.StatusInternalServerError)
		return
	}
	// The task outlives the request. If the store is too far behind, the record is saved instead.
	write := func(ctx context.Context) error { return g.audit(ctx, o) }
	retry := pool.Retry(pool.Backoff(3, time.Second, time.Minute))
	if g.audits.TrySubmit(r.Context(), write, pool.Value(o), retry) != nil {
		g.keep(o)
	}
}

func (g *gateway) auditFailed(t pool.Task, err error) {
	slog.Warn("audit write failed", "order", t.Value(), "err", err)
	if o, ok := t.Value().(order); ok {
		g.keep(o)
	}
}

func (g *gateway) keep(o order) {
	if err := g.save(o); err != nil {
		slog.Error("audit record lost", "order", o, "err", err)
		g.lost.Add(1)
	}
}

// stop turns waiting orders away and lets running work end, or cancels it when ctx does.
// Afterwards each filled order's record has been written or saved.
func (g *gateway) stop(ctx context.Context) (err error) {
	for _, p := range []*pool.Pool{g.orders, g.audits} { // orders first, since they make records
		left, late := p.Stop(ctx)
		if late != nil {
			left = p.Abort()
		}
		for _, task := range left { // only records: a waiting order's client gets 503
			g.keep(task.Value().(order))
		}
		err = errors.Join(err, p.Close()) // waits for the tasks that Abort cancelled
	}
	if lost := g.lost.Load(); lost > 0 {
		err = errors.Join(err, fmt.Errorf("audit records lost: %d", lost))
	}
	return err
}
