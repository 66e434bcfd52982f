package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	spinImport  = `"github.com/sluice/sluice/internal/spin"`
	schedImport = `"github.com/sluice/sluice/internal/verify/sched"`
)

// instrument puts scheduling points into the pool, and shrinks the lane so that a
// few tasks reach all of it.
var instrument = []edit{
	{"pool/pool.go", spinImport, "spin " + schedImport},
	{"pool/worker.go", spinImport, "spin " + schedImport},
	{"pool/lane.go", spinImport, "spin " + schedImport},
	{"pool/lane.go", `"sync/atomic"`, "atomic " + schedImport},
	{"pool/chunk.go", `"sync/atomic"`, "atomic " + schedImport},
	{"pool/chunk.go", "firstChunk  = 16 ", "firstChunk = 2"},
	{"pool/chunk.go", "fullChunk   = 256", "fullChunk = 2"},
	{"pool/lane.go", "streamLength = 3", "streamLength = 1"},
}

// pacing makes workers hold back after one task rather than hundreds.
var pacing = []edit{
	{"pool/pace.go", "holdRest = 512", "holdRest = 1"},
	{"pool/pace.go", "uint64(pause/kind.perTask)", "1"},
}

// rechecks are faults that only a few schedules show.
var rechecks = []fault{
	{"tasks that slip into the inbox as it shuts get no worker", edit{"pool/crew.go",
		"		if p.lane.len == 0 {\n			return nil\n		}\n", "		return nil\n"}},
	{"a worker sleeps with the inbox open", edit{"pool/crew.go", "p.collectLocked(0)", ""}},
	{"Wait overlooks the inbox", edit{"pool/lifecycle.go", "p.collectLocked(0)", ""}},
	{"a chunk is reused under a stalled worker", edit{"pool/lane.go", "c.spent && c.holders == 0", "c.spent"}},
	{"a claim is not checked against others", edit{"pool/chunk.go",
		"if c.window.CompareAndSwap(window, window+1<<16) {", "if c.window.Store(window + 1<<16); true {"}},
	{"a waiter that gives up does not look whether it was woken", edit{"pool/waiter.go",
		"	if w.woken {\n		return true, w.err\n	}\n", ""}},
}

// interleavings explores the real code, and then shows that the exploration can fail.
func interleavings(preemptions int) error {
	args := []string{"-v", "-cpu=1", "-timeout=0", "./internal/verify/sched", "-preemptions=" + strconv.Itoa(preemptions)}
	for _, edits := range [][]edit{instrument, slices.Concat(instrument, pacing)} {
		output, passed, err := goTest(edits, args...)
		if err != nil {
			return err
		}
		if !passed {
			return errors.New(output)
		}
		total := 0
		for line := range strings.Lines(output) {
			if fields := strings.Fields(line); len(fields) == 3 && fields[2] == "schedules" {
				n, _ := strconv.Atoi(fields[1])
				total += n
			}
		}
		fmt.Printf("passed   %d schedules of at most %d preemptions\n", total, preemptions)
	}
	return plant(rechecks, slices.Concat(instrument, pacing), args)
}
