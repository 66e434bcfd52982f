// Server is an HTTP service that stays useful under overload, and loses nothing
// when it stops.
//
//	go run ./examples/server
//	curl -i -X POST -H 'Plan: paid' http://127.0.0.1:8080/orders/42
//
// Paid orders go before free ones, and push them out of a full queue. An order
// that is refused or dropped gets 503 and Retry-After. One that is filled leaves
// an audit record, which is written after the response.
//
// On SIGTERM or Ctrl-C the server drains until a deadline, aborts, and saves the
// records that it could not write. To see that, start it with -audit-delay 1m.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"
)

var (
	port       = flag.Int("port", 8080, "port on 127.0.0.1; 0 picks a free one")
	drain      = flag.Duration("drain", 5*time.Second, "time for accepted work to finish after a signal")
	workDelay  = flag.Duration("work-delay", 10*time.Millisecond, "time that an order takes")
	auditDelay = flag.Duration("audit-delay", 2*time.Millisecond, "time that an audit write takes")
	auditPath  = flag.String("audit", "audit.jsonl", "`file` for audit records")
	leftPath   = flag.String("leftovers", "leftovers.jsonl", "`file` for audit records that could not be written")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() (err error) {
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q", flag.Arg(0))
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal kills

	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", *port))
	if err != nil {
		return err
	}
	audit, err := openJournal(*auditPath)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, audit.close()) }()
	leftovers, err := openJournal(*leftPath)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, leftovers.close()) }()

	// The delays stand in for real work, and for a store across a network.
	s, err := newService(backend{
		fill: func(ctx context.Context, _ order) error { return sleep(ctx, *workDelay) },
		audit: func(ctx context.Context, o order) error {
			if err := sleep(ctx, *auditDelay); err != nil {
				return err
			}
			return audit.add(o)
		},
		save: leftovers.add,
	})
	if err != nil {
		return err
	}
	fmt.Printf("listening on http://%s\n", listener.Addr())
	return s.serve(ctx, listener, *drain)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
