package reassign

import (
	"fmt"
	"io"
	"slices"

	"github.com/schollz/progressbar/v3"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
)

// display shows the progress of reassignments. A failure to draw does not fail the command.
type display struct {
	out      io.Writer
	terminal bool
	bar      *progressbar.ProgressBar // nil until there is something to wait for
	// sizes has every reassignment seen so far, since a status forgets those that are done.
	sizes  map[client.Partition]int64
	warned map[int32]bool
}

func newDisplay(out io.Writer, terminal bool) *display {
	return &display{out: out, terminal: terminal, sizes: map[client.Partition]int64{}, warned: map[int32]bool{}}
}

func (d *display) show(status admin.Status, pending []admin.ReassignmentProgress) {
	d.warnOfDead(status, pending)
	if !d.terminal || len(pending) == 0 {
		return
	}
	// Each reassignment counts for one byte more, so that the bar is not full before the last has ended.
	var total, left int64
	for _, p := range pending {
		d.sizes[partitionOf(p.Reassignment)] = p.Bytes + 1
		left += p.Bytes + 1 - p.Copied
	}
	for _, size := range d.sizes {
		total += size
	}
	if d.bar == nil {
		d.bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(d.out), progressbar.OptionSetWidth(20))
	}
	if total > d.bar.GetMax64() { // lowered to where the bar stands, it would end
		d.bar.ChangeMax64(total)
	}
	_ = d.bar.Set64(total - left)
	d.bar.Describe(fmt.Sprintf("%d/%d moved, %s to go", len(d.sizes)-len(pending), len(d.sizes), output.Bytes(left-int64(len(pending)))))
}

func (d *display) warnOfDead(status admin.Status, pending []admin.ReassignmentProgress) {
	for _, broker := range status.Brokers {
		needed := func(p admin.ReassignmentProgress) bool { return slices.Contains(p.To, broker.ID) }
		if broker.State == client.Fenced && !d.warned[broker.ID] && slices.ContainsFunc(pending, needed) {
			d.warned[broker.ID] = true
			d.close()
			output.Report(d.out, fmt.Errorf("broker %d is down, and reassignments to it may have to wait for its return", broker.ID))
		}
	}
}

func (d *display) finish() {
	if d.bar != nil {
		d.bar.Describe(fmt.Sprintf("%d/%[1]d moved", len(d.sizes)))
		_ = d.bar.Finish()
	}
}

// close ends the bar's line.
func (d *display) close() {
	if d.bar != nil {
		_, _ = fmt.Fprintln(d.out)
		d.bar = nil
	}
}
