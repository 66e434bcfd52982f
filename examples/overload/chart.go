package main

import (
	"bytes"
	"fmt"
	"image/color"
	"os"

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
	{Color: color.RGBA{0xe6, 0x9f, 0x00, 0xff}, Radius: 3.5, Shape: draw.PyramidGlyph{}},
	{Color: color.RGBA{0xcc, 0x79, 0xa7, 0xff}, Radius: 3.5, Shape: draw.CrossGlyph{}},
	{Color: color.RGBA{0x00, 0x9e, 0x73, 0xff}, Radius: 3.5, Shape: draw.RingGlyph{}},
	{Color: color.RGBA{0x00, 0x72, 0xb2, 0xff}, Radius: 3, Shape: draw.CircleGlyph{}},
}

// shortestWait is the foot of the logarithmic axis, in milliseconds.
const shortestWait = 0.1

// drawChart draws goodput and the two waits side by side, above one legend.
func drawChart(path string, rounds []round) error {
	plot.DefaultFont = font.Font{Typeface: "Liberation", Variant: "Sans"}
	image := vgimg.NewWith(vgimg.UseWH(11*vg.Inch, 4.2*vg.Inch), vgimg.UseDPI(144))
	canvas := draw.New(image)
	tiles := draw.Tiles{Rows: 1, Cols: 3, PadX: 20, PadTop: 10, PadLeft: 10, PadRight: 14, PadBottom: 36}

	for column, panel := range []struct {
		title string
		value func(result) float64
		setY  func(*plot.Plot)
	}{
		{fmt.Sprintf("Goodput: tasks done within %v", deadline), result.percent, percentAxis},
		{"Median wait of the tasks that ran", func(r result) float64 { return max(milliseconds(r.p50), shortestWait) }, waitAxis},
		{"p99 wait of the tasks that ran", func(r result) float64 { return max(milliseconds(r.p99), shortestWait) }, waitAxis},
	} {
		p := plot.New()
		p.Title.Text, p.Title.Padding = panel.title, 8
		p.X.Label.Text = "load, as a multiple of capacity"
		p.X.Tick.Marker = ticks("%g×", 0.5, 1, 1.5, 2, 2.5, 3)
		grid := plotter.NewGrid()
		grid.Vertical.Color, grid.Horizontal.Color = color.Gray{0xe8}, color.Gray{0xe8}
		p.Add(grid)
		for i := range strategies {
			var xys plotter.XYs
			for _, r := range rounds {
				xys = append(xys, plotter.XY{X: r.factor, Y: panel.value(r.results[i])})
			}
			p.Add(curve(i, xys))
		}
		panel.setY(p)
		p.Draw(tiles.At(canvas, column, 0))
	}

	row := draw.Tiles{Rows: 1, Cols: len(strategies), PadLeft: 70, PadRight: 20, PadBottom: 8}
	for i, s := range strategies {
		legend := plot.NewLegend()
		legend.Left, legend.ThumbnailWidth = true, 28
		line, points := curve(i, nil)
		legend.Add(fmt.Sprintf("%s, %v", s.name, s.overflow), line, points)
		legend.Draw(row.At(canvas, i, 0))
	}

	var png bytes.Buffer
	if _, err := (vgimg.PngCanvas{Canvas: image}).WriteTo(&png); err != nil {
		return err
	}
	return os.WriteFile(path, png.Bytes(), 0o644)
}

func curve(strategy int, xys plotter.XYs) (*plotter.Line, *plotter.Scatter) {
	mark := marks[strategy]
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
	p.Y.Label.Text = "milliseconds (dashed: the deadline)"
	p.Y.Scale, p.Y.Min, p.Y.Max = plot.LogScale{}, shortestWait, max(p.Y.Max, 10_000)
	marker := ticks("%g", shortestWait, 1, 10, 100, 1000, 10_000)
	marker[0].Label = "≤" + marker[0].Label
	p.Y.Tick.Marker = marker
}

func ticks(format string, values ...float64) (all plot.ConstantTicks) {
	for _, v := range values {
		all = append(all, plot.Tick{Value: v, Label: fmt.Sprintf(format, v)})
	}
	return all
}
