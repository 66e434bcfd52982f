//go:build interleave

package spin

import "github.com/sluice/sluice/internal/verify/sched"

// Under the build tag interleave, each lock and each pause is a point at which package sched
// chooses the goroutine that goes on. Such a build works only inside [sched.Explore].

// A Mutex is a lock that the explorer hands out.
type Mutex = sched.Mutex

// Pause lets the explorer run another goroutine.
func Pause(int) { sched.Yield() }

// Patience never runs out, so that the explorer reaches every pause.
type Patience struct{}

// Try reports true.
func (*Patience) Try() bool { return true }

// Paid does nothing.
func (*Patience) Paid(bool) {}
