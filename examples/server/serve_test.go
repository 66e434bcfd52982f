package main

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// clients is more than the pool of orders can hold.
const clients = 2 * (orderWorkers + orderRoom)

// A trial is a gateway on loopback, and what became of the orders sent to it.
type trial struct {
	*gateway
	filled, audited, leftovers book         // as the backend saw it
	ok, busy, unanswered       book         // as the clients saw it
	jammed                     atomic.Bool  // audit writes hang until cancelled
	hanging                    atomic.Int64 // how many do
}

func (tr *trial) send(ctx context.Context, client *http.Client, url string, o order, plan string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url+o.ID, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Tenant", o.Tenant)
	request.Header.Set("Plan", plan)
	response, err := client.Do(request)
	if err != nil {
		return errors.Join(err, tr.unanswered.add(o))
	}
	_, err = io.Copy(io.Discard, response.Body)
	switch err = errors.Join(err, response.Body.Close()); {
	case err != nil:
		return err
	case response.StatusCode == http.StatusOK:
		return tr.ok.add(o)
	case isBusy(response):
		return tr.busy.add(o)
	}
	return errors.New(response.Status) // in no book, so the accounts will not add up
}

// runTrial has n requests answered, and then stops the gateway under load, as soon
// as ready says so. It checks the accounts of all requests and records.
func runTrial(t *testing.T, n int64, drain time.Duration, ready func(*trial) bool) *trial {
	t.Helper()
	limit, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	running, stop := context.WithCancel(limit)
	defer stop()
	warmUp, overloaded := context.WithCancel(limit)
	defer overloaded()

	tr := new(trial)
	tr.gateway = &gateway{
		fill: func(_ context.Context, o order) error {
			<-warmUp.Done() // until the first response, which is therefore a 503
			return tr.filled.add(o)
		},
		audit: func(ctx context.Context, o order) error {
			if tr.jammed.Load() {
				tr.hanging.Add(1)
				<-ctx.Done()
				return ctx.Err()
			}
			return tr.audited.add(o)
		},
		save: tr.leftovers.add,
	}
	debug, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	url := "http://" + listener.Addr().String() + "/orders/"

	var sent, answered atomic.Int64
	var load sync.WaitGroup
	for range clients {
		load.Go(func() {
			client := &http.Client{Transport: new(http.Transport)}
			defer client.CloseIdleConnections()
			for sent.Load() < n+500_000 {
				id := sent.Add(1)
				o := order{ID: strconv.FormatInt(id, 10), Tenant: strconv.FormatInt(id%7, 10)}
				if tr.send(limit, client, url, o, [...]string{"paid", "free", "free", "free"}[id%4]) != nil {
					assert.Error(t, running.Err(), "request %d failed before the stop", id)
					return
				}
				overloaded()
				if answered.Add(1) >= n && ready(tr) {
					stop()
				}
			}
		})
	}
	require.NoError(t, serve(running, tr.gateway, listener, debug, drain))
	records := slices.Concat(tr.audited.list(), tr.leftovers.list()) // none may come later
	load.Wait()
	require.NoError(t, limit.Err())

	ok, busy, unanswered := tr.ok.list(), tr.busy.list(), tr.unanswered.list()
	t.Logf("%d requests: %d ok, %d busy, %d unanswered; %d records, %d of them left over",
		sent.Load(), len(ok), len(busy), len(unanswered), len(records), len(tr.leftovers.list()))
	assert.EqualValues(t, sent.Load(), len(ok)+len(busy)+len(unanswered))
	assert.NotEmpty(t, ok)
	assert.NotEmpty(t, busy)
	assert.Len(t, unanswered, clients, "each client sends until the port is closed")
	assert.True(t, sameIDs(ok, tr.filled.list()), "an order is filled, once, exactly if it gets 200")
	assert.True(t, sameIDs(ok, records), "an order has a record, once, exactly if it gets 200")

	stats := tr.orders.Stats()
	assert.EqualValues(t, len(ok), stats.Succeeded)
	assert.EqualValues(t, len(busy), stats.Rejected+stats.Dropped)
	return tr
}

func sameIDs(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

func TestDrainUnderLoad(t *testing.T) {
	tr := runTrial(t, 50_000, time.Minute, func(*trial) bool { return true })
	assert.Zero(t, tr.audits.Stats().Failed, "no write is cancelled")
}

func TestDrainDeadlinePassesUnderLoad(t *testing.T) {
	tr := runTrial(t, 2_000, time.Millisecond, func(tr *trial) bool {
		tr.jammed.Store(true)
		return tr.hanging.Load() == auditWorkers && tr.audits.Stats().Queued == auditRoom
	})
	// Records were being written, in the queue, and refused by it.
	assert.Len(t, tr.leftovers.list(), auditWorkers+auditRoom+int(tr.audits.Stats().Rejected))
}
