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
	"gonum.org/v1/plot/vg/draw"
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
	assertCurves(t, path, marks)
}

// assertCurves looks for each mark's colour in the first panel of a chart.
func assertCurves(t *testing.T, path string, marks []draw.GlyphStyle) {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	image, err := png.Decode(bytes.NewReader(data))
	require.NoError(t, err)
	seen := map[color.Color]bool{}
	for x := range image.Bounds().Dx() / 3 { // the first panel, without the legend
		for y := range image.Bounds().Dy() * 4 / 5 {
			seen[color.RGBAModel.Convert(image.At(x, y))] = true
		}
	}
	for i, mark := range marks {
		assert.True(t, seen[mark.Color], "no curve for strategy %d", i)
	}
}

func TestTenants(t *testing.T) {
	const length = 2 * time.Second
	var table strings.Builder
	var scenes []scene
	synctest.Test(t, func(t *testing.T) {
		var err error
		scenes, err = besideNeighbours(&table, 1, length)
		require.NoError(t, err)
	})
	t.Log(table.String())
	const fifo, fair, limits = 0, 1, 2
	floods, hangs := scenes[0].results, scenes[1].results

	assert.InEpsilon(t, room*taskTime/workers, floods[fifo].p99, 0.01, "the time to clear a full queue")
	assert.Positive(t, floods[fifo].refused)
	assert.LessOrEqual(t, floods[fair].p99, taskTime)
	assert.Zero(t, floods[fair].refused)

	assert.Greater(t, hangs[fifo].p99, 2*hangTime)
	assert.InDelta(t, hangTime*3/4, hangs[fair].p99, float64(hangTime/4), "until a call that hangs gives up its worker")
	for _, r := range []quietResult{floods[limits], hangs[limits]} {
		assert.LessOrEqual(t, r.p99, taskTime)
		assert.Zero(t, r.refused)
	}

	path := filepath.Join(t.TempDir(), "tenants.png")
	require.NoError(t, drawTenants(path, scenes, length))
	assertCurves(t, path, tenantMarks)
}

func TestLengthTooShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, length := range []time.Duration{-1, 0, taskTime} {
			_, err := sweep(io.Discard, factors, 1, length)
			assert.ErrorContains(t, err, "-length")
			_, err = besideNeighbours(io.Discard, 1, length)
			assert.ErrorContains(t, err, "-length")
		}
	})
}
