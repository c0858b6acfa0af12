package broker

import (
	"context"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/metadata"
)

// reportLogsAfterRecovery offers the broker's logs to the partitions that have had no leader since a recovery.
// A log from before it whose partition has gone on without it is set aside: following the new
// leader would cut records that may exist nowhere else.
func (s *server) reportLogsAfterRecovery(ctx context.Context) error {
	for {
		image := s.node.Image()
		var claims []metadata.LogEnd
		for _, log := range s.logs.Logs() {
			switch partition := image.Partition(keyOf(log)); {
			case partition == nil:
			case partition.Recovering:
				claims = append(claims, metadata.LogEnd{Key: partition.Key, LastEpoch: log.LatestEpoch()})
			case s.self.PendingLogReport:
				s.log.Warn("the partition was recovered without this log; it is kept with the suffix -stray", zap.String("dir", log.Dir()))
				if err := s.logs.MarkStray(log); err != nil {
					return err
				}
			}
		}
		if len(claims) == 0 && !s.self.PendingLogReport {
			return nil
		}
		if claimed, err := s.node.Controller().ReportLogs(ctx, s.self.ID, s.self.Epoch, claims); claimed || err != nil {
			return err
		}
	}
}
