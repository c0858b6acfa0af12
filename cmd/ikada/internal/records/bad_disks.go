package records

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/internal/admin"
)

// statusTimeout bounds the search for a bad disk.
const statusTimeout = 3 * time.Second

// diskFilter chooses the directories that may explain a failure. hasReplica means that the directory's broker
// has a replica of one of the topics.
type diskFilter func(dir admin.LogDir, hasReplica bool) bool

func stopsWrites(dir admin.LogDir, hasReplica bool) bool { return hasReplica && dir.State != "online" }

// stopsReads leaves out full disks, which can still be read.
func stopsReads(dir admin.LogDir, hasReplica bool) bool {
	return stopsWrites(dir, hasReplica) && dir.State != "full"
}

// stopsGroups takes the disks of every broker, since any may hold the group's offsets.
func stopsGroups(dir admin.LogDir, _ bool) bool { return dir.ReserveSpent || stopsReads(dir, true) }

// findBadDisks asks the cluster, because a client keeps the errors that it retries to itself. It returns ""
// if there are none. It goes on after ctx has ended, which is often the failure to explain.
func findBadDisks(ctx context.Context, cluster *admin.Client, topics kadm.TopicDetails, matters diskFilter) (string, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), statusTimeout)
	defer cancel()
	status, err := cluster.QuickStatus(ctx)
	var replicas []int32
	topics.EachPartition(func(partition kadm.PartitionDetail) { replicas = append(replicas, partition.Replicas...) })
	var disks []string
	for _, broker := range status.Brokers {
		hasReplica := slices.Contains(replicas, broker.ID)
		for _, dir := range broker.LogDirs {
			if matters(dir, hasReplica) {
				disks = append(disks, fmt.Sprintf("the disk of broker %d that holds %s is reported as %s", broker.ID, dir.Path, dir.State))
			}
		}
		if broker.CreateFailure != "" && hasReplica {
			disks = append(disks, fmt.Sprintf("broker %d has replicas without a log (%s)", broker.ID, broker.CreateFailure))
		}
	}
	return strings.Join(disks, ", "), err
}

// stalledError is the failure of a reader that has got nothing in time, and has been told no reason.
type stalledError struct{ error }

// badDisksForReader returns the disks that may hold up a reader of topics, in a group or not.
func badDisksForReader(ctx context.Context, cluster *client.Client, topics kadm.TopicDetails, group string) string {
	matters := stopsReads
	if group != "" {
		matters = stopsGroups
	}
	disks, _ := findBadDisks(ctx, cluster.Ikada, topics, matters) // The reader's own failure is the one to report.
	return disks
}

// explainStall returns err, with the disks that may be its cause if it is a timeout or may pass.
func explainStall(ctx context.Context, cluster *client.Client, topics kadm.TopicDetails, group string, err error) error {
	_, stalled := errors.AsType[stalledError](err)
	if !stalled && !errors.Is(err, context.DeadlineExceeded) && (!kerr.IsRetriable(err) || errors.Is(err, kerr.CorruptMessage)) {
		return err
	}
	if disks := badDisksForReader(ctx, cluster, topics, group); disks != "" {
		return errors.Join(err, errors.New(disks))
	}
	return err
}
