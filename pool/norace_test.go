//go:build !race

package pool_test

// shrink divides the size of the largest tests.
const shrink = 1
