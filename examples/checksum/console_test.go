package main

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestProgressKeepsOutOfTheLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var terminal strings.Builder
		c := newConsole(&terminal, &terminal, true, true)
		screen := func() []string {
			synctest.Wait()
			c.mu.Lock()
			defer c.mu.Unlock()
			rows := strings.Split(terminal.String(), "\n")
			for i, row := range rows {
				versions := strings.Split(row, eraseLine)
				rows[i] = versions[len(versions)-1]
			}
			return rows
		}
		require.Equal(t, []string{"0 of 0 files, 0 MB\r"}, screen())

		c.filesFound.Store(3)
		c.bytesRead.Store(7e6)
		time.Sleep(time.Second)
		require.Equal(t, []string{"0 of 3 files, 7 MB\r"}, screen())

		c.filesDone.Store(2)
		require.NoError(t, c.printSum([]byte{0xab}, "a"))
		c.printError(errors.New("no"))
		require.Equal(t, []string{"ab  a", "checksum: no", "2 of 3 files, 7 MB\r"}, screen())

		c.close()
		time.Sleep(time.Second)
		require.Equal(t, []string{"ab  a", "checksum: no", ""}, screen())
	})
}
