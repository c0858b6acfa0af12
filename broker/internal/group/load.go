package group

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/group/machine"
	"github.com/ikada-io/ikada/broker/internal/group/record"
	"github.com/ikada-io/ikada/internal/batch"
)

const (
	loadChunkBytes = 1 << 20
	firstLoadRetry = time.Second
	maxLoadRetry   = time.Minute
)

// loadPatiently never serves a part of the log: a group without its offsets would start over.
// It returns nil if the shard resigns first.
func (s *shard) loadPatiently() *machine.Machine {
	for pause := firstLoadRetry; ; pause = min(2*pause, maxLoadRetry) {
		m, err := s.load()
		if err == nil {
			return m
		}
		if s.leading.Err() == nil && !errors.Is(err, kerr.NotLeaderForPartition) {
			s.logger.Error("Cannot load the groups of a partition", zap.Duration("retry_in", pause), zap.Error(err))
		}
		select {
		case <-s.leading.Done():
			return nil
		case <-time.After(pause):
		}
	}
}

// load reads past the high watermark, as everything in a leader's log is going to be committed.
// Replies that depend on that tail wait for it like any other.
func (s *shard) load() (*machine.Machine, error) {
	m := machine.New(s.coordinator.config)
	for offset, end := s.log.Bounds(); offset < end; {
		data, err := s.log.Read(offset, loadChunkBytes)
		if err = cmp.Or(err, s.leading.Err()); err != nil {
			return nil, fmt.Errorf("reading offset %d: %w", offset, err)
		}
		if len(data) == 0 {
			break // compaction has removed the rest
		}
		for len(data) > 0 {
			var b batch.Batch
			if b, data, err = batch.Next(data); err == nil {
				err = replay(m, b)
			}
			if err != nil {
				return nil, fmt.Errorf("replaying the batch at offset %d: %w", offset, err)
			}
			offset = b.LastOffset() + 1
		}
	}
	m.Start(time.Now())
	return m, nil
}

func replay(m *machine.Machine, b batch.Batch) error {
	var undecodable error
	err := b.Walk(func(raw batch.Record) bool {
		var r record.Record
		if r, undecodable = record.Decode(raw.Key, raw.Value); undecodable == nil {
			m.Apply(r, time.UnixMilli(raw.Timestamp), b.LastOffset()+1)
		}
		return undecodable == nil
	})
	return cmp.Or(err, undecodable)
}
