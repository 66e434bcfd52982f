package pool

import (
	"sync"
	"sync/atomic"
)

const (
	firstChunk  = 16  // tasks in a lane's first chunk; they grow from there
	fullChunk   = 256 // tasks in a chunk of full size
	spareChunks = defaultCapacity/fullChunk + 4
)

// A chunk is a stretch of the lane. On 64-bit machines it fills a cache line.
type chunk struct {
	// window is next<<16 | end: tasks[next:end] may be claimed. Only the lane's
	// head has an open window.
	window atomic.Uint32
	tasks  []Task
	next   *chunk

	// A worker may stall between its claim and reading the task, so a chunk is
	// reused only when no worker holds it. Guarded by Pool.mu.
	holders int
	spent   bool
	_       [8]byte
}

// claim takes the next task through the window. The caller holds c.
func (c *chunk) claim() (Task, bool) {
	for {
		window := c.window.Load()
		if window>>16 == window&0xffff {
			return Task{}, false
		}
		if c.window.CompareAndSwap(window, window+1<<16) {
			return c.take(int(window >> 16)), true
		}
		// Another worker has that task, or the window was shut.
	}
}

func (c *chunk) take(i int) Task {
	t := c.tasks[i]
	c.tasks[i] = Task{}
	return t
}

// spares is a stack of chunks on their way from the reading end back to the
// writing end.
type spares struct {
	mu    sync.Mutex
	first *chunk
	n     int
}

func (s *spares) put(c *chunk) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.n < spareChunks {
		c.next, s.first = s.first, c
		s.n++
	}
}

// get returns nil if there is no spare.
func (s *spares) get() *chunk {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.first
	if c != nil {
		s.first, c.next = c.next, nil
		s.n--
	}
	return c
}
