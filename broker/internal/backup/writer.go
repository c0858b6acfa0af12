package backup

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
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

	// turn is held for a pass, and guards the fields up to mu.
	turn   turn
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
	return &writer{Service: s, term: term, turn: newTurn(), shards: map[int32]collectedShard{}, status: writerStatus{completeAt: time.Now()}}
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
	if err := w.turn.take(ctx); err != nil {
		return nil, 0, err
	}
	defer w.turn.end()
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
		purged, err = w.tidy(ctx, why)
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

// save writes a snapshot, unless the store has one with the same content and keys.
func (w *writer) save(ctx context.Context, why cause) error {
	keys, err := w.sealingKeys()
	if err != nil {
		return err
	}
	inspected := why != onSchedule || w.previous == nil || w.record.Conflict != ""
	if inspected {
		if err := w.inspect(ctx); err != nil {
			return err
		}
	}
	if w.previous == nil && len(w.found.damaged) > 0 && why == onSchedule {
		// The downloads may be at fault, and a new snapshot would end what the others know of deleted topics.
		return refusal("no snapshot in the store can be read (%v); 'ikada backup now' replaces them", w.found.damaged[0])
	}
	needed := why == forRepair || w.previous == nil || w.found.newest != w.previous || len(w.found.damaged) > 0 || !slices.Equal(w.previous.keyIDs, keyIDs(keys))
	if !inspected && !needed && !w.mayDiffer && w.compared == w.Cluster.Image().Version() && !w.hasExpired() {
		return nil
	}
	next, digest, err := w.prepare(ctx)
	if needed = needed || digest != w.digest; err == nil && needed && !inspected {
		before := w.previous
		if err = w.inspect(ctx); err == nil && w.previous != before { // A former controller has written one late.
			next, digest, err = w.prepare(ctx)
		}
	}
	if err == nil && needed {
		err = w.put(ctx, next, digest, keys)
	}
	if err == nil {
		w.compared, w.mayDiffer, w.listed = next.History.Version, false, nil
	}
	return err
}

// inspect makes sure that the store is this cluster's alone, and takes its newest snapshot as the previous one.
func (w *writer) inspect(ctx context.Context) error {
	if w.record.Conflict == metadata.RecoveredWithoutRecords {
		return errUnwritable(w.record)
	}
	if err := w.Remote.CheckOwner(ctx, w.record, 0); err != nil {
		return err
	}
	found, err := w.findNewest(ctx, w.objects, withStoreKey(w.record.Key), w.found.newest)
	if err != nil {
		return err
	}
	var conflict string
	if newest := found.newest; newest != nil && newest != w.previous {
		image, err := w.caughtUp(ctx)
		if err != nil {
			return err
		}
		if conflict = newest.conflictWith(image); conflict == "" && (w.previous == nil || newest.Name >= w.previous.Name) {
			w.noteDamage(found.damaged)
			w.previous, w.digest = newest, newest.Content.digest()
		}
	} else if w.previous == nil {
		w.noteDamage(found.damaged)
	}
	w.found = found
	if conflict != w.record.Conflict {
		if err := w.recordConflict(ctx, w.record.ID, conflict); err != nil {
			return err
		}
	}
	_, err = writableStore(w.Cluster.Image())
	return err
}

// noteDamage tells the operator of snapshots that the writer needed and could not read.
func (w *writer) noteDamage(damaged []damagedSnapshot) {
	if len(damaged) == 0 {
		return
	}
	loss := fmt.Sprintf("a snapshot could not be read (%v), so a deleted topic that only it described can no longer be restored", damaged[0])
	w.Logger.Error(loss)
	w.changeStatus(func(s *writerStatus) { s.loss = loss })
}

// noteForgotten tells the operator of the topics that a quorum recovery has left out, before they expire as deleted ones.
func (w *writer) noteForgotten(next *snapshot) {
	if w.previous == nil || w.previous.Content.Epoch == next.Content.Epoch {
		return
	}
	var names []string
	for _, d := range next.Content.Deleted {
		if d.At == next.At && d.restorable() {
			names = append(names, d.Topic.Name)
		}
	}
	if len(names) > 0 {
		loss := fmt.Sprintf("since the quorum recovery the cluster lacks the topic %s, which 'ikada cluster restore --topics' can bring back for %s", firstOf(names), w.deletedRetention)
		w.Logger.Error(loss)
		w.changeStatus(func(s *writerStatus) { s.loss = loss })
	}
}

// prepare returns the next snapshot, and the digest of its content.
func (w *writer) prepare(ctx context.Context) (next *snapshot, digest [sha256.Size]byte, err error) {
	// Recording the previous snapshot raises the version, so the next one's name sorts after it.
	if err := w.recordSnapshot(ctx); err != nil {
		return nil, digest, err
	}
	image, err := w.caughtUp(ctx)
	if err != nil {
		return nil, digest, err
	}
	if own := image.OwnStore(); !own.Writable() || own.ID != w.record.ID || !w.isController() {
		return nil, digest, errNotController
	}
	in := contentInputs{
		image: image, settings: w.settingsFor(image.Overrides(allBrokers)), previous: &content{},
		listed: w.listed, purged: w.purged, now: time.Now(), retention: w.deletedRetention,
	}
	if w.previous != nil {
		in.previous = &w.previous.Content
	}
	in.shards = w.groupsByShard(in.previous)
	next = &snapshot{Name: newSnapshotName(image, w.Env.Rand.Uint64()), At: in.now.UnixMilli(), History: image.History(), Content: in.build()}
	return next, next.Content.digest(), nil
}

func (w *writer) put(ctx context.Context, next *snapshot, digest [sha256.Size]byte, keys []string) error {
	if w.previous == nil || !sharesKey(w.previous.keyIDs, keyIDs(keys)) {
		if err := w.checkKeysAgree(ctx, keyIDs(keys)); err != nil {
			return err
		}
	}
	data, err := next.seal(w.record.Key, keys)
	if err != nil {
		return err
	}
	w.mayDiffer = true
	if err := w.objects.Put(ctx, snapshotPath(next.Name), int64(len(data)), bytes.NewReader(data)); err != nil {
		w.found.newest = nil // The upload may still take effect, so the next pass must replace it.
		return fmt.Errorf("%s: %w", snapshotPath(next.Name), err)
	}
	w.uploaded.Add(int64(len(data)))
	w.noteForgotten(next)
	w.noteObsolete(next.Name)
	clear(w.purged)
	w.previous, w.digest, w.found, w.wrote = next, digest, listing{newest: next}, true
	return w.recordSnapshot(ctx)
}

// recordSnapshot tells the partitions' leaders of the previous snapshot, unless they know it.
func (w *writer) recordSnapshot(ctx context.Context) error {
	image, s := w.Cluster.Image(), w.previous
	if s == nil || s.Content.Epoch != image.Cluster().Epoch || s.History.Version <= image.RemoteStore(w.record.ID).SnapshotVersion {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return w.Controller.RecordSnapshot(ctx, decide.StoredSnapshot{Store: w.record.ID, Version: s.History.Version, At: s.At})
}
