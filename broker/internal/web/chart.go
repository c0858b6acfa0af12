package web

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/ikada-io/ikada/internal/admin"
)

// chart is drawn in a box of 100 by 100, whose right edge is the present.
type chart struct{ Title, Now, Peak, Points string }

// charts adds up the brokers' histories.
func charts(histories [][]admin.Sample) []chart {
	byteRate := func(rate float64) string { return humanize.IBytes(uint64(rate)) + "/s" }
	recordRate := func(rate float64) string { return humanize.CommafWithDigits(rate, 1) + "/s" }
	return []chart{
		plot("Written", histories, func(s admin.Sample) int64 { return s.BytesIn }, byteRate),
		plot("Read", histories, func(s admin.Sample) int64 { return s.BytesOut }, byteRate),
		plot("Records written", histories, func(s admin.Sample) int64 { return s.RecordsIn }, recordRate),
	}
}

func plot(title string, histories [][]admin.Sample, value func(admin.Sample) int64, format func(float64) string) chart {
	interval := admin.SampleInterval.Seconds()
	rates := map[int64]float64{}
	for _, history := range histories {
		for _, sample := range history {
			rates[sample.End] += float64(value(sample)) / interval
		}
	}
	times := slices.Sorted(maps.Keys(rates))
	if len(times) == 0 {
		return chart{Title: title, Now: format(0), Peak: format(0)}
	}
	now, peak := times[len(times)-1], slices.Max(slices.Collect(maps.Values(rates)))
	// A young cluster's history fills the box too. The first sample is drawn from its start.
	start := times[0] - int64(interval)
	rates[start] = rates[times[0]]
	span := float64(now - start)
	var points strings.Builder
	for _, at := range append([]int64{start}, times...) {
		fmt.Fprintf(&points, "%.1f,%.1f ", 100-100*float64(now-at)/span, 99-95*rates[at]/max(peak, 1))
	}
	return chart{fmt.Sprintf("%s, last %.0f min", title, max(1, span/60)), format(rates[now]), format(peak), points.String()}
}
