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

// rest is how many chances to pause are passed up after a pause that did not pay.
const rest = 32

// Patience keeps a goroutine from pausing again and again for something that is not coming, as
// when the other side has no core to run on. The zero value is willing to pause.
type Patience struct{ resting int }

// Try reports whether to pause now.
func (p *Patience) Try() bool {
	p.resting = max(-1, p.resting-1)
	return p.resting < 0
}

// Paid records whether the last pause was worth it.
func (p *Patience) Paid(paid bool) {
	if !paid {
		p.resting = rest
	}
}
