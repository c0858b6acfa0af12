package backup

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/broker/internal/remote"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/secret"
	"github.com/ikada-io/ikada/metadata"
)

const (
	// maxSnapshotBytes bounds a snapshot before and after compression. One of 200,000 partitions takes 20 MB or more before.
	maxSnapshotBytes = 1 << 30
	// maxPartitions is far above what a cluster can have. It keeps a damaged count from being allocated.
	maxPartitions = 1 << 20

	keyPurpose  = "backup key"
	bodyPurpose = "backup snapshot"
)

// envelope is a snapshot's object, as a sealed frame.
type envelope struct {
	// Keys has the store's key once for each of the operator's.
	Keys []sealedKey `cbor:"1,keyasint"`
	// Body is the snapshot, compressed with zstd and then encrypted with the store's key.
	Body []byte `cbor:"2,keyasint"`
}

type sealedKey struct {
	// ID is the keyID of the operator's key.
	ID     string `cbor:"1,keyasint"`
	Sealed []byte `cbor:"2,keyasint"`
}

// snapshot is all that a restore needs apart from the partitions' objects.
type snapshot struct {
	// Name is that of the object, so that an old snapshot cannot pass for a newer one.
	Name string `cbor:"1,keyasint"`
	// At is in Unix milliseconds.
	At      int64            `cbor:"2,keyasint"`
	History metadata.History `cbor:"3,keyasint"`
	Content content          `cbor:"4,keyasint"`

	// keyIDs are those of the envelope, sorted.
	keyIDs []string
}

// content is the part of a snapshot that stays the same while the cluster is idle.
type content struct {
	ClusterID      string                `cbor:"1,keyasint"`
	Epoch          metadata.ClusterEpoch `cbor:"2,keyasint,omitzero"`
	NextProducerID int64                 `cbor:"3,keyasint,omitempty"`
	// Store is the ID of the store that holds the snapshot. Stores has it, and any other that the topics need.
	Store  uint64       `cbor:"4,keyasint"`
	Stores []savedStore `cbor:"5,keyasint,omitempty"`
	// Topics are in order of name, and Deleted in order of deletion.
	Topics  []savedTopic   `cbor:"6,keyasint,omitempty"`
	Deleted []deletedTopic `cbor:"7,keyasint,omitempty"`
	// Settings has the users, the ACLs, the quotas, and the overrides of groups and of the whole cluster.
	Settings []metadata.Record `cbor:"8,keyasint,omitempty"`
	// TopicDefaults has the values in force of pinnedKeys.
	TopicDefaults map[string]string `cbor:"9,keyasint,omitempty"`
	// Shards has the groups by partition of __consumer_offsets.
	Shards map[int32][]group.SavedGroup `cbor:"10,keyasint,omitempty"`
}

type savedStore struct {
	ID  uint64 `cbor:"1,keyasint"`
	URL string `cbor:"2,keyasint"`
}

type savedTopic struct {
	ID                       metadata.TopicID  `cbor:"1,keyasint"`
	Name                     string            `cbor:"2,keyasint,omitempty"`
	Partitions               int32             `cbor:"3,keyasint,omitempty"`
	ReplicationFactor        int16             `cbor:"4,keyasint,omitempty"`
	InitialReplicationFactor int32             `cbor:"5,keyasint,omitempty"`
	Overrides                map[string]string `cbor:"6,keyasint,omitempty"`
	// LeaderEpoch is the highest of any partition.
	LeaderEpoch int32 `cbor:"7,keyasint,omitempty"`
	// Logs is in order of partition, and lacks those that have never had anything in a store.
	Logs     []*metadata.RemoteLog `cbor:"8,keyasint,omitempty"`
	OptedOut bool                  `cbor:"9,keyasint,omitempty"`
}

// deletedTopic is a topic as the last snapshot before its deletion had it. If no snapshot did, Topic has only an ID.
type deletedTopic struct {
	Topic savedTopic `cbor:"1,keyasint"`
	// At is when a snapshot first lacked the topic, in Unix milliseconds.
	At            int64              `cbor:"2,keyasint"`
	Groups        []group.SavedGroup `cbor:"3,keyasint,omitempty"`
	TopicDefaults map[string]string  `cbor:"4,keyasint,omitempty"`
	// Purging means that its objects are being deleted, so it cannot be restored.
	Purging bool `cbor:"5,keyasint,omitempty"`
}

func (d *deletedTopic) restorable() bool { return d.Topic.Name != "" && !d.Purging }

// manifestsOf lists all that a partition's record leads to.
func manifestsOf(log *metadata.RemoteLog) []metadata.RemoteManifest {
	if log.SetAside == nil {
		return log.Copy.Manifests
	}
	return slices.Concat(log.Copy.Manifests, log.SetAside.Manifests)
}

// digest is the same for equal contents.
func (c *content) digest() [sha256.Size]byte { return sha256.Sum256(frame.Seal(c)) }

// seal returns the snapshot's object.
func (s *snapshot) seal(storeKey []byte, keys secret.Secrets) ([]byte, error) {
	plain := frame.Seal(s)
	if len(plain) > maxSnapshotBytes {
		return nil, fmt.Errorf("the metadata and the groups' offsets take %d bytes, and a snapshot holds at most %d", len(plain), maxSnapshotBytes)
	}
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<18))
	if err != nil {
		return nil, err
	}
	var e envelope
	if e.Body, err = (secret.Secrets{string(storeKey)}).Seal(bodyPurpose, encoder.EncodeAll(plain, nil)); err != nil {
		return nil, err
	}
	for _, key := range keys {
		sealed, err := secret.Secrets{key}.Seal(keyPurpose, storeKey)
		if err != nil {
			return nil, err
		}
		e.Keys = append(e.Keys, sealedKey{keyID(key), sealed})
	}
	s.keyIDs = e.keyIDs()
	return frame.Seal(e), nil
}

func (e *envelope) keyIDs() (ids []string) {
	for _, key := range e.Keys {
		ids = append(ids, key.ID)
	}
	slices.Sort(ids)
	return ids
}

// unlock returns the key of an envelope's body.
type unlock func(*envelope) ([]byte, error)

// withStoreKey is for the cluster that writes the snapshots, which needs none of the operator's keys to read them.
func withStoreKey(key []byte) unlock { return func(*envelope) ([]byte, error) { return key, nil } }

func withOperatorKeys(keys secret.Secrets) unlock {
	return func(e *envelope) ([]byte, error) {
		for _, key := range e.Keys {
			if storeKey, _, err := keys.Open(keyPurpose, key.Sealed); err == nil {
				return storeKey, nil
			}
		}
		return nil, refusal("the backup is encrypted with another key: it needs the one with the ID %.100s, and this broker has %s; "+
			"put the secret or the key of the cluster that made it in the file that cluster.remote.key.file names",
			strings.Join(e.keyIDs(), " or "), cmp.Or(strings.Join(keyIDs(keys), " and "), "none"))
	}
}

// openSnapshot undoes seal. Its error wraps remote.ErrDamaged, or frame.ErrNewer, or is that of unlock.
func openSnapshot(name string, data []byte, unlock unlock) (*snapshot, error) {
	var e envelope
	if err := frame.Open(data, &e); errors.Is(err, frame.ErrCorrupt) {
		return nil, fmt.Errorf("%w: %w", remote.ErrDamaged, err)
	} else if err != nil {
		return nil, err
	}
	storeKey, err := unlock(&e)
	if err != nil {
		return nil, err
	}
	compressed, _, err := secret.Secrets{string(storeKey)}.Open(bodyPurpose, e.Body)
	if err != nil {
		return nil, fmt.Errorf("%w: the store's key does not decrypt it", remote.ErrDamaged)
	}
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxSnapshotBytes))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	plain, err := decoder.DecodeAll(compressed, nil)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", remote.ErrDamaged, err)
	}
	s := &snapshot{keyIDs: e.keyIDs()}
	if err := frame.Open(plain, s); err != nil {
		return nil, err
	}
	return s, s.check(name)
}

// check makes sure of all that the readers of a snapshot rely on.
func (s *snapshot) check(name string) error {
	if s.Name != name {
		return fmt.Errorf("%w: it was written as %.100q", remote.ErrDamaged, s.Name)
	}
	for topic := range s.Content.allTopics {
		if topic.Partitions < 0 || topic.Partitions > maxPartitions {
			return fmt.Errorf("%w: topic %.250q has %d partitions", remote.ErrDamaged, topic.Name, topic.Partitions)
		}
		last := int32(-1)
		for _, log := range topic.Logs {
			if log == nil || log.Key.Topic != topic.ID || log.Key.Partition <= last || log.Key.Partition >= topic.Partitions {
				return fmt.Errorf("%w: the partitions of topic %.250q are out of order", remote.ErrDamaged, topic.Name)
			}
			last = log.Key.Partition
		}
	}
	return nil
}

// allTopics yields the live topics and then the deleted ones, each with its entry in Deleted or nil.
func (c *content) allTopics(yield func(*savedTopic, *deletedTopic) bool) {
	for i := range c.Topics {
		if !yield(&c.Topics[i], nil) {
			return
		}
	}
	for i := range c.Deleted {
		if !yield(&c.Deleted[i].Topic, &c.Deleted[i]) {
			return
		}
	}
}
