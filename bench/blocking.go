package main

import (
	"fmt"
	"sync"

	"github.com/sluice/sluice/queue/bounded"
	"github.com/sluice/sluice/queue/fifo"
)

// pipe passes the trial's items from goroutines that put to as many that take.
func pipe(t *trial, sides int, put func(n int), drain, closePipe func()) (stop func()) {
	var takers sync.WaitGroup
	for range sides {
		takers.Go(drain)
	}
	t.share(sides, put)
	closePipe()
	return takers.Wait
}

func blockingSection() section {
	sec := section{name: "The blocking queue", about: "bounded.NewBlocking around a FIFO, beside a buffered channel.", unit: "ns an item"}
	for _, capacity := range []int{16, 4096} {
		for _, sides := range []int{1, 16} {
			blocking := func(t *trial) func() {
				q := bounded.NewBlocking(fifo.New[int](), capacity)
				return pipe(t, sides, func(n int) {
					for i := range n {
						check(q.Put(background, i))
					}
				}, func() {
					for _, err := q.Take(background); err == nil; _, err = q.Take(background) {
						t.tick()
					}
				}, q.Close)
			}
			channel := func(t *trial) func() {
				ch := make(chan int, capacity)
				return pipe(t, sides, func(n int) {
					for i := range n {
						ch <- i
					}
				}, func() {
					for range ch {
						t.tick()
					}
				}, func() { close(ch) })
			}
			sec.workloads = append(sec.workloads, workload{
				name: fmt.Sprintf("room for %d, %d on each side", capacity, sides), tasks: 400_000,
				contenders: []contender{{"Blocking", roleSluice, blocking}, {"channel", roleChannel, channel}},
			})
		}
	}
	return sec
}
