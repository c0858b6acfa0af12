package raftfsm

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
)

func TestASnapshotOfAnotherHistoryIsNotInstalled(t *testing.T) {
	shared, _ := metadata.NewImage().Apply(5, []metadata.Record{{Cluster: &metadata.Cluster{ID: "k"}}, {ControllerTerm: &metadata.ControllerTerm{ID: 1, Start: 1}}})
	own, _ := shared.Apply(9, nil)
	l := &Log{fsm: newFSM(new(notify.Signal), nil)}
	l.fsm.state.Store(&state{image: own})
	for start, want := range map[uint64]error{6: ErrDiverged, 10: nil} {
		sent, _ := shared.Apply(20, []metadata.Record{{ControllerTerm: &metadata.ControllerTerm{ID: 2, Start: start}}})
		var snapshot bytes.Buffer
		require.NoError(t, (&state{image: sent}).write(&snapshot))
		require.ErrorIs(t, l.checkSnapshotHistory(snapshot.Bytes()), want)
	}
}
