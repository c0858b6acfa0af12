package api

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/storage"
)

// parallelMoveStarts is how many moves of one request sync their new directories at once.
const parallelMoveStarts = 32

// alterReplicaLogDirs starts or cancels moves between this broker's log directories (KIP-113). As in
// Kafka, the last directory counts for a partition that is named twice.
func (h *logHandler) alterReplicaLogDirs(ctx context.Context, c *caller, request *kmsg.AlterReplicaLogDirsRequest) *kmsg.AlterReplicaLogDirsResponse {
	targets := map[topicPartition]string{}
	for _, dir := range request.Dirs {
		for _, topic := range dir.Topics {
			for _, index := range topic.Partitions {
				targets[topicPartition{topic.Topic, index}] = dir.Dir
			}
		}
	}
	partitions := slices.SortedFunc(maps.Keys(targets), topicPartition.compare)
	errs := make([]error, len(partitions))
	err := c.authorize(opAlter, auth.Cluster)
	if err == nil {
		err = c.beginChanges(ctx, audit.Changes, h.moveEvents(partitions, targets)...)
	}
	if err != nil {
		errs = slices.Repeat([]error{err}, len(partitions))
	} else {
		ctx, cancel := withTimeout(ctx, 0)
		defer cancel()
		var starts errgroup.Group
		starts.SetLimit(parallelMoveStarts)
		for i, p := range partitions {
			starts.Go(func() error {
				errs[i] = h.moveReplica(ctx, p, targets[p])
				if errors.Is(errs[i], kerr.ReplicaNotAvailable) { // Tools ask before the replica exists.
					return nil
				}
				return errs[i]
			})
		}
		// The response has no room for a message.
		if err := starts.Wait(); err != nil {
			h.logger.Warn("refused to move a replica to another log directory", zap.Error(err))
		}
	}
	response := kmsg.NewPtrAlterReplicaLogDirsResponse()
	for i, p := range partitions {
		if i == 0 || partitions[i-1].topic != p.topic {
			response.Topics = append(response.Topics, kmsg.AlterReplicaLogDirsResponseTopic{Topic: p.topic})
		}
		topic := &response.Topics[len(response.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.AlterReplicaLogDirsResponseTopicPartition{Partition: p.index, ErrorCode: kafkaerr.Code(errs[i])})
	}
	return response
}

// moveEvents describes the moves of sorted partitions for the audit trail.
func (h *logHandler) moveEvents(partitions []topicPartition, targets map[topicPartition]string) (events []audit.Event) {
	current := map[topicPartition]*string{}
	for _, log := range h.logs.Logs() {
		if p := (topicPartition{log.ID().Topic, log.ID().Partition}); targets[p] != "" {
			current[p] = new(log.LogDir().Path())
		}
	}
	for _, p := range partitions {
		events = addTopicChange(events, p.topic, audit.Change{Name: fmt.Sprintf("partition %d directory", p.index), Old: current[p], New: new(targets[p])})
	}
	return events
}

func (h *logHandler) moveReplica(ctx context.Context, p topicPartition, path string) error {
	if err := decide.RequireLevel(h.image(), version.LevelLogDirs, "moves between log directories"); err != nil {
		return err
	}
	if decide.CheckTopicName(p.topic) != nil || p.index < 0 { // No directory is remembered for such a name.
		return kerr.UnknownTopicOrPartition
	}
	return h.replicas.MoveReplica(ctx, p.topic, p.index, path)
}

// describedLog is a log or a future log in a DescribeLogDirs response.
type describedLog struct {
	topicPartition
	kmsg.DescribeLogDirsResponseDirTopicPartition
}

// describeLogDirs lists the log directories, the size of each log, and how far each future log lags
// (KIP-113).
func (h *logHandler) describeLogDirs(_ context.Context, c *caller, request *kmsg.DescribeLogDirsRequest) *kmsg.DescribeLogDirsResponse {
	if err := c.authorize(opDescribe, auth.Cluster); err != nil {
		return &kmsg.DescribeLogDirsResponse{ErrorCode: kafkaerr.Code(err)}
	}
	requested := map[topicPartition]bool{}
	for _, topic := range request.Topics {
		for _, index := range topic.Partitions {
			requested[topicPartition{topic.Topic, index}] = true
		}
	}
	logsByDir := h.describeLogs(func(p topicPartition) bool { return request.Topics == nil || requested[p] })
	usages := h.logs.Usage()
	response := kmsg.NewPtrDescribeLogDirsResponse()
	for _, status := range h.logs.DirStatuses() {
		described := kmsg.NewDescribeLogDirsResponseDir()
		dir, err := h.logs.FindDir(status.Path)
		described.Dir, described.ErrorCode = status.Path, kafkaerr.Code(err)
		if i := slices.IndexFunc(usages, func(u storage.DirUsage) bool { return u.Path == status.Path }); i >= 0 && err == nil {
			described.TotalBytes, described.UsableBytes = usages[i].TotalBytes, usages[i].UsableBytes
			described.IsCordoned, described.Topics = dir.Cordoned(), groupByTopic(logsByDir[dir])
		}
		response.Dirs = append(response.Dirs, described)
	}
	return response
}

// describeLogs looks at the future logs first, so that a log whose move completes meanwhile is never
// shown as still in its source with no move in progress.
func (h *logHandler) describeLogs(wanted func(topicPartition) bool) map[*storage.LogDir][]describedLog {
	futures := map[*storage.Log]storage.FutureLog{}
	for _, future := range h.logs.FutureLogs() {
		futures[future.Log] = future
	}
	byDir := map[*storage.LogDir][]describedLog{}
	for _, log := range h.logs.Logs() {
		p, dir := topicPartition{log.ID().Topic, log.ID().Partition}, log.LogDir()
		if !wanted(p) {
			continue
		}
		byDir[dir] = append(byDir[dir], describedLog{p, kmsg.DescribeLogDirsResponseDirTopicPartition{Partition: p.index, Size: log.Size()}})
		if future, moving := futures[log]; moving && future.LogDir != dir {
			byDir[future.LogDir] = append(byDir[future.LogDir], describedLog{p, kmsg.DescribeLogDirsResponseDirTopicPartition{
				Partition: p.index, Size: future.Size, OffsetLag: future.OffsetLag, IsFuture: true,
			}})
		}
	}
	return byDir
}

func groupByTopic(logs []describedLog) (topics []kmsg.DescribeLogDirsResponseDirTopic) {
	slices.SortFunc(logs, func(a, b describedLog) int { return a.compare(b.topicPartition) })
	for i, log := range logs {
		if i == 0 || logs[i-1].topic != log.topic {
			topics = append(topics, kmsg.DescribeLogDirsResponseDirTopic{Topic: log.topic})
		}
		topic := &topics[len(topics)-1]
		topic.Partitions = append(topic.Partitions, log.DescribeLogDirsResponseDirTopicPartition)
	}
	return topics
}
