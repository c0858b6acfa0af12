package broker

import (
	"context"
	"slices"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
	"github.com/ikada-io/ikada/storage"
)

// unknownEpoch is reported as the last leader epoch of a log that is not loaded.
const unknownEpoch = -1

// reportLogsAfterRecovery tells the controller which logs this broker has for the partitions that
// have had no leader since a quorum recovery. If a partition has already elected a leader without
// this broker's log, the log is renamed and kept. Following that leader would truncate records that
// may exist nowhere else.
func (s *server) reportLogsAfterRecovery(ctx context.Context, self *metadata.Broker) error {
	for {
		image := s.node.Image()
		var reported []metadata.LogEnd
		for _, log := range s.logs.Logs() {
			switch partition := image.Partition(replication.KeyOf(log.ID())); {
			case partition == nil:
			case partition.Recovering:
				reported = append(reported, metadata.LogEnd{Key: partition.Key, LastEpoch: log.LatestEpoch()})
			case self.PendingLogReport:
				if err := s.keepAsStray(log); err != nil {
					return err
				}
			}
		}
		// A log that is not loaded may be the longest. As a replica, it is offline, and the election waits for it.
		for _, log := range s.logs.UnloadedLogs() {
			switch partition := image.Partition(replication.KeyOf(log.ID)); {
			case partition == nil:
			case partition.Recovering:
				reported = append(reported, metadata.LogEnd{Key: partition.Key, LastEpoch: unknownEpoch})
			case self.PendingLogReport:
				if err := s.keepAsStray(s.logs.TakeUnloaded(log.ID)); err != nil {
					return err
				}
			}
		}
		for _, id := range s.logs.UnidentifiedLogs() {
			if topic := image.TopicNamed(id.Topic); topic != nil {
				if partition := image.Partition(metadata.TopicIDPartition{Topic: topic.ID, Partition: id.Partition}); partition != nil && partition.Recovering {
					reported = append(reported, metadata.LogEnd{Key: partition.Key, LastEpoch: unknownEpoch})
				}
			}
		}
		// A partition may have several directories. Its first entry is that of the loaded log, if there is one.
		slices.SortStableFunc(reported, func(a, b metadata.LogEnd) int { return a.Key.Compare(b.Key) })
		reported = slices.CompactFunc(reported, func(a, b metadata.LogEnd) bool { return a.Key == b.Key })
		if len(reported) == 0 && !self.PendingLogReport {
			return nil
		}
		if accepted, err := s.node.Controller().ReportLogs(ctx, self.ID, self.Epoch, reported); accepted || err != nil {
			return err
		}
	}
}

func (s *server) keepAsStray(log *storage.Log) error {
	s.log.Warn("the partition was recovered without this log; it is kept with the suffix -stray", zap.String("dir", log.Dir()))
	return s.logs.MarkStray(log)
}
