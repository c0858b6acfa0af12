package reassign

import (
	"fmt"
	"io"
	"slices"

	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// display shows the progress of reassignments, and warns of the brokers that hold them up.
type display struct {
	*output.Progress[operations.Partition]
	out    io.Writer
	warned map[int32]bool
}

func newDisplay(out io.Writer, terminal bool) *display {
	return &display{output.NewProgress[operations.Partition](out, terminal), out, map[int32]bool{}}
}

func (d *display) show(status admin.Status, pending []admin.ReassignmentProgress) {
	d.warnOfDead(status, pending)
	copies := map[operations.Partition]output.Copy{}
	for _, p := range pending {
		copies[partitionOf(p.Reassignment)] = output.Copy{Bytes: p.Bytes, Copied: p.Copied}
	}
	d.Show(copies)
}

func (d *display) warnOfDead(status admin.Status, pending []admin.ReassignmentProgress) {
	for _, broker := range status.Brokers {
		needed := func(p admin.ReassignmentProgress) bool { return slices.Contains(p.To, broker.ID) }
		if broker.State == operations.Fenced && !d.warned[broker.ID] && slices.ContainsFunc(pending, needed) {
			d.warned[broker.ID] = true
			d.Close()
			output.Report(d.out, fmt.Errorf("broker %d is down, and reassignments to it may have to wait for its return", broker.ID))
		}
	}
}
