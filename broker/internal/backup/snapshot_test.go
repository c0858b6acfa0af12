package backup

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/broker/internal/remote"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/secret"
	"github.com/ikada-io/ikada/metadata"
)

const (
	ownStore      = 7
	testRetention = time.Hour
)

var testStoreKey = []byte("a key of thirty-two bytes, exact")

func keyOf(topic byte, partition int32) metadata.TopicIDPartition {
	return metadata.TopicIDPartition{Topic: metadata.TopicID{topic}, Partition: partition}
}

// topicRecords are those of a topic whose partitions have ten records each, under the topic ID stored.
func topicRecords(id, stored byte, name string, partitions int32) []metadata.Record {
	records := []metadata.Record{{Topic: &metadata.Topic{ID: metadata.TopicID{id}, Name: name, PartitionCount: partitions}}}
	for i := range partitions {
		ref := metadata.RemoteManifest{Store: ownStore, Topic: metadata.TopicID{stored}, Name: fmt.Sprintf("%010d-%012d-%016x.manifest", 1, 1, i), End: 10}
		records = append(records,
			metadata.Record{Partition: &metadata.Partition{Key: keyOf(id, i), Replicas: []int32{1}, ISR: []int32{1}, Leader: 1, LeaderEpoch: i}},
			metadata.Record{RemoteLog: &metadata.RemoteLog{Key: keyOf(id, i), Copy: metadata.RemoteCopy{End: 10, TailEnd: 10, Manifests: []metadata.RemoteManifest{ref}}}})
	}
	return records
}

// timeline is a cluster's metadata with the content of its last snapshot.
type timeline struct{ contentInputs }

func newTimeline(t testing.TB) *timeline {
	settings, err := config.Load(config.Sources{})
	require.NoError(t, err)
	l := &timeline{contentInputs{image: metadata.NewImage(), settings: settings, previous: &content{}, now: time.UnixMilli(1e12), retention: testRetention}}
	return l.apply(metadata.Record{Cluster: &metadata.Cluster{ID: "c"}}, metadata.Record{RemoteStore: &metadata.RemoteStore{ID: ownStore, State: metadata.StoreOwned}})
}

func (l *timeline) apply(records ...metadata.Record) *timeline {
	l.image, _ = l.image.Apply(l.image.Version()+1, records)
	return l
}

func (l *timeline) drop(id byte) *timeline {
	return l.apply(metadata.Record{DeletedTopic: &metadata.DeletedTopic{ID: metadata.TopicID{id}}})
}

func (l *timeline) snapshotAfter(pause time.Duration) *content {
	l.now = l.now.Add(pause)
	l.previous = new(l.build())
	return l.previous
}

func TestADeletedTopicIsPurgedOnlyWhenItsTimeIsUpAndNothingNeedsIt(t *testing.T) {
	l := newTimeline(t).apply(topicRecords(1, 1, "orders", 1)...)
	readers := []group.SavedGroup{{ID: "readers", Offsets: []group.SavedOffset{{Key: keyOf(1, 0), Offset: 4}}}}
	l.shards = map[int32][]group.SavedGroup{3: readers}
	l.snapshotAfter(0)
	c := l.drop(1).snapshotAfter(0)
	require.Empty(t, c.Shards)
	require.Equal(t, readers, c.Deleted[0].Groups)
	require.Equal(t, c.digest(), l.snapshotAfter(testRetention-1).digest())

	require.False(t, l.apply(topicRecords(2, 1, "orders", 1)...).snapshotAfter(1).Deleted[0].Purging, "a restored topic reads its objects")
	require.False(t, l.drop(2).snapshotAfter(0).Deleted[0].Purging, "that topic can be restored in turn")
	c = l.snapshotAfter(testRetention)
	require.True(t, c.Deleted[0].Purging && c.Deleted[1].Purging)

	l.purged, l.listed = map[metadata.TopicID]bool{{1}: true}, []metadata.TopicID{{1}, {2}, {3}, {4}}
	c = l.apply(topicRecords(3, 3, "live", 1)...).snapshotAfter(0)
	require.Len(t, c.Deleted, 2)
	require.Equal(t, deletedTopic{Topic: savedTopic{ID: metadata.TopicID{4}}, At: l.now.UnixMilli()}, c.Deleted[1])
}

func TestWhichTopicOfANameIsRestored(t *testing.T) {
	l := newTimeline(t)
	for id := byte(1); id <= 2; id++ {
		l.apply(topicRecords(id, id, "orders", 1)...).snapshotAfter(time.Second)
		l.drop(id).snapshotAfter(time.Second)
	}
	choose := func(request admin.RestoreRequest) (chosen []string) {
		topics, err := chooseTopics(l.previous, metadata.NewImage(), request)
		require.NoError(t, err)
		for _, topic := range topics {
			chosen = append(chosen, fmt.Sprintf("topic %d to %d", topic.source.ID[0], topic.copyOf(topic.source.Logs[0]).TailEnd))
		}
		return chosen
	}
	require.Empty(t, choose(admin.RestoreRequest{}))
	require.Equal(t, []string{"topic 2 to 10"}, choose(admin.RestoreRequest{Topics: "orders"}))
	require.Equal(t, []string{"topic 1 to 10"}, choose(admin.RestoreRequest{Topics: metadata.TopicID{1}.String()}))

	l.apply(topicRecords(3, 3, "orders", 1)...).snapshotAfter(time.Second)
	require.Equal(t, []string{"topic 3 to 10"}, choose(admin.RestoreRequest{Topics: "orders"}))
	require.Equal(t, []string{"topic 2 to 10"}, choose(admin.RestoreRequest{Topics: "orders", Deleted: true}))

	log := *l.image.RemoteLog(keyOf(3, 0))
	log.SetAside, log.SetAsideAt = &metadata.RemoteCopy{TailEnd: 15}, l.now.UnixMilli()
	l.apply(metadata.Record{RemoteLog: &log}).snapshotAfter(0)
	require.Equal(t, []string{"topic 3 to 10"}, choose(admin.RestoreRequest{}))
	require.Equal(t, []string{"topic 3 to 15"}, choose(admin.RestoreRequest{Topics: "orders", Deleted: true}))
}

func TestAVerificationsCursorVisitsEachCopyOnceAcrossPages(t *testing.T) {
	l := newTimeline(t).apply(topicRecords(2, 2, "a", 2)...).apply(topicRecords(1, 1, "b", 1)...)
	v := verification{copies: copiesOf(&snapshot{Content: *l.snapshotAfter(0)})}
	at := cursor{Pending: []position{{Key: keyOf(9, 0)}, {Key: keyOf(1, 0), Offset: 5}}, Last: &position{Key: keyOf(1, 0)}}
	var visited []position
	for next, more := v.advance(&at); more; next, more = v.advance(&at) {
		var err error
		at, err = parseCursor(admin.BackupCheck{Cursor: frame.Seal(at)})
		require.NoError(t, err)
		visited = append(visited, next.position)
	}
	require.Equal(t, []position{{Key: keyOf(1, 0), Offset: 5}, {Key: keyOf(2, 0)}, {Key: keyOf(2, 1)}}, visited)
}

func TestASnapshotOpensOnlyUnchangedUnderItsNameAndWithOneOfItsKeys(t *testing.T) {
	keys := secret.Secrets{secret.New(), secret.New()}
	s := &snapshot{Name: "first", Content: *newTimeline(t).apply(topicRecords(1, 1, "orders", 2)...).snapshotAfter(0)}
	data, err := s.seal(testStoreKey, keys)
	require.NoError(t, err)
	for _, unlock := range []unlock{withStoreKey(testStoreKey), withOperatorKeys(keys[:1]), withOperatorKeys(keys[1:])} {
		opened, err := openSnapshot("first", data, unlock)
		require.NoError(t, err)
		require.Equal(t, s.Content.digest(), opened.Content.digest())
	}
	_, err = openSnapshot("first", data, withOperatorKeys(nil))
	require.ErrorContains(t, err, keyID(keys[0]))
	_, err = openSnapshot("second", data, withOperatorKeys(keys))
	require.ErrorIs(t, err, remote.ErrDamaged)

	var e envelope
	require.NoError(t, frame.Open(data, &e))
	e.Body[len(e.Body)/2] ^= 1
	_, err = openSnapshot("first", frame.Seal(e), withOperatorKeys(keys))
	require.ErrorIs(t, err, remote.ErrDamaged)
}

// FuzzSnapshot also encrypts its input, since nothing else would reach the code behind the decryption.
func FuzzSnapshot(f *testing.F) {
	l := newTimeline(f).apply(topicRecords(1, 1, "orders", 2)...).apply(topicRecords(2, 1, "gone", 1)...)
	l.shards = map[int32][]group.SavedGroup{0: {{ID: "g", Offsets: []group.SavedOffset{{Key: keyOf(1, 1)}, {Key: keyOf(2, 0)}}}}}
	l.snapshotAfter(0)
	seed := &snapshot{Name: "n", Content: *l.drop(2).snapshotAfter(0)}
	plain, err := frame.Marshal(0, seed)
	require.NoError(f, err)
	sealed, err := seed.seal(testStoreKey, secret.Secrets{"key"})
	require.NoError(f, err)
	f.Add(plain)
	f.Add(sealed)
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = openSnapshot("n", data, withOperatorKeys(secret.Secrets{"key"}))
		var written snapshot
		if frame.Unmarshal(data, &written) != nil {
			return
		}
		object, err := written.seal(testStoreKey, nil)
		require.NoError(t, err)
		s, err := openSnapshot("n", object, withStoreKey(testStoreKey))
		if err != nil {
			require.ErrorIs(t, err, remote.ErrDamaged)
			return
		}
		copiesOf(s)
		s.conflictWith(l.image)
		next := l.contentInputs
		next.previous = &s.Content
		next.build()
		topics, _ := planTopics(&s.Content, metadata.NewImage(), admin.RestoreRequest{Topics: ".*", Deleted: true})
		describeRestore(s, groupsOf(&s.Content, topics), s.Content.Settings)
		for _, topic := range topics {
			require.Len(t, topic.describe(l.image).Partitions, int(topic.source.Partitions))
			topic.creation(metadata.TopicID{9}, topic.pinned(&s.Content, nil), l.settings)
		}
	})
}

// BenchmarkSnapshotOf200000Partitions builds, seals and opens one.
func BenchmarkSnapshotOf200000Partitions(b *testing.B) {
	l := newTimeline(b)
	for id := byte(1); id <= 200; id++ {
		l.apply(topicRecords(id, id, fmt.Sprint("topic", id), 1000)...)
	}
	for b.Loop() {
		s := &snapshot{Content: *l.snapshotAfter(0)}
		s.Content.digest()
		data, err := s.seal(testStoreKey, nil)
		require.NoError(b, err)
		_, err = openSnapshot("", data, withStoreKey(testStoreKey))
		require.NoError(b, err)
		b.ReportMetric(float64(len(frame.Seal(s))), "plain-bytes")
	}
}
