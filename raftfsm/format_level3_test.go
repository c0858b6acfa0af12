package raftfsm

import (
	"slices"

	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/metadata"
)

// level3Records sets every field of level 3, and uses every number that stands for a state or a kind. Within a struct,
// no two fields of one type have the same values throughout.
func level3Records() []metadata.Record {
	return slices.Concat(level3Replicas(), level3Settings(), level3Links(), level3Stores(), level3Audit())
}

func level3Replicas() []metadata.Record {
	return []metadata.Record{
		{ControllerTerm: &metadata.ControllerTerm{ID: 1, Start: 2, Recovery: true}},
		{AdminResult: &metadata.AdminResult{Request: 1, Body: []byte{2}}},
		{Topic: &metadata.Topic{InitialReplicationFactor: 1}},
		{Partition: &metadata.Partition{
			LastKnownELR: []metadata.LastKnownReplica{{Broker: 1, LeaderEpoch: 2}}, CreatedVersion: 3, CrashedELR: []int32{4},
			OfflineReplicas:  []metadata.OfflineReplica{{Broker: 5, Uncreated: true}},
			ImpairedReplicas: []metadata.ImpairedReplica{{Broker: 6, Impairment: metadata.DiskSlow}, {Broker: 7, Impairment: metadata.DiskFull}},
			Reassignment:     &metadata.Reassignment{Drain: true},
		}},
		{Broker: &metadata.Broker{ShutdownRequested: true, AppliedVersion: 4, CreateFailure: "c", SlowMetadataDir: "s", LogDirs: []metadata.LogDir{
			{ID: "i", Path: "p", State: metadata.LogDirOnline, HoldsMetadata: true}, {State: metadata.LogDirFailed, Reason: "r"},
			{State: metadata.LogDirMissing}, {State: metadata.LogDirFull, ReserveSpent: true}, {State: metadata.LogDirSlow},
		}}},
	}
}

func level3Settings() []metadata.Record {
	return []metadata.Record{
		{Config: &metadata.Config{Resource: metadata.Resource{Kind: metadata.GroupResource, Name: "g"}, Values: map[string]string{"a": "1"}}},
		{User: &metadata.User{Name: "a", Credentials: []metadata.Credential{{Old: &metadata.OldPassword{StoredKey: []byte{1}, ServerKey: []byte{2}, UntilMillis: 3}}}}},
		{Quota: &metadata.Quota{
			Entity: metadata.QuotaEntity{Address: metadata.QuotaSelector{Scope: metadata.ScopeNamed, Name: "::1"}}, Request: 1.5, Mutation: 2.5, Connection: 3,
		}},
	}
}

func level3Links() []metadata.Record {
	records := []metadata.Record{
		{Link: &metadata.Link{
			Name: "l", ID: 1, Source: []string{"h:1"}, SourceClusterID: "k", Credentials: []byte{2}, Topics: "t", Groups: "g", Throttle: 3,
			ACLs:   []metadata.LinkACL{{Pattern: metadata.ResourcePattern{Type: 2, Name: "t"}, Rule: metadata.ACLEntry{Principal: "Group:a", Host: "*", Operation: 3}}},
			Quotas: []metadata.QuotaEntity{{User: metadata.QuotaSelector{Scope: metadata.ScopeDefault}}},
		}},
		{Link: &metadata.Link{Paused: true}}, {Link: &metadata.Link{Ended: true}}, {Link: &metadata.Link{SkipACLs: true}}, {Link: &metadata.Link{SkipQuotas: true}},
		{Topic: &metadata.Topic{Mirror: &metadata.TopicMirror{Link: "l", SourceID: metadata.TopicID{1}, Since: 2, Generation: 3, End: metadata.Promoted}}},
		{Topic: &metadata.Topic{Mirror: &metadata.TopicMirror{End: metadata.FailedOver}}},
		{Partition: &metadata.Partition{Mirror: &metadata.PartitionMirror{
			State: metadata.MirrorHalted, Reason: "r", CompleteAt: 1, StopOffset: 2, OpenTransactions: 3, ProducersFrom: 4, StableOffset: 5, StaleAt: 8,
			Truncation: metadata.Truncation{LeaderEpoch: 6, Offset: 7},
		}}},
	}
	for _, state := range []metadata.MirrorState{
		metadata.MirrorCopying, metadata.MirrorStopping, metadata.MirrorStopped, metadata.MirrorEnded, metadata.MirrorReversing, metadata.MirrorRestoring,
	} {
		records = append(records, metadata.Record{Partition: &metadata.Partition{Mirror: &metadata.PartitionMirror{State: state}}})
	}
	return records
}

func level3Stores() []metadata.Record {
	key := metadata.TopicIDPartition{Topic: metadata.TopicID{1}, Partition: 2}
	return []metadata.Record{
		{RemoteStore: &metadata.RemoteStore{
			ID: 1, URL: "u", State: metadata.StoreOwned, Key: []byte{2}, Off: true, Conflict: "c", SnapshotVersion: 3, SnapshotAt: 4, LeftIn: 5,
			Damaged: []metadata.TopicIDPartition{key},
		}},
		{RemoteStore: &metadata.RemoteStore{State: metadata.StoreClaiming, Conflict: metadata.RecoveredWithoutRecords}},
		{RemoteStore: &metadata.RemoteStore{State: metadata.StoreReadOnly}},
		{RemoteLog: &metadata.RemoteLog{
			Key: key, Version: 1, LastEpoch: 2, Tiered: true, LocalStart: 3, MaxTimestamp: 4, FirstTimestamp: 5, FirstBytes: 6, CopiedAt: 7,
			SetAside: &metadata.RemoteCopy{End: 8}, SetAsideAt: 9, ClusterEpoch: metadata.ClusterEpoch{Number: 1, ID: "g"}, ChangedIn: 10, CompleteAt: 11, Lineage: 12,
			Copy: metadata.RemoteCopy{
				Start: 1, End: 2, TailEnd: 3, Bytes: 4, CleanedOffset: 5,
				Manifests: []metadata.RemoteManifest{{Store: 1, Topic: metadata.TopicID{2}, Name: "m", End: 3, Lineage: 4}},
			},
		}},
		{RemoteLog: &metadata.RemoteLog{Garbage: true}},
		{Topic: &metadata.Topic{Restore: &metadata.TopicRestore{Source: metadata.TopicID{1}, AwaitsOffsets: true}}},
		{Topic: &metadata.Topic{Restore: &metadata.TopicRestore{AfterSettings: true}}},
	}
}

func level3Audit() []metadata.Record {
	return []metadata.Record{
		{AuditEntry: &metadata.AuditEntry{Kind: audit.Refusals, Sequence: 1, Logged: true, Event: audit.Event{
			ID: "i", Time: 2, Effect: audit.Altered, Outcome: audit.Denied, Error: "e", Count: 3,
			Actor:    audit.Actor{User: "u", Address: "a", Listener: "l", ClientID: "c", Broker: 4, Action: "x"},
			Resource: audit.Resource{Type: audit.Topic, Name: "t"}, Changes: []audit.Change{{Name: "n", Old: new("o"), New: new("w")}},
		}}},
		{AuditRemoval: &metadata.AuditRemoval{Kind: audit.Offsets, Through: 2}},
		{AuditRemoval: &metadata.AuditRemoval{Kind: audit.Changes}},
	}
}
