package main

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A book lists the IDs of orders as they come.
type book struct {
	mu  sync.Mutex
	ids []string
}

func (b *book) add(o order) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.ids = append(b.ids, o.ID)
	return nil
}

// after returns a backend function that takes d, and then adds its order.
func (b *book) after(d time.Duration) func(context.Context, order) error {
	return func(ctx context.Context, o order) error {
		if err := sleep(ctx, d); err != nil {
			return err
		}
		return b.add(o)
	}
}

func (b *book) list() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.ids)
}

// A rig is an open gateway in a synctest bubble.
type rig struct {
	*gateway
	handler http.Handler
}

func open(t *testing.T, g *gateway) rig {
	handler, _, err := g.open()
	require.NoError(t, err)
	return rig{g, handler}
}

// post starts a request, and returns once it has gone as far as it can. The function
// that it returns waits for the response.
func (g rig) post(id, tenant, plan string) func() *http.Response {
	response := make(chan *http.Response, 1)
	go func() {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel() // as net/http does
		r := httptest.NewRequestWithContext(ctx, http.MethodPost, "/orders/"+id, nil)
		r.Header.Set("Tenant", tenant)
		r.Header.Set("Plan", plan)
		w := httptest.NewRecorder()
		g.handler.ServeHTTP(w, r)
		response <- w.Result()
	}()
	synctest.Wait()
	return func() *http.Response { return <-response }
}

func (g rig) stopWithin(d time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), d)
	defer cancel()
	return g.stop(ctx)
}

func isBusy(r *http.Response) bool {
	return r.StatusCode == http.StatusServiceUnavailable && r.Header.Get("Retry-After") == "1"
}

func TestPaidOrdersGoFirstAndPushFreeOnesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var filled, audited book
		g := open(t, &gateway{fill: filled.after(100 * time.Millisecond), audit: audited.after(0)})
		for i := range orderWorkers + orderRoom {
			time.Sleep(time.Millisecond)
			g.post(strconv.Itoa(i), strconv.Itoa(i), "free")
		}
		assert.Equal(t, http.StatusOK, g.post("paid", "acme", "paid")().StatusCode)
		assert.EqualValues(t, 1, g.orders.Stats().Dropped)

		time.Sleep(time.Minute)
		require.NoError(t, g.stopWithin(time.Minute))
		assert.Equal(t, orderWorkers, slices.Index(filled.list(), "paid"), "only running orders go before it")
		assert.Len(t, audited.list(), orderWorkers+orderRoom)
	})
}

func TestAFloodDoesNotDelayAnotherTenant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const work = 100 * time.Millisecond
		g := open(t, &gateway{fill: new(book).after(work), audit: new(book).after(0)})
		for i := range 100 {
			g.post(strconv.Itoa(i), "flood", "free")
		}
		start := time.Now()
		assert.Equal(t, http.StatusOK, g.post("quiet", "quiet", "free")().StatusCode)
		assert.Equal(t, 2*work, time.Since(start), "it takes one of the first slots to come free")
		time.Sleep(time.Minute)
		require.NoError(t, g.stopWithin(time.Minute))
	})
}

func TestOnlyOrdersThatNeverRanGet503(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := open(t, &gateway{fill: new(book).after(time.Hour)})
		var running func() *http.Response
		for range orderWorkers {
			running = g.post("running", "acme", "paid")
		}

		start := time.Now()
		assert.True(t, isBusy(g.post("expired", "acme", "paid")()))
		assert.Equal(t, patience, time.Since(start))

		waiting := g.post("waiting", "acme", "paid")
		require.NoError(t, g.stopWithin(patience/2))
		assert.True(t, isBusy(waiting()))
		assert.Equal(t, http.StatusInternalServerError, running().StatusCode)
		assert.Equal(t, patience+patience/2, time.Since(start))
	})
}

func TestStopFinishesRunningWritesAndSavesTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var filled, audited, saved book
		g := open(t, &gateway{fill: filled.after(0), audit: audited.after(time.Second), save: saved.add})
		for i := range auditWorkers + auditRoom + 1 {
			require.Equal(t, http.StatusOK, g.post(strconv.Itoa(i), "acme", "free")().StatusCode)
		}
		require.Len(t, saved.list(), 1, "the last record found no room")

		require.NoError(t, g.stopWithin(time.Hour))
		assert.Len(t, audited.list(), auditWorkers)
		assert.ElementsMatch(t, filled.list(), slices.Concat(audited.list(), saved.list()))
	})
}

func TestFailedWritesAreRetriedAndThenSaved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tried, saved book
		g := open(t, &gateway{
			fill:  new(book).after(0),
			audit: func(_ context.Context, o order) error { return errors.Join(tried.add(o), errors.New("store is down")) },
			save:  func(o order) error { return errors.Join(saved.add(o), errors.New("disk is full")) },
		})
		g.post("early", "acme", "free")()
		time.Sleep(time.Hour)
		g.post("late", "acme", "free")() // waits for its second attempt at the stop
		assert.EqualError(t, g.stopWithin(time.Minute), "audit records lost: 2")
		assert.Equal(t, []string{"early", "early", "early", "late"}, tried.list())
		assert.Equal(t, []string{"early", "late"}, saved.list())
	})
}
