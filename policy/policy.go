// Package policy says what a pool does with a task that finds its queue full.
package policy

import "strconv"

// A Policy chooses an action for a task that finds no room.
//
// Decide runs in the submitting goroutine, outside the pool's locks, at most
// once for a task. It may be called concurrently, and may call the pool's
// non-blocking methods. If room appears meanwhile, the task takes it whatever
// the answer. If Decide panics, the task is refused and the submitter gets the
// panic as an error.
type Policy interface {
	Decide(Overflow) Action
}

// An Overflow describes a task that found no room, and the pool at that moment.
type Overflow struct {
	Priority int    // the task's priority
	Key      string // the task's key
	Queued   int    // accepted tasks that have not started
	Blocked  int    // submitters waiting for room
}

// Func makes a [Policy] of a function.
type Func func(Overflow) Action

// Decide returns f(o).
func (f Func) Decide(o Overflow) Action { return f(o) }

// An Action is a policy's answer. It is also a [Policy], which always answers
// with itself.
type Action int

const (
	// Block waits for room. A task that submits to its own pool waits only when
	// 4,096 of its tasks have no room, and passes its slot on meanwhile.
	Block Action = iota

	// Reject refuses the task with pool.ErrFull.
	Reject

	// CallerRuns runs the task in the submitting goroutine. It acts as Block
	// while the pool is paused, on a serial queue or a bare queue.Finisher, for a
	// task that a limit holds back or that is not due, and for a submit from a
	// caller-runs task.
	CallerRuns

	// Evict drops the victim that the queue chooses, with pool.ErrEvicted, and
	// gives its place to the task. With no victim it acts as Reject.
	Evict
)

// Decide returns a.
func (a Action) Decide(Overflow) Action { return a }

// String returns the action's name.
func (a Action) String() string {
	if a < Block || a > Evict {
		return "Action(" + strconv.Itoa(int(a)) + ")"
	}
	return [...]string{"Block", "Reject", "CallerRuns", "Evict"}[a]
}
