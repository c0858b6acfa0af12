// Package moves starts replicas moving between brokers and follows them, for every command that
// does so, and has the `ikada reassign` commands.
package moves

import (
	"fmt"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
)

// move is one in JSON output. The field names in this file are promises to scripts.
type move struct {
	client.Partition
	From []int32 `json:"from"`
	To   []int32 `json:"to"`
}

const moveFields = "topic, partition, from, to"

func partitionOf(m admin.Move) client.Partition {
	return client.Partition{Topic: m.Topic, Index: m.Partition}
}

func newMove(m admin.Move) move { return move{partitionOf(m), m.From, m.To} }

func printMoves(printer output.Printer, moves []admin.Move) error {
	result, table := []move{}, output.NewTable("TOPIC", "PARTITION", "FROM", "TO")
	for _, m := range moves {
		result = append(result, newMove(m))
		table.Add(m.Topic, m.Partition, m.From, m.To)
	}
	return printer.Print(map[string][]move{"moves": result}, table)
}

// Progress is a move under way.
type Progress struct {
	move
	Bytes    output.Bytes `json:"bytes"`
	Copied   output.Bytes `json:"copied_bytes"`
	Throttle output.Bytes `json:"throttle"`
}

// ProgressFields lists the JSON fields of Progress.
const ProgressFields = moveFields + ", bytes, copied_bytes, throttle"

// Describe gives moves under way as JSON and as a table.
func Describe(moving []admin.Progress) ([]Progress, *output.Table) {
	result, table := []Progress{}, output.NewTable("TOPIC", "PARTITION", "FROM", "TO", "COPIED", "TOTAL", "THROTTLE")
	for _, m := range moving {
		p := Progress{newMove(m.Move), output.Bytes(m.Bytes), output.Bytes(m.Copied), output.Bytes(m.Throttle)}
		result = append(result, p)
		table.Add(p.Topic, p.Index, p.From, p.To, p.Copied, p.Bytes, output.Rate(m.Throttle))
	}
	return result, table
}

type plan struct {
	Moves   []plannedMove `json:"moves"`
	Bytes   output.Bytes  `json:"bytes"`
	Brokers []effect      `json:"brokers"`
}

type plannedMove struct {
	move
	Bytes output.Bytes `json:"bytes"`
}

type effect struct {
	ID     int32  `json:"id"`
	Rack   string `json:"rack"`
	Before Load   `json:"before"`
	After  Load   `json:"after"`
}

// Load is what one broker carries.
type Load struct {
	Replicas int          `json:"replica_count"`
	Leaders  int          `json:"leader_count"`
	Bytes    output.Bytes `json:"bytes"`
}

// NewLoad converts a broker's answer.
func NewLoad(l admin.Load) Load { return Load{l.Replicas, l.Leaders, output.Bytes(l.Bytes)} }

// PlanForm is the help text for the JSON of a plan.
const PlanForm = `{moves, bytes, brokers}. moves is an array of {` + moveFields + `, bytes},
where from and to are replicas with the preferred leader first, and bytes is what must
be copied. brokers is an array of {id, rack, before, after}, the last two of which are
{replica_count, leader_count, bytes}.`

func printPlan(printer output.Printer, planned admin.Plan) error {
	result := plan{[]plannedMove{}, output.Bytes(planned.Bytes), []effect{}}
	total := output.NewTable("MOVES", "TO-COPY")
	total.Add(len(planned.Moves), result.Bytes)
	moves := output.NewTable("TOPIC", "PARTITION", "FROM", "TO", "TO-COPY")
	for _, m := range planned.Moves {
		result.Moves = append(result.Moves, plannedMove{newMove(m), output.Bytes(m.Bytes)})
		moves.Add(m.Topic, m.Partition, m.From, m.To, output.Bytes(m.Bytes))
	}
	brokers := output.NewTable("BROKER", "RACK", "REPLICAS", "LEADERS", "SIZE")
	for _, b := range planned.Brokers {
		before, after := NewLoad(b.Before), NewLoad(b.After)
		result.Brokers = append(result.Brokers, effect{b.ID, b.Rack, before, after})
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
