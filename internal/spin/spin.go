//go:build !interleave

// Package spin provides a mutex that backs off, and the bounded delay that it is
// made of.
package spin

// Pause burns roughly n nanoseconds on a current processor, and touches no
// memory. It counts rather than reads the clock, which stands still inside a
// testing/synctest bubble.
func Pause(n int) {
	x := uint64(n) | 1
	for range n {
		x *= x // each step waits for the one before
	}
	if x == 0 { // keeps the compiler from dropping the loop
		panic("spin: the square of an odd number is even")
	}
}

// After a pause that did not pay, so many chances to pause are passed up: few at first, and twice
// as many each time.
const firstRest, lastRest = 8, 1024

// Patience keeps a goroutine from pausing again and again for something that is not coming, as
// when the other side has no core to run on. The zero value passes up its first few chances.
type Patience struct{ passed, rest int }

// Try reports whether to pause now.
func (p *Patience) Try() bool {
	p.passed = min(p.passed+1, 2*lastRest)
	return p.passed > firstRest+p.rest
}

// Paid records whether the last pause was worth it.
func (p *Patience) Paid(paid bool) {
	if paid {
		p.rest = 0
	} else {
		p.passed, p.rest = 0, min(2*p.rest+firstRest, lastRest)
	}
}
