package poolnats_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/contrib/poolnats"
	"github.com/sluice/sluice/pool"
)

// BenchmarkEmpty shows what Feed costs, and BenchmarkMillisecond what it buys.
func BenchmarkEmpty(b *testing.B) { compare(b, succeed, 4) }

func BenchmarkMillisecond(b *testing.B) { compare(b, takes(time.Millisecond), 64) }

func compare(b *testing.B, handle poolnats.Handler, workers int) {
	b.Run("Consume", func(b *testing.B) {
		measure(b, func(r *rig) {
			loop, err := r.consumer.Consume(func(msg jetstream.Msg) {
				if err := handle(context.Background(), msg); err == nil {
					assert.NoError(b, msg.Ack())
				}
			})
			require.NoError(b, err)
			b.Cleanup(loop.Stop)
		})
	})
	for _, maxHeld := range []int{0, jetstream.DefaultMaxMessages} {
		b.Run(fmt.Sprint("Feed/MaxHeld=", maxHeld), func(b *testing.B) {
			measure(b, func(r *rig) {
				startFeed(b, r.consumer, newPool(b, pool.Config{MaxWorkers: workers}), handle, poolnats.Config{MaxHeld: maxHeld})
			})
		})
	}
}

// measure times a full stream until the server has every acknowledgement.
func measure(b *testing.B, start func(*rig)) {
	r := newRig(b, jetstream.ConsumerConfig{})
	r.publish(b.N)
	b.ResetTimer()
	start(r)
	r.until(r.drained)
	b.StopTimer()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "msgs/s")
}
