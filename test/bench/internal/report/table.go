package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

var threadsOf = map[Subject]string{Kafka: "default", TunedKafka: "tuned"}

// WriteTable prints aligned Markdown.
func (r *Report) WriteTable(out io.Writer) error {
	var compared, limits [][]string
	previous := ""
	for _, row := range r.Rows {
		figure, workload, ratio := row.Figure+", "+row.Symbol, row.Workload, ""
		if limit, ok := row.Subjects[Machine]; ok {
			limits = append(limits, []string{figure, limit.String()})
			continue
		}
		if workload == previous {
			workload = ""
		}
		previous = row.Workload
		if row.Ratio != nil {
			ratio = fmt.Sprintf("%.2f", *row.Ratio)
		}
		compared = append(compared, []string{
			workload, figure, row.Subjects[Ikada].String(), row.Subjects[row.Rival].String(), threadsOf[row.Rival], ratio, row.Better, row.Target,
		})
	}

	text := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	fmt.Fprintf(text, "\n%s. Medians, with the lowest and highest round.\n", r.Machine)
	writeMarkdown(text, compared, "Workload", "Figure", "Ikada", "Kafka "+r.KafkaVersion, "Its threads", "Ikada / Kafka", "Better", "Target")
	writeMarkdown(text, r.againstReferences(), "Workload", "Figure", "Ikada", "Reference", "Measured", "Ikada / reference", "Target")
	writeMarkdown(text, r.againstBaseline(), "Workload", "Figure", "Ikada", "Baseline", "Ikada / baseline", "Better")
	writeMarkdown(text, limits, "Limit of the machine", "Measured")
	if r.KafkaThreads != "" {
		fmt.Fprintf(text, "\nKafka's threads: %s.\n", r.KafkaThreads)
	}
	if len(r.StillWarming) > 0 {
		fmt.Fprintf(text, "\nKafka's JVMs were not yet warm when the warm-up ran out, which flatters Ikada in: %s. Raise -warmup.\n",
			strings.Join(r.StillWarming, ", "))
	}
	if len(r.Failed) > 0 {
		fmt.Fprintf(text, "\nFailed: %s.\n", strings.Join(r.Failed, ", "))
	}
	return text.Flush()
}

// againstReferences returns a row for each figure of Ikada whose reference was measured too.
func (r *Report) againstReferences() (rows [][]string) {
	for _, row := range r.Rows {
		ikada, measured := row.Subjects[Ikada]
		other := r.Find(row.Reference.Workload, row.Reference.Figure)
		if !measured || other == nil {
			continue
		}
		reference, ofMachine := other.Subjects[Machine]
		if !ofMachine {
			reference = other.Subjects[Ikada]
		}
		rows = append(rows, []string{
			row.Workload, row.Figure + ", " + row.Symbol, ikada.String(),
			other.Workload, reference.String(), fmt.Sprintf("%.2f", ikada.Median/reference.Median), row.Reference.Target,
		})
	}
	return rows
}

// againstBaseline returns a row for each figure that was also measured on an earlier build.
func (r *Report) againstBaseline() (rows [][]string) {
	for _, row := range r.Rows {
		baseline, measured := row.Subjects[Baseline]
		if !measured {
			continue
		}
		ratio := ""
		if baseline.Median != 0 {
			ratio = fmt.Sprintf("%.2f", row.Subjects[Ikada].Median/baseline.Median)
		}
		rows = append(rows, []string{row.Workload, row.Figure + ", " + row.Symbol, row.Subjects[Ikada].String(), baseline.String(), ratio, row.Better})
	}
	return rows
}

func writeMarkdown(out io.Writer, rows [][]string, heading ...string) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprintln(out)
	for _, cells := range slices.Concat([][]string{heading, slices.Repeat([]string{"---"}, len(heading))}, rows) {
		fmt.Fprintf(out, "| %s\t|\n", strings.Join(cells, "\t| "))
	}
}

func (s Series) String() string {
	switch len(s.Values) {
	case 0:
		return ""
	case 1:
		return format(s.Median)
	}
	return fmt.Sprintf("%s (%s-%s)", format(s.Median), format(slices.Min(s.Values)), format(slices.Max(s.Values)))
}
