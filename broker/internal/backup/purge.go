package backup

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/broker/internal/remote"
	"github.com/ikada-io/ikada/metadata"
)

const (
	// listingInterval is how often the writer looks for topics in the store that nothing knows.
	listingInterval = 24 * time.Hour
	// parallelPurges is how many of a topic's partitions are deleted at once.
	parallelPurges = 8
)

// purger is the writer's state for deleting from one store.
type purger struct {
	// since is when the writer began with the store, and wrote means that it has stored a snapshot there.
	since time.Time
	wrote bool
	// obsolete has the paths of the snapshots that are no longer needed.
	obsolete []string
	// listed has the topic IDs that the store had at listedAt, until a snapshot accounts for them.
	listed   []metadata.TopicID
	listedAt time.Time
	// purged has the topics whose objects are gone, until a snapshot has dropped them.
	purged map[metadata.TopicID]bool
}

// noteObsolete is called when a snapshot has been stored. The intact one before it stays.
func (w *writer) noteObsolete(stored string) {
	w.obsolete = nil
	for _, name := range slices.Concat(w.found.complete, w.found.leftovers) {
		damaged := slices.ContainsFunc(w.found.damaged, func(d damagedSnapshot) bool { return d.name == name })
		if damaged || name < stored && (w.found.newest == nil || name != w.found.newest.Name) {
			w.obsolete = append(w.obsolete, snapshotPath(name))
		}
	}
}

// hasExpired reports whether a deleted topic's time is up.
func (w *writer) hasExpired() bool {
	in := contentInputs{now: time.Now(), retention: w.deletedRetention}
	return slices.ContainsFunc(w.previous.Content.Deleted, func(d deletedTopic) bool { return in.expired(&d) })
}

// deleteDue follows a successful save. It returns how many topics it has purged.
func (w *writer) deleteDue(ctx context.Context, why cause) (purged int, err error) {
	switch {
	case why == forSweep:
		return w.sweep(ctx)
	case why != onSchedule:
		return 0, w.deleteObsolete(ctx)
	case w.listedAt.IsZero() && (w.wrote || time.Since(w.since) >= listingInterval), !w.listedAt.IsZero() && time.Since(w.listedAt) >= listingInterval:
		err = w.listTopics(ctx)
	}
	if err == nil {
		err = w.deleteObsolete(ctx)
	}
	if err != nil {
		return 0, err
	}
	// A large topic takes several passes, so that it does not hold up the snapshots.
	deadline := time.Now().Add(w.period / 2)
	return w.purge(ctx, func() bool { return time.Now().After(deadline) })
}

func (w *writer) sweep(ctx context.Context) (purged int, err error) {
	if err := w.listTopics(ctx); err != nil {
		return 0, err
	}
	if err := w.save(ctx, forSweep); err != nil {
		return 0, err
	}
	if purged, err = w.purge(ctx, func() bool { return false }); err != nil {
		return purged, err
	}
	if err := w.save(ctx, forSweep); err != nil {
		return purged, err
	}
	// Without a new snapshot, the listing shows what an earlier controller has left.
	if n := len(w.found.complete); n > 0 {
		for _, name := range slices.Concat(w.found.complete[:max(n-2, 0)], w.found.leftovers) {
			w.obsolete = append(w.obsolete, snapshotPath(name))
		}
	}
	return purged, w.deleteObsolete(ctx)
}

func (w *writer) deleteObsolete(ctx context.Context) error {
	if len(w.obsolete) == 0 {
		return nil
	}
	err := w.objects.Delete(ctx, w.obsolete)
	if err == nil {
		w.obsolete = nil
	}
	return err
}

// listTopics notes the topic IDs in the store. The next snapshot has those that nothing knows as deleted topics.
func (w *writer) listTopics(ctx context.Context) error {
	entries, err := w.objects.List(ctx, remote.TopicsDir)
	if err != nil {
		return err
	}
	w.listed, w.listedAt, w.mayDiffer = nil, time.Now(), true
	for _, e := range entries {
		if id, err := metadata.ParseTopicID(e.Name); err == nil && e.IsDir && id.String() == e.Name {
			w.listed = append(w.listed, id)
		}
	}
	return nil
}

// purge deletes the objects of the topics that the newest snapshot has marked, until enough returns true.
func (w *writer) purge(ctx context.Context, enough func() bool) (purged int, err error) {
	var marked []metadata.TopicID
	for _, d := range w.previous.Content.Deleted {
		if d.Purging && !w.purged[d.Topic.ID] {
			marked = append(marked, d.Topic.ID)
		}
	}
	if len(marked) == 0 {
		return 0, nil
	}
	// A restore that read the snapshot before the mark may have brought a topic back since.
	image, err := w.caughtUp(ctx)
	if err != nil {
		return 0, err
	}
	needed := w.previous.Content.neededTopics(func(d *deletedTopic) bool { return d.Purging })
	for log := range image.RemoteLogs() {
		for _, ref := range manifestsOf(log) {
			needed[ref.Topic] = needed[ref.Topic] || ref.Store == w.record.ID
		}
	}
	if marked = slices.DeleteFunc(marked, func(id metadata.TopicID) bool { return needed[id] }); len(marked) == 0 {
		return 0, nil
	}
	newest := w.previous
	if err := w.inspect(ctx); err != nil || w.previous != newest || w.found.newest != newest {
		w.mayDiffer = true
		return 0, err
	}
	for _, id := range marked {
		if finished, err := w.purgeTopic(ctx, id, enough); !finished || err != nil {
			return purged, err
		}
		if w.purged[id], w.mayDiffer, purged = true, true, purged+1; enough() {
			break
		}
	}
	return purged, nil
}

func (w *writer) purgeTopic(ctx context.Context, id metadata.TopicID, enough func() bool) (finished bool, err error) {
	dir := remote.TopicsDir + "/" + id.String()
	partitions, err := w.deleteObjectsIn(ctx, dir)
	if err != nil {
		return false, err
	}
	deletions, ctx := errgroup.WithContext(ctx)
	deletions.SetLimit(parallelPurges)
	for i, partition := range partitions {
		if i > 0 && enough() {
			return false, deletions.Wait()
		}
		deletions.Go(func() error {
			_, err := w.deleteObjectsIn(ctx, partition)
			return err
		})
	}
	return true, deletions.Wait()
}

// deleteObjectsIn deletes what is directly in a directory, and returns the directories in it.
func (w *writer) deleteObjectsIn(ctx context.Context, dir string) (dirs []string, err error) {
	entries, err := w.objects.List(ctx, dir)
	var objects []string
	for _, e := range entries {
		if e.IsDir {
			dirs = append(dirs, dir+"/"+e.Name)
		} else {
			objects = append(objects, dir+"/"+e.Name)
		}
	}
	if err == nil && len(objects) > 0 {
		err = w.objects.Delete(ctx, objects)
	}
	return dirs, err
}
