//go:build race && !interleave

package spin_test

// The race detector takes about 20 KB for each goroutine.
const largeCrowd = 5000
