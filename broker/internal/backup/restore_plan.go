package backup

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/broker/internal/pattern"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/metadata"
)

const (
	// leaderEpochMargin is more elections than a partition can have had since the last snapshot.
	leaderEpochMargin = 10_000
	// producerIDMargin is more producer IDs than a cluster can have handed out since the last snapshot.
	producerIDMargin = 1 << 32
)

// plannedTopic is a topic of the backup that is to be restored.
type plannedTopic struct {
	source *savedTopic
	// deleted is nil for a live topic. setAside chooses the copies that have been set aside, where there are any.
	deleted  *deletedTopic
	setAside bool
	// name is the topic's name here. earlier is the topic that an earlier run has created, or nil.
	name    string
	earlier *metadata.Topic
}

// lostAt is when the chosen records ceased to be a live topic's, or 0 if they have not.
func (t plannedTopic) lostAt() (at int64) {
	if t.deleted != nil {
		return t.deleted.At
	}
	for _, log := range t.source.Logs {
		if t.setAside && log.SetAside != nil {
			at = max(at, log.SetAsideAt)
		}
	}
	return at
}

// planTopics chooses the topics that a request asks for, in order of name, and checks that the cluster can take them.
func planTopics(backup *content, image *metadata.Image, request admin.RestoreRequest) ([]plannedTopic, error) {
	topics, err := chooseTopics(backup, image, request)
	if err != nil {
		return nil, err
	}
	var taken []string
	for i := range topics {
		t := &topics[i]
		t.name = t.source.Name + request.Suffix
		if err := decide.CheckTopicName(t.name); err != nil {
			return nil, err
		}
		switch present := cmp.Or(image.TopicNamed(t.name), image.CollidingTopic(t.name)); {
		case present == nil:
		case present.Name == t.name && present.Restore != nil && present.Restore.Source == t.source.ID:
			t.earlier = present
		default:
			taken = append(taken, present.Name)
		}
	}
	if request.Topics == "" {
		if err := checkEmpty(backup, image); err != nil {
			return nil, err
		}
	}
	if len(taken) > 0 {
		return nil, refusal("the cluster has the topic %s already; delete that, leave it out of --topics, or restore under another name with --suffix", firstOf(taken))
	}
	return topics, nil
}

// isResultOf reports whether a topic of this cluster seems to be one that an earlier run of the request has made. The
// cluster's own backup soon has it too, and it must not be taken for the one to restore.
func isResultOf(request admin.RestoreRequest, here *metadata.Topic) bool {
	return here != nil && here.Restore != nil && (here.AwaitsOffsets() || request.Suffix != "" && strings.HasSuffix(here.Name, request.Suffix))
}

func chooseTopics(backup *content, image *metadata.Image, request admin.RestoreRequest) (topics []plannedTopic, err error) {
	if request.Topics == "" && (request.Deleted || request.Suffix != "") {
		return nil, refusal("--deleted and --suffix are for single topics, so they need --topics")
	}
	matches, err := pattern.Selecting("--topics", request.Topics)
	byName := map[string]plannedTopic{}
	for topic, deleted := range backup.allTopics {
		if deleted != nil && (!deleted.restorable() || request.Topics == "") || isResultOf(request, image.Topic(topic.ID)) {
			continue
		}
		candidate := plannedTopic{source: topic, deleted: deleted, setAside: request.Deleted && deleted == nil}
		candidate.setAside = candidate.setAside && candidate.lostAt() != 0
		if topic.ID.String() == request.Topics {
			return []plannedTopic{candidate}, nil
		}
		// The live topic comes first, and then the deleted ones from the oldest on.
		other, found := byName[topic.Name]
		if err == nil && matches(topic.Name) && (!found || (request.Deleted || other.deleted != nil) && candidate.lostAt() >= other.lostAt()) {
			byName[topic.Name] = candidate
		}
	}
	if err == nil && len(byName) == 0 && request.Topics != "" {
		err = refusal("the backup has no topic, live or deleted, whose whole name matches --topics %.200q; --topics '.*' --dry-run lists them", request.Topics)
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b plannedTopic) int { return cmp.Compare(a.source.Name, b.source.Name) }), err
}

// checkEmpty fails if the cluster has a topic that did not come from the backup.
func checkEmpty(backup *content, image *metadata.Image) error {
	sources := map[metadata.TopicID]bool{}
	for topic := range backup.allTopics {
		sources[topic.ID] = true
	}
	var others []string
	for topic := range image.Topics() {
		if !internaltopic.Is(topic.Name) && (topic.Restore == nil || !sources[topic.Restore.Source]) {
			others = append(others, topic.Name)
		}
	}
	if len(others) > 0 {
		return refusal("a whole backup is restored only into a cluster without topics, and this one has %s; choose single topics with --topics, or use a new cluster", firstOf(others))
	}
	return nil
}

// sourceOf returns what the cluster must know before it has the backup's topics. url is where the backup is now.
func sourceOf(backup *content, image *metadata.Image, url string, random uint64) (source decide.RestoredSource) {
	for _, store := range backup.Stores {
		if store.ID == backup.Store {
			store.URL = url
		} else if known := image.RemoteStore(store.ID); known != nil {
			store.URL = known.URL
		}
		source.Stores = append(source.Stores, metadata.RemoteStore{ID: store.ID, URL: store.URL})
	}
	if own := image.OwnStore(); own == nil || own.ID != backup.Store {
		source.NextProducerID = backup.NextProducerID + producerIDMargin
		if source.NextProducerID < metadata.LinkedProducerIDs {
			source.NextProducerID = metadata.RandomProducerIDs(random)
		}
	}
	return source
}

// pinned returns the backup's defaults that must become the topic's overrides, because this cluster's differ.
func (t plannedTopic) pinned(backup *content, defaults map[string]string) map[string]string {
	theirs := backup.TopicDefaults
	if t.deleted != nil {
		theirs = t.deleted.TopicDefaults
	}
	pinned := maps.Clone(theirs)
	maps.DeleteFunc(pinned, func(key, value string) bool {
		_, overridden := t.source.Overrides[key]
		return overridden || defaults[key] == value
	})
	return pinned
}

// copyOf returns the records that are restored of a partition.
func (t plannedTopic) copyOf(log *metadata.RemoteLog) metadata.RemoteCopy {
	if t.setAside && log.SetAside != nil {
		return *log.SetAside
	}
	return log.Copy
}

// creation returns the request for the controller.
func (t plannedTopic) creation(id metadata.TopicID, pinned map[string]string, settings *config.Settings) decide.RestoredTopic {
	configs := map[string]string{}
	maps.Copy(configs, t.source.Overrides)
	maps.Copy(configs, pinned)
	// These name the brokers of the backup's cluster.
	maps.DeleteFunc(configs, func(key, _ string) bool { return strings.HasSuffix(key, ".replication.throttled.replicas") })
	restored := decide.RestoredTopic{
		ID: id, Source: t.source.ID, GrowsToDefault: t.source.InitialReplicationFactor > 0,
		Topic:       decide.NewTopic{Name: t.name, Partitions: t.source.Partitions, ReplicationFactor: t.source.ReplicationFactor, Configs: configs},
		LeaderEpoch: min(t.source.LeaderEpoch, math.MaxInt32/2) + leaderEpochMargin,
	}
	// Compaction needs all records on the brokers. Any other topic leaves its history in the store.
	compacted := settings.Topic(configs).Compact
	for _, log := range t.source.Logs {
		if stored := t.copyOf(log); stored.TailEnd > 0 {
			restored.Logs = append(restored.Logs, metadata.RemoteLog{
				Key: metadata.TopicIDPartition{Topic: id, Partition: log.Key.Partition}, Copy: stored, LastEpoch: -1, Tiered: log.Tiered || !compacted,
			})
		}
	}
	return restored
}

// describe says how far each partition reaches. An earlier run may have read an older snapshot.
func (t plannedTopic) describe(image *metadata.Image) admin.RestoredTopic {
	described := admin.RestoredTopic{
		Name: t.name, Deleted: t.deleted != nil, SetAside: t.setAside, OptedOut: t.source.OptedOut, Earlier: t.earlier != nil,
		Partitions: make([]admin.RestoredPartition, t.source.Partitions),
	}
	for i := range described.Partitions {
		described.Partitions[i] = admin.RestoredPartition{Partition: int32(i), Last: -1}
	}
	for _, log := range t.source.Logs {
		stored := t.copyOf(log)
		if t.earlier != nil {
			key := metadata.TopicIDPartition{Topic: t.earlier.ID, Partition: log.Key.Partition}
			switch p := image.Partition(key); {
			case p == nil || p.Mirror == nil:
				stored = metadata.RemoteCopy{}
			case p.Mirror.Restoring():
				stored = copyIn(image, key)
			default:
				stored.TailEnd = min(stored.TailEnd, p.Mirror.ProducersFrom)
			}
		}
		described.Partitions[log.Key.Partition] = admin.RestoredPartition{Partition: log.Key.Partition, First: min(stored.Start, stored.TailEnd), Last: stored.TailEnd - 1}
	}
	return described
}

func copyIn(image *metadata.Image, key metadata.TopicIDPartition) metadata.RemoteCopy {
	if log := image.RemoteLog(key); log != nil {
		return log.Copy
	}
	return metadata.RemoteCopy{}
}

// groupsOf returns the backup's groups with their offsets in the planned topics. A group may come more than once.
func groupsOf(backup *content, topics []plannedTopic) (groups []group.SavedGroup) {
	live := map[metadata.TopicID]bool{}
	for _, t := range topics {
		if live[t.source.ID] = t.deleted == nil; t.deleted != nil {
			groups = append(groups, t.deleted.Groups...)
		}
	}
	return append(groups, keepOffsets(backup.groups(), live)...)
}

// describeRestore counts what a restore brings back.
func describeRestore(backup *snapshot, groups []group.SavedGroup, settings []metadata.Record) admin.Restore {
	report := admin.Restore{ClusterID: backup.Content.ClusterID, TakenAt: backup.At, Topics: []admin.RestoredTopic{}}
	ids := map[string]bool{}
	for _, g := range groups {
		ids[g.ID] = true
	}
	report.Groups = len(ids)
	for _, r := range settings {
		switch {
		case r.User != nil:
			report.Users++
		case r.Quota != nil:
			report.Quotas++
		case r.AccessList != nil:
			report.ACLs += len(r.AccessList.Entries)
		}
	}
	return report
}
