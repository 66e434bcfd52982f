package main

import (
	"fmt"
	"math"
	"strings"
)

// A row is one of Sluice's scores beside the best of its peers.
type row struct {
	score
	library, channel *score // nil if the workload has none
	cpuRatio         float64
}

func (r result) rows() (rows []row) {
	var library, channel *score
	leastCPU := math.Inf(1)
	for i, s := range r.scores {
		switch s.role {
		case roleLibrary:
			leastCPU = min(leastCPU, s.cpu)
			if library == nil || s.figure < library.figure {
				library = &r.scores[i]
			}
		case roleChannel:
			channel = &r.scores[i]
		}
	}
	for _, s := range r.scores {
		if s.role == roleSluice {
			rows = append(rows, row{s, library, channel, leastCPU / s.cpu})
		}
	}
	return rows
}

// ratio returns how many times better than peer Sluice did, or NaN with no peer.
func (r row) ratio(peer *score) float64 {
	if peer == nil {
		return math.NaN()
	}
	return peer.figure / r.figure
}

// verdict names the target, and says if it was missed.
func (t target) verdict(figure, library, channel, cpu float64) string {
	var parts []string
	add := func(text string, met bool) {
		if !met {
			text = "**miss: " + text + "**"
		}
		parts = append(parts, text)
	}
	if t.library > 0 {
		add(fmt.Sprintf("%gx library", t.library), library >= t.library)
	}
	if t.cpu {
		add(fmt.Sprintf("%gx CPU", t.library), cpu >= t.library)
	}
	if t.channel > 0 {
		add(fmt.Sprintf("%gx channel", t.channel), channel >= t.channel)
	}
	if t.most > 0 {
		add(fmt.Sprintf("at most %g", t.most), figure <= t.most)
	}
	return strings.Join(parts, ", ")
}

// table formats a section as Markdown.
func table(sec section, results []result, peers bool) string {
	var b strings.Builder
	line := func(cells ...string) { b.WriteString("| " + strings.Join(cells, " | ") + " |\n") }
	fmt.Fprintf(&b, "\n### %s\n\n%s\n\n", sec.name, sec.about)
	line("Workload", "Sluice", sec.unit, "CPU ns", "Allocs", "Best library", "Ratio", "CPU ratio", "Channel", "Ratio", "Target")
	b.WriteString("|---|---|--:|--:|--:|---|--:|--:|--:|--:|---|\n")

	var names []string
	byName := make(map[string][]row)
	for _, res := range results {
		for _, r := range res.rows() {
			if byName[r.name] == nil {
				names = append(names, r.name)
			}
			byName[r.name] = append(byName[r.name], r)
			library, channel := "", ""
			if r.library != nil {
				library = r.library.name + " " + number(r.library.figure)
			}
			if r.channel != nil {
				channel = number(r.channel.figure)
			}
			line(res.name, r.name, fmt.Sprintf("%s ±%.0f%%", number(r.figure), 100*r.spread), number(r.cpu),
				fmt.Sprintf("%.2f", r.allocs), library, times(r.ratio(r.library)), times(r.cpuRatio),
				channel, times(r.ratio(r.channel)),
				res.target.verdict(r.figure, r.ratio(r.library), r.ratio(r.channel), r.cpuRatio))
		}
	}
	for _, name := range names {
		if sec.mean != (target{}) {
			library := geometricMean(byName[name], func(r row) float64 { return r.ratio(r.library) })
			channel := geometricMean(byName[name], func(r row) float64 { return r.ratio(r.channel) })
			figure := geometricMean(byName[name], func(r row) float64 { return r.figure })
			line("**geometric mean**", name, number(figure), "", "", "", times(library), "", "", times(channel),
				sec.mean.verdict(figure, library, channel, 0))
		}
	}
	if peers {
		b.WriteString("\n")
		for _, res := range results {
			for _, s := range res.scores {
				fmt.Fprintf(&b, "- %s, %s: %s %s, %s CPU ns, %.2f allocs\n",
					res.name, s.name, number(s.figure), sec.unit, number(s.cpu), s.allocs)
			}
		}
	}
	return b.String()
}

func geometricMean(rows []row, field func(row) float64) float64 {
	sum := 0.0
	for _, r := range rows {
		sum += math.Log(field(r))
	}
	return math.Exp(sum / float64(len(rows)))
}

func number(v float64) string {
	if v < 100 {
		return fmt.Sprintf("%.1f", v)
	}
	return fmt.Sprintf("%.0f", v)
}

func times(ratio float64) string {
	if math.IsNaN(ratio) || math.IsInf(ratio, 0) {
		return ""
	}
	return fmt.Sprintf("%.2fx", ratio)
}
