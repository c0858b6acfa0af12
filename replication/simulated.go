//go:build sim

package replication

import (
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/storage"
)

// This file is how test/sim looks into the replicas. No other build has it. The simulation runs one goroutine at
// a time, so these read without the locks, which a paused or dead broker may hold for ever.

// PeekLog returns a replica's log. If there is none, it reports whether the replica is offline.
func (m *ReplicaManager) PeekLog(key metadata.TopicIDPartition) (log *storage.Log, offline bool) {
	if p := m.Partition(key); p != nil {
		return p.log, false
	}
	_, offline = m.offline.reasons[key]
	return nil, offline
}
