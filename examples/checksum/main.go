// Checksum prints a sha256sum line for each regular file in a tree.
//
// Usage:
//
//	checksum [DIR]
//
// DIR is the current folder by default. Apart from their order, the lines are
// those of
//
//	find DIR -type f -exec sha256sum {} +
//
// The exit status is 1 if something could not be read or written, 2 for wrong
// arguments, and 130 after Ctrl-C.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"time"
)

const (
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
)

func main() {
	flag.Usage = func() { fmt.Fprintln(os.Stderr, "usage: checksum [DIR]") }
	flag.Parse()
	root := "."
	switch flag.NArg() {
	case 0:
	case 1:
		root = flag.Arg(0)
	default:
		fmt.Fprintf(os.Stderr, "checksum: too many arguments: got %d, want at most one\n", flag.NArg())
		flag.Usage()
		os.Exit(exitUsage)
	}
	os.Exit(run(root))
}

func run(root string) (status int) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, func() {
		// A reader that has stopped reading would hold up the last line for ever.
		time.Sleep(time.Second)
		os.Exit(exitInterrupted)
	})

	out := newConsole(os.Stdout, os.Stderr, isTerminal(os.Stdout), isTerminal(os.Stderr))
	defer out.close()
	switch err := walk(ctx, root, runtime.GOMAXPROCS(0), out); {
	case ctx.Err() != nil:
		out.printError(errors.New("interrupted"))
		return exitInterrupted
	case err != nil:
		out.printError(err)
	}
	if out.failed.Load() {
		return exitFailed
	}
	return 0
}

// isTerminal is also true of other devices, such as /dev/null, which does no harm.
func isTerminal(f *os.File) bool {
	info, err := f.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}
