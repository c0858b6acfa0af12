package backup

import (
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/metadata"
)

// pinnedKeys are the topic settings that decide which records are kept or accepted. A restored topic keeps the values
// that it had, even if they were defaults.
var pinnedKeys = []string{
	"cleanup.policy", "retention.ms", "retention.bytes", "local.retention.ms", "local.retention.bytes",
	"delete.retention.ms", "min.compaction.lag.ms", "max.compaction.lag.ms", "max.message.bytes", "max.decompressed.message.bytes",
	"message.timestamp.type", "message.timestamp.before.max.ms", "message.timestamp.after.max.ms",
}

func topicDefaults(settings *config.Settings) map[string]string {
	defaults := map[string]string{}
	for _, entry := range settings.DescribeTopic(nil) {
		if slices.Contains(pinnedKeys, entry.Name) {
			defaults[entry.Name] = entry.Value
		}
	}
	return defaults
}

// contentInputs is what the content of a snapshot is made from.
type contentInputs struct {
	image    *metadata.Image
	settings *config.Settings
	// shards was collected before the image was taken, so it lacks the offsets only of topics that the image lacks.
	shards   map[int32][]group.SavedGroup
	previous *content
	// listed has topic IDs that the store had before the image was taken, and purged those whose objects are gone.
	listed    []metadata.TopicID
	purged    map[metadata.TopicID]bool
	now       time.Time
	retention time.Duration
}

func (in contentInputs) build() content {
	image, cluster := in.image, in.image.Cluster()
	c := content{
		ClusterID: cluster.ID, Epoch: cluster.Epoch, NextProducerID: cluster.NextProducerID, Store: image.OwnStore().ID,
		Settings: settingsOf(image), TopicDefaults: topicDefaults(in.settings), Shards: map[int32][]group.SavedGroup{},
	}
	live := map[metadata.TopicID]bool{}
	for topic := range image.Topics() {
		if !internaltopic.Is(topic.Name) {
			c.Topics, live[topic.ID] = append(c.Topics, in.saveTopic(topic)), true
		}
	}
	for partition, groups := range in.shards {
		if kept := keepOffsets(groups, live); len(kept) > 0 {
			c.Shards[partition] = kept
		}
	}
	c.Deleted = in.deletedTopics()
	needed := c.neededTopics(in.expired)
	for i := range c.Deleted {
		d := &c.Deleted[i]
		d.Purging = d.Purging || in.expired(d) && !needed[d.Topic.ID]
	}
	stores := map[uint64]bool{c.Store: true}
	for ref := range c.manifests(func(d *deletedTopic) bool { return d.Purging }) {
		stores[ref.Store] = true
	}
	for store := range image.RemoteStores() {
		if stores[store.ID] {
			c.Stores = append(c.Stores, savedStore{store.ID, store.URL})
		}
	}
	return c
}

func (in contentInputs) expired(d *deletedTopic) bool {
	return d.Purging || in.now.Sub(time.UnixMilli(d.At)) >= in.retention
}

func (in contentInputs) saveTopic(topic *metadata.Topic) savedTopic {
	saved := savedTopic{
		ID: topic.ID, Name: topic.Name, Partitions: topic.PartitionCount, InitialReplicationFactor: topic.InitialReplicationFactor,
		Overrides: in.image.Overrides(metadata.Resource{Kind: metadata.TopicResource, Name: topic.Name}),
	}
	saved.OptedOut = !new(in.settings.Topic(saved.Overrides)).Uploads()
	for p := range in.image.PartitionsOf(topic.ID) {
		saved.ReplicationFactor = max(saved.ReplicationFactor, int16(len(p.TargetReplicas())), int16(p.TargetReplicationFactor))
		saved.LeaderEpoch = max(saved.LeaderEpoch, p.LeaderEpoch)
		if log := in.image.RemoteLog(p.Key); log != nil {
			saved.Logs = append(saved.Logs, log)
		}
	}
	return saved
}

func settingsOf(image *metadata.Image) (records []metadata.Record) {
	for c := range image.Configs() {
		if c.Resource == allBrokers || c.Resource.Kind == metadata.GroupResource {
			records = append(records, metadata.Record{Config: c})
		}
	}
	for user := range image.Users() {
		records = append(records, metadata.Record{User: user})
	}
	for quota := range image.Quotas() {
		records = append(records, metadata.Record{Quota: quota})
	}
	for list := range image.AccessLists() {
		records = append(records, metadata.Record{AccessList: list})
	}
	return records
}

// keepOffsets returns the groups with only their offsets in some topics. It shares what it does not change.
func keepOffsets(groups []group.SavedGroup, topics map[metadata.TopicID]bool) (kept []group.SavedGroup) {
	unwanted := func(o group.SavedOffset) bool { return !topics[o.Key.Topic] }
	for _, g := range groups {
		if slices.ContainsFunc(g.Offsets, unwanted) {
			g.Offsets = slices.DeleteFunc(slices.Clone(g.Offsets), unwanted)
		}
		if len(g.Offsets) > 0 {
			kept = append(kept, g)
		}
	}
	return kept
}

// deletedTopics returns those of the previous snapshot that are left, and the ones that have gone since.
func (in contentInputs) deletedTopics() (deleted []deletedTopic) {
	// index has the position in deleted of each new entry, and -1 for any other topic that is accounted for.
	index, now := map[metadata.TopicID]int{}, in.now.UnixMilli()
	for _, d := range in.previous.Deleted {
		if index[d.Topic.ID] = -1; !in.purged[d.Topic.ID] && in.image.Topic(d.Topic.ID) == nil {
			deleted = append(deleted, d)
		}
	}
	carried := len(deleted)
	for _, topic := range in.previous.Topics {
		if in.image.Topic(topic.ID) == nil {
			index[topic.ID] = len(deleted)
			deleted = append(deleted, deletedTopic{Topic: topic, At: now, TopicDefaults: in.previous.TopicDefaults})
		}
	}
	if len(deleted) > carried {
		for _, g := range in.previous.groups() {
			for _, o := range g.Offsets {
				if i, known := index[o.Key.Topic]; known && i >= 0 {
					deleted[i].Groups = addOffset(deleted[i].Groups, g, o)
				}
			}
		}
	}
	for _, id := range in.listed {
		if _, known := index[id]; !known && in.image.Topic(id) == nil {
			deleted = append(deleted, deletedTopic{Topic: savedTopic{ID: id}, At: now})
		}
	}
	return deleted
}

// addOffset adds an offset of a group, which is the last of groups unless it is new.
func addOffset(groups []group.SavedGroup, of group.SavedGroup, offset group.SavedOffset) []group.SavedGroup {
	if len(groups) == 0 || groups[len(groups)-1].ID != of.ID {
		groups = append(groups, group.SavedGroup{ID: of.ID, Share: of.Share})
	}
	last := &groups[len(groups)-1]
	last.Offsets = append(last.Offsets, offset)
	return groups
}

// groups returns the groups of every shard.
func (c *content) groups() (groups []group.SavedGroup) {
	for _, partition := range slices.Sorted(maps.Keys(c.Shards)) {
		groups = append(groups, c.Shards[partition]...)
	}
	return groups
}

// manifests lists those of the live topics, and of the deleted ones that are not ignored.
func (c *content) manifests(ignored func(*deletedTopic) bool) iter.Seq[metadata.RemoteManifest] {
	return func(yield func(metadata.RemoteManifest) bool) {
		for topic, deleted := range c.allTopics {
			if deleted != nil && ignored(deleted) {
				continue
			}
			for _, log := range topic.Logs {
				for _, ref := range manifestsOf(log) {
					if !yield(ref) {
						return
					}
				}
			}
		}
	}
}

// neededTopics returns the IDs under which the store has objects of live topics, and of deleted ones that are not ignored.
func (c *content) neededTopics(ignored func(*deletedTopic) bool) map[metadata.TopicID]bool {
	needed := map[metadata.TopicID]bool{}
	for ref := range c.manifests(ignored) {
		needed[ref.Topic] = needed[ref.Topic] || ref.Store == c.Store
	}
	return needed
}
