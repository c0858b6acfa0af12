//go:build sim

package world

import (
	"fmt"
	"slices"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/storage"
	"github.com/ikada-io/ikada/test/internal/history"
)

// Contents is what one replica holds, in a form that can be compared with another cluster's.
type Contents struct {
	Broker     int32
	Start, End int64
	Records    []Stored
}

// Stored is a record or a marker, without its leader epoch.
type Stored struct {
	Offset, Timestamp, Producer int64
	// Name is the key of the record's header.
	Name, Key, Value string
	// Visible means that a read_committed consumer gets it.
	Tombstone, Marker, Visible bool
}

// Partition returns a partition's newest metadata, or nil.
func (w *World) Partition(name history.Partition) *metadata.Partition {
	image := w.Image()
	if topic := image.TopicNamed(name.Topic); topic != nil {
		return image.Partition(metadata.TopicIDPartition{Topic: topic.ID, Partition: name.Index})
	}
	return nil
}

// PartitionName returns the name of one of an image's partitions.
func PartitionName(image *metadata.Image, p *metadata.Partition) history.Partition {
	return history.Partition{Topic: image.Topic(p.Key.Topic).Name, Index: p.Key.Partition}
}

// Contents reads each replica of a partition, the leader's first. It fails unless all their records are committed and decided.
func (w *World) Contents(name history.Partition) (all []Contents, err error) {
	p := w.Partition(name)
	if p == nil || p.Leader == metadata.NoBroker {
		return nil, fmt.Errorf("%s has no leader", name)
	}
	followers := slices.DeleteFunc(slices.Clone(p.Replicas), func(id int32) bool { return id == p.Leader })
	for _, id := range append([]int32{p.Leader}, followers...) {
		contents, err := w.Machine(id).contents(p.Key)
		if err != nil {
			return nil, fmt.Errorf("%s on broker %d: %w", name, id, err)
		}
		all = append(all, contents)
	}
	return all, nil
}

func (m *Machine) contents(key metadata.TopicIDPartition) (c Contents, err error) {
	var logs []*storage.Log
	if m.Process != nil && m.Process.Parts != nil {
		logs = m.Process.Parts.Logs().Logs()
	}
	i := slices.IndexFunc(logs, func(log *storage.Log) bool { return keyOf(log) == key })
	if i < 0 {
		return c, fmt.Errorf("%s has no such log", m)
	}
	log := logs[i]
	c = Contents{Broker: m.ID, Start: log.LogStartOffset(), End: log.LogEndOffset()}
	if stable := log.LastStableOffset(); stable != c.End {
		return c, fmt.Errorf("a read_committed consumer waits at offset %d of %d", stable, c.End)
	}
	err = readBatches(log, c.End, func(b batch.Batch, from int64, visible bool) error {
		return b.Walk(func(r batch.Record) bool {
			stored := Stored{
				Offset: r.Offset, Timestamp: r.Timestamp, Producer: b.ProducerID(), Key: string(r.Key), Value: string(r.Value),
				Tombstone: r.Value == nil, Marker: b.Control(), Visible: visible,
			}
			for name := range r.Headers {
				stored.Name = string(name)
			}
			if r.Offset >= from {
				c.Records = append(c.Records, stored)
			}
			return true
		})
	})
	return c, err
}
