// Linkcheck prints the broken links of web sites.
//
// Usage:
//
//	linkcheck [-running N] [-rate N] [-state FILE] [URL...]
//
// It reads every page that it can reach on the sites of the URLs, shallow pages
// first. A link to another site is checked, and not followed further. With no URL
// it checks three small sites that it serves on loopback, one slow and one flaky.
//
// On Ctrl-C it saves its state, and the same command then goes on from there.
//
// The exit status is 1 if a link is broken, 2 if the check could not be made, and
// 130 after Ctrl-C.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue/fair"
)

const (
	exitBroken      = 1
	exitFailed      = 2
	exitInterrupted = 130
)

type settings struct {
	urls      []string
	stateFile string
	limits    fair.Limits // of each host
	transport http.RoundTripper
	terminal  bool // the progress line is shown
}

func main() {
	s := settings{transport: http.DefaultTransport, terminal: term.IsTerminal(int(os.Stderr.Fd()))}
	flag.IntVar(&s.limits.Running, "running", 2, "the most requests to a host at once")
	flag.Float64Var((*float64)(&s.limits.Rate), "rate", 10, "the most requests to a host in a second")
	flag.StringVar(&s.stateFile, "state", "linkcheck.json", "the `file` in which Ctrl-C saves the state")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: linkcheck [-running N] [-rate N] [-state FILE] [URL...]")
		flag.PrintDefaults()
	}
	flag.Parse()
	if s.urls = flag.Args(); len(s.urls) == 0 {
		s.urls = demoURLs
		s.transport, _ = serve(newDemo())
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the program at once
	status, err := run(ctx, s, os.Stdout, os.Stderr)
	if err != nil {
		fmt.Fprintln(os.Stderr, "linkcheck:", err)
	}
	os.Exit(status)
}

func run(ctx context.Context, s settings, stdout, stderr io.Writer) (status int, err error) {
	if s.limits.Running < 1 || !(s.limits.Rate > 0) {
		return exitFailed, errors.New("-running and -rate must be above 0")
	}
	st, err := load(s.stateFile, s.urls)
	if err != nil {
		return exitFailed, err
	}
	c, err := newCrawler(st, s.limits, s.transport)
	if err != nil {
		return exitFailed, err
	}
	hide := func() {}
	if s.terminal {
		hide = showProgress(stderr, c.pool)
	}
	err = c.crawl(ctx)
	hide()
	if err != nil {
		return exitFailed, err
	}

	notes := log.New(stderr, "linkcheck: ", 0)
	if len(st.Pending) > 0 {
		if err := st.save(s.stateFile); err != nil {
			return exitFailed, fmt.Errorf("cannot save the state: %w", err)
		}
		notes.Printf("saved %s, with %d to check and %d broken: run the same command to go on", s.stateFile, len(st.Pending), len(st.Broken))
		return exitInterrupted, nil
	}
	slices.Sort(st.Broken)
	if _, err := io.WriteString(stdout, strings.Join(append(st.Broken, ""), "\n")); err != nil {
		return exitFailed, err
	}
	if err := os.Remove(s.stateFile); err != nil && !errors.Is(err, os.ErrNotExist) {
		return exitFailed, err
	}
	notes.Printf("%d checked, %d broken", len(st.Seen), len(st.Broken))
	if len(st.Broken) > 0 {
		return exitBroken, nil
	}
	return 0, nil
}

// showProgress keeps a line of the pool's counts on a terminal, until hide.
func showProgress(terminal io.Writer, p *pool.Pool) (hide func()) {
	const erase = "\r\x1b[K"
	quit := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		for tick := time.Tick(100 * time.Millisecond); ; {
			select {
			case <-tick:
			case <-quit:
				_, _ = io.WriteString(terminal, erase)
				return
			}
			s := p.Stats()
			line := fmt.Sprintf("%d done, %d running, %d queued, %d to retry", s.Succeeded+s.Failed, s.Running, s.Queued-s.Delayed, s.Delayed)
			if s.Closing {
				line = fmt.Sprintf("stopping: %d still running", s.Running)
			}
			_, _ = io.WriteString(terminal, erase+line)
		}
	})
	return func() { close(quit); drawing.Wait() }
}
