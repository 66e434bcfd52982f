package main

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// A target is what each of Sluice's calls in a section should reach.
type target struct {
	rows   string // a regexp for the "call, case" of the rows that count
	rival  team
	metric metric

	mean    float64 // the least geometric mean of the ratios
	each    float64 // the least ratio in any row
	level   bool    // a ratio may fall short by the spread of its two figures
	most    float64 // the greatest figure, in a target without a rival
	noAlloc bool
}

func (t target) String() string {
	var parts []string
	add := func(applies bool, format string, args ...any) {
		if applies {
			parts = append(parts, fmt.Sprintf(format, args...))
		}
	}
	add(t.mean > 0, "%gx", t.mean)
	add(t.each > 0, "each %gx", t.each)
	add(t.level, "±")
	add(t.most > 0, "≤ %s", t.metric.format(t.most))
	add(t.noAlloc, "no alloc")
	return strings.Join(parts, " ")
}

// A verdict is how one call did against one target.
type verdict struct {
	target
	section, call string
	rivals        []string // each was the best in some row
	figure, ratio float64  // geometric means
	worst         float64
	worstCase     string
	met           bool
}

func judge(sec section, rows []row) (verdicts []verdict) {
	for _, t := range sec.targets {
		counts := regexp.MustCompile(t.rows)
		for _, ofCall := range byCall(rows) {
			ofCall = slices.DeleteFunc(ofCall, func(r row) bool { return !counts.MatchString(r.String()) })
			if len(ofCall) > 0 {
				verdicts = append(verdicts, t.judge(sec.name, ofCall))
			}
		}
	}
	return verdicts
}

// byCall groups rows by their call, in order of appearance.
func byCall(rows []row) (groups [][]row) {
	for _, r := range rows {
		i := slices.IndexFunc(groups, func(group []row) bool { return group[0].name == r.name })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], r)
	}
	return groups
}

func (t target) judge(section string, rows []row) verdict {
	v := verdict{target: t, section: section, call: rows[0].name, figure: 1, ratio: 1, worst: math.Inf(1), met: true}
	root, generous := 1/float64(len(rows)), 1.0
	for _, r := range rows {
		figure := r.median(t.metric)
		v.figure *= math.Pow(figure, root)
		// Starting the workers allocates, so even a call that does not is above 0.
		if t.noAlloc && r.median(allocs) >= 0.1 || t.most > 0 && figure > t.most {
			v.met = false
		}
		rival := best(r.field, t.rival)
		if rival == nil {
			continue
		}
		if !slices.Contains(v.rivals, rival.name) {
			v.rivals = append(v.rivals, rival.name)
		}
		ratio := rival.median(t.metric) / figure
		v.ratio *= math.Pow(ratio, root)
		if ratio < v.worst {
			v.worst, v.worstCase = ratio, r.workload
		}
		if t.level {
			ratio *= 1 + r.spread(t.metric) + rival.spread(t.metric)
		}
		generous *= math.Pow(ratio, root)
		v.met = v.met && ratio >= t.each
	}
	v.met = v.met && generous >= t.mean
	return v
}

func table(sec section, rows []row, took time.Duration) string {
	lines := []string{"call\tcase\ttime\t±\tCPU\tallocs\trivals"}
	for _, r := range slices.Concat(byCall(rows)...) {
		line := fmt.Sprintf("%s\t%s\t%s\t%.0f%%\t%s\t%.2f", r.name, r.workload,
			wall.format(r.median(wall)), 100*r.spread(wall), wall.format(r.median(cpu)), r.median(allocs))
		for _, team := range []team{libraries, channels, baseline} {
			if rival := best(r.field, team); rival != nil {
				line += fmt.Sprintf("\t%sx %s %s", number(rival.median(wall)/r.median(wall)), rival.name, wall.format(rival.median(wall)))
			}
		}
		if r.median(bytes) > 0 {
			line += "\tholds " + bytes.format(r.median(bytes))
		}
		lines = append(lines, line)
	}
	return fmt.Sprintf("\n== %s (%.1f s): %s\n%s", sec.name, took.Seconds(), sec.about, align(lines))
}

func summary(verdicts []verdict) string {
	lines := []string{"section\tcall\tfigure\tbest rival\tratio\tworst case\ttarget\tmet"}
	met, judged := 0, 0
	for _, v := range verdicts {
		against, answer := "\t\t", ""
		if len(v.rivals) > 2 {
			v.rivals = append(v.rivals[:2], "…")
		}
		if v.rivals != nil {
			against = fmt.Sprintf("%s\t%sx\t%sx %s", strings.Join(v.rivals, "/"), number(v.ratio), number(v.worst), v.worstCase)
		}
		if v.rivals != nil || v.rival == "" {
			judged, answer = judged+1, "NO"
			if v.met {
				met, answer = met+1, "yes"
			}
		}
		lines = append(lines, strings.Join([]string{v.section, v.call, v.metric.format(v.figure), against, v.String(), answer}, "\t"))
	}
	return fmt.Sprintf("\n== summary: geometric means; a target with ± allows for the spread\n%s\n%d of %d targets met\n", align(lines), met, judged)
}

func align(lines []string) string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	_, err := fmt.Fprintln(w, strings.Join(lines, "\n"))
	check(err)
	check(w.Flush())
	return b.String()
}

func (m metric) format(v float64) string {
	switch {
	case m == bytes:
		return number(v) + "B"
	case m == cpu:
		return wall.format(v) + " CPU"
	case v >= 1e7:
		return number(v/1e6) + "ms"
	case v >= 1e4:
		return number(v/1e3) + "µs"
	}
	return number(v) + "ns"
}

// number keeps at least three digits.
func number(v float64) string {
	switch {
	case v < 10:
		return fmt.Sprintf("%.2f", v)
	case v < 100:
		return fmt.Sprintf("%.1f", v)
	}
	return fmt.Sprintf("%.0f", v)
}
