//go:build !race && !interleave

package spin_test

const largeCrowd = 50_000
