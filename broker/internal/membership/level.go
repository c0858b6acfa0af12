package membership

import (
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/raftfsm"
)

// followLevel stores a raised level where an older binary looks before it touches anything, and
// has the handshake turn such binaries away. It trails the Image, so a format for the partitions'
// files must wait for the stored level.
func (n *Node) followLevel() {
	var err error
	_ = notify.Until(n.ctx, n.log.Changed, func() bool {
		// A log that is being replayed shows the levels of the past.
		if level := n.Image().Cluster().Level; level > n.store.Identity().Level {
			err = n.enterLevel(level)
		}
		return err != nil
	})
	if err != nil {
		n.fail(err)
	}
}

func (n *Node) enterLevel(level int32) error {
	n.enrolling.Lock()
	defer n.enrolling.Unlock()
	// The enrolment is first, as an older binary reads the store only after it has repaired the logs.
	raised := n.store.Identity()
	raised.Level = level
	if err := n.enrolAs(raised); err != nil {
		return err
	}
	if err := n.store.UpdateIdentity(func(identity *raftfsm.Identity) { identity.Level = level }); err != nil {
		return err
	}
	self := n.port.Self()
	n.port.SetCluster(self.Cluster, self.ClusterEpoch, level)
	n.logger.Info("the cluster's level has been raised", zap.Int32("to", level))
	return nil
}
