package workloads

import "github.com/ikada-io/ikada/test/bench/internal/report"

var (
	megabytesPerSecond = report.Unit{Symbol: "MB/s", Better: report.Higher}
	perSecond          = report.Unit{Symbol: "per s", Better: report.Higher}
	milliseconds       = report.Milliseconds
	microseconds       = report.Unit{Symbol: "µs", Better: report.Lower}
	percent            = report.Unit{Symbol: "%", Better: report.Higher}
	secondsPerGigabyte = report.Unit{Symbol: "s/GB", Better: report.Lower}
	mebibytes          = report.Unit{Symbol: "MiB", Better: report.Lower}
	kibibytes          = report.Unit{Symbol: "KiB", Better: report.Lower}
	recordCount        = report.Unit{Symbol: "records", Better: report.Lower}
	ratio              = report.Unit{Symbol: "times", Better: report.Lower}
	events             = report.Unit{Symbol: "events", Better: report.Lower}
	percentOfCore      = report.Unit{Symbol: "% of a core", Better: report.Lower}
)

// describing returns the unit without its better direction, for a figure that describes the load and not the
// system.
func describing(u report.Unit) report.Unit { return report.Unit{Symbol: u.Symbol} }
