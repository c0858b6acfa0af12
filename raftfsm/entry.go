package raftfsm

import (
	"reflect"

	"github.com/fxamacker/cbor/v2"
	"github.com/hashicorp/raft"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// proposal is the data of a log entry, which is sealed against corruption in transit. Raft may append it
// in a later term than the one in which it was decided, so it names that term and the version of the
// Image on which it was based.
type proposal[Records any] struct {
	Term    uint64  `cbor:"1,keyasint"`
	Base    uint64  `cbor:"2,keyasint"`
	Records Records `cbor:"3,keyasint"`
}

type entry = proposal[[]metadata.Record]

// readEntry returns an entry's records, or ErrStale. It does not decode the records of a stale entry:
// that may be a raise of the cluster level that never took effect, which an older binary must get past.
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

// checkRecords fails on a record that this binary does not understand. It accepts cluster levels below
// the supported range, since the log and snapshots may predate an upgrade.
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
