package raftfsm

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/metadata"
)

// chunk is a part of a snapshot. A snapshot is a series of frames that each hold one sealed chunk, so
// its size has no limit, and corruption in transit or on disk is detected. The first chunk has all
// the records of the metadata.History.
type chunk struct {
	Progress Progress          `cbor:"1,keyasint"`
	Records  []metadata.Record `cbor:"2,keyasint,omitempty"`
	Last     bool              `cbor:"3,keyasint,omitempty"`
}

// chunkItems is the size at which a chunk is full. It counts records, and the ACL entries in them.
const chunkItems = 1024

// Snapshot only captures the immutable state; Raft calls Persist from another goroutine.
func (f *fsm) Snapshot() (raft.FSMSnapshot, error) {
	if f.halted != nil {
		return nil, f.halted
	}
	return snapshot{f.state.Load(), &f.sinceSnapshot, f.sinceSnapshot.Load()}, nil
}

// Restore replaces the state with a snapshot's. If that cannot be read, the old state stays in place.
func (f *fsm) Restore(source io.ReadCloser) error {
	restored, err := readState(bufio.NewReader(source))
	if err != nil {
		return f.halt(fmt.Errorf("cannot read the metadata snapshot: %w", err))
	}
	f.sinceSnapshot.Store(0)
	f.publish(restored, metadata.Delta{All: true})
	return nil
}

// snapshot is a state that Raft is about to store. It covers the first covered bytes of sinceSnapshot.
type snapshot struct {
	*state
	sinceSnapshot *atomic.Int64
	covered       int64
}

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	err := s.state.Persist(sink)
	if err == nil {
		s.sinceSnapshot.Add(-min(s.covered, s.sinceSnapshot.Load()))
	}
	return err
}

func (s *state) Persist(sink raft.SnapshotSink) error {
	if err := s.write(sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (s *state) Release() {}

func (s *state) write(w io.Writer) error {
	next, items := chunk{Progress: s.progress()}, 0
	for record := range s.image.Records() {
		if items >= chunkItems {
			if err := next.write(w); err != nil {
				return err
			}
			next.Records, items = next.Records[:0], 0
		}
		next.Records = append(next.Records, record)
		if items++; record.AccessList != nil {
			items += len(record.AccessList.Entries)
		}
	}
	next.Last = true
	return next.write(w)
}

func (c chunk) write(w io.Writer) error {
	return frame.Write(w, frame.Seal(c))
}

func readChunk(r io.Reader) (c chunk, err error) {
	var data []byte
	if err = frame.Read(r, frame.MaxBytes, &data); err == nil {
		err = frame.Open(data, &c)
	}
	return c, err
}

func readState(r io.Reader) (*state, error) {
	image := metadata.NewImage()
	for {
		c, err := readChunk(r)
		if err != nil {
			return nil, err
		}
		if err := checkRecords(c.Records); err != nil {
			return nil, err
		}
		image, _ = image.Apply(c.Progress.Version, c.Records)
		if c.Last {
			return &state{image, c.Progress.ConfigurationIndex}, nil
		}
	}
}
