package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// No figure is judged here. Each trial checks that all its tasks ran.
func TestEveryWorkloadRuns(t *testing.T) {
	chart := filepath.Join(t.TempDir(), "chart.svg")
	all := regexp.MustCompile("")
	var out strings.Builder
	require.NoError(t, report(&out, settings{run: all, only: all, rounds: 1, scale: 0.002, peers: true, chart: chart}))
	for _, sec := range sections() {
		for _, w := range sec.workloads {
			assert.Contains(t, out.String(), "| "+w.name+" |")
		}
	}
	svg, err := os.ReadFile(chart)
	require.NoError(t, err)
	assert.Contains(t, string(svg), "fastest library")
}

func TestTableComparesWithTheBestLibraryAndMarksMisses(t *testing.T) {
	scored := func(name string, role role, figure float64) score {
		return score{contender: contender{name: name, role: role}, sample: sample{figure: figure, cpu: figure}}
	}
	text := table(section{}, []result{{
		workload{name: "w", target: target{library: 3, channel: 2}},
		[]score{scored("s", roleSluice, 10), scored("slow", roleLibrary, 90), scored("fast", roleLibrary, 40), scored("c", roleChannel, 15)},
	}}, false)
	assert.Contains(t, text, "| fast 40.0 | 4.00x | 4.00x | 15.0 | 1.50x | 3x library, **miss: 2x channel** |")
}

func TestATrialFailsIfATaskRunsTwice(t *testing.T) {
	twice := contender{name: "twice", run: func(t *trial) func() { t.tick(); return t.tick }}
	assert.PanicsWithValue(t, "bench: twice ran 2 of 1 tasks", func() { runTrial(twice, 1) })
}
