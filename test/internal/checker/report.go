package checker

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Anomaly is a kind of violation. The name of a history.Problem event is one too.
type Anomaly string

// The anomalies that the checker finds.
const (
	Lost           Anomaly = "lost record"
	Duplicate      Anomaly = "duplicate record"
	Reordered      Anomaly = "reordered records"
	Skipped        Anomaly = "skipped record"
	Phantom        Anomaly = "record or offset that nobody wrote"
	Conflict       Anomaly = "one offset with two values"
	AbortedRead    Anomaly = "aborted read"
	Torn           Anomaly = "torn transaction"
	NotExactlyOnce Anomaly = "input not processed exactly once"
	LogBackwards   Anomaly = "log offset went backwards"
	GroupBackwards Anomaly = "committed offset went backwards"
	Redelivered    Anomaly = "accepted record delivered again"
	ReplicasDiffer Anomaly = "replicas differ"
	NoProgress     Anomaly = "no progress"
	LittleProgress Anomaly = "little progress"
	Incomplete     Anomaly = "incomplete history"

	MetadataDiffers Anomaly = "metadata differs at one version"
	TwoControllers  Anomaly = "two controllers in one term"
	TwoLeaders      Anomaly = "one leader epoch led twice"
	WatermarkFell   Anomaly = "high watermark fell"
	ElectableLacks  Anomaly = "electable replica lacks a committed record"
	RestartLost     Anomaly = "restart lost a committed record"
	ViewDiffers     Anomaly = "read_committed view differs from the committed records"
	Misplaced       Anomaly = "misplaced replica"
)

const examplesKept = 5

// Report is the outcome of a check.
type Report struct {
	Counts, Faults map[string]int
	Violations     map[Anomaly]*Finding
}

// Finding summarises the violations of one kind.
type Finding struct {
	Count    int
	Examples []string
}

func (r *Report) add(anomaly Anomaly, format string, args ...any) {
	finding := r.Violations[anomaly]
	if finding == nil {
		finding = &Finding{}
		r.Violations[anomaly] = finding
	}
	if finding.Count++; finding.Count <= examplesKept {
		finding.Examples = append(finding.Examples, fmt.Sprintf(format, args...))
	}
}

func (r Report) String() string {
	var text strings.Builder
	table := func(title string, counts map[string]int) {
		fmt.Fprintln(&text, title)
		for _, name := range slices.Sorted(maps.Keys(counts)) {
			fmt.Fprintf(&text, "%10d  %s\n", counts[name], name)
		}
	}
	table("Operations", r.Counts)
	table("Faults", r.Faults)
	for _, anomaly := range slices.Sorted(maps.Keys(r.Violations)) {
		finding := r.Violations[anomaly]
		fmt.Fprintf(&text, "VIOLATION: %s (%d)\n", anomaly, finding.Count)
		for _, example := range finding.Examples {
			fmt.Fprintf(&text, "    %s\n", strings.ReplaceAll(example, "\n", "\n      "))
		}
	}
	if len(r.Violations) == 0 {
		text.WriteString("No violation.\n")
	}
	return text.String()
}
