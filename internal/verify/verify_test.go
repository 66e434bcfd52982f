package main

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

// The edits quote the code, so they must change when it does.
func TestEveryEditStillApplies(t *testing.T) {
	_, err := apply("../..", slices.Concat(instrument, pacing))
	assert.NoError(t, err)
	for _, f := range slices.Concat(faults, rechecks) {
		_, err := apply("../..", []edit{f.edit})
		assert.NoError(t, err, f.name)
	}
}

func TestAnEditMustMatchExactlyOnce(t *testing.T) {
	_, err := apply("../..", []edit{{"pool/pool.go", "func", "fun"}})
	assert.ErrorContains(t, err, "not once")
}
