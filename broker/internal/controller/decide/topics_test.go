package decide

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/metadata"
)

func counted(name string, partitions int32, factor int16) NewTopic {
	return NewTopic{Name: name, Partitions: partitions, ReplicationFactor: factor}
}

func TestBadTopicsAreRefusedWithTheCause(t *testing.T) {
	f := newFixture(t, 3)
	f.create(counted("a.b", 1, 1))
	f.fence(3)
	for _, test := range []struct {
		topic NewTopic
		code  *kerr.Error
		cause string
	}{
		{counted("", 1, 1), kerr.InvalidTopicException, "cannot be named"},
		{counted("..", 1, 1), kerr.InvalidTopicException, "cannot be named"},
		{counted("a/b\n", 1, 1), kerr.InvalidTopicException, `"a/b\n" may hold only`},
		{counted(strings.Repeat("x", 250), 1, 1), kerr.InvalidTopicException, "at most 249"},
		{counted("__cluster_metadata", 1, 1), kerr.InvalidRequest, "reserved"},
		{counted("a.b", 1, 1), kerr.TopicAlreadyExists, "already exists"},
		{counted("a_b", 1, 1), kerr.InvalidTopicException, `collides with topic "a.b"`},
		{counted("t", 0, 1), kerr.InvalidPartitions, "not 0"},
		{counted("t", -2, 1), kerr.InvalidPartitions, "not -2"},
		{counted("t", 1<<31-1, 1), kerr.InvalidPartitions, "1 to 50000"},
		{counted("t", 1, 0), kerr.InvalidReplicationFactor, "at least 1"},
		{counted("t", 1, 4), kerr.InvalidReplicationFactor, "the cluster has 3"},
		{NewTopic{"t", 1, 1, nil, pairs([]string{"retention.ms=soon"})}, kerr.InvalidConfig, "retention.ms"},
		{NewTopic{"t", 1, unset, [][]int32{{1}}, nil}, kerr.InvalidRequest, "must be -1"},
		{assigned("t", []int32{1}, nil), kerr.InvalidReplicaAssignment, "partition 1 has no replicas"},
		{assigned("t", []int32{1, 9}), kerr.InvalidReplicaAssignment, "broker 9, which is not registered"},
		{assigned("t", []int32{1, 1}), kerr.InvalidReplicaAssignment, "twice"},
		{assigned("t", []int32{1}, []int32{1, 2}), kerr.InvalidReplicaAssignment, "partition 0 has 1"},
		{assigned("t", []int32{3}), kerr.InvalidReplicaAssignment, "no live broker"},
	} {
		before := f.image
		refused := f.create(test.topic)[0].Refusal
		require.NotNil(t, refused, test.cause)
		require.ErrorIs(t, refused, test.code, test.cause)
		require.ErrorContains(t, refused, test.cause)
		require.Same(t, before, f.image)
	}
}

func TestTopicsOfOneRequestAreJudgedTogether(t *testing.T) {
	f := newFixture(t, 1)
	results := f.create(counted("twice", 1, 1), counted("a.b", maxRequestPartitions-1, 1), counted("twice", 1, 1),
		counted("a_b", 1, 1), counted("over", 2, 1), counted("fits", 1, 1))
	var codes []int16
	for _, result := range results {
		codes = append(codes, 0)
		if result.Refusal != nil {
			codes[len(codes)-1] = result.Refusal.Code
		}
	}
	require.Equal(t, []int16{kerr.InvalidRequest.Code, 0, kerr.InvalidRequest.Code, kerr.InvalidTopicException.Code, kerr.PolicyViolation.Code, 0}, codes)

	for i := range maxPartitionsFencedAtOnce/maxRequestPartitions - 1 {
		require.Nil(t, f.create(counted(fmt.Sprint(i), maxRequestPartitions, 1))[0].Refusal)
	}
	require.ErrorContains(t, f.create(counted("last", 1, 1))[0].Refusal, "its limit of 200000, which 'ikada cluster upgrade finalize' raises")
	require.NoError(t, checkClusterLimit(3, maxClusterPartitions-1, 1))
	require.ErrorContains(t, checkClusterLimit(3, maxClusterPartitions, 1), "would exceed its limit of 2000000")
}

func TestDefaultsAndTheEffectiveMinimum(t *testing.T) {
	for _, test := range []struct {
		brokers                    int
		settings, configs          []string
		partitions, factor, minISR int
	}{
		{1, nil, nil, 1, 1, 1},
		{2, nil, nil, 1, 2, 1},
		{5, nil, nil, 1, 3, 2},
		{5, []string{"num.partitions=4", "default.replication.factor=5", "min.insync.replicas=3"}, nil, 4, 5, 3},
		{3, []string{"min.insync.replicas=3"}, []string{"min.insync.replicas=1"}, 1, 3, 1},
		{2, nil, []string{"min.insync.replicas=3"}, 1, 2, 2},
	} {
		f := newFixture(t, test.brokers, test.settings...)
		result := f.create(NewTopic{"t", unset, unset, nil, pairs(test.configs)})[0]
		require.Nil(t, result.Refusal)
		minISR := f.image.Partition(metadata.TopicIDPartition{Topic: result.ID}).MinISR
		require.Equal(t, []int{test.partitions, test.factor, test.minISR}, []int{int(result.Partitions), int(result.ReplicationFactor), int(minISR)})
		require.Len(t, f.image.Overrides(topicResource("t")), len(test.configs))
	}
}

func TestAFencedBrokerGetsReplicasButStaysOutOfTheISR(t *testing.T) {
	f := newFixture(t, 3)
	f.fence(2)
	f.create(counted("t", 4, unset))
	partitions := slices.Collect(f.image.Partitions())
	require.Len(t, partitions, 4)
	for _, partition := range partitions {
		require.ElementsMatch(t, threeReplicas, partition.Replicas)
		require.ElementsMatch(t, []int32{1, 3}, partition.ISR)
		require.Equal(t, partition.Replicas[0], partition.Leader)
	}
}

func TestValidatingWritesNothing(t *testing.T) {
	f := newFixture(t, 1)
	before := f.image
	results, err := CreateTopics(f.Draft, CreateTopicsRequest{[]TopicCreation{{NewTopicID(random), counted("t", 2, unset)}}, true})
	require.NoError(t, err)
	require.Equal(t, []TopicResult{{Name: "t", Partitions: 2, ReplicationFactor: 1}}, results)
	require.Same(t, before, f.image)
}

func TestRepeatedCreationsAndDeletionsKnowTheirOwnWork(t *testing.T) {
	f := newFixture(t, 2)
	id := NewTopicID(random)
	create := func() TopicResult {
		results, err := CreateTopics(f.Draft, CreateTopicsRequest{Topics: []TopicCreation{{id, counted("t", 2, 2)}}})
		require.NoError(t, err)
		return results[0]
	}
	remove := func() {
		_, err := DeleteTopics(f.Draft, []metadata.TopicID{id})
		require.NoError(t, err)
	}
	created := create()
	require.Equal(t, created, create())
	remove()
	require.Equal(t, created, create())
	require.Nil(t, f.image.Topic(id))

	namesake := f.create(counted("t", 1, 1))[0]
	remove()
	require.Equal(t, namesake.ID, f.image.TopicNamed("t").ID)
	for _, broker := range []int32{1, 1, 2} {
		require.NotNil(t, f.image.DeletedTopic(id))
		_, err := ConfirmDeleted(f.Draft, Report[metadata.TopicID]{f.process(broker), []metadata.TopicID{id}})
		require.NoError(t, err)
	}
	require.Nil(t, f.image.DeletedTopic(id))
}

func TestDeletionsAreRefusedWithKafkasCodes(t *testing.T) {
	f := newFixture(t, 1)
	id := f.create(counted("t", 1, 1))[0].ID
	results, err := FindDeletableTopics(f.Draft, []TopicRef{{Name: "u"}, {ID: NewTopicID(random)}, {"t", id}, {Name: "t"}, {ID: id}})
	require.NoError(t, err)
	for i, code := range []*kerr.Error{kerr.UnknownTopicOrPartition, kerr.UnknownTopicID, kerr.InvalidRequest, kerr.InvalidRequest, kerr.InvalidRequest} {
		require.ErrorIs(t, results[i].Refusal, code)
	}
	results, err = FindDeletableTopics(newFixture(t, 1, "delete.topic.enable=false").Draft, []TopicRef{{Name: "t"}})
	require.NoError(t, err)
	require.ErrorIs(t, results[0].Refusal, kerr.TopicDeletionDisabled)
}

// BenchmarkPartitions shows that the time per partition does not grow with their number.
func BenchmarkPartitions(b *testing.B) {
	for _, count := range []int32{1000, 10_000, 50_000} {
		empty, full := newFixture(b, 6), newFixture(b, 6)
		full.create(counted("t", count, 3))
		run := func(name string, from *fixture, act func(*fixture)) {
			b.Run(fmt.Sprint(name, "/", count), func(b *testing.B) {
				for b.Loop() {
					act(&fixture{t: b, Draft: &Draft{image: from.image, static: from.static}})
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(count), "ns/partition")
			})
		}
		run("create", empty, func(f *fixture) { f.create(counted("t", count, 3)) })
		run("fence", full, func(f *fixture) { f.fence(1) })
	}
}

func TestTheInternalTopicsStayCompactedAndSynced(t *testing.T) {
	f, resource := newFixtureAt(t, 3, 1), topicResource(internaltopic.Offsets)
	require.Nil(t, f.create(assigned(internaltopic.Offsets, []int32{1}))[0].Refusal)
	require.ErrorIs(t, f.alter(resource, "cleanup.policy+=delete"), kerr.InvalidConfig)
	require.ErrorIs(t, f.alter(resource, "flush.messages=2"), kerr.InvalidConfig)
	require.NoError(t, f.alter(resource, "cleanup.policy"))
	require.Equal(t, map[string]string{"cleanup.policy": "compact"}, f.image.Overrides(resource))
}

func TestTopicIDsComeOnlyFromTheGivenSourceAndNeverLookLikeAnOption(t *testing.T) {
	a, b := env.SeededRand(7), env.SeededRand(7)
	seen := map[metadata.TopicID]bool{}
	for range 1000 {
		id := NewTopicID(a)
		require.Equal(t, id, NewTopicID(b))
		require.NotEqual(t, byte('-'), id.String()[0])
		seen[id] = true
	}
	require.Len(t, seen, 1000)
}
