//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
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
	for flags, jammed := range map[string]bool{"-drain 1m -audit-delay 0": false, "-drain 1ms -audit-delay 1h": true} {
		t.Run(flags, func(t *testing.T) {
			t.Chdir(t.TempDir())
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			cmd := exec.CommandContext(ctx, self, strings.Fields("-port 0 -debug-port 0 -work-delay 0 "+flags)...)
			cmd.Env = append(os.Environ(), "SERVER_TEST_MAIN=1", "GORACE=atexit_sleep_ms=0")
			cmd.Stderr = t.Output()
			stdout, err := cmd.StdoutPipe()
			require.NoError(t, err)
			require.NoError(t, cmd.Start())
			var url, debugURL string
			_, err = fmt.Fscanf(stdout, "listening on %s\ndebug page on %s\n", &url, &debugURL)
			require.NoError(t, err)

			var want []string
			for id := range 10 {
				response, err := http.Post(fmt.Sprint(url, "/orders/", id), "", nil)
				require.NoError(t, err)
				require.NoError(t, response.Body.Close())
				require.Equal(t, http.StatusOK, response.StatusCode)
				want = append(want, fmt.Sprintf(`{"ID":"%d","Tenant":""}`, id))
			}
			assert.Contains(t, fetch(t, debugURL), ">orders<")
			assert.Contains(t, fetch(t, url), "404")
			require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
			require.NoError(t, cmd.Wait())

			audited, left := lines(t, "audit.jsonl"), lines(t, "leftovers.jsonl")
			assert.ElementsMatch(t, want, append(left, audited...))
			assert.Equal(t, jammed, len(audited) == 0)
		})
	}
}

func fetch(t *testing.T, url string) string {
	response, err := http.Get(url)
	require.NoError(t, err)
	body, err := io.ReadAll(response.Body)
	require.NoError(t, errors.Join(err, response.Body.Close()))
	return string(body)
}

func lines(t *testing.T, path string) []string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return strings.Fields(string(text))
}
