package metadata

import "iter"

// RemoteStoreState says what a cluster may do with an object store.
type RemoteStoreState uint8

const (
	// StoreReadOnly stores belong to another cluster, or were this one's before it named another.
	StoreReadOnly RemoteStoreState = 0
	// StoreClaiming means that the store's owner object is being written.
	StoreClaiming RemoteStoreState = 1
	// StoreOwned is the state of the one store that the cluster writes to.
	StoreOwned RemoteStoreState = 2
)

// RemoteStore is an object store that holds some of the cluster's records.
type RemoteStore struct {
	// ID is random, and is also in the store's owner object. It stays the same if the objects move to another URL.
	ID    uint64           `cbor:"1,keyasint"`
	URL   string           `cbor:"2,keyasint"`
	State RemoteStoreState `cbor:"3,keyasint,omitempty"`
	// Key encrypts the snapshots of the metadata. Each also holds it, encrypted with the operator's keys.
	Key []byte `cbor:"4,keyasint,omitempty"`
	// Off means that the brokers' settings no longer name a store. Conflict says why another cluster seems to
	// write to this one. While either is set, the store is only read.
	Off      bool   `cbor:"5,keyasint,omitempty"`
	Conflict string `cbor:"6,keyasint,omitempty"`
	// SnapshotVersion is the version of the metadata in the newest snapshot, and SnapshotAt its time in Unix
	// milliseconds. An object may be deleted only once that snapshot no longer needs it.
	SnapshotVersion uint64 `cbor:"7,keyasint,omitempty"`
	SnapshotAt      int64  `cbor:"8,keyasint,omitempty"`
	// LeftIn is the lowest version of the metadata in which a partition has most recently ceased to need a read-only
	// store. A restore from an older snapshot still does.
	LeftIn uint64 `cbor:"9,keyasint,omitempty"`
	// Damaged lists some of the partitions in which a verification has found a fault, until another finds none.
	Damaged []TopicIDPartition `cbor:"10,keyasint,omitempty"`
}

// RecoveredWithoutRecords is the Conflict of a cluster that was made from a copy of another's metadata alone. It lasts
// until the cluster names another store, since writing to this one would replace the backup with empty topics.
const RecoveredWithoutRecords = "this cluster was recovered from a copy of the metadata, without the records that the store has"

// Writable reports whether the cluster uploads to the store. It may be called on nil.
func (s *RemoteStore) Writable() bool {
	return s != nil && s.State == StoreOwned && !s.Off && s.Conflict == ""
}

// RemoteManifest names the object that lists a partition's segments in one store.
type RemoteManifest struct {
	Store uint64 `cbor:"1,keyasint"`
	// Topic is the ID under which the objects are stored. That of a restored topic differs.
	Topic TopicID `cbor:"2,keyasint"`
	Name  string  `cbor:"3,keyasint"`
	// End is the offset from which the next manifest takes over.
	End int64 `cbor:"4,keyasint,omitempty"`
	// Lineage is that of the RemoteLog when the manifest was written.
	Lineage int32 `cbor:"5,keyasint,omitempty"`
}

// RemoteCopy is a partition's records in object stores. Start <= End <= TailEnd.
type RemoteCopy struct {
	// Every transaction with a record from Start to End has been decided, and the store says how.
	Start int64 `cbor:"1,keyasint,omitempty"`
	End   int64 `cbor:"2,keyasint,omitempty"`
	// TailEnd follows the last record. Those from End on may be in open transactions, so only a restore reads them.
	TailEnd int64 `cbor:"3,keyasint,omitempty"`
	// Manifests is in order of offsets. All but the last are inherited: from a restore, or from an earlier store.
	Manifests []RemoteManifest `cbor:"4,keyasint,omitempty"`
	// Bytes is the size of the segments from Start to End.
	Bytes int64 `cbor:"5,keyasint,omitempty"`
	// CleanedOffset is that of the log when it was last copied from its start.
	CleanedOffset int64 `cbor:"6,keyasint,omitempty"`
}

// RemoteLog says what the object stores hold of one partition. Its size does not grow with the partition's history.
// Only the partition's leader changes it, and the controller refuses a former one.
type RemoteLog struct {
	Key TopicIDPartition `cbor:"1,keyasint"`
	// Version rises with each change by a leader.
	Version int64      `cbor:"2,keyasint,omitempty"`
	Copy    RemoteCopy `cbor:"3,keyasint,omitzero"`
	// LastEpoch is the leader epoch of the offset before Copy.TailEnd, or -1.
	LastEpoch int32 `cbor:"4,keyasint,omitempty"`
	// Tiered means that Copy.Start is the partition's log start offset, and that consumers get from the store what
	// the replicas lack. It is set by remote.storage.enable, and by a restore.
	Tiered bool `cbor:"5,keyasint,omitempty"`
	// LocalStart is how far the replicas may delete their records. No record below it has a timestamp above
	// MaxTimestamp, so a later one can be looked up without the store.
	LocalStart   int64 `cbor:"6,keyasint,omitempty"`
	MaxTimestamp int64 `cbor:"7,keyasint,omitempty"`
	// FirstTimestamp and FirstBytes are the largest timestamp and the size of the first segment. They tell without a
	// request when retention is due. If FirstBytes is 0, they and Copy.Bytes have yet to be worked out.
	FirstTimestamp int64 `cbor:"8,keyasint,omitempty"`
	FirstBytes     int64 `cbor:"9,keyasint,omitempty"`
	// Garbage means that the store may have objects of the partition that nothing needs.
	Garbage bool `cbor:"10,keyasint,omitempty"`
	// CopiedAt is when the log was last copied from its start, in Unix milliseconds.
	CopiedAt int64 `cbor:"11,keyasint,omitempty"`
	// SetAside is what Copy was until the log lost some of those records, as in an unclean election, at SetAsideAt.
	// It stays restorable for as long as a deleted topic does.
	SetAside   *RemoteCopy `cbor:"12,keyasint,omitempty"`
	SetAsideAt int64       `cbor:"13,keyasint,omitempty"`
	// ClusterEpoch is that of the last change. After a quorum recovery the store may be ahead of this record.
	ClusterEpoch ClusterEpoch `cbor:"14,keyasint,omitzero"`
	// ChangedIn is the lowest version of the metadata that has this Version.
	ChangedIn uint64 `cbor:"15,keyasint,omitempty"`
	// CompleteAt is when an upload last had all that was committed, in Unix milliseconds.
	CompleteAt int64 `cbor:"16,keyasint,omitempty"`
	// Lineage counts the times that a copy has been set aside. Only manifests of one lineage agree on every offset.
	Lineage int32 `cbor:"17,keyasint,omitempty"`
}

// IsTiered reports whether Tiered is set. It may be called on nil.
func (l *RemoteLog) IsTiered() bool { return l != nil && l.Tiered }

// RaiseStart gives up the records below an offset, and reports whether the start was lower. It changes l, which
// therefore must not be an Image's own record.
func (l *RemoteLog) RaiseStart(offset int64) (raised bool) {
	c := &l.Copy
	if offset <= c.Start {
		return false
	}
	if offset > c.TailEnd {
		l.LastEpoch = -1
	}
	c.Start, c.End, c.TailEnd, l.FirstBytes = offset, max(c.End, offset), max(c.TailEnd, offset), 0
	return true
}

// RestoreFrom is the offset from which a restore writes the records to the replicas.
func (l *RemoteLog) RestoreFrom() int64 {
	if l.Tiered {
		return l.Copy.End
	}
	return l.Copy.Start
}

// TopicRestore says where a restored topic came from.
type TopicRestore struct {
	// Source is the topic's ID in the backup.
	Source TopicID `cbor:"1,keyasint"`
	// AwaitsOffsets keeps clients away until the groups' offsets have been restored too.
	AwaitsOffsets bool `cbor:"2,keyasint,omitempty"`
	// AfterSettings means that the same restore had brought back the backup's users, ACLs, quotas and settings.
	AfterSettings bool `cbor:"3,keyasint,omitempty"`
}

// AwaitsOffsets reports whether a restore has yet to bring back the groups' offsets in the topic.
func (t *Topic) AwaitsOffsets() bool { return t.Restore != nil && t.Restore.AwaitsOffsets }

// RemoteStore finds an object store.
func (m *Image) RemoteStore(id uint64) *RemoteStore { return m.remoteStores.get(id) }

// RemoteStores lists the object stores that the cluster uses or has used.
func (m *Image) RemoteStores() iter.Seq[*RemoteStore] { return m.remoteStores.values() }

// OwnStore returns the store that is in the state StoreOwned, if there is one.
func (m *Image) OwnStore() *RemoteStore {
	for store := range m.RemoteStores() {
		if store.State == StoreOwned {
			return store
		}
	}
	return nil
}

// RemoteLog finds what the object stores hold of a partition.
func (m *Image) RemoteLog(key TopicIDPartition) *RemoteLog { return m.remoteLogs.get(key) }

// RemoteLogs lists the partitions that have ever had anything in an object store.
func (m *Image) RemoteLogs() iter.Seq[*RemoteLog] { return m.remoteLogs.values() }

// applyRemoteLog names the partition in delta only if its replicas must act, which an upload does not make them.
func (m *Image) applyRemoteLog(log *RemoteLog, delta *Delta) {
	if m.RemoteLog(log.Key).IsTiered() != log.Tiered {
		addKey(&delta.Partitions, log.Key)
	}
	m.remoteLogs.set(log.Key, log)
}
