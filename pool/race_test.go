//go:build race

package pool_test

// shrink divides the size of the largest tests, which the race detector slows.
const shrink = 20
