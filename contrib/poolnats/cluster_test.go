package poolnats_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/contrib/poolnats"
	"github.com/sluice/sluice/contrib/poolnats/internal/embedded"
	"github.com/sluice/sluice/pool"
)

// newCluster returns three servers, and a rig whose stream and consumer are on all.
func newCluster(t *testing.T, cfg jetstream.ConsumerConfig, tune ...func(*server.Options)) ([]*embedded.Server, *rig) {
	var servers []*embedded.Server
	route := listen(t).Addr() // the first server must have a route too, which need not answer
	for i := range 3 {
		servers = append(servers, startServer(t, append(tune, func(o *server.Options) {
			o.ServerName = fmt.Sprint("server", i)
			o.Cluster = server.ClusterOpts{Name: "cluster", Host: "127.0.0.1", Port: server.RANDOM_PORT}
			o.Routes = server.RoutesFromStr("nats://" + route.String())
		})...))
		route = servers[0].ClusterAddr()
	}
	require.Eventually(t, func() bool {
		return slices.ContainsFunc(servers, func(s *embedded.Server) bool { return len(s.JetStreamClusterPeers()) == 3 })
	}, patience, 5*time.Millisecond)
	return servers, rigOn(t, servers[0], 3, cfg)
}

func TestClusterLeaderStepsDownAndIsStopped(t *testing.T) {
	t.Parallel()
	for name, stopSuccessor := range map[string]bool{"the old leader": false, "its successor": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const total = 3000
			servers, r := newCluster(t, jetstream.ConsumerConfig{AckWait: time.Second, MaxRequestExpires: 2 * time.Second})
			leader := func(not *embedded.Server) (found *embedded.Server) {
				require.Eventually(t, func() bool {
					for _, found = range servers {
						if found != not && found.JetStreamIsConsumerLeader(server.DEFAULT_GLOBAL_ACCOUNT, streamName, consumerName) {
							return true
						}
					}
					return false
				}, patience, 5*time.Millisecond)
				return found
			}
			r.publish(total)

			// Handlers wait for the test, so messages are running and queued at each event.
			first, handled, seen := leader(nil), make(chan int), map[int]bool{}
			ctx, release := context.WithCancel(t.Context())
			defer release()
			f := startFeed(t, r.consumerAt(first.URL()), newPool(t, pool.Config{MaxWorkers: 4}),
				func(_ context.Context, msg jetstream.Msg) error {
					select {
					case handled <- idOf(msg):
					case <-ctx.Done():
					}
					return nil
				}, poolnats.Config{OnError: ignore})
			handle := func(n int) {
				for len(seen) < n {
					seen[receive(t, handled)] = true
				}
			}

			handle(total / 3)
			require.NoError(t, first.JetStreamStepdownConsumer(server.DEFAULT_GLOBAL_ACCOUNT, streamName, consumerName))
			victim := leader(first)
			handle(2 * total / 3)
			if !stopSuccessor {
				victim = first
			}
			victim.Stop()
			handle(total)
			release()
			r.until(func(info *jetstream.ConsumerInfo) bool { return info.AckFloor.Stream == total })
			assert.NoError(t, f.stop())
		})
	}
}
