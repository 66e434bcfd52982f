package main

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
)

func TestTheQuietTenantIsServedBeforeASlowCallEnds(t *testing.T) {
	out, err := os.Create(filepath.Join(t.TempDir(), "stdout"))
	require.NoError(t, err)
	stdout := os.Stdout
	synctest.Test(t, func(*testing.T) {
		os.Stdout = out
		defer func() { os.Stdout = stdout }()
		main()
	})
	require.NoError(t, out.Close())
	text, err := os.ReadFile(out.Name())
	require.NoError(t, err)
	require.Equal(t, "served at once\n94 tasks left for the next run\n", string(text))
}
