package backup

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/objectstore"
	"github.com/ikada-io/ikada/metadata"
)

// cause says why the writer makes a pass. The values are sent between brokers.
type cause uint8

const (
	// onSchedule asks the store nothing unless something has changed. Every other pass makes sure of what it has.
	onSchedule cause = 0
	// forBackup fails unless the snapshot has the offsets of every shard.
	forBackup cause = 1
	// forSweep also looks for unknown topics, and purges all that is due.
	forSweep cause = 2
	// forRepair writes a snapshot even if nothing has changed.
	forRepair cause = 3
)

// maxRetryPause is the longest pause after a pass that has failed.
const maxRetryPause = 10 * time.Second

// writer keeps the store's snapshot up to date during one term of the controller.
type writer struct {
	*Service
	// term ends with the controller's.
	term context.Context

	// lock is held for a pass, and guards the fields up to mu.
	lock   *semaphore.Weighted
	shards map[int32]collectedShard
	// mayDiffer means that the content may have changed for another reason than a new version of the metadata.
	mayDiffer bool
	storeState

	mu     sync.Mutex
	status writerStatus
}

// storeState is what a writer knows of one store.
type storeState struct {
	// record is the store's record as of the present pass, and objects its client.
	record  *metadata.RemoteStore
	objects objectstore.Store
	// previous is the newest snapshot of this cluster, or nil, and digest that of its content.
	previous *snapshot
	digest   [sha256.Size]byte
	// found is the last look at the store's snapshots.
	found listing
	// compared is the last version of the metadata whose content the store is known to have.
	compared uint64
	purger
}

// writerStatus is what the writer shows of itself.
type writerStatus struct {
	// completeAt is when the store last had everything, or when the writer began to work on it.
	completeAt time.Time
	// missing lists the shards that the last pass could not collect.
	missing []int32
	failure error
	// keys says which broker lacks the keys of the last snapshot.
	keys error
	// loss says what a damaged snapshot may have cost. It stays until the next backup on demand.
	loss     string
	snapshot *snapshot
}

func newWriter(term context.Context, s *Service) *writer {
	return &writer{Service: s, term: term, lock: semaphore.NewWeighted(1), shards: map[int32]collectedShard{}, status: writerStatus{completeAt: time.Now()}}
}

func (w *writer) currentStatus() writerStatus {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.status
}

func (w *writer) changeStatus(change func(*writerStatus)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.status)
}

// run makes a pass in every period, and at once when the store changes.
func (w *writer) run() {
	inForce := func() string { return urlInForce(w.Cluster.Image()) }
	for backoff := (notify.Backoff{Limit: min(w.period, maxRetryPause)}); w.term.Err() == nil; {
		url, version, next := inForce(), w.Cluster.Image().Version(), time.Now().Add(w.period)
		if url == "" {
			_ = notify.Until(w.term, w.Cluster.Changed, func() bool { return inForce() != "" })
			w.changeStatus(func(s *writerStatus) { *s = writerStatus{completeAt: time.Now()} })
			continue
		}
		if _, _, err := w.pass(w.term, onSchedule); err != nil {
			next = time.Now().Add(max(backoff.Next(), min(w.period, time.Second)))
		} else {
			backoff.Reset()
		}
		pause, cancel := context.WithDeadline(w.term, next)
		_ = notify.Until(pause, w.Cluster.Changed, func() bool { return inForce() != url || hasLeftAStore(w.Cluster.Image(), version) })
		cancel()
	}
}

// hasLeftAStore reports whether only the newest snapshot still needs an earlier store, which the operator is waiting to
// give up, and whether that has come about after a version of the metadata.
func hasLeftAStore(image *metadata.Image, after uint64) bool {
	return slices.ContainsFunc(storesOfSnapshot(image), func(store *metadata.RemoteStore) bool { return store.LeftIn > after && !isNeeded(image, store.ID) })
}

// storesOfSnapshot lists the stores that some partition has left since the newest snapshot.
func storesOfSnapshot(image *metadata.Image) (stores []*metadata.RemoteStore) {
	if own := image.OwnStore(); own.Writable() {
		for store := range image.RemoteStores() {
			if store.LeftIn > own.SnapshotVersion {
				stores = append(stores, store)
			}
		}
	}
	return stores
}

// serve makes passes for an operator, and returns how many topics it has purged.
func (w *writer) serve(ctx context.Context, why cause) (purged int, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(w.term, cancel)()
	if _, err := w.caughtUp(ctx); err != nil { // The offsets topic may have been created just now.
		return 0, errNotController
	}
	for began := time.Now(); ; {
		missing, purged, err := w.pass(ctx, why)
		switch {
		case w.term.Err() != nil:
			return 0, errNotController
		case err != nil || len(missing) == 0 || why != forBackup:
			return purged, err
		case time.Since(began) >= electionPatience || !notify.Sleep(ctx, maxPause, nil):
			return 0, refusal("the backup lacks the newest offsets of some groups: %s", describeMissing(missing))
		}
	}
}

func describeMissing(shards []int32) string {
	var names []string
	for _, partition := range shards {
		names = append(names, fmt.Sprint(partition))
	}
	return fmt.Sprintf("no coordinator answers for partition %s of __consumer_offsets", firstOf(names))
}

// pass brings the snapshot up to date, and then deletes what is due.
func (w *writer) pass(ctx context.Context, why cause) (missing []int32, purged int, err error) {
	if err := w.lock.Acquire(ctx, 1); err != nil {
		return nil, 0, err
	}
	defer w.lock.Release(1)
	completeAt := time.Now()
	if err = w.openOwnStore(); err == nil {
		missing = w.collectOffsets(ctx)
		err = w.save(ctx, why)
	}
	saved := err == nil
	if saved {
		w.changeStatus(func(s *writerStatus) {
			for _, partition := range missing {
				if at := w.shards[partition].at; at.Before(completeAt) {
					completeAt = at
				}
			}
			if s.missing = missing; completeAt.After(s.completeAt) {
				s.completeAt = completeAt
			}
		})
		disagreement := w.checkKeysAgree(ctx, w.previous.keyIDs)
		w.changeStatus(func(s *writerStatus) { s.keys = disagreement })
		purged, err = w.deleteDue(ctx, why)
	}
	if ctx.Err() == nil {
		w.noteOutcome(err, why)
	}
	if saved && why != forSweep && why != onSchedule { // The backup is complete even if the store refuses deletions.
		err = nil
	}
	return missing, purged, err
}

func (w *writer) noteOutcome(err error, why cause) {
	if err != nil {
		w.failures.Add(1)
	}
	if err != nil && w.currentStatus().failure == nil {
		w.Logger.Warn("the backup of the metadata has failed, and will be tried again", zap.Error(err))
	}
	w.changeStatus(func(s *writerStatus) {
		if s.failure, s.snapshot = err, w.previous; err == nil && why == forBackup {
			s.loss = ""
		}
	})
}

// openOwnStore starts afresh if the store in force has changed.
func (w *writer) openOwnStore() error {
	own := w.Cluster.Image().OwnStore()
	if own == nil || own.Off {
		return errNoStore
	}
	if w.record == nil || w.record.ID != own.ID || w.record.URL != own.URL {
		objects, err := w.Remote.StoreAt(own.URL)
		if err != nil {
			return err
		}
		w.storeState = storeState{objects: objects, purger: purger{since: time.Now(), purged: map[metadata.TopicID]bool{}}}
	}
	w.record = own
	return nil
}
