package lifecycle

import (
	"context"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/broker/internal/membership/identity"
	"github.com/ikada-io/ikada/broker/internal/metaprops"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// fakeCluster accepts every registration as broker 7. What the local Image then holds is up to apply.
type fakeCluster struct {
	MetadataLog
	Controller
	apply func(registered metadata.Broker) metadata.Broker
	image *metadata.Image
}

func (c *fakeCluster) Image() *metadata.Image { return c.image }

func (c *fakeCluster) Register(_ context.Context, registration decide.Registration) (*metadata.Broker, error) {
	registered := registration.Broker
	registered.ID, registered.Epoch = 7, 5
	c.image, _ = metadata.NewImage().Apply(5, []metadata.Record{{Broker: new(c.apply(registered))}})
	return &registered, nil
}

func TestARegistrationCountsOnlyIfTheLocalMetadataHasIt(t *testing.T) {
	for name, test := range map[string]struct {
		apply func(metadata.Broker) metadata.Broker
		want  error
	}{
		"it was applied":                 {func(b metadata.Broker) metadata.Broker { return b }, nil},
		"another entry has its version":  {func(metadata.Broker) metadata.Broker { return metadata.Broker{ID: 8} }, raftfsm.ErrDiverged},
		"another process has its record": {func(b metadata.Broker) metadata.Broker { b.Incarnation = "other"; return b }, raftfsm.ErrDiverged},
	} {
		t.Run(name, func(t *testing.T) {
			settings, err := config.Load(config.Sources{Overrides: map[string]string{"log.dirs": "/data"}})
			require.NoError(t, err)
			disk := memfs.New(1 << 20)
			local, err := identity.Open(identity.Options{
				Env: env.Env{FS: disk, Rand: env.SeededRand(1)}, RaftBackend: raftfsm.MemoryBackend(), Settings: settings.Node(), Logger: zap.NewNop(),
			})
			require.NoError(t, err)
			defer local.Close()
			cluster := &fakeCluster{apply: test.apply}
			var failure error
			m := NewManager(Options{Lifetime: t.Context(), Settings: settings, Local: local, Log: cluster, Controller: cluster, Fail: func(err error) { failure = err }})

			_, err = m.Register(t.Context(), Registration{})
			require.ErrorIs(t, err, test.want)
			require.ErrorIs(t, failure, test.want)
			properties, err := metaprops.Read(disk, settings.Node().LogDirs)
			if test.want == nil {
				require.NoError(t, err)
				require.EqualValues(t, 7, properties.Identity.Broker)
				require.EqualValues(t, 5, m.Registered().Epoch)

				require.NoError(t, m.CheckRegistration())
				cluster.image, _ = cluster.image.Apply(6, []metadata.Record{{RemovedBroker: &metadata.RemovedBroker{Node: local.ID, ID: 7}}})
				require.ErrorIs(t, m.CheckRegistration(), ErrRemoved)
				require.ErrorIs(t, failure, ErrRemoved)
				return
			}
			require.ErrorIs(t, err, fs.ErrNotExist)
			require.Nil(t, m.Registered())
			require.Equal(t, metadata.NoBroker, local.Store.Identity().Broker)
			require.Zero(t, local.Store.NodeState().Starts.Epoch)
		})
	}
}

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
