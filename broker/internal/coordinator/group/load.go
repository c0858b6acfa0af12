package group

import (
	"cmp"
	"time"

	"github.com/ikada-io/ikada/broker/internal/coordinator"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/machine"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/internal/batch"
)

// load reports false if the shard resigns first.
func (s *shard) load() bool {
	loaded := coordinator.Load(s.leading, s.log, s.logger, func() func(batch.Batch) error {
		s.machine = machine.New(s.coordinator.config)
		return s.replay
	})
	if loaded {
		s.machine.Start(time.Now())
	}
	return loaded
}

func (s *shard) replay(b batch.Batch) error {
	end := b.LastOffset() + 1
	if marker, ok := b.Marker(); ok {
		s.machine.ApplyTxnMarker(marker.ProducerID, marker.Commit, end)
		return nil
	}
	var undecodable error
	err := b.Walk(func(raw batch.Record) bool {
		var r record.Record
		switch r, undecodable = record.Decode(raw.Key, raw.Value); {
		case undecodable != nil:
		case b.Transactional():
			s.machine.ApplyTxnOffset(b.ProducerID(), r, end)
		default:
			s.machine.Apply(r, time.UnixMilli(raw.Timestamp), end)
		}
		return undecodable == nil
	})
	return cmp.Or(err, undecodable)
}
