// Package reassign has the `ikada reassign` commands. Its Runner starts reassignments and waits for
// them on behalf of every command that moves replicas.
package reassign

import (
	"fmt"

	"github.com/ikada-io/ikada/cmd/ikada/internal/logdirs"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// reassignment is one in JSON output. The field names in this file are promises to scripts.
type reassignment struct {
	operations.Partition
	From []int32 `json:"from"`
	To   []int32 `json:"to"`
}

const reassignmentFields = "topic, partition, from, to"

func partitionOf(m admin.Reassignment) operations.Partition {
	return operations.Partition{Topic: m.Topic, Index: m.Partition}
}

func newReassignment(m admin.Reassignment) reassignment {
	return reassignment{partitionOf(m), m.From, m.To}
}

func printReassignments(printer output.Printer, moves []admin.Reassignment, dirMoves ...logdirs.Move) error {
	result, table := []reassignment{}, output.NewTable("TOPIC", "PARTITION", "FROM", "TO")
	for _, m := range moves {
		result = append(result, newReassignment(m))
		table.Add(m.Topic, m.Partition, m.From, m.To)
	}
	return printer.Print(struct {
		Moves    []reassignment `json:"moves"`
		DirMoves []logdirs.Move `json:"dir_moves,omitempty"`
	}{result, dirMoves}, table, logdirs.Table(dirMoves))
}

// Progress is a reassignment under way, in JSON output.
type Progress struct {
	reassignment
	Bytes    output.Bytes `json:"bytes"`
	Copied   output.Bytes `json:"copied_bytes"`
	Throttle output.Bytes `json:"throttle"`
}

// ProgressFields lists the JSON fields of Progress.
const ProgressFields = reassignmentFields + ", bytes, copied_bytes, throttle"

// Describe returns reassignments under way as JSON values and as a table.
func Describe(moving []admin.ReassignmentProgress) ([]Progress, *output.Table) {
	result, table := []Progress{}, output.NewTable("TOPIC", "PARTITION", "FROM", "TO", "COPIED", "TOTAL", "THROTTLE")
	for _, m := range moving {
		p := Progress{newReassignment(m.Reassignment), output.Bytes(m.Bytes), output.Bytes(m.Copied), output.Bytes(m.Throttle)}
		result = append(result, p)
		table.Add(p.Topic, p.Index, p.From, p.To, p.Copied, p.Bytes, output.Rate(m.Throttle))
	}
	return result, table
}

type plan struct {
	Moves   []plannedReassignment `json:"moves"`
	Bytes   output.Bytes          `json:"bytes"`
	Brokers []brokerLoadChange    `json:"brokers"`
}

type plannedReassignment struct {
	reassignment
	Bytes output.Bytes `json:"bytes"`
}

type brokerLoadChange struct {
	ID     int32  `json:"id"`
	Rack   string `json:"rack"`
	Before Load   `json:"before"`
	After  Load   `json:"after"`
}

// Load is the number of replicas, leaders and bytes on one broker, in JSON output.
type Load struct {
	Replicas int          `json:"replica_count"`
	Leaders  int          `json:"leader_count"`
	Bytes    output.Bytes `json:"bytes"`
}

// NewLoad converts a broker's answer.
func NewLoad(l admin.Load) Load { return Load{l.Replicas, l.Leaders, output.Bytes(l.Bytes)} }

// PlanForm is the help text for the JSON of a plan.
const PlanForm = `{moves, bytes, brokers}. moves is an array of {` + reassignmentFields + `, bytes},
where from and to are replicas with the preferred leader first, and bytes is what must
be copied. brokers is an array of {id, rack, before, after}, the last two of which are
{replica_count, leader_count, bytes}.`

func printPlan(printer output.Printer, planned admin.Plan) error {
	result := plan{[]plannedReassignment{}, output.Bytes(planned.Bytes), []brokerLoadChange{}}
	total := output.NewTable("MOVES", "TO-COPY")
	total.Add(len(planned.Reassignments), result.Bytes)
	moves := output.NewTable("TOPIC", "PARTITION", "FROM", "TO", "TO-COPY")
	for _, m := range planned.Reassignments {
		result.Moves = append(result.Moves, plannedReassignment{newReassignment(m), output.Bytes(m.Bytes)})
		moves.Add(m.Topic, m.Partition, m.From, m.To, output.Bytes(m.Bytes))
	}
	brokers := output.NewTable("BROKER", "RACK", "REPLICAS", "LEADERS", "SIZE")
	for _, b := range planned.Brokers {
		before, after := NewLoad(b.Before), NewLoad(b.After)
		result.Brokers = append(result.Brokers, brokerLoadChange{b.ID, b.Rack, before, after})
		brokers.Add(b.ID, b.Rack, change(before.Replicas, after.Replicas), change(before.Leaders, after.Leaders), change(before.Bytes, after.Bytes))
	}
	return printer.Print(result, total, moves, brokers)
}

func change[T comparable](before, after T) string {
	if before == after {
		return fmt.Sprint(before)
	}
	return fmt.Sprintf("%v->%v", before, after)
}
