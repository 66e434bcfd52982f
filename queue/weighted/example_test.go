package weighted_test

import (
	"fmt"

	"github.com/sluice/sluice/queue/fifo"
	"github.com/sluice/sluice/queue/weighted"
)

// At most 100 MB are in flight. The icon would fit, but waits behind the video.
func ExampleNew() {
	type upload struct {
		name      string
		megabytes int64
	}
	q := weighted.New(fifo.New[upload](), func(u upload) int64 { return u.megabytes }, 100)
	q.Push(upload{"photo", 30})
	q.Push(upload{"video", 90})
	q.Push(upload{"icon", 1})

	photo, _ := q.Pop()
	_, ok := q.Pop()
	fmt.Println("another may start:", ok)

	q.Finish(photo)
	fmt.Println(q.Pop())
	fmt.Println(q.Pop())
	// Output:
	// another may start: false
	// {video 90} true
	// {icon 1} true
}
