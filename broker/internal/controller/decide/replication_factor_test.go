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
		w := newFixtureAt(t, test.level, 1, test.settings...)
		topic := w.create(NewTopic{Name: "default", Partitions: 2, ReplicationFactor: unset}, NewTopic{Name: "one", Partitions: 1, ReplicationFactor: 1}, assigned("placed", []int32{1}))[0]
		_, err := CreatePartitions(w.Draft, []PlannedPartitions{{Topic: topic.ID, First: 2, Assignment: [][]int32{{1}}}})
		require.NoError(t, err)
		for brokers := int32(2); brokers <= 4; brokers++ {
			w.crash(brokers)
			want, growing := map[metadata.TopicID]int{}, 0
			if test.grows {
				want[topic.ID], growing = min(3, int(brokers)), 3
			}
			require.Equal(t, want, wantedReplicationFactors(w.image, w.Settings()))
			require.Equal(t, growing, CountBelowTargetFactor(w.image, w.Settings()))
		}
	}
}

func TestATopicThatGrewByItselfShrinksBackUntilItsFactorIsChosen(t *testing.T) {
	w := newFixtureAt(t, 3, 1)
	key := metadata.TopicIDPartition{Topic: w.create(NewTopic{Name: "t", Partitions: 1, ReplicationFactor: unset})[0].ID}
	w.crash(2)
	_, err := Reassign(w.Draft, ReassignRequest{Reassignments: Plan(w.image, nil, PlanRequest{ReplicationFactors: wantedReplicationFactors(w.image, w.Settings())}), automatic: true})
	require.NoError(t, err)
	w.alterPartition(1, w.isrChange(key, 1, 2))
	AdvanceReassignments(w.Draft, []metadata.TopicIDPartition{key})
	goal, err := DrainRequest(w.image, []int32{1})
	require.NoError(t, err)
	require.Equal(t, []int32{2}, Plan(w.image, nil, goal)[0].Target)

	require.Nil(t, w.reassign(1))
	w.crash(3)
	require.Empty(t, wantedReplicationFactors(w.image, w.Settings()))
}
