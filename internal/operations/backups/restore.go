package backups

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// OwnStore returns the URL of the store that the cluster backs up to.
func OwnStore(ctx context.Context, c *operations.Cluster) (string, error) {
	status, err := c.Ikada.BackupStatus(ctx)
	if err == nil && status.Store == "" {
		err = operations.Conflict("the cluster has no backup of its own; 'ikada cluster restore' reads another cluster's")
	}
	return status.Store, err
}

// Restore returns once the topics and the groups' offsets exist. A repeat finishes a restore that was interrupted.
func (r Runner) Restore(request admin.RestoreRequest) (admin.Restore, error) {
	return operations.Await(r.Repeat, r.Patience, "repeating the restore finishes it", func(ctx context.Context) (admin.Restore, error) {
		return r.Cluster.Ikada.Restore(ctx, request)
	})
}

// AwaitServing waits until no partition of the report's topics is being restored, or none has finished for the Patience.
func (r Runner) AwaitServing(report admin.Restore) error {
	names, total := map[string]bool{}, 0
	for _, topic := range report.Topics {
		names[topic.Name], total = true, total+len(topic.Partitions)
	}
	const goesOn = "the brokers go on with the restore, and 'ikada backup status' shows what is left"
	fewest, progressAt := math.MaxInt, time.Now()
	return r.Repeat(r.Cluster.Timeout, goesOn, func(ctx context.Context) (string, bool, error) {
		status, err := r.Cluster.Ikada.BackupStatus(ctx)
		if err != nil {
			return "", true, fmt.Errorf("%w; %s", err, goesOn)
		}
		left := 0
		for _, topic := range status.Restoring {
			if names[topic.Topic] {
				left += topic.Partitions
			}
		}
		if left < fewest {
			fewest, progressAt = left, time.Now()
		}
		progress := fmt.Sprintf("%d of %d partitions serve clients", total-left, total)
		if status.Failure != "" {
			progress += "; " + status.Failure
		}
		if time.Since(progressAt) >= r.Patience {
			return "", true, fmt.Errorf("no partition has finished for %s: %s; %s", r.Patience, progress, goesOn)
		}
		return progress, left == 0, nil
	})
}

// Notes returns all that an operator should know of a restore, as sentences.
func Notes(report admin.Restore) (notes []string) {
	for _, topic := range report.Topics {
		notes = append(notes, topicNotes(topic)...)
	}
	return append(notes, report.Notes...)
}

func topicNotes(topic admin.RestoredTopic) (notes []string) {
	note := func(applies bool, text string) {
		if applies {
			notes = append(notes, fmt.Sprintf("topic %s %s", topic.Name, text))
		}
	}
	var pinned []string
	for _, key := range slices.Sorted(maps.Keys(topic.Pinned)) {
		pinned = append(pinned, key+"="+topic.Pinned[key])
	}
	note(topic.Earlier, "was created by an earlier restore, and is not replaced")
	note(topic.Deleted, "had been deleted")
	note(topic.SetAside, "has the copies that were set aside")
	note(topic.OptedOut, "had opted out of the backup, so its records are missing")
	note(len(pinned) > 0, "keeps these defaults of the backup's cluster as overrides: "+strings.Join(pinned, " "))
	return notes
}
