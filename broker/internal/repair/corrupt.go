package repair

import (
	"cmp"
	"slices"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/storage"
)

// CorruptReplicas lists a broker's corrupt replicas by topic and partition, those that wait for the
// operator first.
func CorruptReplicas(image *metadata.Image, self int32, logs *storage.LogManager) (replicas []admin.CorruptReplica) {
	var repairable []admin.CorruptReplica
	for _, log := range logs.UnsortedLogs() {
		offset, corrupt := log.FirstCorruptOffset()
		if !corrupt {
			continue
		}
		id := log.ID()
		replica := admin.CorruptReplica{Topic: id.Topic, Partition: id.Partition, Offset: offset}
		// A corrupt replica leads only for lack of a better one, and only until another is in sync.
		p := image.Partition(metadata.TopicIDPartition{Topic: id.TopicID, Partition: id.Partition})
		if replica.Unrepairable = p != nil && (len(p.Replicas) == 1 || p.Leader == self && len(p.ISR) == 1); replica.Unrepairable {
			replicas = append(replicas, replica)
		} else {
			repairable = append(repairable, replica)
		}
	}
	byName := func(a, b admin.CorruptReplica) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	}
	slices.SortFunc(replicas, byName)
	slices.SortFunc(repairable, byName)
	return append(replicas, repairable...)
}
