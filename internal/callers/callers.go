// Package callers tells which functions the calling goroutine is inside.
package callers

import "runtime"

// Count returns how many frames of the calling goroutine belong to each of two
// functions, which are named as by [runtime.Frame]. It takes about 100 ns a frame.
func Count(first, second string) (firsts, seconds int) {
	pcs := make([]uintptr, 64)
	n := runtime.Callers(2, pcs)
	for ; n == len(pcs); n = runtime.Callers(2, pcs) {
		pcs = make([]uintptr, 4*len(pcs))
	}
	for frames, more := runtime.CallersFrames(pcs[:n]), true; more; {
		var frame runtime.Frame
		switch frame, more = frames.Next(); frame.Function {
		case first:
			firsts++
		case second:
			seconds++
		}
	}
	return firsts, seconds
}
