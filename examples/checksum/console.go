package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// eraseLine empties a terminal's current line, and goes to its start.
const eraseLine = "\r\x1b[K"

// A console writes whole lines, and on a terminal keeps a progress line below
// them. It is safe for concurrent use.
type console struct {
	filesFound, filesDone, bytesRead atomic.Int64
	failed                           atomic.Bool // an error has been printed

	mu             sync.Mutex
	stdout, stderr io.Writer
	sumsOnScreen   bool        // stdout is a terminal
	redraw         *time.Timer // nil if no progress is shown
}

func newConsole(stdout, stderr io.Writer, stdoutIsTerminal, stderrIsTerminal bool) *console {
	c := &console{stdout: stdout, stderr: stderr, sumsOnScreen: stdoutIsTerminal}
	if stderrIsTerminal {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.redraw = time.AfterFunc(0, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.drawLocked()
		})
	}
	return c
}

var escaper = strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`)

// printSum prints a line as sha256sum does, where a leading backslash says that
// the path is escaped.
func (c *console) printSum(sum []byte, path string) error {
	mark, escaped := "", escaper.Replace(path)
	if escaped != path {
		mark = `\`
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sumsOnScreen {
		c.eraseLocked()
		defer c.drawLocked()
	}
	_, err := fmt.Fprintf(c.stdout, "%s%x  %s\n", mark, sum, escaped)
	return err
}

// printError quotes an error's path, which may hold any character.
func (c *console) printError(err error) {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = fmt.Errorf("%q: %w", e.Path, e.Err)
	}
	c.failed.Store(true)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.eraseLocked()
	defer c.drawLocked()
	_, _ = fmt.Fprintf(c.stderr, "checksum: %v\n", err)
}

// close takes the progress line away.
func (c *console) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.redraw != nil {
		c.eraseLocked()
		c.redraw.Stop()
		c.redraw = nil
	}
}

// drawLocked leaves the cursor at the start of the progress line. A checksum that
// reaches the screen through a pipe is longer, and so covers it.
func (c *console) drawLocked() {
	if c.redraw != nil {
		_, _ = fmt.Fprintf(c.stderr, "%s%d of %d files, %d MB\r",
			eraseLine, c.filesDone.Load(), c.filesFound.Load(), c.bytesRead.Load()/1e6)
		c.redraw.Reset(100 * time.Millisecond)
	}
}

func (c *console) eraseLocked() {
	if c.redraw != nil {
		_, _ = io.WriteString(c.stderr, eraseLine)
	}
}
