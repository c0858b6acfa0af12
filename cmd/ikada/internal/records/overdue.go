package records

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// statusTimeout bounds the search for the cause of a record that was not acknowledged.
const statusTimeout = 3 * time.Second

// overdueError is the failure of a record that was not acknowledged in time.
type overdueError struct {
	line    int
	timeout time.Duration
	cause   string
}

func (e *overdueError) Error() string {
	return fmt.Sprintf("no acknowledgement within %s; %s, and the record may yet be stored", e.timeout, e.cause)
}

// explainOverdue returns err, and names the bad disks of the topic's brokers in it if it is an overdueError.
// The producer keeps the errors that it retries to itself, so the cluster is asked.
func (s *sender) explainOverdue(ctx context.Context, err error) error {
	overdue, ok := errors.AsType[*overdueError](err)
	if !ok {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	status, statusErr := s.cluster.QuickStatus(ctx)
	overdue.cause = "the partition has no leader or too few in-sync replicas"
	if statusErr != nil {
		overdue.cause += ", or a disk is full or slow"
	}
	var replicas []int32
	for _, partition := range s.topic.Partitions {
		replicas = append(replicas, partition.Replicas...)
	}
	var disks []string
	for _, broker := range status.Brokers {
		for _, dir := range broker.LogDirs {
			if dir.State != "online" && slices.Contains(replicas, broker.ID) {
				disks = append(disks, fmt.Sprintf("the disk of broker %d that holds %s is reported as %s", broker.ID, dir.Path, dir.State))
			}
		}
		if broker.CreateFailure != "" && slices.Contains(replicas, broker.ID) {
			disks = append(disks, fmt.Sprintf("broker %d has replicas without a log (%s)", broker.ID, broker.CreateFailure))
		}
	}
	if len(disks) > 0 {
		overdue.cause = strings.Join(disks, ", ")
	}
	return lineError(overdue.line, overdue)
}
