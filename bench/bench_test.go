package main

import (
	"io"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMain(m *testing.M) {
	hogIfAsked()
	os.Exit(m.Run())
}

func tiny() settings { return settings{only: regexp.MustCompile(""), rounds: 1, scale: 0.001} }

// No figure is judged here. Each contender is checked to run all its tasks.
func TestEveryTargetGetsAVerdict(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(&out, tiny()))
	_, verdicts, _ := strings.Cut(out.String(), "== summary")
	for _, sec := range usual.sections() {
		for _, target := range sec.targets {
			assert.Regexp(t, "(?m)^"+sec.name+" .*  "+regexp.QuoteMeta(target.String())+" +(yes|NO)$", verdicts)
		}
	}
}

func TestSelection(t *testing.T) {
	s := tiny()
	s.run, s.only, s.sluice, s.other = "order,do", regexp.MustCompile("LIFO|alone"), true, true
	var out strings.Builder
	require.NoError(t, run(&out, s))
	assert.Regexp(t, `LIFO +30×300`, out.String())
	assert.Regexp(t, `Do +alone 1×5`, out.String())
	assert.NotRegexp(t, `== submit|custom|contended|pond|yes|NO`, out.String())

	s.only = regexp.MustCompile("nothing")
	assert.ErrorContains(t, run(io.Discard, s), `no row matches -only "nothing"`)
	s.run = "order,maps"
	assert.ErrorContains(t, run(io.Discard, s), `no section is named "maps"`)
	s.rounds = 0
	assert.ErrorContains(t, run(io.Discard, s), "-rounds")
}

func scored(name string, team team, times ...float64) *score {
	s := &score{contender: contender{name: name, team: team}}
	for _, time := range times {
		s.samples = append(s.samples, sample{wall: time, allocs: 1, bytes: 70})
	}
	return s
}

func TestVerdicts(t *testing.T) {
	rows := []row{
		{scored("call", sluice, 10), "easy", []*score{scored("slow", libraries, 900), scored("a", libraries, 80), scored("c", channels, 1)}},
		{scored("call", sluice, 32, 40, 48), "hard", []*score{scored("b", libraries, 20)}}, // ±10%
	}
	lines := summary(judge(section{name: "s", targets: []target{{rival: libraries, mean: 3}}}, rows))
	assert.Regexp(t, `s +call +20.0ns +a/b +2.00x +0.50x hard +3x +NO\n\n0 of 1 targets met`, lines)

	for goal, met := range map[target]bool{
		{rival: libraries, mean: 1.99}:                true,
		{rival: libraries, mean: 2.05}:                false,
		{rival: libraries, mean: 2.05, level: true}:   true,
		{rival: libraries, each: 0.54}:                false,
		{rival: libraries, each: 0.54, level: true}:   true,
		{rival: libraries, each: 0.56, level: true}:   false,
		{rival: libraries, each: 7, rows: "easy"}:     true,
		{rival: libraries, mean: 1.99, noAlloc: true}: false,
		{metric: bytes, most: 64}:                     false,
		{metric: bytes, most: 70}:                     true,
	} {
		assert.Equal(t, met, judge(section{targets: []target{goal}}, rows)[0].met, "%#v", goal)
	}
}

func TestOnlyARivalFarBehindItsTeamIsLeftOut(t *testing.T) {
	field := []*score{
		scored("fast", sluice, 1), scored("slow", sluice, 99), scored("channel", channels, 99),
		scored("best", libraries, 10, 10), scored("unsteady", libraries, 14, 50), scored("straggler", libraries, 16, 16),
	}
	assert.Equal(t, field[:5], withoutStragglers(field))
}

func TestALostOrRepeatedTaskStopsTheBenchmark(t *testing.T) {
	twice := contender{name: "twice", run: func(t *trial) { t.work(); t.work() }}
	assert.PanicsWithValue(t, "bench: twice ran 2 of 1 tasks", func() { verify(twice, shape{}, 1) })
	assert.PanicsWithValue(t, "bench: twice ran 2 of 3 tasks", func() { verify(twice, shape{}, 3) })
}
