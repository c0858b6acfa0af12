package broker

import (
	"context"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/metadata"
)

// claimLogs offers the broker's logs to the partitions that have had no leader since a recovery.
// A log from before it whose partition has gone on without it is set aside: following the new
// leader would cut records that may exist nowhere else.
func (p *parts) claimLogs(ctx context.Context) error {
	for {
		image := p.node.Image()
		var claims []metadata.LogEnd
		for _, log := range p.store.Logs() {
			switch partition := image.Partition(keyOf(log)); {
			case partition == nil:
			case partition.Recovering:
				claims = append(claims, metadata.LogEnd{Key: partition.Key, Epoch: log.LatestEpoch()})
			case p.self.Awaited:
				p.log.Warn("the partition was recovered without this log; it is kept with the suffix -stray", zap.String("dir", log.Dir()))
				if err := p.store.SetAside(log); err != nil {
					return err
				}
			}
		}
		if len(claims) == 0 && !p.self.Awaited {
			return nil
		}
		if claimed, err := p.node.Controller().ClaimLogs(ctx, p.self.ID, p.self.Epoch, claims); claimed || err != nil {
			return err
		}
	}
}
