package remote

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/objectstore"
	"github.com/ikada-io/ikada/metadata"
)

// OwnerKey is the object that says which cluster a store belongs to.
const OwnerKey = "owner"

// Owner is the content of that object.
type Owner struct {
	// Store is the ID of the metadata.RemoteStore. Two clusters may have the same ClusterID, which is only for messages.
	Store     uint64 `cbor:"1,keyasint"`
	ClusterID string `cbor:"2,keyasint"`
}

// ReadOwner returns a store's owner. Its error wraps objectstore.ErrNotFound if it has none.
func ReadOwner(ctx context.Context, store objectstore.Store) (owner Owner, err error) {
	data, err := store.Get(ctx, OwnerKey, 4096)
	if err != nil {
		return owner, err
	}
	if err := frame.Open(data, &owner); err != nil {
		return owner, fmt.Errorf("the store's object %q cannot be read: %w", OwnerKey, err)
	}
	return owner, nil
}

// CheckOwner makes sure that the store which this broker reaches is the cluster's. It may be another, as when a
// directory is not mounted here, and records that went there would be lost. An answer no older than maxAge will do.
func (s *Service) CheckOwner(ctx context.Context, record *metadata.RemoteStore, maxAge time.Duration) error {
	asked, c := time.Now(), &s.stores
	if err := c.checking.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.checking.Release(1)
	recent := asked.Sub(c.checkedAt) < maxAge
	if c.checkErr != nil { // A store that hangs would otherwise make each caller wait in turn.
		recent = asked.Sub(c.failedAt) < min(maxAge, retryAfter)
	}
	if c.checked.ID == record.ID && c.checked.URL == record.URL && recent {
		return c.checkErr
	}
	began := time.Now()
	err := s.checkOwner(ctx, record)
	if ctx.Err() == nil {
		c.checked, c.checkedAt, c.failedAt, c.checkErr = *record, began, time.Now(), err
	}
	return err
}

func (s *Service) checkOwner(ctx context.Context, record *metadata.RemoteStore) error {
	// A copy of the store can be complete only if nothing more is written to the original.
	if named := config.RemoteURL.Get(s.Settings); named != "" && named != record.URL {
		if moved, err := s.StoreAt(named); err == nil {
			if owner, err := ReadOwner(ctx, moved); err == nil && owner.Store == record.ID {
				return fmt.Errorf("the store is being moved to %s, and takes no uploads until every broker names that and it has all objects", named)
			}
		}
	}
	store, err := s.StoreAt(record.URL)
	if err != nil {
		return err
	}
	owner, err := ReadOwner(ctx, store)
	switch {
	case errors.Is(err, objectstore.ErrNotFound):
		return fmt.Errorf("%s lacks the object %q that this cluster put there, so it has been emptied, or is not mounted or not shared by all brokers; "+
			"bring it back, or name another, empty place in cluster.remote.url", record.URL, OwnerKey)
	case err == nil && owner.Store != record.ID:
		return fmt.Errorf("%s now belongs to another cluster (%.100q); name another, empty place in cluster.remote.url", record.URL, owner.ClusterID)
	}
	return err
}
