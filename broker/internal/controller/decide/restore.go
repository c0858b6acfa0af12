package decide

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// RestoredSource is what a restore must record before any topic.
type RestoredSource struct {
	// Stores hold the backup's records. A known one keeps its state, and takes the new URL unless the cluster owns it.
	Stores []metadata.RemoteStore `cbor:"1,keyasint,omitempty"`
	// NextProducerID is beyond any that the backup's cluster can have handed out.
	NextProducerID int64 `cbor:"2,keyasint,omitempty"`
}

// RestoreSource lets the brokers read a backup's stores, and keeps new producers clear of its producer IDs.
func RestoreSource(d *Draft, source RestoredSource) (None, error) {
	if err := RequireLevel(d.image, version.LevelRemoteStorage, "restores"); err != nil {
		return None{}, err
	}
	for _, store := range source.Stores {
		if old := d.image.RemoteStore(store.ID); old == nil {
			d.write(metadata.Record{RemoteStore: &metadata.RemoteStore{ID: store.ID, URL: store.URL}})
		} else if old.State == metadata.StoreReadOnly && old.URL != store.URL {
			moved := *old
			moved.URL = store.URL
			d.write(metadata.Record{RemoteStore: &moved})
		}
	}
	if cluster := d.image.Cluster(); cluster.NextProducerID < source.NextProducerID {
		cluster.NextProducerID = source.NextProducerID
		d.write(metadata.Record{Cluster: &cluster})
	}
	return None{}, nil
}

// RestoreSettings adds a backup's users, ACLs, quotas and the settings of groups and of the cluster. What the cluster
// has already stays as it is. It returns the reasons for which settings were refused. It fails if the cluster would
// exceed a limit, because the topics must not be restored with only some of the ACLs that protect them.
func RestoreSettings(d *Draft, records []metadata.Record) (refusals []*kafkaerr.Error, err error) {
	var added []metadata.Record
	var acls []auth.ACL
	for _, r := range records {
		switch {
		case r.User != nil && d.image.User(r.User.Name) == nil:
			added = append(added, metadata.Record{User: r.User})
		case r.Quota != nil && d.image.Quota(r.Quota.Entity) == nil:
			added = append(added, metadata.Record{Quota: r.Quota})
		case r.AccessList != nil:
			for _, rule := range r.AccessList.Entries {
				acls = append(acls, auth.ACL{Pattern: r.AccessList.Pattern, Rule: rule})
			}
		case r.Config != nil:
			if err := restoreConfig(d, r.Config); err != nil {
				refusals = append(refusals, kafkaerr.Of(err))
			}
		}
	}
	d.write(added...)
	if count := d.image.UserCount(); count > maxUsers {
		return nil, kafkaerr.New(kerr.PolicyViolation, "the cluster would have %d users, and its limit is %d", count, maxUsers)
	}
	if count := d.image.QuotaCount(); count > maxQuotas {
		return nil, kafkaerr.New(kerr.PolicyViolation, "the cluster would have %d quotas, and its limit is %d", count, maxQuotas)
	}
	if _, err := CreateACLs(d, acls); err != nil {
		return nil, err
	}
	return refusals, nil
}

func restoreConfig(d *Draft, restored *metadata.Config) error {
	change, present := ConfigChange{Resource: restored.Resource}, d.image.Overrides(restored.Resource)
	for _, key := range slices.Sorted(maps.Keys(restored.Values)) {
		if _, set := present[key]; !set {
			change.Edits = append(change.Edits, ConfigEdit{Key: key, Value: restored.Values[key]})
		}
	}
	return alterResource(d, change)
}

// RestoredTopic is a topic of a backup, with the ID and the name that it gets here.
type RestoredTopic struct {
	ID     metadata.TopicID `cbor:"1,keyasint"`
	Source metadata.TopicID `cbor:"2,keyasint"`
	// Topic gives the replication factor that is wanted. With fewer brokers the topic gains replicas as they join.
	Topic NewTopic `cbor:"3,keyasint"`
	// GrowsToDefault means that the topic was still waiting for more brokers.
	GrowsToDefault bool `cbor:"4,keyasint,omitempty"`
	// LeaderEpoch is above any that the topic has had, since clients ignore metadata with a lower one than they have seen.
	LeaderEpoch int32 `cbor:"5,keyasint"`
	// Logs has a record for each partition that the backup has one for.
	Logs []metadata.RemoteLog `cbor:"6,keyasint,omitempty"`
	// AfterSettings is that of metadata.TopicRestore.
	AfterSettings bool `cbor:"7,keyasint,omitempty"`
}

// RestoreTopics creates topics whose leaders fill them from a backup, and returns an error, or nil, for each. Clients
// are kept away until ReleaseRestoredTopics.
func RestoreTopics(d *Draft, topics []RestoredTopic) ([]*kafkaerr.Error, error) {
	creator := topicCreator{draft: d, settings: d.Settings(), remaining: maxRequestPartitions, restoring: true}
	refusals := make([]*kafkaerr.Error, len(topics))
	for i, topic := range topics {
		if d.image.Topic(topic.ID) == nil {
			refusals[i] = kafkaerr.Of(creator.restore(topic))
		}
	}
	return refusals, nil
}

func (t *topicCreator) restore(restored RestoredTopic) error {
	if internaltopic.Is(restored.Topic.Name) { // A suffix can make such a name.
		return kafkaerr.New(kerr.InvalidTopicException, "%s is an internal topic, which only the brokers fill", restored.Topic.Name)
	}
	d, wanted := t.draft, restored.Topic.ReplicationFactor
	factor := min(wanted, int16(max(1, len(placementCandidates(d.image)))))
	if restored.GrowsToDefault {
		factor = int16(min(defaultFactor, max(1, len(placementCandidates(d.image)))))
	}
	restored.Topic.ReplicationFactor = factor
	if _, err := t.create(TopicCreation{restored.ID, restored.Topic}); err != nil || d.image.Topic(restored.ID) == nil {
		return err
	}
	topic := *d.image.Topic(restored.ID)
	topic.Restore = &metadata.TopicRestore{Source: restored.Source, AwaitsOffsets: true, AfterSettings: restored.AfterSettings}
	if factor < defaultFactor && (factor < wanted || restored.GrowsToDefault) {
		topic.InitialReplicationFactor = int32(factor)
	}
	records := []metadata.Record{{Topic: &topic}}
	for created := range d.image.PartitionsOf(topic.ID) {
		partition := *created
		partition.LeaderEpoch, partition.Mirror = restored.LeaderEpoch, &metadata.PartitionMirror{State: metadata.MirrorRestoring}
		records = append(records, metadata.Record{Partition: &partition})
	}
	for _, log := range restored.Logs {
		if log.Key.Topic, log.ClusterEpoch = topic.ID, d.image.Cluster().Epoch; d.image.Partition(log.Key) != nil {
			records = append(records, metadata.Record{RemoteLog: &log})
		}
	}
	d.write(records...)
	return nil
}

// ReleaseRestoredTopics records that the groups' offsets in some topics have been restored.
func ReleaseRestoredTopics(d *Draft, ids []metadata.TopicID) (None, error) {
	var records []metadata.Record
	for _, id := range ids {
		if old := d.image.Topic(id); old != nil && old.AwaitsOffsets() {
			topic := *old
			topic.Restore = &metadata.TopicRestore{Source: old.Restore.Source, AfterSettings: old.Restore.AfterSettings}
			records = append(records, metadata.Record{Topic: &topic})
		}
	}
	d.write(records...)
	return None{}, nil
}
