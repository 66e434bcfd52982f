package main

import (
	"bytes"
	"image/color"
	"image/png"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLoadIsSeeded(t *testing.T) {
	load := newLoad(1, 4000, time.Second)
	assert.InEpsilon(t, 4000, len(load), 0.05)
	assert.Equal(t, load, newLoad(1, 4000, time.Second))
	assert.NotEqual(t, load, newLoad(2, 4000, time.Second))
}

func TestSweep(t *testing.T) {
	var table strings.Builder
	var rounds []round
	synctest.Test(t, func(t *testing.T) {
		var err error
		rounds, err = sweep(&table, []float64{0.9, 2}, 1, 2*time.Second)
		require.NoError(t, err)
	})
	t.Log(table.String())
	assert.Contains(t, table.String(), "capacity is 4000 tasks/s") // fake sleeps are exact

	overloaded := map[string]result{}
	for i, s := range strategies {
		assert.Zero(t, rounds[0].results[i].lost, s.name)
		assert.InDelta(t, 90, rounds[0].results[i].percent(), 3, s.name)
		assert.Positive(t, rounds[1].results[i].lost, s.name)
		overloaded[s.name] = rounds[1].results[i]
	}
	assert.Greater(t, overloaded["adaptive"].percent(), 90.0)
	assert.Less(t, overloaded["fifo"].percent(), 10.0)
	assert.InEpsilon(t, room*taskTime/workers, overloaded["fifo"].p50, 0.01, "the time to clear a full queue")
	assert.InDelta(t, 2*25, overloaded["priority"].percent(), 5, "the urgent requests")
	assert.InDelta(t, 2*20, overloaded["fair"].percent(), 5, "the quiet tenants' requests")

	path := filepath.Join(t.TempDir(), "chart.png")
	require.NoError(t, drawChart(path, rounds))
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	image, err := png.Decode(bytes.NewReader(data))
	require.NoError(t, err)
	seen := map[color.Color]bool{}
	for x := range image.Bounds().Dx() / 3 { // the first panel, without the legend
		for y := range image.Bounds().Dy() * 3 / 4 {
			seen[color.RGBAModel.Convert(image.At(x, y))] = true
		}
	}
	for i, s := range strategies {
		assert.True(t, seen[marks[i].Color], "no curve for %s", s.name)
	}
}

func TestLengthTooShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, length := range []time.Duration{-1, 0, taskTime} {
			_, err := sweep(io.Discard, factors, 1, length)
			assert.ErrorContains(t, err, "-length")
		}
	})
}
