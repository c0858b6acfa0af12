package status

import (
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/metadata"
)

// Replication returns the replication factors and the reassignments of the topics that wanted accepts.
func Replication(image *metadata.Image, wanted func(topic string) bool) admin.Replication {
	replication := admin.Replication{Factors: map[string]int{}, Reassigning: []admin.Reassignment{}, Mirrors: map[string]string{}}
	for topic := range image.Topics() {
		if !wanted(topic.Name) {
			continue
		}
		if isReadOnly(image, topic) {
			replication.Mirrors[topic.Name] = topic.Mirror.Link
		}
		for p := range image.PartitionsOf(topic.ID) {
			if p.Key.Partition == 0 {
				replication.Factors[topic.Name] = len(p.TargetReplicas())
			}
			if p.Reassignment != nil {
				replication.Reassigning = append(replication.Reassigning, admin.Reassignment{Topic: topic.Name, Partition: p.Key.Partition, From: p.OriginalReplicas(), To: p.TargetReplicas()})
			}
		}
	}
	return replication
}
