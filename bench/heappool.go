package main

import (
	"container/heap"
	"sync"
)

// A heapPool is the priority pool that people write by hand: a mutex, a condition
// variable and container/heap.
type heapPool struct {
	mu      sync.Mutex
	changed sync.Cond
	tasks   taskHeap
	seq     uint64
	closed  bool
	workers sync.WaitGroup
}

func newHeapPool(workers int) *heapPool {
	p := new(heapPool)
	p.changed.L = &p.mu
	for range workers {
		p.workers.Go(p.work)
	}
	return p
}

func (p *heapPool) submit(fn func(), priority int) {
	p.mu.Lock()
	p.seq++
	heap.Push(&p.tasks, heapTask{fn, priority, p.seq})
	p.mu.Unlock()
	p.changed.Signal()
}

func (p *heapPool) work() {
	for {
		p.mu.Lock()
		for len(p.tasks) == 0 && !p.closed {
			p.changed.Wait()
		}
		if len(p.tasks) == 0 {
			p.mu.Unlock()
			return
		}
		task := heap.Pop(&p.tasks).(heapTask)
		p.mu.Unlock()
		task.fn()
	}
}

func (p *heapPool) stop() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.changed.Broadcast()
	p.workers.Wait()
}

type heapTask struct {
	fn       func()
	priority int
	seq      uint64
}

type taskHeap []heapTask

func (h taskHeap) Len() int      { return len(h) }
func (h taskHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *taskHeap) Push(x any)   { *h = append(*h, x.(heapTask)) }

func (h taskHeap) Less(i, j int) bool {
	if h[i].priority != h[j].priority {
		return h[i].priority > h[j].priority
	}
	return h[i].seq < h[j].seq
}

func (h *taskHeap) Pop() any {
	last := len(*h) - 1
	task := (*h)[last]
	(*h)[last] = heapTask{}
	*h = (*h)[:last]
	return task
}
