package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/audit"
)

// This file says what the audit trail records of each API and each admin operation. A test fails for any that it does not
// list. Denials are recorded for all of them alike, by caller.authorize.

// auditClass is how the trail treats an API. The zero value records the most, in case one is ever missing.
type auditClass uint8

const (
	// changesState is an administrator's request. The controller records what it changes in the metadata. Its handler calls
	// caller.beginChanges before it changes anything else. Each error in its response is recorded as a failed change.
	changesState auditClass = iota
	// mayChangeState is an application's request that now and then makes such a change, as by creating a topic. Its errors
	// are recorded only for what it has passed to caller.beginChanges.
	mayChangeState
	// changesNothing reads, or is the ordinary traffic of producers and consumers.
	changesNothing
)

var auditedAPIs = classify(map[auditClass][]kmsg.Key{
	changesState: {
		kmsg.CreateTopics, kmsg.DeleteTopics, kmsg.CreatePartitions, kmsg.AlterConfigs, kmsg.IncrementalAlterConfigs,
		kmsg.ElectLeaders, kmsg.AlterPartitionAssignments, kmsg.UnregisterBroker,
		kmsg.CreateACLs, kmsg.DeleteACLs, kmsg.AlterUserSCRAMCredentials, kmsg.AlterClientQuotas,
		kmsg.DeleteRecords, kmsg.AlterReplicaLogDirs, kmsg.WriteTxnMarkers,
		kmsg.DeleteGroups, kmsg.OffsetDelete, kmsg.AlterShareGroupOffsets, kmsg.DeleteShareGroupOffsets,
	},
	mayChangeState: {
		kmsg.Metadata, kmsg.StreamsGroupHeartbeat, kmsg.OffsetCommit,
		admin.Key, // Each of its operations has an entry in auditedOperations.
	},
	changesNothing: {
		kmsg.Produce, kmsg.Fetch, kmsg.ShareFetch, kmsg.ShareAcknowledge,
		kmsg.ApiVersions, kmsg.SASLHandshake, kmsg.SASLAuthenticate, kmsg.FindCoordinator,
		kmsg.JoinGroup, kmsg.SyncGroup, kmsg.Heartbeat, kmsg.LeaveGroup, kmsg.ConsumerGroupHeartbeat, kmsg.ShareGroupHeartbeat,
		kmsg.InitProducerID, kmsg.AddPartitionsToTxn, kmsg.AddOffsetsToTxn, kmsg.TxnOffsetCommit, kmsg.EndTxn,
		kmsg.ListOffsets, kmsg.OffsetForLeaderEpoch, kmsg.OffsetFetch,
		kmsg.ListGroups, kmsg.ListTransactions, kmsg.ListConfigResources, kmsg.ListPartitionReassignments,
		kmsg.DescribeCluster, kmsg.DescribeTopicPartitions, kmsg.DescribeLogDirs, kmsg.DescribeProducers, kmsg.DescribeTransactions,
		kmsg.DescribeGroups, kmsg.ConsumerGroupDescribe, kmsg.StreamsGroupDescribe, kmsg.ShareGroupDescribe, kmsg.DescribeShareGroupOffsets,
		kmsg.DescribeConfigs, kmsg.DescribeQuorum, kmsg.DescribeACLs, kmsg.DescribeUserSCRAMCredentials, kmsg.DescribeClientQuotas,
	},
})

func classify(lists map[auditClass][]kmsg.Key) map[kmsg.Key]auditClass {
	classes := map[kmsg.Key]auditClass{}
	for class, keys := range lists {
		for _, key := range keys {
			classes[key] = class
		}
	}
	return classes
}

var auditedOperations = map[admin.Operation]operationAudit{
	admin.OpStatus:        onlyReads,
	admin.OpQuickStatus:   onlyReads,
	admin.OpPartitions:    onlyReads,
	admin.OpTraffic:       onlyReads,
	admin.OpPlan:          onlyReads,
	admin.OpMeta:          onlyReads,
	admin.OpRisks:         onlyReads,
	admin.OpReplication:   onlyReads,
	admin.OpAudit:         onlyReads,
	admin.OpLagHistory:    onlyReads,
	admin.OpLinks:         onlyReads,
	admin.OpVerifyLink:    onlyReads,
	admin.OpSalts:         onlyReads,
	admin.OpKeptPasswords: onlyReads,
	admin.OpBackupStatus:  onlyReads,
	admin.OpVerifyBackup:  onlyReads,
	admin.OpDiagnostics:   onlyReads,

	admin.OpExecute:        changesMetadata(audit.Cluster, ""),
	admin.OpFinalize:       changesMetadata(audit.Cluster, ""),
	admin.OpDecommission:   changesMetadata(audit.Broker, "broker"),
	admin.OpRemove:         changesMetadata(audit.Broker, "broker"),
	admin.OpSetPassword:    changesMetadata(audit.User, "user"),
	admin.OpRotate:         changesMetadata(audit.User, "user"),
	admin.OpCreateLink:     changesMetadata(audit.Link, "name"),
	admin.OpAlterLink:      changesMetadata(audit.Link, "name"),
	admin.OpDeleteLink:     changesMetadata(audit.Link, "name"),
	admin.OpStopLink:       changesMetadata(audit.Link, "name"),
	admin.OpReverseLink:    changesMetadata(audit.Link, "name"),
	admin.OpFinishReversal: changesMetadata(audit.Link, "name"),

	admin.OpRepair: recordedFirst(audit.Topic, "topic", "partition", "acceptLoss"),
	admin.OpBackup: recordedFirst(audit.Backup, ""), // It hands out the users' credentials.

	admin.OpBackUpNow:    recordedFirst(audit.Backup, ""),
	admin.OpSweepBackup:  recordedFirst(audit.Backup, ""),
	admin.OpRepairBackup: recordedFirst(audit.Backup, ""),
	admin.OpRestore:      recordedFirst(audit.Backup, "url", "topics", "deleted", "suffix", "dry_run"),
}

// operationAudit is how the trail treats an admin operation. The zero value records the most.
type operationAudit struct {
	readsOnly, inMetadata bool
	// resourceType is what the operation acts on, and nameField is the JSON field of its request that names that, if any.
	resourceType, nameField string
	// shown lists the further fields that are recorded. No others are, because they may be secret.
	shown []string
}

// onlyReads is an operation that changes nothing.
var onlyReads = operationAudit{readsOnly: true}

// changesMetadata is an operation that changes nothing but the metadata, which the controller records.
func changesMetadata(resourceType, nameField string) operationAudit {
	return operationAudit{inMetadata: true, resourceType: resourceType, nameField: nameField}
}

// recordedFirst is any other operation. It is recorded once it has been authorized, before it runs, and again with its outcome.
func recordedFirst(resourceType, nameField string, shown ...string) operationAudit {
	return operationAudit{resourceType: resourceType, nameField: nameField, shown: shown}
}
