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

// post starts a request in a synctest bubble, and returns once it has gone as far
// as it can. The function that it returns waits for the response.
func post(ctx context.Context, s *service, id, plan string) func() *http.Response {
	response := make(chan *http.Response, 1)
	go func() {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel() // as net/http does
		r := httptest.NewRequestWithContext(ctx, http.MethodPost, "/", nil)
		r.SetPathValue("id", id)
		r.Header.Set("Plan", plan)
		w := httptest.NewRecorder()
		s.handleOrder(w, r)
		response <- w.Result()
	}()
	synctest.Wait()
	return func() *http.Response { return <-response }
}

func isBusy(r *http.Response) bool {
	return r.StatusCode == http.StatusServiceUnavailable && r.Header.Get("Retry-After") == "1"
}

func TestPaidOrdersGoFirstAndPushFreeOnesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var filled, audited book
		s, err := newService(backend{fill: filled.after(100 * time.Millisecond), audit: audited.after(0)})
		require.NoError(t, err)

		var newest func() *http.Response
		for i := range orderWorkers + orderRoom {
			time.Sleep(time.Millisecond)
			newest = post(t.Context(), s, strconv.Itoa(i), "free")
		}
		assert.True(t, isBusy(post(t.Context(), s, "refused", "free")()))
		paid := post(t.Context(), s, "paid", "paid")
		assert.True(t, isBusy(newest()))
		assert.Equal(t, http.StatusOK, paid().StatusCode)

		require.NoError(t, s.stop(time.Minute))
		assert.Equal(t, orderWorkers, slices.Index(filled.list(), "paid"), "only running orders go before it")
		assert.Len(t, audited.list(), orderWorkers+orderRoom)
	})
}

func TestWaitingAndRunningOrdersGet503(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, err := newService(backend{fill: new(book).after(time.Hour)})
		require.NoError(t, err)
		var running func() *http.Response
		for range orderWorkers {
			running = post(t.Context(), s, "running", "paid")
		}

		start := time.Now()
		assert.True(t, isBusy(post(t.Context(), s, "expired", "paid")()))
		assert.Equal(t, patience, time.Since(start))

		waiting := post(t.Context(), s, "waiting", "paid")
		require.NoError(t, s.stop(patience/2))
		assert.True(t, isBusy(waiting()))
		assert.True(t, isBusy(running()))
		assert.Equal(t, patience+patience/2, time.Since(start))
	})
}

func TestRecordsSurviveTheResponseAndAHangUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var filled, audited book
		s, err := newService(backend{fill: filled.after(0), audit: audited.after(time.Second)})
		require.NoError(t, err)
		for i := range auditWorkers + auditRoom {
			require.Equal(t, http.StatusOK, post(t.Context(), s, strconv.Itoa(i), "free")().StatusCode)
		}
		ctx, hangUp := context.WithCancel(t.Context())
		post(ctx, s, "impatient", "free")
		require.Equal(t, 1, s.audits.Stats().Blocked)
		hangUp()
		require.Empty(t, audited.list())

		require.NoError(t, s.stop(time.Hour))
		assert.ElementsMatch(t, filled.list(), audited.list())
	})
}

func TestFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, err := newService(backend{
			fill: func(_ context.Context, o order) error {
				if o.ID == "bad" {
					panic("out of stock")
				}
				return nil
			},
			audit: func(context.Context, order) error { return errors.New("store is down") },
			save:  func(order) error { return errors.New("disk is full") },
		})
		require.NoError(t, err)
		assert.Equal(t, http.StatusInternalServerError, post(t.Context(), s, "bad", "free")().StatusCode)
		assert.Equal(t, http.StatusOK, post(t.Context(), s, "good", "free")().StatusCode)
		assert.EqualError(t, s.stop(time.Minute), "audit records lost: 1")
	})
}
