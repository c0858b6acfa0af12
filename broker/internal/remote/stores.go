package remote

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/ikada-io/ikada/internal/objectstore"
	"github.com/ikada-io/ikada/metadata"
)

// stores keeps one client for each URL that the metadata names.
type stores struct {
	mu   sync.Mutex
	open map[string]objectstore.Store

	// checking is held during a look at the owner object, whose result is in the fields after it.
	checking *semaphore.Weighted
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
