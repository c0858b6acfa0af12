package api

import (
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
	"github.com/ikada-io/ikada/storage"
)

// ordersPartition is the only partition of the topic "orders".
var ordersPartition = metadata.TopicIDPartition{Topic: metadata.TopicID{1}}

// soleBroker is a cluster of one, with a real ReplicaManager that leads ordersPartition.
type soleBroker struct {
	// These are never called, because there is no other replica.
	replication.Cluster
	replication.Controller

	static   *config.Settings
	image    atomic.Pointer[metadata.Image]
	replicas *replication.ReplicaManager
}

func startSoleBroker(t *testing.T) *soleBroker {
	settings, err := config.Load(config.Sources{})
	require.NoError(t, err)
	b := &soleBroker{static: settings}
	b.image.Store(metadata.NewImage())
	b.commit(metadata.Record{Broker: &metadata.Broker{ID: 1, Node: "only", Epoch: 1, State: metadata.Live}})

	logs, err := storage.Open(storage.Options{Dirs: []string{"/data"}, FS: memfs.New(1 << 40), Rand: env.SeededRand(1)})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, logs.Close(0)) })
	require.NoError(t, logs.Start())
	b.replicas, err = replication.Start(t.Context(), replication.Options{
		Self: b.Image().Broker(1), Logs: logs, Cluster: b, Controller: b, Settings: settings, Logger: zap.NewNop(),
		DynamicSettings: func(*metadata.Image) *config.Settings { return settings },
	})
	require.NoError(t, err)
	t.Cleanup(b.replicas.Close)

	b.commit(
		metadata.Record{Topic: &metadata.Topic{ID: ordersPartition.Topic, Name: "orders", PartitionCount: 1}},
		metadata.Record{Partition: &metadata.Partition{Key: ordersPartition, Replicas: []int32{1}, ISR: []int32{1}, Leader: 1, MinISR: 1}},
	)
	b.replicas.Apply(b.Image(), metadata.Delta{All: true})
	require.NoError(t, b.replicas.AwaitApplied(t.Context(), b.Image().Version()))
	return b
}

func (b *soleBroker) Image() *metadata.Image       { return b.image.Load() }
func (b *soleBroker) ControllerContact() time.Time { return time.Now() }
func (b *soleBroker) MetadataCurrentAt() time.Time { return time.Now() }
func (b *soleBroker) settings() *config.Settings   { return b.static }

// commit changes the metadata, without telling the ReplicaManager.
func (b *soleBroker) commit(records ...metadata.Record) metadata.Delta {
	image, delta := b.Image().Apply(b.Image().Version()+1, records)
	b.image.Store(image)
	return delta
}

func (b *soleBroker) leader(t *testing.T) *replication.Leader {
	leader, err := b.replicas.Leader(t.Context(), ordersPartition, -1)
	require.NoError(t, err)
	return leader
}

// connect returns a client's connection, with ACLs off.
func (b *soleBroker) connect() *connection {
	access := NewAccessControl(AccessOptions{Image: b.Image, Settings: b.settings, Logger: zap.NewNop()})
	return &connection{caller: access.newCaller(new(net.TCPAddr)), producer: producerState{received: func() int64 { return 0 }}}
}

// newAccess returns the AccessControl of a broker with the listener SSL, in a cluster that has some users or ACLs.
func newAccess(t *testing.T, authorizer *auth.Authorizer, records ...metadata.Record) *AccessControl {
	settings, err := config.Load(config.Sources{Overrides: map[string]string{"listeners": "SSL://localhost:1", "ssl.keystore.location": "unread.pem"}})
	require.NoError(t, err)
	image, _ := metadata.NewImage().Apply(1, append(records, metadata.Record{Cluster: &metadata.Cluster{ID: "test", Level: version.LevelMoreQuotas}}))
	return NewAccessControl(AccessOptions{
		Image: func() *metadata.Image { return image }, Settings: func() *config.Settings { return settings }, Authorizer: authorizer, Logger: zap.NewNop(),
	})
}
