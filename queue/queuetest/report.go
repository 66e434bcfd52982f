package queuetest

import (
	"fmt"
	"strings"

	"pgregory.net/rapid"
)

// A report collects the calls of one run. They are kept as text, which holds no
// item alive.
type report struct{ calls []string }

// A violation is what a run panics with to get out of the queue's code and its own.
type violation struct {
	broken rule
	detail string
}

func (v violation) String() string { return fmt.Sprintf("broken rule: %s\n%s", v.broken, v.detail) }

// call notes a call before it is made, so that one that panics is listed too.
func (r *report) call(format string, args ...any) {
	r.calls = append(r.calls, fmt.Sprintf(format, args...))
}

// result notes what the latest call returned.
func (r *report) result(format string, args ...any) {
	r.calls[len(r.calls)-1] += " = " + fmt.Sprintf(format, args...)
}

// fail ends the run.
func (r *report) fail(broken rule, format string, args ...any) {
	panic(violation{broken, fmt.Sprintf(format, args...)})
}

// watch calls play, and fails t if play ends in a violation. All violations are
// reported from this one place, because rapid gives up a shorter script if it
// fails with another stack.
func (r *report) watch(t *rapid.T, play func()) {
	// rapid shows the log only for the shrunk script.
	defer func() { t.Logf("calls:\n    %s", strings.Join(r.calls, "\n    ")) }()
	if v := catch(play); v != nil {
		t.Fatal(*v)
	}
}

func catch(play func()) (caught *violation) {
	defer func() {
		switch v := recover().(type) {
		case nil:
		case violation:
			caught = &v
		default:
			panic(v)
		}
	}()
	play()
	return nil
}

func name(item *Item) string {
	if item == nil {
		return "nil"
	}
	return fmt.Sprintf("#%d", item.Seq)
}

func description(item *Item) string {
	text := fmt.Sprintf("#%d priority %d key %q", item.Seq, item.Priority, item.Key)
	if !item.StartBy.IsZero() {
		text += fmt.Sprintf(" start within %v", item.StartBy.Sub(item.Arrival))
	}
	return text
}
