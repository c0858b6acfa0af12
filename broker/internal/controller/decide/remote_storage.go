package decide

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// RecordStore adds or changes an object store, except for what RecordSnapshot, RecordDamage and CommitRemoteLog set. A
// store that becomes the cluster's own, or is being claimed, takes that state from any other.
func RecordStore(d *Draft, store metadata.RemoteStore) (None, error) {
	if err := RequireLevel(d.image, version.LevelRemoteStorage, "object stores"); err != nil {
		return None{}, err
	}
	if old := d.image.RemoteStore(store.ID); old != nil {
		store.SnapshotVersion, store.SnapshotAt, store.Damaged = old.SnapshotVersion, old.SnapshotAt, old.Damaged
		if store.State != metadata.StoreOwned {
			store.LeftIn = old.LeftIn
		}
	}
	for other := range d.image.RemoteStores() {
		if other.ID != store.ID && other.State == store.State && store.State != metadata.StoreReadOnly {
			d.write(metadata.Record{RemoteStore: &metadata.RemoteStore{ID: other.ID, URL: other.URL, LeftIn: other.LeftIn}})
		}
	}
	d.write(metadata.Record{RemoteStore: &store})
	return None{}, nil
}

// StoredSnapshot says that a store holds a snapshot of a version of the metadata, taken at a time in Unix milliseconds.
type StoredSnapshot struct {
	Store   uint64 `cbor:"1,keyasint"`
	Version uint64 `cbor:"2,keyasint"`
	At      int64  `cbor:"3,keyasint"`
}

// RecordSnapshot lets the partitions' leaders delete the objects that only older snapshots needed.
func RecordSnapshot(d *Draft, snapshot StoredSnapshot) (None, error) {
	if old := d.image.RemoteStore(snapshot.Store); old != nil {
		store := *old
		store.SnapshotVersion, store.SnapshotAt = snapshot.Version, snapshot.At
		d.write(metadata.Record{RemoteStore: &store})
	}
	return None{}, nil
}

// maxDamaged bounds metadata.RemoteStore.Damaged.
const maxDamaged = 100

// Damage is what a verification of a store has found.
type Damage struct {
	Store  uint64                      `cbor:"1,keyasint"`
	Faulty []metadata.TopicIDPartition `cbor:"2,keyasint,omitempty"`
	Sound  []metadata.TopicIDPartition `cbor:"3,keyasint,omitempty"`
}

// RecordDamage keeps a verification's outcome for the cluster's health.
func RecordDamage(d *Draft, damage Damage) (None, error) {
	if old := d.image.RemoteStore(damage.Store); old != nil {
		damaged := slices.DeleteFunc(slices.Concat(old.Damaged, damage.Faulty), func(key metadata.TopicIDPartition) bool { return slices.Contains(damage.Sound, key) })
		slices.SortFunc(damaged, metadata.TopicIDPartition.Compare)
		damaged = slices.Compact(damaged)
		store := *old
		store.Damaged = damaged[:min(len(damaged), maxDamaged)]
		d.write(metadata.Record{RemoteStore: &store})
	}
	return None{}, nil
}

// RemoteLogChange is a leader's new record of its partition. The record's Version follows the one that it is based on.
type RemoteLogChange struct {
	LeaderEpoch int32              `cbor:"1,keyasint"`
	Log         metadata.RemoteLog `cbor:"2,keyasint"`
}

// CommitRemoteLog is what makes an upload count. It refuses a former leader, and a change that is based on an older
// record, so that two uploads can never both take effect.
func CommitRemoteLog(d *Draft, change RemoteLogChange) (None, error) {
	next := change.Log
	old, err := remoteLogOfLeader(d.image, next.Key, change.LeaderEpoch)
	if err != nil {
		return None{}, err
	}
	if next.Version != old.Version+1 {
		return None{}, kafkaerr.New(kerr.InvalidUpdateVersion, "the partition's record of the object store has changed meanwhile")
	}
	if err := checkMayBecomeTiered(d, old, next); err != nil {
		return None{}, err
	}
	if old.Tiered || next.Tiered { // Records may have been deleted during the upload.
		next.RaiseStart(old.Copy.Start)
	}
	next.ChangedIn = d.image.Version() + 1
	for _, ref := range old.Copy.Manifests {
		stays := slices.ContainsFunc(next.Copy.Manifests, func(kept metadata.RemoteManifest) bool { return kept.Store == ref.Store })
		if store := d.image.RemoteStore(ref.Store); !stays && store != nil && store.State == metadata.StoreReadOnly {
			left := *store
			left.LeftIn = next.ChangedIn
			d.write(metadata.Record{RemoteStore: &left})
		}
	}
	d.write(metadata.Record{RemoteLog: &next})
	return None{}, nil
}

// RemoteStart asks for the records of a tiered partition to be deleted below an offset.
type RemoteStart struct {
	Key         metadata.TopicIDPartition `cbor:"1,keyasint"`
	LeaderEpoch int32                     `cbor:"2,keyasint"`
	Offset      int64                     `cbor:"3,keyasint"`
}

// RaiseRemoteStart moves a tiered partition's log start offset. It needs no answer from the store, and does not make
// an upload that is under way fail.
func RaiseRemoteStart(d *Draft, request RemoteStart) (None, error) {
	log, err := remoteLogOfLeader(d.image, request.Key, request.LeaderEpoch)
	if err == nil && log.RaiseStart(request.Offset) {
		d.write(metadata.Record{RemoteLog: &log})
	}
	return None{}, err
}

// remoteLogOfLeader returns a copy of a partition's record, which is empty if it has none yet.
func remoteLogOfLeader(image *metadata.Image, key metadata.TopicIDPartition, leaderEpoch int32) (metadata.RemoteLog, error) {
	if partition := image.Partition(key); partition == nil || partition.LeaderEpoch != leaderEpoch {
		return metadata.RemoteLog{}, kafkaerr.New(kerr.NotLeaderForPartition, "leader epoch %d of the partition is over", leaderEpoch)
	}
	if log := image.RemoteLog(key); log != nil {
		return *log, nil
	}
	return metadata.RemoteLog{Key: key}, RequireLevel(image, version.LevelRemoteStorage, "object stores")
}
