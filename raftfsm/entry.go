package raftfsm

import (
	"fmt"
	"reflect"

	"github.com/fxamacker/cbor/v2"
	"github.com/hashicorp/raft"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// proposal is what an entry holds, sealed against damage in transit. Raft may append it in a later
// term than the one in which it was decided, so it names what it was based on.
type proposal[Records any] struct {
	Term    uint64  `cbor:"1,keyasint"`
	Base    uint64  `cbor:"2,keyasint"`
	Records Records `cbor:"3,keyasint"`
}

type entry = proposal[[]metadata.Record]

// readEntry looks at no record of a stale entry. That may be a raise of the level which never took
// effect, and an older binary must get past it.
func readEntry(log *raft.Log, base uint64) (records []metadata.Record, err error) {
	var p proposal[cbor.RawMessage]
	if err := frame.Open(log.Data, &p); err != nil {
		return nil, err
	}
	if p.Term != log.Term || p.Base != base {
		return nil, ErrStale
	}
	if err := frame.OpenPart(p.Records, &records); err != nil {
		return nil, err
	}
	return records, checkRecords(records)
}

func verify(log *raft.Log) error {
	if log.Type == raft.LogCommand && !frame.Intact(log.Data) {
		return unreadable(log.Index, frame.ErrCorrupt)
	}
	return nil
}

func unreadable(index uint64, cause error) error {
	return fmt.Errorf("cannot read entry %d of the metadata log: %w", index, cause)
}

// checkRecords keeps what this binary cannot follow out of the Image. Levels below its range
// pass, since logs and snapshots hold the past.
func checkRecords(records []metadata.Record) error {
	for _, r := range records {
		switch {
		case fieldsSet(r) != 1, r.Broker != nil && r.Broker.State > metadata.InControlledShutdown:
			return errUnknownRecord
		case r.Cluster != nil && r.Cluster.Level > version.MaxLevel:
			return version.CheckLevel(r.Cluster.Level)
		}
	}
	return nil
}

func fieldsSet(record metadata.Record) (count int) {
	fields := reflect.ValueOf(record)
	for i := range fields.NumField() {
		if !fields.Field(i).IsNil() {
			count++
		}
	}
	return count
}
