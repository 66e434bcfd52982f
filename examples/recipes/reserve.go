package recipes

import (
	"github.com/sluice/sluice/pool"
	"github.com/sluice/sluice/queue"
)

// A Reserve takes only urgent tasks once its queue holds From tasks.
type Reserve struct {
	queue.Queue[pool.Task]
	From int
}

// Push adds t, unless the remaining room is reserved.
func (r Reserve) Push(t pool.Task) bool {
	return (t.Priority() > 0 || r.Len() < r.From) && r.Queue.Push(t)
}

// Unwrap lets the pool find the inner queue's capabilities.
func (r Reserve) Unwrap() queue.Queue[pool.Task] { return r.Queue }
