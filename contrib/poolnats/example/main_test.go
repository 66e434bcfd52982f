package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/contrib/poolnats/internal/embedded"
)

func checkRun(t *testing.T, url string) {
	t.Helper()
	var out strings.Builder
	require.NoError(t, run(t.Context(), url, &out))
	assert.Equal(t, []string{
		"order \"2\": the warehouse is down\n",
		"order \"four\": poolnats: message will not be delivered again: poolnats: poison message: not a number\n",
		"shipped order 1\n", "shipped order 2\n", "shipped order 3\n", "shipped order 5\n",
	}, slices.Sorted(strings.Lines(out.String())))
}

func TestOnTheEmbeddedServer(t *testing.T) {
	t.Parallel()
	checkRun(t, "")
}

func TestOnAURLLeavesNoStream(t *testing.T) {
	t.Parallel()
	server, err := embedded.Start(t.TempDir())
	require.NoError(t, err)
	defer server.Stop()
	checkRun(t, server.URL())

	conn, err := nats.Connect(server.URL())
	require.NoError(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	account, err := js.AccountInfo(t.Context())
	require.NoError(t, err)
	assert.Zero(t, account.Streams)
}
