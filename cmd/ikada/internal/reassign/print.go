package reassign

import (
	"fmt"

	"github.com/ikada-io/ikada/cmd/ikada/internal/logdirs"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
	clusterops "github.com/ikada-io/ikada/internal/operations/cluster"
)

const reassignmentFields = "topic, partition, from, to"

func partitionOf(m admin.Reassignment) operations.Partition {
	return operations.Partition{Topic: m.Topic, Index: m.Partition}
}

func printReassignments(printer output.Printer, moves []clusterops.Move, dirMoves ...logdirs.Move) error {
	table := output.NewTable("TOPIC", "PARTITION", "FROM", "TO")
	for _, m := range moves {
		table.Add(m.Topic, m.Index, m.From, m.To)
	}
	return printer.Print(struct {
		Moves    []clusterops.Move `json:"moves"`
		DirMoves []logdirs.Move    `json:"dir_moves,omitempty"`
	}{append([]clusterops.Move{}, moves...), dirMoves}, table, logdirs.Table(dirMoves))
}

// Progress is a reassignment under way, in JSON output, where a size is always a number.
type Progress struct {
	clusterops.Progress
	Bytes  int64 `json:"bytes"`
	Copied int64 `json:"copied_bytes"`
}

// progressFields lists the JSON fields of Progress.
const progressFields = reassignmentFields + ", bytes, copied_bytes, throttle, waits_for"

// Describe returns the reassignments under way as JSON values and as a table.
func Describe(status admin.Status) ([]Progress, *output.Table) {
	result, table := []Progress{}, output.NewTable("TOPIC", "PARTITION", "FROM", "TO", "COPIED", "TOTAL", "THROTTLE")
	for i, p := range clusterops.ProgressOf(status) {
		result = append(result, Progress{p, status.Reassigning[i].Bytes, status.Reassigning[i].Copied})
		table.Add(p.Topic, p.Index, p.From, p.To, output.Size(p.Copied), output.Size(p.Bytes), output.Rate(p.Throttle))
	}
	return result, table
}

// PlanForm is the help text for the JSON of a plan.
const PlanForm = `{moves, bytes, brokers}. moves is an array of {` + reassignmentFields + `, bytes},
where from and to are replicas with the preferred leader first, and bytes is what must
be copied. brokers is an array of {id, rack, before, after}, the last two of which are
{replica_count, leader_count, bytes}.`

func printPlan(printer output.Printer, plan clusterops.Plan) error {
	total := output.NewTable("MOVES", "TO-COPY")
	total.Add(len(plan.Moves), output.Bytes(plan.Bytes))
	moves := output.NewTable("TOPIC", "PARTITION", "FROM", "TO", "TO-COPY")
	for _, m := range plan.Moves {
		moves.Add(m.Topic, m.Index, m.From, m.To, output.Bytes(m.Bytes))
	}
	brokers := output.NewTable("BROKER", "RACK", "REPLICAS", "LEADERS", "SIZE")
	for _, b := range plan.Brokers {
		brokers.Add(b.ID, b.Rack, change(b.Before.Replicas, b.After.Replicas), change(b.Before.Leaders, b.After.Leaders),
			change(output.Bytes(b.Before.Bytes), output.Bytes(b.After.Bytes)))
	}
	return printer.Print(plan, total, moves, brokers)
}

func change[T comparable](before, after T) string {
	if before == after {
		return fmt.Sprint(before)
	}
	return fmt.Sprintf("%v->%v", before, after)
}
