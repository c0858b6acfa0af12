package decide

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// changeMirror returns a partition after change has edited its mirror state, or nil if that is still the same.
//
// The leader epoch rises if the partition turns read-only, so that no write of the earlier epoch is acknowledged
// afterwards, and if change sets the Truncation to truncateTo.
func changeMirror(old *metadata.Partition, change func(*metadata.Partition, *metadata.PartitionMirror)) *metadata.Partition {
	before := *cmp.Or(old.Mirror, &metadata.PartitionMirror{})
	state := before
	if change(old, &state); state == before {
		return nil
	}
	next := *old
	next.Mirror, next.PartitionEpoch = &state, old.PartitionEpoch+1
	if state.Truncation != before.Truncation || state.ReadOnly() && !old.Mirror.ReadOnly() {
		next.LeaderEpoch++
	}
	return &next
}

func truncateTo(p *metadata.Partition, offset int64) metadata.Truncation {
	return metadata.Truncation{LeaderEpoch: p.LeaderEpoch + 1, Offset: offset}
}

// emptyMirror has a partition copied again from its start. now is in Unix milliseconds.
func emptyMirror(p *metadata.Partition, m *metadata.PartitionMirror, now int64) {
	m.CompleteAt, m.StaleAt, m.Truncation = now, 0, truncateTo(p, 0)
}

// updateMirrors applies changeMirror to every partition of the topics.
func (d *Draft) updateMirrors(topics []*metadata.Topic, change func(*metadata.Partition, *metadata.PartitionMirror)) {
	var records []metadata.Record
	for _, topic := range topics {
		for partition := range d.image.PartitionsOf(topic.ID) {
			if next := changeMirror(partition, change); next != nil {
				records = append(records, metadata.Record{Partition: next})
			}
		}
	}
	d.write(records...)
}

// StopMirrorsRequest ends the mirroring of some of a link's topics.
type StopMirrorsRequest struct {
	Link   LinkRef            `cbor:"1,keyasint"`
	Topics []metadata.TopicID `cbor:"2,keyasint,omitempty"`
	// EndLink ends the link too. It is refused if the link mirrors any other topic.
	EndLink bool               `cbor:"3,keyasint,omitempty"`
	End     metadata.MirrorEnd `cbor:"4,keyasint"`
}

// StopMirrors has the partitions' leaders stop copying. Each partition takes writes once its leader has reported
// where it stopped, and has aborted its open transactions.
func StopMirrors(d *Draft, request StopMirrorsRequest) (None, error) {
	link, err := FindLink(d.image, request.Link)
	if err != nil {
		return None{}, err
	}
	chosen := map[metadata.TopicID]bool{}
	for _, id := range request.Topics {
		chosen[id] = true
	}
	var topics []*metadata.Topic
	var records []metadata.Record
	for topic := range d.image.TopicsOfLink(link.Name) {
		switch {
		case !topic.IsMirror():
		case request.End == metadata.Promoted && chosen[topic.ID] && !isCopying(d.image, topic):
			return None{}, kafkaerr.New(kerr.InvalidRequest, "topic %s has just stopped copying, or may be stale; see 'ikada link describe %s'", topic.Name, link.Name)
		case chosen[topic.ID] || request.EndLink && request.End == metadata.FailedOver:
			topics = append(topics, topic)
			records = append(records, changeTopicMirror(topic, func(m *metadata.TopicMirror) {
				if m.End = request.End; isReversing(d.image, topic) {
					m.SourceID = metadata.TopicID{} // The reversal is given up, so the topic has never been that one's mirror.
				}
			}))
		case request.EndLink:
			return None{}, kafkaerr.New(kerr.InvalidRequest, "link %s has just begun to mirror topic %s; try again", link.Name, topic.Name)
		}
	}
	if request.EndLink && !link.Ended {
		ended := *link
		ended.Ended, ended.Paused = true, false
		records = append(records, metadata.Record{Link: &ended})
	}
	d.write(records...)
	d.updateMirrors(topics, func(_ *metadata.Partition, m *metadata.PartitionMirror) {
		if m.State == metadata.MirrorReversing {
			m.State = metadata.MirrorEnded // Its producers and their open transactions are this cluster's own.
		} else {
			m.State = metadata.MirrorStopping
		}
	})
	return None{}, nil
}

// isCopying reports whether every partition of a topic is, and none may be stale.
func isCopying(image *metadata.Image, topic *metadata.Topic) bool {
	for partition := range image.PartitionsOf(topic.ID) {
		if !partition.Mirror.Copying() || partition.Mirror.CopiesButMayBeStale() {
			return false
		}
	}
	return true
}

// MirrorEvent is what a MirrorReport says.
type MirrorEvent uint8

const (
	// MirrorDiverged halts the partition, for the Reason.
	MirrorDiverged MirrorEvent = 1
	// MirrorComplete says that the partition had all of the source's records at the time At.
	MirrorComplete MirrorEvent = 2
	// MirrorOutdated has the partition emptied at the time At, and copied again. A link's leader reports it only if the
	// source has deleted every record that the partition holds.
	MirrorOutdated MirrorEvent = 3
	// MirrorStoppedAt gives the Offset at which a stopping partition ends, its OpenTransactions and its StableOffset.
	MirrorStoppedAt MirrorEvent = 4
	// MirrorAborted says that no transaction is open, and that the log is committed up to its end, Offset.
	MirrorAborted MirrorEvent = 5
	// MirrorMayBeStale sets the partition's StaleAt to At.
	MirrorMayBeStale MirrorEvent = 6
	// MirrorVerified says that a comparison has found no difference. At is the partition's StaleAt when that began.
	MirrorVerified MirrorEvent = 7
)

// MirrorReport is what the leader of a mirror partition tells the controller.
type MirrorReport struct {
	Key         metadata.TopicIDPartition `cbor:"1,keyasint"`
	LeaderEpoch int32                     `cbor:"2,keyasint"`
	Event       MirrorEvent               `cbor:"3,keyasint"`
	Reason      string                    `cbor:"4,keyasint,omitempty"`
	// At is in Unix milliseconds.
	At               int64 `cbor:"5,keyasint,omitempty"`
	Offset           int64 `cbor:"6,keyasint,omitempty"`
	OpenTransactions int32 `cbor:"7,keyasint,omitempty"`
	StableOffset     int64 `cbor:"8,keyasint,omitempty"`
}

// ReportMirrors applies the reports that come from a partition's present leader and fit its state, and ignores the others.
func ReportMirrors(d *Draft, report Report[MirrorReport]) (None, error) {
	key := func(r MirrorReport) metadata.TopicIDPartition { return r.Key }
	return None{}, decideEach(d, report, key, func(d *Draft, broker int32, r MirrorReport) metadata.Record {
		partition := d.image.Partition(r.Key)
		if partition == nil || partition.Leader != broker || partition.LeaderEpoch != r.LeaderEpoch {
			return metadata.Record{}
		}
		return metadata.Record{Partition: changeMirror(partition, r.apply)}
	})
}

func (r MirrorReport) apply(p *metadata.Partition, m *metadata.PartitionMirror) {
	switch {
	case r.Event == MirrorDiverged && m.Copying():
		m.State, m.Reason = metadata.MirrorHalted, r.Reason
	case r.Event == MirrorComplete && m.Copying():
		m.CompleteAt = r.At
	case r.Event == MirrorOutdated && (m.Copying() || m.Restoring()):
		emptyMirror(p, m, r.At)
	case r.Event == MirrorMayBeStale && m.Copying():
		m.StaleAt = r.At
	case r.Event == MirrorVerified && m.Copying() && m.StaleAt == r.At:
		m.StaleAt = 0
	case r.Event == MirrorStoppedAt && m.State == metadata.MirrorStopping:
		m.State, m.CompleteAt = metadata.MirrorStopped, r.At
		m.StopOffset, m.StableOffset, m.OpenTransactions = r.Offset, r.StableOffset, r.OpenTransactions
	case r.Event == MirrorAborted && (m.State == metadata.MirrorStopped || m.Restoring()):
		m.State, m.ProducersFrom = metadata.MirrorEnded, r.Offset
	}
}
