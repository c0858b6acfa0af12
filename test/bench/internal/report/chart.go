package report

import (
	_ "embed"
	"errors"
	"fmt"
	"io"
	"math"
	"text/template"
)

//go:embed chart.svg.tmpl
var chartSource string

var chartTemplate = template.Must(template.New("chart").Parse(chartSource))

// The chart's geometry, in pixels.
const (
	plotLeft, plotWidth = 390, 350
	plotTop, rowHeight  = 84, 22
	footerHeight        = 34
)

type chart struct {
	*Report
	Height, PlotBottom int
	Ticks              []tick
	Bars               []bar
}

type tick struct {
	X     int
	Label string
	Even  bool // the systems are equal here
}

type bar struct {
	*Row
	X, Y, Width         int
	Behind              bool
	Times, Ikada, Kafka string
}

// WriteChart draws as SVG how many times better Ikada is, on a logarithmic
// scale, in every figure that has a target and was measured on both systems.
func (r *Report) WriteChart(out io.Writer) error {
	var rows []*Row
	lowest, highest := -1.0, 1.0 // powers of two
	for _, row := range r.Rows {
		if row.Target != "" && row.Ratio != nil && *row.Ratio > 0 {
			rows = append(rows, row)
			lowest, highest = min(lowest, math.Floor(row.doublings())), max(highest, math.Ceil(row.doublings()))
		}
	}
	if len(rows) == 0 {
		return errors.New("the report has no figure with a target that was measured on both systems")
	}
	x := func(doublings float64) int {
		return plotLeft + int(math.Round(plotWidth*(doublings-lowest)/(highest-lowest)))
	}

	c := chart{Report: r, PlotBottom: plotTop + len(rows)*rowHeight}
	c.Height = c.PlotBottom + footerHeight
	for power := lowest; power <= highest; power++ {
		label := fmt.Sprintf("%.0f×", math.Exp2(power))
		if power < 0 {
			label = fmt.Sprintf("1/%.0f", math.Exp2(-power))
		}
		c.Ticks = append(c.Ticks, tick{x(power), label, power == 0})
	}
	for i, row := range rows {
		from, to := x(min(0, row.doublings())), x(max(0, row.doublings()))
		c.Bars = append(c.Bars, bar{
			Row: row, X: from, Y: plotTop + i*rowHeight, Width: to - from, Behind: row.doublings() < 0,
			Times: fmt.Sprintf("%.2f×", math.Exp2(row.doublings())),
			Ikada: format(row.Subjects[Ikada].Median), Kafka: format(row.Subjects[row.Rival].Median),
		})
	}
	return chartTemplate.Execute(out, c)
}

func (row *Row) doublings() float64 { return math.Log2(row.Advantage(*row.Ratio, 1)) }
