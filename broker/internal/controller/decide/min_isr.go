package decide

import (
	"iter"

	"github.com/ikada-io/ikada/metadata"
)

// effectiveMinISR takes 0 for a min.insync.replicas that is set nowhere.
func effectiveMinISR(setting int32, replicas int) int32 {
	if setting == 0 && replicas >= 3 {
		return 2
	}
	return min(max(setting, 1), int32(replicas))
}

func (m reassigner) minISR(topic metadata.TopicID, replicas int) int32 {
	setting, known := m.minISRSettings[topic]
	if !known {
		setting = m.dynamic.Topic(m.image.Overrides(topicResource(m.image.Topic(topic).Name))).MinInsyncReplicas
		m.minISRSettings[topic] = setting
	}
	return effectiveMinISR(setting, replicas)
}

// resetMinISR empties the eligible set if the minimum changes, since the set rests on the high
// watermark having stood still under the old one.
func (m reassigner) resetMinISR(r *partitionChange) {
	if minimum := m.minISR(r.Key.Topic, len(r.OriginalReplicas())); minimum != r.MinISR {
		eligible := r.ELR
		r.MinISR, r.ELR = minimum, nil
		r.setISR(r.ISR)
		for _, id := range eligible {
			m.addToLastKnownELR(r, id, 0)
		}
	}
}

// ApplyMinISRSettings recomputes the minimum ISR size of every partition. A new controller calls it
// because its static min.insync.replicas may differ from the previous controller's.
func ApplyMinISRSettings(d *Draft) { resetMinISRs(d, d.image.Partitions()) }

// resetMinISRs brings the partitions' minimums in line with the settings.
func resetMinISRs(d *Draft, partitions iter.Seq[*metadata.Partition]) {
	m := newReassigner(d)
	var changed partitionRecords
	for partition := range partitions {
		if m.minISR(partition.Key.Topic, len(partition.OriginalReplicas())) != partition.MinISR {
			r := changePartition(partition)
			m.resetMinISR(r)
			changed.add(r)
		}
	}
	d.write(changed...)
}
