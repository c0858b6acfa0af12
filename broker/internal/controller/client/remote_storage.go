package client

import (
	"context"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// A caller makes sure first that the cluster is at version.LevelRemoteStorage, as it is if it has an object store.
var (
	recordStoreOp      = define("record-store", forCaller, decide.RecordStore)
	recordSnapshotOp   = define("record-snapshot", forCaller, decide.RecordSnapshot)
	recordDamageOp     = define("record-damage", forEveryBroker, decide.RecordDamage)
	commitRemoteLogOp  = define("commit-remote-log", forCaller, decide.CommitRemoteLog)
	raiseRemoteStartOp = define("raise-remote-start", forCaller, decide.RaiseRemoteStart)
	restoreSourceOp    = define("restore-source", forEveryBroker, decide.RestoreSource)
	restoreSettingsOp  = define("restore-settings", forEveryBroker, decide.RestoreSettings).addingMetadata()
	restoreTopicsOp    = define("restore-topics", forEveryBroker, decide.RestoreTopics).addingMetadata()
	releaseRestoredOp  = define("release-restored-topics", forEveryBroker, decide.ReleaseRestoredTopics)
)

// RecordStore adds or changes an object store.
func (c *Client) RecordStore(ctx context.Context, store metadata.RemoteStore) error {
	_, err := recordStoreOp.call(ctx, c, store)
	return err
}

// RecordSnapshot says that a snapshot of the metadata is in the store.
func (c *Client) RecordSnapshot(ctx context.Context, snapshot decide.StoredSnapshot) error {
	_, err := recordSnapshotOp.call(ctx, c, snapshot)
	return err
}

// RecordDamage says which partitions a verification has found faulty, and which sound again.
func (c *Client) RecordDamage(ctx context.Context, damage decide.Damage) error {
	_, err := recordDamageOp.call(ctx, c, damage)
	return err
}

// CommitRemoteLog replaces a partition's record of the object store. After an error it may still take effect.
func (c *Client) CommitRemoteLog(ctx context.Context, change decide.RemoteLogChange) error {
	_, err := commitRemoteLogOp.call(ctx, c, change)
	return err
}

// RaiseRemoteStart moves a tiered partition's log start offset.
func (c *Client) RaiseRemoteStart(ctx context.Context, request decide.RemoteStart) error {
	_, err := raiseRemoteStartOp.call(ctx, c, request)
	return err
}

// RestoreSource records the stores and the producer IDs of a backup.
func (c *Client) RestoreSource(ctx context.Context, source decide.RestoredSource) error {
	_, err := restoreSourceOp.call(ctx, c, source)
	return err
}

// RestoreSettings adds a backup's users, ACLs, quotas and settings, and returns why any were refused.
func (c *Client) RestoreSettings(ctx context.Context, records []metadata.Record) ([]*kafkaerr.Error, error) {
	return restoreSettingsOp.call(ctx, c, records)
}

// RestoreTopics creates topics from a backup, and returns an error, or nil, for each.
func (c *Client) RestoreTopics(ctx context.Context, topics []decide.RestoredTopic) ([]*kafkaerr.Error, error) {
	return restoreTopicsOp.call(ctx, c, topics)
}

// ReleaseRestoredTopics lets restored topics serve clients, once their partitions are complete.
func (c *Client) ReleaseRestoredTopics(ctx context.Context, ids []metadata.TopicID) error {
	_, err := releaseRestoredOp.call(ctx, c, ids)
	return err
}
