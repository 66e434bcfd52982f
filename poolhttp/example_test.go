package poolhttp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/poolhttp"
)

func ExampleLimit() {
	p, err := pool.New(pool.Config{MaxWorkers: 8, Capacity: 100})
	if err != nil {
		log.Fatal(err)
	}
	hello := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	handler := poolhttp.Limit(p, hello, func(*http.Request) []pool.Option {
		return []pool.Option{pool.StartBy(time.Now().Add(time.Minute))}
	})

	get := func() {
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/", nil))
		fmt.Printf("%d, Retry-After: %q\n", response.Code, response.Header().Get("Retry-After"))
	}
	get()
	if err := p.Close(); err != nil {
		log.Fatal(err)
	}
	get()
	// Output:
	// 204, Retry-After: ""
	// 503, Retry-After: "1"
}

func ExampleDebug() {
	mail, err := pool.New(pool.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = mail.Close() }()
	mux := http.NewServeMux()
	mux.Handle("/debug/pools", poolhttp.Debug(map[string]*pool.Pool{"mail": mail}))

	// A task looks at the page, and finds itself.
	response := httptest.NewRecorder()
	err = mail.Do(context.Background(), func(context.Context) error {
		mux.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/debug/pools?format=json", nil))
		return nil
	}, pool.Key("example.com"))
	if err != nil {
		log.Fatal(err)
	}
	var page struct {
		Pools []struct {
			Name    string
			Started []struct{ Key string }
		}
	}
	if err := json.NewDecoder(response.Body).Decode(&page); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%+v\n", page.Pools)
	// Output: [{Name:mail Started:[{Key:example.com}]}]
}
