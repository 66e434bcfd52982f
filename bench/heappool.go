package main

import (
	"container/heap"
	"sync"
)

// A heapPool is the priority pool that people write by hand, from a mutex and
// container/heap. It runs its tasks once all are queued.
type heapPool struct {
	mu    sync.Mutex
	tasks taskHeap
	seq   uint64
}

func (p *heapPool) submit(fn func(), priority int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.seq++
	heap.Push(&p.tasks, heapTask{fn, priority, p.seq})
}

func (p *heapPool) next() func() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.tasks) == 0 {
		return nil
	}
	return heap.Pop(&p.tasks).(heapTask).fn
}

func (p *heapPool) drain(workers int) {
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for task := p.next(); task != nil; task = p.next() {
				task()
			}
		})
	}
	wg.Wait()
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
