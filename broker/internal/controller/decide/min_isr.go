package decide

import (
	"cmp"
	"iter"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
)

// effectiveMinISR returns the ISR size below which the high watermark stops: min.insync.replicas,
// capped at the number of replicas. A setting of 0 means that it is not set anywhere, and gives 2 for
// three or more replicas, and otherwise 1.
func effectiveMinISR(setting int32, replicas int) int32 {
	return min(cmp.Or(setting, config.DefaultMinISR(replicas)), int32(replicas))
}

func (r reassigner) minISR(topic metadata.TopicID, replicas int) int32 {
	setting, known := r.minISRSettings[topic]
	if !known {
		setting = r.dynamic.Topic(r.image.Overrides(topicResource(r.image.Topic(topic).Name))).MinInsyncReplicas
		r.minISRSettings[topic] = setting
	}
	return effectiveMinISR(setting, replicas)
}

// resetMinISR recomputes a partition's minimum ISR size. The ELR is emptied only if the ISR meets the new
// minimum, so that the high watermark can move again.
//
// Kafka empties it on every change, because its leaders learn the minimum apart from the ISR. Here both
// are in one record. Whichever record a leader acts on, its ISR either is below its minimum or still has
// the eligible replica, so even a leader that has not heard of the change commits nothing without it.
func (r reassigner) resetMinISR(c *partitionChange) {
	if minimum := r.minISR(c.Key.Topic, len(c.OriginalReplicas())); minimum != c.MinISR {
		c.MinISR = minimum
		c.setISR(c.ISR)
	}
}

// ApplyMinISRSettings recomputes the minimum ISR size of every partition. A new controller calls it
// because its static min.insync.replicas may differ from the previous controller's.
func ApplyMinISRSettings(d *Draft) { resetMinISRs(d, d.image.Partitions()) }

// resetMinISRs recomputes the minimum ISR size of the partitions from the settings.
func resetMinISRs(d *Draft, partitions iter.Seq[*metadata.Partition]) {
	r := newReassigner(d)
	var changed partitionRecords
	for partition := range partitions {
		if r.minISR(partition.Key.Topic, len(partition.OriginalReplicas())) != partition.MinISR {
			c := changePartition(partition)
			r.resetMinISR(c)
			changed.add(c)
		}
	}
	d.write(changed...)
}
