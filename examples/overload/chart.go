package main

import (
	"bytes"
	"fmt"
	"image/color"
	"os"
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
		{fmt.Sprintf("Goodput: tasks done within %g ms", milliseconds(deadline)), result.percent, percentAxis},
		{"Median wait of the tasks that ran", func(r result) float64 { return onWaitAxis(r.p50) }, waitAxis},
		{"p99 wait of the tasks that ran", func(r result) float64 { return onWaitAxis(r.p99) }, waitAxis},
	} {
		p := plot.New()
		p.Title.Text, p.Title.Padding = panel.title, 8
		p.X.Label.Text = "load, as a multiple of capacity"
		p.X.Tick.Marker = ticks("%g×", 0.5, 1, 1.5, 2, 2.5, 3)
		grid := plotter.NewGrid()
		grid.Vertical.Color, grid.Horizontal.Color = color.Gray{0xd8}, color.Gray{0xd8}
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
	p.Y.Scale, p.Y.Min, p.Y.Max = plot.LogScale{}, 1, max(p.Y.Max, 2000)
	p.Y.Tick.Marker = append(ticks("%g ms", 10, 100, 1000),
		plot.Tick{Value: 1, Label: "≤ 1 ms"}, plot.Tick{Value: milliseconds(deadline), Label: "deadline"})
}

// onWaitAxis rounds up to a millisecond, below which the timers' grain shows.
func onWaitAxis(wait time.Duration) float64 { return max(milliseconds(wait), 1) }

func ticks(format string, values ...float64) (all plot.ConstantTicks) {
	for _, v := range values {
		all = append(all, plot.Tick{Value: v, Label: fmt.Sprintf(format, v)})
	}
	return all
}
