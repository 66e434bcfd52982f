package poolnats_test

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/contrib/poolnats"
	"github.com/sluice/sluice/pool"
)

const (
	urlVariable   = "POOLNATS_TEST_WORKER_URL"
	quotaVariable = "POOLNATS_TEST_WORKER_QUOTA"
	stuck         = -1 // what a worker prints for a message that it will never finish
)

// TestMain lets the test binary serve as a worker process.
func TestMain(m *testing.M) {
	url := os.Getenv(urlVariable)
	if url == "" {
		// The parallel tests mostly wait for a server's timers, and need no core each.
		if err := flag.Set("test.parallel", "16"); err != nil {
			log.Fatal(err)
		}
		os.Exit(m.Run())
	}
	if err := work(url); err != nil {
		log.Fatal(err)
	}
}

// work prints each message that it handles, until its standard input ends. Past its
// quota its handlers hang.
func work(url string) error {
	quota, err := strconv.ParseInt(os.Getenv(quotaVariable), 10, 64)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		defer stop()
		_, _ = io.Copy(io.Discard, os.Stdin)
	}()
	js, err := connect(url)
	if err != nil {
		return err
	}
	consumer, err := js.Consumer(ctx, streamName, consumerName)
	if err != nil {
		return err
	}
	p, err := pool.New(pool.Config{MaxWorkers: 4})
	if err != nil {
		return err
	}
	var taken atomic.Int64
	err = poolnats.Feed(ctx, consumer, p, func(_ context.Context, msg jetstream.Msg) error {
		if taken.Add(1) > quota {
			fmt.Println(stuck)
			<-ctx.Done()
			return ctx.Err()
		}
		_, err := fmt.Println(idOf(msg))
		return err
	}, poolnats.Config{MaxHeld: 200, OnError: ignore})
	return errors.Join(err, p.Close())
}

type sighting struct{ worker, id int }

type worker struct {
	process *os.Process
	input   io.Closer
	exit    func() error
}

func startWorker(ctx context.Context, r *rig, number, quota int, sightings chan<- sighting) worker {
	cmd := exec.CommandContext(ctx, os.Args[0])
	cmd.Env = append(os.Environ(), urlVariable+"="+r.server.URL(), quotaVariable+"="+strconv.Itoa(quota))
	cmd.Stderr = os.Stderr
	input, err := cmd.StdinPipe()
	require.NoError(r, err)
	output, err := cmd.StdoutPipe()
	require.NoError(r, err)
	require.NoError(r, cmd.Start())

	var reading sync.WaitGroup
	reading.Go(func() {
		for lines := bufio.NewScanner(output); lines.Scan(); {
			id, err := strconv.Atoi(lines.Text())
			assert.NoError(r, err)
			select {
			case sightings <- sighting{number, id}:
			case <-ctx.Done():
			}
		}
	})
	exit := sync.OnceValue(func() error { reading.Wait(); return cmd.Wait() })
	r.Cleanup(func() { _ = exit() })
	return worker{cmd.Process, input, exit}
}

func TestThreeProcessesOneKilledAndTheServerRestarted(t *testing.T) {
	const total = 100_000
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	defer cancel()
	// The consumer is paused until all three have asked, so that each gets a share.
	r := newRig(t, jetstream.ConsumerConfig{AckWait: 2 * time.Second, PauseUntil: new(time.Now().Add(time.Hour))})
	r.publish(total)
	sightings := make(chan sighting, 256)
	workers := []worker{
		startWorker(ctx, r, 0, 3000, sightings),
		startWorker(ctx, r, 1, 10*total, sightings),
		startWorker(ctx, r, 2, 10*total, sightings),
	}
	r.until(func(info *jetstream.ConsumerInfo) bool { return info.NumWaiting >= len(workers) })
	_, err := r.js.ResumeConsumer(ctx, streamName, consumerName)
	require.NoError(t, err)

	var (
		seen              = make(map[int]bool, total)
		handled           [3]int
		killed, restarted bool
	)
	for len(seen) < total {
		var s sighting
		select {
		case s = <-sightings:
		case <-ctx.Done():
			t.Fatalf("only %d messages were handled", len(seen))
		}
		if s.id == stuck {
			if !killed {
				require.NoError(t, workers[0].process.Kill())
			}
			killed = true
			continue
		}
		seen[s.id] = true
		handled[s.worker]++
		if !restarted && len(seen) == total/2 {
			// The workers cannot finish meanwhile, since their pipes fill up.
			require.NoError(t, r.server.Restart())
			restarted = true
		}
	}
	var resumed [3]atomic.Bool
	go func() {
		for {
			select {
			case s := <-sightings:
				if s.id >= total { // else a late duplicate
					resumed[s.worker].Store(true)
				}
			case <-ctx.Done():
				return
			}
		}
	}()

	assert.True(t, killed)
	assert.Error(t, workers[0].exit())
	assert.EqualValues(t, total, r.until(r.drained).AckFloor.Stream)

	// A worker whose request died with the server needs two missed heartbeats to see
	// it, and the other can finish the backlog sooner. Only new messages show that both
	// are back.
	for !resumed[1].Load() || !resumed[2].Load() {
		require.NoError(t, ctx.Err(), "a worker has taken nothing since the restart")
		r.publish(1)
		r.until(r.drained)
	}
	for _, w := range workers[1:] {
		require.NoError(t, w.input.Close())
		assert.NoError(t, w.exit())
	}
	duplicates := handled[0] + handled[1] + handled[2] - total
	assert.Less(t, duplicates, total/10)
	t.Logf("handled by each worker: %v; duplicates: %d", handled, duplicates)
}
