package replication

import (
	"context"

	"github.com/ikada-io/ikada/metadata"
)

// maxISRChanges limits one request, and so the Raft entry that decides it.
const maxISRChanges = 10_000

func (m *ReplicaManager) sendISRChanges(ctx context.Context, leaders []*Leader) error {
	var changes []metadata.ISRChange
	for i, leader := range leaders {
		if len(changes) == maxISRChanges {
			m.isrChanges.add(leaders[i:]...)
			break
		}
		if change := leader.pendingISRChange(); change != nil {
			changes = append(changes, *change)
		}
	}
	if len(changes) == 0 {
		return nil
	}
	return m.options.Controller.AlterPartition(ctx, m.self.Broker, m.self.BrokerEpoch, changes)
}

// confirmDeletions confirms nothing while a log directory is offline, because that may still hold the
// topics' files. The metadata then keeps the deletions, and a later start carries them out.
func (m *ReplicaManager) confirmDeletions(ctx context.Context, topics []metadata.TopicID) error {
	if m.options.Logs.HasOfflineDir() {
		return nil
	}
	return m.options.Controller.ConfirmDeleted(ctx, m.self.Broker, m.self.BrokerEpoch, topics)
}
