// Package replicatest runs one replica of one partition in memory, for the fuzz targets of what other brokers and
// clusters send it.
package replicatest

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
	"github.com/ikada-io/ikada/storage"
)

// Replica is broker 1's replica of a partition of the topic "t".
type Replica struct {
	*replication.ReplicaManager
	t       *testing.T
	options storage.Options
	logs    *storage.LogManager
}

// Start must be called in a synctest bubble. Broker 2 supports the cluster levels up to otherLevel, and each
// connection to it is taken from conns.
func Start(t *testing.T, partition *metadata.Partition, otherLevel int32, conns <-chan net.Conn) *Replica {
	self := &metadata.Broker{ID: 1, Node: "1", Epoch: 1, State: metadata.Live, MaxLevel: version.MaxLevel}
	image, _ := metadata.NewImage().Apply(1, []metadata.Record{
		{Broker: self}, {Broker: &metadata.Broker{ID: 2, Node: "2", Epoch: 1, State: metadata.Live, MaxLevel: otherLevel}},
	})
	settings, err := config.Load(config.Sources{})
	require.NoError(t, err)
	r := &Replica{t: t, options: storage.Options{
		Dirs: []string{"/data"}, FS: memfs.New(1 << 40), Rand: env.SeededRand(1),
		OnFailure:    func(_ *storage.LogDir, err error) { t.Errorf("the log directory has failed: %v", err) },
		OnCorruption: func(*storage.Log) { t.Error("the log is corrupt") },
	}}
	r.logs, err = storage.Open(r.options)
	require.NoError(t, err)
	others := &cluster{image: image, conns: conns}
	r.ReplicaManager, err = replication.Start(t.Context(), replication.Options{
		Self: self, Logs: r.logs, Cluster: others, Controller: others, Settings: settings, Logger: zap.NewNop(),
		DynamicSettings: func(*metadata.Image) *config.Settings { return settings },
	})
	require.NoError(t, err)
	image, _ = image.Apply(2, []metadata.Record{{Topic: &metadata.Topic{ID: partition.Key.Topic, Name: "t", PartitionCount: 1}}, {Partition: partition}})
	r.Apply(image, metadata.Delta{All: true})
	require.NoError(t, r.AwaitApplied(t.Context(), image.Version()))
	return r
}

// StopAndCheck requires the log to serve whole batches in order up to its end, and the same ones after a restart.
// It returns them.
func (r *Replica) StopAndCheck() []batch.Batch {
	r.Close()
	log := r.logs.Logs()[0]
	end, stable, served := log.LogEndOffset(), log.LastStableOffset(), r.read(log)
	require.NoError(r.t, r.logs.Close(1))
	logs, err := storage.Open(r.options)
	require.NoError(r.t, err)
	defer func() { require.NoError(r.t, logs.Close(1)) }()
	log = logs.Logs()[0]
	require.Equal(r.t, []int64{end, stable}, []int64{log.LogEndOffset(), log.LastStableOffset()})
	require.Equal(r.t, served, r.read(log))
	return served
}

func (r *Replica) read(log *storage.Log) (batches []batch.Batch) {
	for offset := log.LogStartOffset(); offset < log.LogEndOffset(); {
		slice, err := log.Read(offset, log.LogEndOffset(), 1, true)
		require.NoError(r.t, err)
		b := make(batch.Batch, slice.Len())
		err = slice.ReadInto(b)
		slice.Release()
		require.NoError(r.t, err)
		require.True(r.t, len(b) > 0 && len(b) == b.Size() && b.ChecksumValid() && b.LastOffset() >= offset, "offset %d", offset)
		batches, offset = append(batches, b), b.LastOffset()+1
	}
	return batches
}

// cluster is a replication.Cluster, and a replication.Controller that agrees to everything and changes nothing.
type cluster struct {
	image *metadata.Image
	conns <-chan net.Conn
}

func (c *cluster) Image() *metadata.Image     { return c.image }
func (*cluster) ControllerContact() time.Time { return time.Now() }
func (*cluster) MetadataCurrentAt() time.Time { return time.Now() }

func (c *cluster) Dial(ctx context.Context, _ metadata.NodeID, _ peer.Stream) (net.Conn, error) {
	select {
	case conn := <-c.conns:
		return conn, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (*cluster) AlterPartition(context.Context, int32, int64, []metadata.ISRChange) error { return nil }
func (*cluster) ReportLogDirs(context.Context, int32, int64, metadata.LogDirReport) error { return nil }
func (*cluster) ConfirmDeleted(context.Context, int32, int64, []metadata.TopicID) error   { return nil }

func (*cluster) ReportLost(context.Context, int32, int64, []metadata.TopicIDPartition) error {
	return nil
}
