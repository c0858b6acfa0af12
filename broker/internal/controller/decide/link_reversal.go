package decide

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// A reversal makes a former source the mirror of the cluster that took over from it. ReverseLink makes its topics
// read-only. The operator's command then saves the records that the other cluster never got, and only after that
// does FinishReversal have them removed and the copying begin.

// Reversal is the request of ReverseLink.
type Reversal struct {
	Link   metadata.Link   `cbor:"1,keyasint"`
	Topics []ReversedTopic `cbor:"2,keyasint,omitempty"`
}

// ReversedTopic is a topic of this cluster, with what the other cluster says about its former mirror.
type ReversedTopic struct {
	ID         metadata.TopicID `cbor:"1,keyasint"`
	SourceID   metadata.TopicID `cbor:"2,keyasint"`
	Generation int32            `cbor:"3,keyasint,omitempty"`
	// Stops has an entry for each partition.
	Stops []MirrorStop `cbor:"4,keyasint,omitempty"`
}

// MirrorStop is where a partition's mirror stopped, and when, in Unix milliseconds.
type MirrorStop struct {
	Offset int64 `cbor:"1,keyasint,omitempty"`
	At     int64 `cbor:"2,keyasint,omitempty"`
	// StableOffset is that of metadata.PartitionMirror.
	StableOffset int64 `cbor:"3,keyasint,omitempty"`
}

func isReversing(image *metadata.Image, topic *metadata.Topic) bool {
	first := image.Partition(metadata.TopicIDPartition{Topic: topic.ID}).Mirror
	return first != nil && first.State == metadata.MirrorReversing
}

// ReverseLink creates the link, or takes over one of its name that has the same source, and makes the topics
// read-only. It skips those that are mirrors of it already, so it can be repeated.
func ReverseLink(d *Draft, reversal Reversal) (None, error) {
	link := reversal.Link
	if old := d.image.Link(link.Name); old == nil {
		if _, err := CreateLink(d, link); err != nil {
			return None{}, err
		}
	} else if old.SourceClusterID == link.SourceClusterID {
		link.ID, link.ACLs, link.Quotas = old.ID, old.ACLs, old.Quotas
		d.write(metadata.Record{Link: &link})
	} else {
		return None{}, kafkaerr.New(kerr.DuplicateResource, "this cluster has a link named %s, whose source is a third cluster", link.Name)
	}
	for _, reversed := range reversal.Topics {
		topic := d.image.Topic(reversed.ID)
		if topic == nil || topic.IsMirror() && topic.Mirror.Link == link.Name {
			continue
		}
		if isTiered(d.image, topic) {
			return None{}, kafkaerr.New(kerr.PolicyViolation, "topic %s is tiered, and a mirror cannot be; turn %s off, or delete the topic", topic.Name, config.RemoteStorageKey)
		}
		if err := checkReversible(d.image, topic, reversed); err != nil {
			return None{}, err
		}
		d.write(changeTopicMirror(topic, func(m *metadata.TopicMirror) {
			*m = metadata.TopicMirror{Link: link.Name, SourceID: reversed.SourceID, Generation: reversed.Generation + 1}
		}))
		d.updateMirrors([]*metadata.Topic{topic}, func(p *metadata.Partition, m *metadata.PartitionMirror) {
			stop := reversed.Stops[p.Key.Partition]
			*m = metadata.PartitionMirror{
				State: metadata.MirrorReversing, StopOffset: stop.Offset, StableOffset: stop.StableOffset, CompleteAt: stop.At,
				ProducersFrom: m.ProducersFrom, Truncation: m.Truncation,
			}
		})
	}
	return None{}, nil
}

func checkReversible(image *metadata.Image, topic *metadata.Topic, reversed ReversedTopic) error {
	readOnly := func(p *metadata.Partition) bool { return p.Mirror.ReadOnly() }
	switch {
	case topic.Name == internaltopic.Audit:
		return errAuditTopic("make it a mirror")
	case slices.ContainsFunc(slices.Collect(image.PartitionsOf(topic.ID)), readOnly):
		return errMirror(topic, "it cannot become another")
	case topic.Mirror != nil && topic.Mirror.SourceID == reversed.SourceID && topic.Mirror.Generation > reversed.Generation:
		return kafkaerr.New(kerr.InvalidRequest, "topic %s was promoted here more recently than in the other cluster, so this one has the newer records; "+
			"to make the other a mirror, run 'ikada link reverse' against that one", topic.Name)
	case int(topic.PartitionCount) > len(reversed.Stops):
		return kafkaerr.New(kerr.InvalidPartitions, "topic %s has %d partitions here, and only %d in the other cluster; add the rest there, or leave it out with --topics",
			topic.Name, topic.PartitionCount, len(reversed.Stops))
	}
	return nil
}

// SavedTails is the request of FinishReversal.
type SavedTails struct {
	Link LinkRef `cbor:"1,keyasint"`
	// Now is in Unix milliseconds.
	Now int64 `cbor:"2,keyasint"`
	// Logs has the partitions whose records from the stop offset on have been saved.
	Logs []SavedLog `cbor:"3,keyasint,omitempty"`
}

// SavedLog gives the bounds of a reversing partition's log.
type SavedLog struct {
	Key   metadata.TopicIDPartition `cbor:"1,keyasint"`
	Start int64                     `cbor:"2,keyasint,omitempty"`
	End   int64                     `cbor:"3,keyasint,omitempty"`
}

// FinishReversal has the reversing partitions truncated, and copy from the other cluster. It is refused unless all of
// them have been saved.
func FinishReversal(d *Draft, saved SavedTails) (None, error) {
	link, err := FindLink(d.image, saved.Link)
	if err != nil {
		return None{}, err
	}
	logs := map[metadata.TopicIDPartition]SavedLog{}
	for _, log := range saved.Logs {
		logs[log.Key] = log
	}
	for topic := range d.image.TopicsOfLink(link.Name) {
		if !isReversing(d.image, topic) {
			continue
		}
		compacted := d.Settings().Topic(d.image.Overrides(topicResource(topic.Name))).Compact
		d.write(changeTopicMirror(topic, func(m *metadata.TopicMirror) { m.Since = saved.Now }))
		d.updateMirrors([]*metadata.Topic{topic}, func(p *metadata.Partition, m *metadata.PartitionMirror) {
			switch log, isSaved := logs[p.Key]; {
			case !isSaved:
				err = kafkaerr.New(kerr.InvalidRequest, "partition %d of %s has not been saved; run the command again", p.Key.Partition, topic.Name)
			case log.End > m.StopOffset && compacted || log.Start > m.StopOffset:
				// The records that go may have displaced older ones of their keys, or none would be left.
				m.Truncation = truncateTo(p, 0)
			default:
				m.Truncation = truncateTo(p, m.StopOffset)
			}
			m.State, m.StopOffset, m.StableOffset = metadata.MirrorCopying, 0, 0
		})
	}
	return None{}, err
}
