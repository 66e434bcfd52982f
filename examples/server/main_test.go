//go:build unix

package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestMain lets the test binary stand in for the command.
func TestMain(m *testing.M) {
	if os.Getenv("SERVER_TEST_MAIN") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func TestSIGTERM(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	for _, c := range []struct{ flags, full, empty string }{
		{"-drain 1m", "audit.jsonl", "leftovers.jsonl"},
		{"-drain 1ms -audit-delay 1h", "leftovers.jsonl", "audit.jsonl"},
	} {
		t.Run(c.full, func(t *testing.T) {
			t.Chdir(t.TempDir())
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			cmd := exec.CommandContext(ctx, self, strings.Fields("-port 0 -work-delay 0 "+c.flags)...)
			cmd.Env = append(os.Environ(), "SERVER_TEST_MAIN=1", "GORACE=atexit_sleep_ms=0")
			cmd.Stderr = t.Output()
			stdout, err := cmd.StdoutPipe()
			require.NoError(t, err)
			require.NoError(t, cmd.Start())
			var url string
			_, err = fmt.Fscanf(stdout, "listening on %s\n", &url)
			require.NoError(t, err)

			var want []string
			for id := range 10 {
				response, err := http.Post(fmt.Sprint(url, "/orders/", id), "", nil)
				require.NoError(t, err)
				require.NoError(t, response.Body.Close())
				require.Equal(t, http.StatusOK, response.StatusCode)
				want = append(want, fmt.Sprintf(`{"id":"%d","paid":false}`, id))
			}
			require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
			require.NoError(t, cmd.Wait())

			for path, want := range map[string][]string{c.full: want, c.empty: nil} {
				text, err := os.ReadFile(path)
				require.NoError(t, err)
				assert.ElementsMatch(t, want, strings.Fields(string(text)), path)
			}
		})
	}
}
