package raftfsm

import (
	"bytes"
	"slices"
	"testing"

	"github.com/fxamacker/cbor/v2"
	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/frame"
)

// FuzzMetadata gives any bytes a valid checksum and applies them as an entry. They are refused,
// or make a state that survives a snapshot. As a snapshot or a backup they must not panic either.
func FuzzMetadata(f *testing.F) {
	body, err := frame.Marshal(0, entry{Term: 1, Records: everyRecord()})
	require.NoError(f, err)
	f.Add(body)
	f.Fuzz(func(t *testing.T, body []byte) {
		_, _ = readState(bytes.NewReader(body))
		_ = new(Backup).UnmarshalBinary(body)
		if _, err := frame.Marshal(0, cbor.RawMessage(body)); err != nil {
			return // it is not CBOR
		}
		data := frame.Seal(cbor.RawMessage(body))
		machine, failures := testFSM()
		if machine.Apply(&raft.Log{Index: 1, Term: 1, Data: data}) != nil {
			require.Zero(t, machine.state.Load().image.Version())
			return
		}
		require.Empty(t, *failures)
		var snapshot bytes.Buffer
		require.NoError(t, machine.state.Load().write(&snapshot))
		restored, err := readState(&snapshot)
		require.NoError(t, err)
		require.Len(t, slices.Collect(restored.image.Records()), len(slices.Collect(machine.state.Load().image.Records())))
		require.Equal(t, machine.state.Load().image.ACLCount(), restored.image.ACLCount())
	})
}
