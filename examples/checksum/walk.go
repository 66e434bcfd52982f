package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"math"
	"os"

	"github.com/sluice/sluice/pool"
)

// A file's priority is its size, so that the run does not end with one worker
// busy on a large file. Folders outrank files, so that sizes are known early.
const folderPriority = math.MaxInt

// A walker has a task for each folder and for each file.
type walker struct {
	pool *pool.Pool
	out  *console
	stop context.CancelCauseFunc
}

// walk prints the checksums of the files under root. It names what it cannot
// read and goes on, and returns an error only if it had to stop early.
func walk(ctx context.Context, root string, workers int, out *console) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	p, err := pool.New(pool.Config{
		MaxWorkers: workers,
		OnError: func(_ pool.Task, err error) {
			if ctx.Err() == nil { // after that, tasks fail because they are told to
				out.printError(err)
			}
		},
	})
	if err != nil {
		return err
	}
	// Submitted tasks outlive their submitter's context. Abort is what stops them.
	context.AfterFunc(ctx, func() { p.Abort() })

	w := walker{pool: p, out: out, stop: stop}
	_ = w.visit(ctx, root) // refused only after Abort, whose cause is returned below

	// Close refuses outsiders but not nested submits, so it waits for the whole tree.
	if err := p.Close(); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// visit submits the task for path, and returns an error if the pool refuses it.
// Like find, it skips symbolic links, pipes and devices.
func (w *walker) visit(ctx context.Context, path string) error {
	switch info, err := os.Lstat(path); {
	case err != nil:
		w.out.printError(err)
	case info.IsDir():
		list := func(ctx context.Context) error { return w.list(ctx, path) }
		return w.pool.Submit(ctx, list, pool.Priority(folderPriority))
	case info.Mode().IsRegular():
		w.out.filesFound.Add(1)
		hash := func(ctx context.Context) error { return w.hash(ctx, path) }
		return w.pool.Submit(ctx, hash, pool.Priority(int(min(info.Size(), folderPriority-1))))
	}
	return nil
}

// list visits a folder's entries. It passes on its task's context, which makes the
// submits nested: a full queue cannot deadlock the workers. What does not fit
// lines up for the queue, and a folder with thousands of such entries passes its
// slot on until they have found room.
func (w *walker) list(ctx context.Context, folder string) error {
	entries, readErr := os.ReadDir(folder) // on an error, those that could be read

	// filepath.Join would clean the path, and find keeps it as it was typed.
	if !os.IsPathSeparator(folder[len(folder)-1]) {
		folder += string(os.PathSeparator)
	}
	for _, entry := range entries {
		if err := w.visit(ctx, folder+entry.Name()); err != nil {
			return err
		}
	}
	return readErr
}

// hash prints one file's line.
func (w *walker) hash(ctx context.Context, path string) error {
	defer w.out.filesDone.Add(1)
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()

	digest, buffer := sha256.New(), make([]byte, 32<<10)
	for err == nil { // not io.Copy, with which Abort would wait for a huge file
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		var n int
		n, err = file.Read(buffer)
		digest.Write(buffer[:n])
		w.out.bytesRead.Add(int64(n))
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	if err := w.out.printSum(digest.Sum(nil), path); err != nil {
		w.stop(err) // there is no use in reading on
	}
	return nil
}
