package callers_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/callers"
)

const here = "github.com/sluice/sluice/internal/callers_test."

func count() [2]int {
	outers, inners := callers.Count(here+"outer", here+"inner")
	return [2]int{outers, inners}
}

func outer(f func() [2]int) [2]int { return f() } // small enough to be inlined

func inner(depth int) [2]int {
	if depth == 1 {
		return count()
	}
	return inner(depth - 1)
}

func TestCountSeesTheWholeStack(t *testing.T) {
	assert.Equal(t, [2]int{0, 0}, count())
	for depth := 1; depth < 300; depth++ { // past two sizes of its buffer
		assert.Equal(t, [2]int{1, depth}, outer(func() [2]int { return inner(depth) }))
	}
}

func TestCountSeesNoOtherGoroutine(t *testing.T) {
	assert.Equal(t, [2]int{0, 1}, outer(func() [2]int {
		result := make(chan [2]int)
		go func() { result <- inner(1) }()
		return <-result
	}))
}
