// Package backups has the operations on the backup in an object store.
package backups

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// partitionsPerRequest keeps a request that lists partitions small.
const partitionsPerRequest = 5000

// Runner runs the operations that wait for the store, and so may outlast the cluster's timeout.
type Runner struct {
	Cluster *operations.Cluster
	// Patience bounds each step.
	Patience time.Duration
	Repeat   operations.Repeater
}

// BackUpNow returns once all that was committed before the call is in the store.
func (r Runner) BackUpNow() (admin.BackupRun, error) {
	return operations.Await(r.Repeat, r.Patience, "the uploads go on", r.Cluster.Ikada.BackUpNow)
}

// Sweep deletes the objects that nothing needs.
func (r Runner) Sweep() (admin.BackupRun, error) {
	return operations.Await(r.Repeat, r.Patience, "the rest is deleted over time", r.Cluster.Ikada.SweepBackup)
}

// Verify adds up the pages of a verification.
func (r Runner) Verify(request admin.BackupCheck) (total admin.CheckedBackup, err error) {
	total.Faults = []admin.BackupFault{}
	err = r.Repeat(r.Patience, "the backup has not been checked to its end", func(ctx context.Context) (string, bool, error) {
		page, err := r.Cluster.Ikada.VerifyBackup(ctx, request)
		request = admin.BackupCheck{Cursor: page.Cursor}
		total.Store, total.SnapshotAt, total.Faults = page.Store, page.SnapshotAt, append(total.Faults, page.Faults...)
		total.Partitions, total.Segments, total.Bytes = total.Partitions+page.Partitions, total.Segments+page.Segments, total.Bytes+page.Bytes
		progress := fmt.Sprintf("checked %d partition(s) and %s, with %d fault(s)", total.Partitions, humanize.IBytes(uint64(total.Bytes)), len(total.Faults))
		return progress, len(page.Cursor) == 0, err
	})
	return total, err
}

// Repair has the partitions with faults uploaded and checked again. It returns the faults that are left, and those that it has ended.
func (r Runner) Repair(faults []admin.BackupFault) (left, repaired []admin.BackupFault, err error) {
	if len(faults) == 0 {
		return nil, nil, operations.Invalid("a repair needs the faults that a verification has found")
	}
	var partitions []admin.BackupPartition
	left = []admin.BackupFault{}
	for _, fault := range faults {
		if fault.Deleted {
			left = append(left, fault)
		} else if fault.TopicID != "" {
			partitions = append(partitions, fault.BackupPartition)
		}
	}
	steps := slices.Collect(slices.Chunk(slices.Compact(partitions), partitionsPerRequest))
	if len(steps) == 0 { // The snapshot is written again all the same.
		steps = append(steps, nil)
	}
	remaining := map[admin.BackupPartition]bool{}
	for _, step := range steps {
		_, err := operations.Await(r.Repeat, r.Patience, "the uploads go on", func(ctx context.Context) (admin.BackupRun, error) {
			return r.Cluster.Ikada.RepairBackup(ctx, admin.BackupRepair{Partitions: step})
		})
		if err != nil {
			return nil, nil, fmt.Errorf("the backup has %d fault(s), such as %s, and the repair has failed: %w", len(faults), DescribeFault(faults[0]), err)
		}
		checked, err := r.Verify(admin.BackupCheck{Limited: true, Only: step})
		if err != nil {
			return nil, nil, err
		}
		for _, fault := range checked.Faults {
			left, remaining[fault.BackupPartition] = append(left, fault), true
		}
	}
	return left, slices.DeleteFunc(faults, func(f admin.BackupFault) bool { return f.Deleted || remaining[f.BackupPartition] }), nil
}

// DescribeFault says which records a fault has made unreadable, and why.
func DescribeFault(f admin.BackupFault) string {
	if f.TopicID == "" {
		return f.Cause
	}
	state := ""
	if f.Deleted {
		state = " (deleted or set aside)"
	}
	return fmt.Sprintf("partition %d of topic %s%s, offsets %d to %d: %s", f.Partition, f.Topic, state, f.From, f.To-1, f.Cause)
}
