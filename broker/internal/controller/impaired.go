package controller

import (
	"context"
	"time"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/notify"
)

// withdrawPause is the least time between two looks at every partition.
const withdrawPause = 100 * time.Millisecond

// withdrawImpaired moves work away from the replicas on full and slow disks. While there are such disks,
// it looks again after each change of the metadata, since that may have put another replica in sync.
func (a *activeController) withdrawImpaired(ctx context.Context) error {
	var settled uint64
	unsettled := func() bool {
		image := a.Log.Image()
		return image.Version() != settled && decide.HasImpairedReplicas(image)
	}
	for notify.Until(ctx, a.Log.Changed, unsettled) == nil {
		version := a.Log.Image().Version()
		if a.submitWithTransfers(ctx, "moving work away from full or slow disks", decide.WithdrawImpaired) {
			settled = version
		}
		if !notify.Sleep(ctx, withdrawPause, nil) {
			break
		}
	}
	return ctx.Err()
}
