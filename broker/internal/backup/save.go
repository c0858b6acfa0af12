package backup

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/metadata"
)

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
	if len(damaged) > 0 {
		w.noteLoss("a snapshot could not be read (%v), so a deleted topic that only it described can no longer be restored", damaged[0])
	}
}

func (w *writer) noteLoss(format string, args ...any) {
	loss := fmt.Sprintf(format, args...)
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
		w.noteLoss("since the quorum recovery the cluster lacks the topic %s, which 'ikada cluster restore --topics' can bring back for %s", firstOf(names), w.deletedRetention)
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
