package decide

import (
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// maxLinkPartitions keeps the Raft entry of a failover, which names every partition, small enough to replicate quickly.
const maxLinkPartitions = maxReassignedPartitions

// LinkSync is what a link's source has, as far as it may differ from this cluster.
type LinkSync struct {
	Link LinkRef `cbor:"1,keyasint"`
	// Now is in Unix milliseconds.
	Now    int64         `cbor:"2,keyasint"`
	Topics []SourceTopic `cbor:"3,keyasint,omitempty"`
	// ACLs and Quotas are all that the link is to copy, or nil to leave things as they are.
	ACLs   *[]auth.ACL       `cbor:"4,keyasint"`
	Quotas *[]metadata.Quota `cbor:"5,keyasint"`
}

// SourceTopic is a topic that is to be mirrored.
type SourceTopic struct {
	Name     string           `cbor:"1,keyasint"`
	SourceID metadata.TopicID `cbor:"2,keyasint"`
	// ID is that of the mirror topic. If that does not exist yet, the requesting broker chooses it.
	ID         metadata.TopicID `cbor:"3,keyasint"`
	Partitions int32            `cbor:"4,keyasint"`
	// Configs replace all of the mirror's settings but the local ones.
	Configs map[string]string `cbor:"5,keyasint,omitempty"`
}

// IsLocalSetting reports whether a topic setting describes a cluster's own replicas or disks. A link does not copy
// such a setting, and the operator may change it on a mirror.
func IsLocalSetting(key string) bool {
	return slices.Contains([]string{"min.insync.replicas", "unclean.leader.election.enable", "flush.messages", "flush.ms"}, key) ||
		strings.HasSuffix(key, ".replication.throttled.replicas") || strings.HasPrefix(key, "remote.") || strings.HasPrefix(key, "local.retention.")
}

// MirroredSettings returns those of a topic's overrides that a link decides.
func MirroredSettings(overrides map[string]string) map[string]string {
	mirrored := map[string]string{}
	for key, value := range overrides {
		if !IsLocalSetting(key) {
			mirrored[key] = value
		}
	}
	return mirrored
}

func errMirror(topic *metadata.Topic, consequence string) *kafkaerr.Error {
	return kafkaerr.New(kerr.PolicyViolation, "topic %s is a mirror of link %s, so %s", topic.Name, topic.Mirror.Link, consequence)
}

// checkMirrorSettings refuses a change to a mirror's settings that its link would undo.
func checkMirrorSettings(image *metadata.Image, resource metadata.Resource, values map[string]string) error {
	topic := image.TopicNamed(resource.Name)
	if resource.Kind != metadata.TopicResource || !topic.IsMirror() || maps.Equal(MirroredSettings(values), MirroredSettings(image.Overrides(resource))) {
		return nil
	}
	return errMirror(topic, "it takes that setting from its source; change it there")
}

// SyncLink brings a link's ACLs, quotas and topics in line with its source, and returns an error, or nil, for each
// topic. The ACLs go first, so that a topic is never readable without the rules that protect it at the source.
func SyncLink(d *Draft, sync LinkSync) ([]*kafkaerr.Error, error) {
	old, err := FindLink(d.image, sync.Link)
	if err != nil {
		return nil, err
	}
	if old.Paused || old.Ended {
		return nil, kafkaerr.New(kerr.InvalidRequest, "link %s is paused or has ended", old.Name)
	}
	link := *old
	if sync.ACLs != nil {
		if link.ACLs, err = syncACLs(d, old, *sync.ACLs); err != nil {
			return nil, err
		}
	}
	if sync.Quotas != nil {
		if link.Quotas, err = syncQuotas(d, old.Quotas, *sync.Quotas); err != nil {
			return nil, err
		}
	}
	if !slices.Equal(link.ACLs, old.ACLs) || !slices.Equal(link.Quotas, old.Quotas) {
		d.write(metadata.Record{Link: &link})
	}
	s := topicSync{topicCreator{draft: d, settings: d.Settings(), remaining: maxRequestPartitions}, link.Name, sync.Now, maxLinkPartitions}
	for topic := range d.image.TopicsOfLink(link.Name) {
		s.room -= topic.PartitionCount
	}
	refusals := make([]*kafkaerr.Error, len(sync.Topics))
	for i, source := range sync.Topics {
		refusals[i] = kafkaerr.Of(d.Run(func(*Draft) error { return s.sync(source) }))
	}
	return refusals, nil
}

// topicSync creates and changes the topics of one LinkSync.
type topicSync struct {
	creator topicCreator
	link    string
	now     int64
	// room is how many more partitions the link may have.
	room int32
}

func (s *topicSync) sync(source SourceTopic) error {
	d := s.creator.draft
	topic, had := d.image.Topic(source.ID), int32(0)
	if topic != nil {
		had = topic.PartitionCount
	}
	var err error
	switch {
	case topic != nil && (!topic.IsMirror() || topic.Mirror.Link != s.link || topic.Mirror.SourceID != source.SourceID):
		return nil // The request is older than a promotion or a reversal.
	case source.Partitions-had > s.room:
		return kafkaerr.New(kerr.PolicyViolation, "a link has at most %d partitions; divide the topics among several links", maxLinkPartitions)
	case topic == nil:
		err = s.create(source)
	default:
		err = s.update(topic, source)
	}
	if topic = d.image.Topic(source.ID); err != nil || topic == nil {
		return err
	}
	s.room -= topic.PartitionCount - had
	d.updatePartitions(d.image.PartitionsFrom(metadata.TopicIDPartition{Topic: topic.ID, Partition: had}), func(p *metadata.Partition) *metadata.Partition {
		mirror := *p
		mirror.Mirror = &metadata.PartitionMirror{State: metadata.MirrorCopying, CompleteAt: s.now}
		return &mirror
	})
	return nil
}

func (s *topicSync) create(source SourceTopic) error {
	d := s.creator.draft
	_, err := s.creator.create(TopicCreation{source.ID, NewTopic{Name: source.Name, Partitions: source.Partitions, ReplicationFactor: unset, Configs: source.Configs}})
	if topic := d.image.Topic(source.ID); topic != nil {
		d.write(changeTopicMirror(topic, func(m *metadata.TopicMirror) { m.Link, m.SourceID, m.Since = s.link, source.SourceID, s.now }))
	}
	return err
}

func (s *topicSync) update(topic *metadata.Topic, source SourceTopic) error {
	d, resource := s.creator.draft, topicResource(topic.Name)
	values := map[string]string{}
	maps.Copy(values, d.image.Overrides(resource))
	maps.DeleteFunc(values, func(key, _ string) bool { return !IsLocalSetting(key) })
	maps.Copy(values, source.Configs)
	values, err := checkOverrides(d, resource, values)
	if err != nil {
		return err
	}
	if !maps.Equal(values, d.image.Overrides(resource)) {
		d.write(metadata.Record{Config: &metadata.Config{Resource: resource, Values: values}})
	}
	if source.Partitions <= topic.PartitionCount {
		return nil
	}
	planned, err := s.creator.planPartitions(NewPartitions{Topic: topic.Name, Count: source.Partitions})
	if err != nil {
		return err
	}
	return s.creator.addPartitions(planned)
}
