package property_test

import (
	"flag"
	"log/slog"
	"math/rand/v2"
	"testing"
	"time"
)

var (
	soakFor   = flag.Duration("soak", 2*time.Second, "how long TestSoak runs")
	soakTasks = flag.Uint64("soak.tasks", 0, "if set, TestSoak runs until its pools have accepted this many tasks")
	fullScale = flag.Bool("scale", false, "run TestScale at full size, which needs about 2 GiB")
)

func TestMain(m *testing.M) {
	// The pool logs each panic of a hook, and these tests cause thousands.
	slog.SetDefault(slog.New(slog.DiscardHandler))
	m.Run()
}

// seedFromOutside returns and logs a seed for a test that does not use rapid. It is
// rapid's if that was given, so one setting fixes both.
func seedFromOutside(t *testing.T) uint64 {
	seed := flag.Lookup("rapid.seed").Value.(flag.Getter).Get().(uint64)
	if seed == 0 {
		seed = rand.Uint64()
	}
	t.Logf("to repeat: -rapid.seed=%d", seed)
	return seed
}
