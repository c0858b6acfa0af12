package lifecycle

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

func TestARegistrationThatHasBeenOvertakenIsNoDivergence(t *testing.T) {
	registered := &metadata.Broker{ID: 1, Node: "a", Epoch: 5, Incarnation: "this"}
	after := func(records ...metadata.Record) error {
		image, _ := metadata.NewImage().Apply(9, records)
		return checkApplied(image, registered)
	}
	own := metadata.Record{Broker: registered}
	require.NoError(t, after(own))
	require.ErrorIs(t, after(own, metadata.Record{RemovedBroker: &metadata.RemovedBroker{Node: "a", ID: 1}}), ErrRemoved)
	require.ErrorContains(t, after(own, metadata.Record{Broker: &metadata.Broker{ID: 1, Node: "a", Epoch: 6, Incarnation: "later"}}), "taken over")
	require.ErrorIs(t, after(metadata.Record{Broker: &metadata.Broker{ID: 1, Node: "a", Epoch: 4, Incarnation: "earlier"}}), raftfsm.ErrDiverged)
	require.ErrorIs(t, after(), raftfsm.ErrDiverged)
}
