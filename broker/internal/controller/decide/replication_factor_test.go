package decide

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/metadata"
)

func TestOnlyTopicsThatTookTheDefaultGrowWithTheCluster(t *testing.T) {
	for _, test := range []struct {
		level    int32
		settings []string
		grows    bool
	}{{3, nil, true}, {2, nil, false}, {3, []string{"default.replication.factor=1"}, false}} {
		f := newFixtureAt(t, test.level, 1, test.settings...)
		topic := f.create(NewTopic{Name: "default", Partitions: 2, ReplicationFactor: unset}, NewTopic{Name: "one", Partitions: 1, ReplicationFactor: 1}, assigned("placed", []int32{1}))[0]
		_, err := CreatePartitions(f.Draft, []PlannedPartitions{{Topic: topic.ID, First: 2, Assignment: [][]int32{{1}}}})
		require.NoError(t, err)
		for brokers := int32(2); brokers <= 4; brokers++ {
			f.crash(brokers)
			want, growing := map[metadata.TopicID]int{}, 0
			if test.grows {
				want[topic.ID], growing = min(3, int(brokers)), 3
			}
			require.Equal(t, want, wantedReplicationFactors(f.image, f.Settings()))
			require.Equal(t, growing, CountBelowTargetFactor(f.image, f.Settings()))
		}
	}
}

func TestATopicThatGrewByItselfShrinksBackUntilItsFactorIsChosen(t *testing.T) {
	f := newFixtureAt(t, 3, 1)
	key := metadata.TopicIDPartition{Topic: f.create(NewTopic{Name: "t", Partitions: 1, ReplicationFactor: unset})[0].ID}
	f.crash(2)
	_, err := Reassign(f.Draft, ReassignRequest{Reassignments: Plan(f.image, nil, PlanRequest{ReplicationFactors: wantedReplicationFactors(f.image, f.Settings())}), automatic: true})
	require.NoError(t, err)
	f.alterPartition(1, f.isrChange(key, 1, 2))
	AdvanceReassignments(f.Draft, []metadata.TopicIDPartition{key})
	request, err := DrainRequest(f.image, []int32{1})
	require.NoError(t, err)
	require.Equal(t, []int32{2}, Plan(f.image, nil, request)[0].Target)

	require.Nil(t, f.reassign(1))
	f.crash(3)
	require.Empty(t, wantedReplicationFactors(f.image, f.Settings()))
}
