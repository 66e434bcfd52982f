// Server is an HTTP gateway that stays useful under overload, and loses nothing when
// it stops.
//
//	go run ./examples/server
//	curl -i -X POST -H 'Tenant: acme' -H 'Plan: paid' http://127.0.0.1:8080/orders/42
//	curl http://127.0.0.1:8081/?format=json
//
// Paid orders go before free ones, and push them out of a full queue. Within a plan,
// tenants share the workers. An order that never ran gets 503 and Retry-After. One
// that is filled leaves an audit record, which is written after the response.
//
// On SIGTERM or Ctrl-C the server lets running work end, and saves the records that it
// has not written. To see that, start it with -audit-delay 1m.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

var (
	port       = flag.Int("port", 8080, "port on 127.0.0.1 for clients; 0 picks a free one")
	debugPort  = flag.Int("debug-port", 8081, "port on 127.0.0.1 for the debug page")
	drain      = flag.Duration("drain", 5*time.Second, "time for running work to end after a signal")
	workDelay  = flag.Duration("work-delay", 10*time.Millisecond, "time that an order takes")
	auditDelay = flag.Duration("audit-delay", 2*time.Millisecond, "time that an audit write takes")
	auditPath  = flag.String("audit", "audit.jsonl", "`file` for audit records")
	leftPath   = flag.String("leftovers", "leftovers.jsonl", "`file` for audit records that were not written")
)

func main() {
	if flag.Parse(); flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q", flag.Arg(0))
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal kills

	public, err1 := net.Listen("tcp", fmt.Sprint("127.0.0.1:", *port))
	debug, err2 := net.Listen("tcp", fmt.Sprint("127.0.0.1:", *debugPort)) // it shows tenants: keep it on loopback
	audit, err3 := os.OpenFile(*auditPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	left, err4 := os.OpenFile(*leftPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return err
	}
	g := &gateway{ // the delays stand in for real work, and for a store across a network
		fill: func(ctx context.Context, _ order) error { return sleep(ctx, *workDelay) },
		audit: func(ctx context.Context, o order) error {
			if err := sleep(ctx, *auditDelay); err != nil {
				return err
			}
			return json.NewEncoder(audit).Encode(o)
		},
		save: func(o order) error { return json.NewEncoder(left).Encode(o) },
	}
	fmt.Printf("listening on http://%s\ndebug page on http://%s\n", public.Addr(), debug.Addr())
	return errors.Join(serve(ctx, g, public, debug, *drain), audit.Sync(), audit.Close(), left.Sync(), left.Close())
}

// serve answers requests until ctx ends or a listener fails, and then stops g.
func serve(ctx context.Context, g *gateway, public, debug net.Listener, drain time.Duration) error {
	handler, page, err := g.open()
	if err != nil {
		return err
	}
	clients := &http.Server{Handler: handler, ReadTimeout: 10 * time.Second}
	operators := &http.Server{Handler: page, ReadTimeout: 10 * time.Second}
	failed := make(chan error, 2)
	go func() { failed <- clients.Serve(public) }()
	go func() { failed <- operators.Serve(debug) }()
	select {
	case <-ctx.Done():
	case err = <-failed:
	}

	// The pools stop first. Meanwhile a new request gets 503, not a dead port.
	ctx, cancel := context.WithTimeout(context.Background(), drain)
	defer cancel()
	err = errors.Join(err, g.stop(ctx))

	ctx, cancel = context.WithTimeout(context.Background(), 3*time.Second) // for the last responses
	defer cancel()
	if clients.Shutdown(ctx) != nil {
		err = errors.Join(err, clients.Close())
	}
	return errors.Join(err, operators.Close())
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
