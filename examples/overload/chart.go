package main

import (
	"bytes"
	"fmt"
	"image/color"
	"os"
	"slices"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
)

// marks has one entry for each strategy. Shapes tell them apart without colour.
var marks = []draw.GlyphStyle{
	{Color: color.RGBA{0xd5, 0x5e, 0x00, 0xff}, Radius: 3, Shape: draw.BoxGlyph{}},
	{Color: color.RGBA{0xe6, 0x9f, 0x00, 0xff}, Radius: 6, Shape: draw.PyramidGlyph{}},
	{Color: color.RGBA{0xcc, 0x79, 0xa7, 0xff}, Radius: 3.5, Shape: draw.SquareGlyph{}},
	{Color: color.RGBA{0x00, 0x9e, 0x73, 0xff}, Radius: 3.5, Shape: draw.RingGlyph{}},
	{Color: color.RGBA{0x00, 0x72, 0xb2, 0xff}, Radius: 2.6, Shape: draw.CircleGlyph{}},
}

// drawChart draws goodput and the two waits side by side.
func drawChart(path string, rounds []round) error {
	var panels []*plot.Plot
	for _, panel := range []struct {
		title string
		value func(result) float64
		setY  func(*plot.Plot)
	}{
		{fmt.Sprintf("Goodput: tasks done within %g ms", milliseconds(deadline)), result.percent, percentAxis},
		{"Median wait of the tasks that ran", func(r result) float64 { return onWaitAxis(r.p50) }, waitAxis},
		{"p99 wait of the tasks that ran", func(r result) float64 { return onWaitAxis(r.p99) }, waitAxis},
	} {
		p := newPanel(panel.title, "load, as a multiple of capacity")
		p.X.Tick.Marker = ticks("%g×", 0.5, 1, 1.5, 2, 2.5, 3)
		for i := range strategies {
			var xys plotter.XYs
			for _, r := range rounds {
				xys = append(xys, plotter.XY{X: r.factor, Y: panel.value(r.results[i])})
			}
			p.Add(curve(marks[i], xys))
		}
		panel.setY(p)
		panels = append(panels, p)
	}
	return save(path, panels, strategies, marks)
}

// tenantMarks has one entry for each of tenantStrategies.
var tenantMarks = []draw.GlyphStyle{marks[0], marks[3], marks[4]}

// drawTenants draws the quiet tenant's wait over time, beside each neighbour.
func drawTenants(path string, scenes []scene, length time.Duration) error {
	const steps = 50
	var panels []*plot.Plot
	for _, sc := range scenes {
		p := newPanel(fmt.Sprintf("A quiet tenant's longest wait while another %s (shaded)", sc.name), "time of submission")
		fifth := length.Seconds() / 5
		p.X.Tick.Marker = ticks("%.3g s", 0, fifth, 2*fifth, 3*fifth, 4*fifth, 5*fifth)
		from, to := noisyTime(length)
		top := milliseconds(length)
		p.Add(&plotter.Polygon{Color: color.NRGBA{A: 0x14}, XYs: []plotter.XYs{{
			{X: from.Seconds(), Y: 1}, {X: to.Seconds(), Y: 1}, {X: to.Seconds(), Y: top}, {X: from.Seconds(), Y: top},
		}}})
		for i, r := range sc.results {
			var xys plotter.XYs
			for step := range time.Duration(steps) {
				if waits := r.between(step*length/steps, (step+1)*length/steps); len(waits) > 0 {
					xys = append(xys, plotter.XY{X: (float64(step) + 0.5) * length.Seconds() / steps, Y: onWaitAxis(slices.Max(waits))})
				}
			}
			p.Add(curve(tenantMarks[i], xys))
		}
		p.X.Min, p.X.Max = 0, length.Seconds()
		logAxis(p)
		panels = append(panels, p)
	}
	return save(path, panels, tenantStrategies, tenantMarks)
}

func newPanel(title, xLabel string) *plot.Plot {
	plot.DefaultFont = font.Font{Typeface: "Liberation", Variant: "Sans"}
	p := plot.New()
	p.Title.Text, p.Title.Padding, p.X.Label.Text = title, 8, xLabel
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = color.Gray{0xd8}, color.Gray{0xd8}
	p.Add(grid)
	return p
}

// save writes a PNG file of the panels side by side, above one legend.
func save(path string, panels []*plot.Plot, strategies []strategy, marks []draw.GlyphStyle) error {
	image := vgimg.NewWith(vgimg.UseWH(11*vg.Inch, 4.2*vg.Inch), vgimg.UseDPI(144))
	canvas := draw.New(image)
	tiles := draw.Tiles{Rows: 1, Cols: len(panels), PadX: 20, PadTop: 10, PadLeft: 10, PadRight: 14, PadBottom: 36}
	for column, p := range panels {
		p.Draw(tiles.At(canvas, column, 0))
	}

	row := draw.Tiles{Rows: 1, Cols: len(strategies), PadLeft: 70, PadRight: 20, PadBottom: 8}
	for i, s := range strategies {
		legend := plot.NewLegend()
		legend.Left, legend.ThumbnailWidth = true, 28
		line, points := curve(marks[i], nil)
		legend.Add(fmt.Sprintf("%s, %v", s.name, s.overflow), line, points)
		legend.Draw(row.At(canvas, i, 0))
	}

	var png bytes.Buffer
	if _, err := (vgimg.PngCanvas{Canvas: image}).WriteTo(&png); err != nil {
		return err
	}
	return os.WriteFile(path, png.Bytes(), 0o644)
}

func curve(mark draw.GlyphStyle, xys plotter.XYs) (*plotter.Line, *plotter.Scatter) {
	return &plotter.Line{XYs: xys, LineStyle: draw.LineStyle{Color: mark.Color, Width: 1.6}},
		&plotter.Scatter{XYs: xys, GlyphStyle: mark}
}

func percentAxis(p *plot.Plot) {
	p.Y.Label.Text = "share of what the workers could do"
	p.Y.Min, p.Y.Max = 0, 100
	p.Y.Tick.Marker = ticks("%g%%", 0, 25, 50, 75, 100)
}

func waitAxis(p *plot.Plot) {
	limit := plotter.NewFunction(func(float64) float64 { return milliseconds(deadline) })
	limit.Dashes = []vg.Length{4, 3}
	p.Add(limit)
	logAxis(p, plot.Tick{Value: milliseconds(deadline), Label: "deadline"})
}

func logAxis(p *plot.Plot, extra ...plot.Tick) {
	p.Y.Scale, p.Y.Min, p.Y.Max = plot.LogScale{}, 1, max(p.Y.Max, 2000)
	p.Y.Tick.Marker = append(ticks("%g ms", 10, 100, 1000), append(extra, plot.Tick{Value: 1, Label: "≤ 1 ms"})...)
}

// onWaitAxis rounds up to a millisecond, below which the timers' grain shows.
func onWaitAxis(wait time.Duration) float64 { return max(milliseconds(wait), 1) }

func ticks(format string, values ...float64) (all plot.ConstantTicks) {
	for _, v := range values {
		all = append(all, plot.Tick{Value: v, Label: fmt.Sprintf(format, v)})
	}
	return all
}
