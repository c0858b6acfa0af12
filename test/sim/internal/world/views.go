//go:build sim

package world

import (
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/storage"
	"github.com/ikada-io/ikada/test/internal/history"
	"github.com/ikada-io/ikada/test/internal/segments"
)

// readViews gives the checker what a read_committed consumer would get from each log. It first lets the cluster
// come to rest, and leaves it to the checker to object if that does not happen.
func (w *World) readViews() {
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		late := time.Since(began) > HealWithin
		if !late && !w.isAtRest() {
			continue
		}
		// A read may wait for a lock, and the logs may change meanwhile.
		at := time.Now()
		views := w.views()
		if w.observe(); late || time.Now().Equal(at) && w.isAtRest() {
			for _, view := range views {
				w.Add(view)
			}
			w.Add(history.Event{Kind: history.Viewed})
			return
		}
	}
}

func keyOf(log *storage.Log) metadata.TopicIDPartition {
	return metadata.TopicIDPartition{Topic: log.ID().TopicID, Partition: log.ID().Partition}
}

func nameOf(log *storage.Log) history.Partition {
	return history.Partition{Topic: log.ID().Topic, Index: log.ID().Partition}
}

// isAtRest reports whether just the assigned replicas have logs, and all their records are committed and decided.
func (w *World) isAtRest() bool {
	image, ends, missing := w.Image(), map[metadata.TopicIDPartition]int64{}, 0
	for p := range image.Partitions() {
		missing += len(p.Replicas)
	}
	for _, m := range w.Members() {
		if m.Process == nil || m.Process.Parts == nil {
			return false
		}
		for _, log := range m.Process.Parts.Logs().Logs() {
			p, end := image.Partition(keyOf(log)), log.LogEndOffset()
			other, seen := ends[keyOf(log)]
			if p == nil || !slices.Contains(p.Replicas, m.ID) || log.LastStableOffset() != end || seen && other != end {
				return false
			}
			ends[p.Key], missing = end, missing-1
		}
	}
	return missing == 0 && len(w.leftovers()) == 0
}

func (w *World) views() (views []history.Event) {
	for _, m := range w.Members() {
		w.Require(m.Process != nil && m.Process.Parts != nil, "a broker exits for no reason", "%s", m)
		for _, log := range m.Process.Parts.Logs().Logs() {
			view := history.Event{
				Kind: history.View, Partition: nameOf(log),
				Name: fmt.Sprint(keyOf(log).Topic), Broker: m.ID, Offset: log.LastStableOffset(),
			}
			var err error
			view.Entries, err = consume(log, view.Offset)
			w.Require(err == nil, "a replica is corrupt", "%s on %s: %v", view.Partition, m, err)
			views = append(views, view)
		}
	}
	return append(views, w.leftovers()...)
}

// leftovers returns an empty view for each directory that is named like a partition, and is none of its broker's logs.
// One without a state file does not count, because a broker cannot tell that it is its own and so leaves it alone.
func (w *World) leftovers() (views []history.Event) {
	for _, m := range w.Members() {
		logs := m.Process.Parts.Logs().Logs()
		for _, d := range m.LogDisks() {
			entries, _ := d.FS.List(d.Dir()) // A missing directory holds nothing.
			for _, entry := range entries {
				i := slices.IndexFunc(w.partitions, func(p *observedPartition) bool { return p.state.ID.String() == entry.Name })
				dir := filepath.Join(d.Dir(), entry.Name)
				if i >= 0 && len(d.files(dir, "log.state")) > 0 && !slices.ContainsFunc(logs, func(log *storage.Log) bool { return log.Dir() == dir }) {
					views = append(views, history.Event{Kind: history.View, Partition: w.partitions[i].state.ID.Partition, Broker: m.ID})
				}
			}
		}
	}
	return views
}

// consume reads a log as a read_committed consumer does.
func consume(log *storage.Log, end int64) (shown []history.Entry, err error) {
	err = readBatches(log, end, func(b batch.Batch, from int64, visible bool) (err error) {
		if visible {
			shown, err = segments.AppendEntries(shown, b, from)
		}
		return err
	})
	return shown, err
}

// readBatches gives each batch of a log to take, with the first offset that counts and whether a read_committed
// consumer shows it.
func readBatches(log *storage.Log, end int64, take func(b batch.Batch, from int64, visible bool) error) error {
	for offset := log.LogStartOffset(); offset < end; {
		slice, aborted, err := log.ReadCommitted(offset, end, 1<<20, true)
		if err != nil || slice.Len() == 0 {
			return err
		}
		data := make([]byte, slice.Len())
		err = slice.ReadInto(data)
		slice.Release()
		skipping := map[int64]bool{}
		for err == nil && len(data) > 0 {
			var b batch.Batch
			if b, data, err = batch.Next(data); err != nil {
				break
			}
			for ; len(aborted) > 0 && aborted[0].FirstOffset <= b.LastOffset(); aborted = aborted[1:] {
				skipping[aborted[0].ProducerID] = true
			}
			if marker, ok := b.Marker(); ok && !marker.Commit {
				delete(skipping, b.ProducerID())
			}
			err = take(b, offset, !b.Control() && (!b.Transactional() || !skipping[b.ProducerID()]))
		}
		if offset = slice.Next(); err != nil {
			return err
		}
	}
	return nil
}
