package programs

import (
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	// The pool logs panics that nobody hears of, and these tests cause thousands.
	slog.SetDefault(slog.New(slog.DiscardHandler))
	m.Run()
}

// Everything happens at a whole number of ticks, so the time between two is quiet.
const tick = time.Millisecond

func ticks(n int) time.Duration { return time.Duration(n) * tick }

// oneIn is true about once in n draws, and shrinks to false.
func oneIn(t *rapid.T, n int) bool { return between(t, 0, n-1) == n/2 }

func between(t *rapid.T, low, high int) int { return rapid.IntRange(low, high).Draw(t, "n") }

// sometimes is 0, or about once in n draws a number from 1 to high.
func sometimes(t *rapid.T, n, high int) int {
	if oneIn(t, n) {
		return between(t, 1, high)
	}
	return 0
}

func pick[T any](t *rapid.T, from ...T) T { return from[between(t, 0, len(from)-1)] }

// several draws from low to high values, in a way that lets rapid drop any of them.
func several[T any](t *rapid.T, low, high int, draw func(*rapid.T) T) []T {
	return rapid.SliceOfN(rapid.Custom(draw), low, high).Draw(t, "several")
}

// A journal keeps what happened in one case, and the first rule that was broken. Its lock
// guards all the books of that case.
type journal struct {
	sync.Mutex
	began  time.Time
	latest time.Time // of any event
	events []event
	broken string
}

type event struct {
	at     time.Duration
	format string
	args   []any
}

func (j *journal) note(format string, args ...any) {
	j.latest = time.Now()
	j.events = append(j.events, event{j.latest.Sub(j.began), format, args})
}

// expect records that rule is broken unless ok.
func (j *journal) expect(ok bool, rule string, details ...any) {
	if !ok && j.broken == "" {
		j.note("BROKEN: %s: %+v", rule, details)
		j.broken = rule
	}
}

func (j *journal) locked(f func()) {
	j.Lock()
	defer j.Unlock()
	f()
}

// play runs a case in a bubble, and fails the test if it breaks a rule. The failure names the
// rule and the input only, since rapid shrinks a case only while its message stays the same.
func (j *journal) play(t *rapid.T, input fmt.Stringer, run func()) {
	defer func() { // a pool that hangs makes the bubble panic too
		j.Lock()
		defer j.Unlock()
		if j.broken == "" {
			return
		}
		_ = recover()
		var story strings.Builder
		for _, e := range j.events {
			fmt.Fprintf(&story, "\n%8v %s", e.at, fmt.Sprintf(e.format, e.args...))
			if strings.HasPrefix(e.format, "BROKEN") {
				break
			}
		}
		t.Log(story.String())
		t.Fatalf("broken rule: %s\n%v", j.broken, input)
	}()
	rapid.SyncTest(t, func(*rapid.T) {
		j.began, j.latest = time.Now(), time.Now()
		run()
	})
}

// brief prints the fields of a struct that are set.
func brief(v any) string {
	var set []string
	for field := range strings.FieldsSeq(strings.Trim(fmt.Sprintf("%+v", v), "{}")) {
		if _, value, _ := strings.Cut(field, ":"); value != "" && value != "0" && value != "false" {
			set = append(set, strings.TrimSuffix(field, ":true"))
		}
	}
	return strings.Join(set, " ")
}
