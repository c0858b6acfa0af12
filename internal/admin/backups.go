package admin

import (
	"context"
	"time"
)

// The operations on the backup in an object store, all from version 1. Their times are in Unix milliseconds.
const (
	OpBackupStatus Operation = "backup-status" // nothing, BackupStatus
	OpBackUpNow    Operation = "back-up-now"   // nothing, BackupRun
	OpSweepBackup  Operation = "sweep-backup"  // nothing, BackupRun
	OpVerifyBackup Operation = "verify-backup" // BackupCheck, CheckedBackup
	OpRepairBackup Operation = "repair-backup" // BackupRepair, BackupRun
	OpRestore      Operation = "restore"       // RestoreRequest, Restore
)

// maxBackupWait bounds a request that waits for an object store. The work goes on afterwards, so a repeat gets further.
const maxBackupWait = time.Hour

// BackupStatus describes a cluster's backup.
type BackupStatus struct {
	// Store is the URL of the cluster's own store. It is empty if there is none.
	Store string `json:"store"`
	// Active means that the cluster writes to the store.
	Active          bool    `json:"active"`
	IntervalSeconds float64 `json:"interval_seconds"`
	// SnapshotAt is when the newest snapshot was taken. An idle cluster takes none, and has no lag all the same.
	SnapshotAt int64 `json:"snapshot_ms,omitempty"`
	// Keys has the IDs of the keys that open the newest snapshot.
	Keys []string `json:"keys,omitempty"`
	// LagSeconds is the age of the oldest thing that a restore may not bring back, and Slowest says what that is.
	LagSeconds float64 `json:"lag_seconds"`
	Slowest    string  `json:"slowest,omitempty"`
	// Behind counts the partitions with records that a restore would not bring back yet.
	Behind int `json:"behind"`
	// Unanswered counts the brokers whose part of this status is missing.
	Unanswered int `json:"unanswered_brokers,omitempty"`
	// Failures counts the failed uploads and downloads since the brokers started. Failure says why some partition's work fails now.
	Failure  string    `json:"failure,omitempty"`
	Failures int64     `json:"failures"`
	Problems []Problem `json:"problems"`
	// OptedOut names the topics whose records are not backed up.
	OptedOut []string        `json:"opted_out,omitempty"`
	Deleted  []DeletedBackup `json:"deleted,omitempty"`
	// Restoring, OtherStores and SetAside list the topics with partitions that are being restored, that still need
	// another store or another topic's objects, and that have a copy with records which their logs have lost.
	Restoring   []TopicCopies `json:"restoring,omitempty"`
	OtherStores []TopicCopies `json:"other_stores,omitempty"`
	SetAside    []TopicCopies `json:"set_aside,omitempty"`
}

// DeletedBackup is a deleted topic that the store still has.
type DeletedBackup struct {
	// Name is empty for objects that no snapshot describes, which cannot be restored.
	Name       string `json:"name"`
	ID         string `json:"id"`
	Partitions int32  `json:"partition_count"`
	DeletedAt  int64  `json:"deleted_ms"`
	// Until is when the objects may be deleted. They stay longer if a restored topic needs them.
	Until int64 `json:"until_ms"`
}

// TopicCopies counts those of a topic's partitions that are in some state.
type TopicCopies struct {
	Topic      string `json:"topic"`
	Partitions int    `json:"partition_count"`
	// Store is set in BackupStatus.OtherStores, and Until in BackupStatus.SetAside.
	Store string `json:"store,omitempty"`
	Until int64  `json:"until_ms,omitempty"`
}

// BackupRun is the outcome of an operation that has worked on partitions and then had a snapshot taken.
type BackupRun struct {
	Store      string `json:"store"`
	Partitions int    `json:"partition_count"`
	// Purged counts the deleted topics that a sweep has removed from the store.
	Purged int `json:"purged,omitempty"`
}

// BackupPartition names a partition in a backup, where several topics may have one name.
type BackupPartition struct {
	TopicID   string `json:"topic_id"`
	Partition int32  `json:"partition"`
}

// BackupCheck asks for one page of a verification.
type BackupCheck struct {
	// Cursor is empty at first, and then that of the last reply.
	Cursor []byte `json:"cursor,omitempty"`
	// Limited has a verification that begins cover only the snapshot and the partitions in Only.
	Limited bool              `json:"limited,omitempty"`
	Only    []BackupPartition `json:"only,omitempty"`
}

// CheckedBackup is one page of a verification.
type CheckedBackup struct {
	Store      string `json:"store"`
	SnapshotAt int64  `json:"snapshot_ms,omitempty"`
	// These count what the page has finished.
	Partitions int           `json:"partition_count"`
	Segments   int64         `json:"segment_count"`
	Bytes      int64         `json:"bytes"`
	Faults     []BackupFault `json:"faults"`
	// Cursor is empty on the last page.
	Cursor []byte `json:"cursor,omitempty"`
}

// BackupFault is a missing or damaged object. It is a snapshot if TopicID is empty.
type BackupFault struct {
	BackupPartition
	Topic string `json:"topic"`
	// Deleted means that the copy is of a deleted topic or has been set aside, so that no broker has its records.
	Deleted bool `json:"deleted,omitempty"`
	// From is the first offset that cannot be read, and To follows the last.
	From  int64  `json:"from"`
	To    int64  `json:"to"`
	Cause string `json:"cause"`
}

// BackupRepair asks for some partitions to be uploaded again, and for a new snapshot.
type BackupRepair struct {
	Partitions []BackupPartition `json:"partitions,omitempty"`
}

// RestoreRequest asks for the backup in a store to be restored.
type RestoreRequest struct {
	URL string `json:"url"`
	// Topics is a regular expression for whole names, or a topic's ID. If it is empty, everything is restored.
	Topics string `json:"topics,omitempty"`
	// Deleted prefers a deleted topic, or a copy that was set aside, to the live topic of the same name.
	Deleted bool `json:"deleted,omitempty"`
	// Suffix is added to each topic's name.
	Suffix string `json:"suffix,omitempty"`
	DryRun bool   `json:"dry_run,omitempty"`
}

// Restore describes what a restore brings back. Its partitions serve clients once BackupStatus.Restoring lacks them.
type Restore struct {
	// ClusterID is that of the cluster that made the backup.
	ClusterID string          `json:"cluster_id"`
	TakenAt   int64           `json:"taken_ms"`
	Topics    []RestoredTopic `json:"topics"`
	Groups    int             `json:"group_count"`
	Users     int             `json:"user_count"`
	ACLs      int             `json:"acl_count"`
	Quotas    int             `json:"quota_count"`
	// Notes say what was left as it is, or could not be restored.
	Notes []string `json:"notes,omitempty"`
}

// RestoredTopic is one topic of a Restore.
type RestoredTopic struct {
	Name string `json:"name"`
	// Deleted and SetAside say that the records are not those of a live topic.
	Deleted  bool `json:"deleted,omitempty"`
	SetAside bool `json:"set_aside,omitempty"`
	// OptedOut means that the backup has the topic's settings, and was not kept up to date with its records.
	OptedOut bool `json:"opted_out,omitempty"`
	// Earlier means that an earlier run created the topic.
	Earlier bool `json:"earlier,omitempty"`
	// Pinned has the defaults of the backup's cluster that have become the topic's overrides.
	Pinned     map[string]string   `json:"pinned,omitempty"`
	Partitions []RestoredPartition `json:"partitions"`
}

// RestoredPartition has the offsets from First to Last, and none if Last is below First.
type RestoredPartition struct {
	Partition int32 `json:"partition"`
	First     int64 `json:"first"`
	Last      int64 `json:"last"`
}

// BackupStatus asks every broker about the backup. It makes no request to the store.
func (c *Client) BackupStatus(ctx context.Context) (BackupStatus, error) {
	return call[BackupStatus](ctx, c, OpBackupStatus, struct{}{})
}

// BackUpNow returns once all that was committed before the call is in the store.
func (c *Client) BackUpNow(ctx context.Context) (BackupRun, error) {
	return callWithin[BackupRun](ctx, c, OpBackUpNow, struct{}{}, maxBackupWait)
}

// SweepBackup deletes the objects that nothing needs.
func (c *Client) SweepBackup(ctx context.Context) (BackupRun, error) {
	return callWithin[BackupRun](ctx, c, OpSweepBackup, struct{}{}, maxBackupWait)
}

// VerifyBackup reads a part of the store back.
func (c *Client) VerifyBackup(ctx context.Context, check BackupCheck) (CheckedBackup, error) {
	return callWithin[CheckedBackup](ctx, c, OpVerifyBackup, check, maxBackupWait)
}

// RepairBackup uploads again what the brokers have of some partitions, and takes a snapshot.
func (c *Client) RepairBackup(ctx context.Context, repair BackupRepair) (BackupRun, error) {
	return callWithin[BackupRun](ctx, c, OpRepairBackup, repair, maxBackupWait)
}

// Restore returns once the topics and the groups' offsets exist. A repeat finishes a restore that was interrupted.
func (c *Client) Restore(ctx context.Context, request RestoreRequest) (Restore, error) {
	return callWithin[Restore](ctx, c, OpRestore, request, maxBackupWait)
}
