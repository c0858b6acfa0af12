package records

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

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
func (s *sender) explainOverdue(ctx context.Context, err error) error {
	overdue, ok := errors.AsType[*overdueError](err)
	if !ok {
		return err
	}
	disks, statusErr := findBadDisks(ctx, s.cluster, kadm.TopicDetails{s.topic.Topic: s.topic}, stopsWrites)
	overdue.cause = cmp.Or(disks, "the partition has no leader or too few in-sync replicas")
	if statusErr != nil {
		overdue.cause += ", or a disk is full or slow"
	}
	return lineError(overdue.line, overdue)
}
