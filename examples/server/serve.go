package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"
)

// lastWords is how long the final responses get to reach their clients.
const lastWords = 3 * time.Second

// serve answers requests until ctx ends or the listener fails, and then stops the
// service. When it returns, each filled order's record has been written or saved.
func (s *service) serve(ctx context.Context, listener net.Listener, drain time.Duration) (err error) {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /orders/{id}", s.handleOrder)
	server := &http.Server{Handler: mux, ReadTimeout: 10 * time.Second}

	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case <-ctx.Done():
	case err = <-failed:
	}

	// The pools stop first. Meanwhile a new request gets 503, not a dead port.
	err = errors.Join(err, s.stop(drain))

	ctx, cancel := context.WithTimeout(context.Background(), lastWords)
	defer cancel()
	if server.Shutdown(ctx) != nil {
		err = errors.Join(err, server.Close())
	}
	return err
}

// stop gives accepted work until a deadline, and saves what is left then.
func (s *service) stop(drain time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), drain)
	defer cancel()

	// Orders drain first, since they make records.
	drained := s.orders.Shutdown(ctx) == nil && s.audits.Shutdown(ctx) == nil

	// After a full drain there is nothing to abort. Otherwise the waiting orders'
	// handlers answer 503, and the waiting records come back here.
	s.orders.Abort()
	for _, task := range s.audits.Abort() {
		s.keep(task.Value().(order))
	}

	// Abort does not wait for the tasks that it cancels, and they may keep more.
	err := errors.Join(s.orders.Close(), s.audits.Close())

	slog.Info("stopped", "drained", drained, "filled", s.orders.Stats().Succeeded,
		"audited", s.audits.Stats().Succeeded, "saved", s.saved.Load())
	if lost := s.lost.Load(); lost > 0 {
		err = errors.Join(err, fmt.Errorf("audit records lost: %d", lost))
	}
	return err
}
