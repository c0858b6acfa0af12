package raftfsm

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/testutil/golden"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm/internal/store"
)

// everyRecord sets every field of level 1.
func everyRecord() []metadata.Record {
	id := metadata.TopicID{1}
	return []metadata.Record{
		{Cluster: &metadata.Cluster{ID: "k", Level: 1, InitialBrokers: 3, NextProducerID: 1000, Epoch: metadata.ClusterEpoch{Number: 1, ID: "g"}}},
		{Broker: &metadata.Broker{
			ID: 1, Node: "n", Epoch: 2, Incarnation: "i", State: metadata.Live, Rack: "r", MinLevel: 1, MaxLevel: 1, Build: "b",
			Endpoints: []metadata.Endpoint{{Listener: "PLAINTEXT", Host: "h", Port: 9092}}, Draining: true, DrainThrottle: 9, PendingLogReport: true,
		}},
		{Topic: &metadata.Topic{ID: id, Name: "t", PartitionCount: 2}},
		{Partition: &metadata.Partition{
			Key: metadata.TopicIDPartition{Topic: id, Partition: 1}, Replicas: []int32{1, 2}, Leader: 1, LeaderEpoch: 3, PartitionEpoch: 4,
			ISR: []int32{1}, ELR: []int32{2}, MinISR: 2, RemovedReplicas: []int32{3}, TargetReplicationFactor: 3, Recovering: true,
			Reassignment: &metadata.Reassignment{Original: []int32{2}, Adding: []int32{1}, Removing: []int32{2}, Throttle: 8, ElectPreferred: true},
		}},
		{Broker: &metadata.Broker{ID: 2, State: metadata.InControlledShutdown}},
		{RemovedBroker: &metadata.RemovedBroker{Node: "o", ID: 3}},
		{Config: &metadata.Config{Resource: metadata.Resource{Kind: metadata.BrokerResource}, Values: map[string]string{"c": "3"}}},
		{Config: &metadata.Config{Resource: metadata.Resource{Kind: metadata.TopicResource, Name: "t"}, Values: map[string]string{"a": "1", "b": "2"}}},
		{DeletedTopic: &metadata.DeletedTopic{ID: metadata.TopicID{2}, Name: "u", Pending: []int32{2}}},
		{User: &metadata.User{Name: "a", Credentials: []metadata.Credential{
			{Mechanism: metadata.ScramSHA256},
			{Mechanism: metadata.ScramSHA512, Iterations: 4096, Salt: []byte{1}, StoredKey: []byte{2}, ServerKey: []byte{3}},
		}}},
		{AccessList: &metadata.AccessList{
			Pattern: metadata.ResourcePattern{Type: 2, Prefixed: true, Name: "t"}, Entries: []metadata.ACLEntry{{Principal: "User:a", Host: "*", Operation: 3, Deny: true}},
		}},
	}
}

func TestLevel1EntriesKeepTheirBytes(t *testing.T) {
	want := entry{Term: 5, Base: 7, Records: everyRecord()}
	var decoded entry
	require.NoError(t, frame.Open(golden.Bytes(t, "level1-entry", frame.Seal(want)), &decoded))
	require.Equal(t, want, decoded)
}

func TestTheStoredShapesAreFrozen(t *testing.T) {
	golden.Shapes(t, map[string]any{
		"update": Update{},
		"entry":  entry{}, "chunk": chunk{}, "identity": Identity{}, "value": store.Value{}, "witness": store.WriteMarks{}, "backup": backupHeader{},
		"node": NodeState{}, "applied": appliedFile{},
	})
}

func level2Records() []metadata.Record {
	entity := metadata.QuotaEntity{User: metadata.QuotaSelector{Scope: metadata.ScopeNamed, Name: "a"}, Client: metadata.QuotaSelector{Scope: metadata.ScopeDefault}}
	return []metadata.Record{{Quota: &metadata.Quota{Entity: entity, Produce: 1, Fetch: 2}}}
}

func TestLevel2EntriesKeepTheirBytes(t *testing.T) {
	golden.Bytes(t, "level2-entry", frame.Seal(entry{Records: level2Records()}))
}

func TestLevel3EntriesKeepTheirBytes(t *testing.T) {
	want := entry{Records: level3Records()}
	var decoded entry
	require.NoError(t, frame.Open(golden.Bytes(t, "level3-entry", frame.Seal(want)), &decoded))
	require.Equal(t, want, decoded)
}

// The shapes do not show that two fields of one type have swapped their keys, but the bytes do.
func TestTheFrozenEntriesSetEveryField(t *testing.T) {
	require.Empty(t, golden.Unset(everyRecord(), level2Records(), level3Records()), "set these in the records of their level")
}
