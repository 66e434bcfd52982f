package main

import (
	"image/color"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
)

// drawChart draws the first of Sluice's rows for each workload, beside its peers.
func drawChart(file string, results []result) error {
	series := []struct {
		name   string
		color  color.Color
		values plotter.Values
	}{
		{name: "Sluice", color: color.RGBA{0x00, 0x72, 0xb2, 0xff}},
		{name: "channel pool", color: color.RGBA{0x99, 0x99, 0x99, 0xff}},
		{name: "fastest library", color: color.RGBA{0xe6, 0x9f, 0x00, 0xff}},
	}
	var labels []string
	for _, res := range results {
		if rows := res.rows(); rows != nil && rows[0].channel != nil && rows[0].library != nil {
			for i, s := range []*score{&rows[0].score, rows[0].channel, rows[0].library} {
				series[i].values = append(series[i].values, 1e3/s.figure)
			}
			labels = append(labels, strings.ReplaceAll(res.name, ", ", "\n"))
		}
	}

	p := plot.New()
	p.Title.Text = "Submit of empty tasks on the default Config (higher is better)"
	p.Y.Label.Text = "million tasks a second"
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = nil, color.Gray{0xe0}
	p.Add(grid)
	const width = 16
	for i, s := range series {
		bars, err := plotter.NewBarChart(s.values, width)
		if err != nil {
			return err
		}
		bars.Color, bars.LineStyle.Width, bars.Offset = s.color, 0, vg.Length(i-1)*width
		p.Add(bars)
		p.Legend.Add(s.name, bars)
	}
	p.NominalX(labels...)
	p.Legend.Top = true
	p.Y.Max *= 1.25 // room for the legend
	p.X.Min, p.X.Max = -0.5, float64(len(labels))-0.5
	return p.Save(10*vg.Inch, 4*vg.Inch, file)
}
