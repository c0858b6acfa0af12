package broker

import (
	"context"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/metadata"
)

// reportLogsAfterRecovery tells the controller which logs this broker has for the partitions that
// have had no leader since a quorum recovery. If a partition has already elected a leader without
// this broker's log, the log is renamed and kept. Following that leader would truncate records that
// may exist nowhere else.
func (s *server) reportLogsAfterRecovery(ctx context.Context, self *metadata.Broker) error {
	for {
		image := s.node.Image()
		var claims []metadata.LogEnd
		for _, log := range s.logs.Logs() {
			switch partition := image.Partition(keyOf(log)); {
			case partition == nil:
			case partition.Recovering:
				claims = append(claims, metadata.LogEnd{Key: partition.Key, LastEpoch: log.LatestEpoch()})
			case self.PendingLogReport:
				s.log.Warn("the partition was recovered without this log; it is kept with the suffix -stray", zap.String("dir", log.Dir()))
				if err := s.logs.MarkStray(log); err != nil {
					return err
				}
			}
		}
		if len(claims) == 0 && !self.PendingLogReport {
			return nil
		}
		if claimed, err := s.node.Controller().ReportLogs(ctx, self.ID, self.Epoch, claims); claimed || err != nil {
			return err
		}
	}
}
