package remote

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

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

// stores keeps one client for each URL that the metadata names.
type stores struct {
	mu   sync.Mutex
	open map[string]objectstore.Store

	// checking is held during a look at the owner object, whose result is in the fields after it.
	checking chan struct{}
	checked  metadata.RemoteStore
	// checkedAt is when the look began, and failedAt when it ended.
	checkedAt, failedAt time.Time
	checkErr            error
}

// StoreAt returns the broker's client for a URL that the metadata or the settings name. It stays open until Close.
func (s *Service) StoreAt(url string) (store objectstore.Store, err error) {
	s.stores.mu.Lock()
	defer s.stores.mu.Unlock()
	if store = s.stores.open[url]; store == nil {
		if store, err = s.Open(url); err == nil {
			s.stores.open[url] = store
		}
	}
	return store, err
}

func (s *Service) storeOf(id uint64) (objectstore.Store, error) {
	record := s.Image().RemoteStore(id)
	if record == nil {
		return nil, fmt.Errorf("the metadata does not know the object store %016x", id)
	}
	return s.StoreAt(record.URL)
}

// CheckOwner makes sure that the store which this broker reaches is the cluster's. It may be another, as when a
// directory is not mounted here, and records that went there would be lost. An answer no older than maxAge will do.
func (s *Service) CheckOwner(ctx context.Context, record *metadata.RemoteStore, maxAge time.Duration) error {
	asked, c := time.Now(), &s.stores
	select {
	case c.checking <- struct{}{}:
		defer func() { <-c.checking }()
	case <-ctx.Done():
		return ctx.Err()
	}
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

// newLimiter returns a limit of bytes per second, or nil for the largest value, which is none.
func newLimiter(perSecond int64) *rate.Limiter {
	if perSecond == maxOffset {
		return nil
	}
	return rate.NewLimiter(rate.Limit(perSecond), chunkBytes)
}

func waitFor(ctx context.Context, limiter *rate.Limiter, bytes int64) (err error) {
	for ; limiter != nil && bytes > 0 && err == nil; bytes -= chunkBytes {
		err = limiter.WaitN(ctx, int(min(bytes, chunkBytes)))
	}
	return err
}

// CheckCopied fails unless a copy of one of the cluster's stores has the present manifest of every partition. Each was
// uploaded after all that it lists.
func (s *Service) CheckCopied(ctx context.Context, id uint64, copied objectstore.Store) error {
	checks, ctx := errgroup.WithContext(ctx)
	checks.SetLimit(maxRounds)
	for log := range s.Image().RemoteLogs() {
		for _, ref := range log.Copy.Manifests {
			if ref.Store == id && ref.Topic == log.Key.Topic && ctx.Err() == nil {
				checks.Go(func() error {
					path := placeOf(ref, log.Key.Partition).path(ref.Name)
					if err := copied.ReadAt(ctx, path, make([]byte, 1), 0); err != nil {
						return fmt.Errorf("%s: %w", path, err)
					}
					return nil
				})
			}
		}
	}
	return checks.Wait()
}
