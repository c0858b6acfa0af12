package replication

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kbin"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication/internal/stream"
	"github.com/ikada-io/ikada/storage"
)

// loneBroker is a fixture for tests of what waits for what. It is broker 1 alone, on a disk in memory
// that can be made to stall. The test writes the metadata, and speaks for broker 2 message by message.
type loneBroker struct {
	Controller // nil, since only the methods below are called
	t          *testing.T
	disk       *memfs.FS
	manager    *ReplicaManager
	image      atomic.Pointer[metadata.Image]
	dialled    chan net.Conn
	confirmed  atomic.Int32
	lost       atomic.Int32
	// controllerSilence is how long ago the controller last answered.
	controllerSilence atomic.Int64
	// metadataAge is how long ago the image was last current.
	metadataAge atomic.Int64
	// stream is the one that broker 2 follows with.
	stream peer.Stream
}

// withLoneBroker runs test under synctest, and fails it if it had to wait for any timer.
func withLoneBroker(t *testing.T, logDirs []string, test func(t *testing.T, b *loneBroker)) {
	withTimers(t, logDirs, func(t *testing.T, b *loneBroker) {
		began := time.Now()
		test(t, b)
		require.Zero(t, time.Since(began), "something waited for a timer")
	})
}

// withTimers is withLoneBroker for a test that lets time pass.
func withTimers(t *testing.T, logDirs []string, test func(t *testing.T, b *loneBroker)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(t, newLoneBroker(t, 1, logDirs, nil)) })
}

// newLoneBroker starts broker 1 or 2. Unless cluster is nil, it takes the loneBroker's place as the Cluster.
func newLoneBroker(t *testing.T, id int32, logDirs []string, cluster func(*loneBroker) Cluster, edits ...func(*storage.Options)) *loneBroker {
	settings, err := config.Load(config.Sources{})
	require.NoError(t, err)
	b := &loneBroker{t: t, disk: memfs.New(1 << 40), dialled: make(chan net.Conn, 1), stream: peer.ReplicationV2}
	image, _ := metadata.NewImage().Apply(1, []metadata.Record{
		{Broker: &metadata.Broker{ID: 1, Node: "1", Epoch: 1, State: metadata.Live}},
		{Broker: &metadata.Broker{ID: 2, Node: "2", Epoch: 1, State: metadata.Live, MaxLevel: version.MaxLevel}},
	})
	b.image.Store(image)
	options := storage.Options{Dirs: logDirs, FS: b.disk, Rand: env.SeededRand(0), Logger: zap.NewNop()}
	for _, edit := range edits {
		edit(&options)
	}
	logs, err := storage.Open(options)
	require.NoError(t, err)
	require.NoError(t, logs.Start())
	if cluster == nil {
		cluster = func(b *loneBroker) Cluster { return b }
	}
	b.manager, err = Start(t.Context(), Options{
		Self: image.Broker(id), Logs: logs, Cluster: cluster(b), Controller: b, Settings: settings, Logger: zap.NewNop(),
		DynamicSettings: func(image *metadata.Image) *config.Settings { return settings.AtLevel(image.Cluster().Level) },
	})
	require.NoError(t, err)
	t.Cleanup(func() {
		b.manager.Close()
		_ = logs.Close(0) // A test may have made the disk fail.
	})
	return b
}

func (b *loneBroker) Image() *metadata.Image { return b.image.Load() }
func (b *loneBroker) ControllerContact() time.Time {
	return time.Now().Add(-time.Duration(b.controllerSilence.Load()))
}

func (b *loneBroker) MetadataCurrentAt() time.Time {
	return time.Now().Add(-time.Duration(b.metadataAge.Load()))
}

func (b *loneBroker) Dial(_ context.Context, _ metadata.NodeID, name peer.Stream) (net.Conn, error) {
	assert.Equal(b.t, b.stream, name)
	near, far := net.Pipe()
	b.dialled <- far
	return near, nil
}

func (b *loneBroker) ConfirmDeleted(context.Context, int32, int64, []metadata.TopicID) error {
	b.confirmed.Add(1)
	return nil
}

func (b *loneBroker) ReportLogDirs(context.Context, int32, int64, metadata.LogDirReport) error {
	return nil
}

func (b *loneBroker) ReportLost(_ context.Context, _ int32, _ int64, keys []metadata.TopicIDPartition) error {
	b.lost.Add(int32(len(keys)))
	return nil
}

// apply commits records, and returns when everything has run as far as it can.
func (b *loneBroker) apply(records ...metadata.Record) {
	image, delta := b.Image().Apply(b.Image().Version()+1, records)
	b.image.Store(image)
	b.manager.Apply(image, delta)
	synctest.Wait()
}

// isApplied reports whether AwaitApplied would return at once for the present metadata.
func (b *loneBroker) isApplied() bool {
	expired, cancel := context.WithCancel(b.t.Context())
	cancel()
	return b.manager.AwaitApplied(expired, b.Image().Version()) == nil
}

// createTopic makes a topic whose partitions have the given ISR, and its first member as their leader.
func (b *loneBroker) createTopic(name string, partitions int32, configs map[string]string, isr ...int32) (keys []metadata.TopicIDPartition) {
	id := metadata.TopicID{byte(b.Image().Version())}
	records := []metadata.Record{
		{Topic: &metadata.Topic{ID: id, Name: name, PartitionCount: partitions}},
		{Config: &metadata.Config{Resource: metadata.Resource{Kind: metadata.TopicResource, Name: name}, Values: configs}},
	}
	for partition := range partitions {
		key := metadata.TopicIDPartition{Topic: id, Partition: partition}
		keys = append(keys, key)
		records = append(records, metadata.Record{Partition: &metadata.Partition{Key: key, Replicas: isr, ISR: isr, Leader: isr[0], MinISR: 1}})
	}
	b.apply(records...)
	return keys
}

// elect begins a new leader epoch of each partition, in one change.
func (b *loneBroker) elect(leader int32, keys ...metadata.TopicIDPartition) {
	var records []metadata.Record
	for _, key := range keys {
		state := *b.Image().Partition(key)
		state.Leader, state.LeaderEpoch, state.PartitionEpoch = leader, state.LeaderEpoch+1, state.PartitionEpoch+1
		records = append(records, metadata.Record{Partition: &state})
	}
	b.apply(records...)
}

func (b *loneBroker) leader(key metadata.TopicIDPartition) *Leader {
	leader, err := b.manager.Leader(b.t.Context(), key, b.Image().Partition(key).LeaderEpoch)
	require.NoError(b.t, err)
	return leader
}

// stall blocks one kind of file operation on the paths that start with prefix, until resume is
// called. stalled counts the operations that have been blocked.
func (b *loneBroker) stall(op memfs.Op, prefix string) (stalled *atomic.Int32, resume func()) {
	stalled, gate := new(atomic.Int32), make(chan struct{})
	b.disk.SetHook(func(o memfs.Op, path string) error {
		if o == op && strings.HasPrefix(path, prefix) {
			stalled.Add(1)
			<-gate
		}
		return nil
	})
	open := sync.OnceFunc(func() { close(gate) })
	b.t.Cleanup(open)
	return stalled, func() { open(); synctest.Wait() }
}

// scriptedPeer is broker 2's end of a replication connection. It has no buffer, so broker 1 can write
// only while the test reads.
type scriptedPeer struct {
	t      *testing.T
	conn   net.Conn
	format stream.Version
}

func (p scriptedPeer) read(size int) []byte {
	data := make([]byte, size)
	_, err := io.ReadFull(p.conn, data)
	require.NoError(p.t, err)
	return data
}

func (p scriptedPeer) write(data []byte) {
	_, err := p.conn.Write(data)
	require.NoError(p.t, err)
}

// connectFollower makes broker 2 a follower. wrap, unless nil, replaces broker 1's end.
func (b *loneBroker) connectFollower(wrap func(net.Conn) net.Conn) scriptedPeer {
	near, far := net.Pipe()
	if wrap != nil {
		far = wrap(far)
	}
	go b.manager.ServeFollower(far, b.stream)
	p := scriptedPeer{b.t, near, formatOf(b.stream)}
	p.write(stream.Hello{Follower: metadata.ISRMember{Broker: 2, BrokerEpoch: 1}, PartitionMaxBytes: 1 << 20, ResponseMaxBytes: 1 << 20}.Append(nil))
	return p
}

// fetch sends a fetch in epoch 0 that has each partition at offset.
func (p scriptedPeer) fetch(offset int64, keys ...metadata.TopicIDPartition) {
	var requests []stream.FetchPartition
	for _, key := range keys {
		requests = append(requests, stream.FetchPartition{Key: key, Flags: stream.EpochRecorded, FetchOffset: offset, DurableOffset: offset, CleanedOffset: -1})
	}
	p.write(encodeFetch(p.format, requests...))
	synctest.Wait()
}

func encodeFetch(format stream.Version, requests ...stream.FetchPartition) []byte {
	data := kbin.AppendInt32(nil, int32(len(requests)))
	for _, request := range requests {
		data = request.Append(data, format)
	}
	if format == stream.V1 {
		return data
	}
	return kbin.AppendInt32(data, 0)
}

func encodeAcknowledgement(key metadata.TopicIDPartition, epoch int32, offset int64) []byte {
	head := kbin.AppendInt32(kbin.AppendInt32(nil, stream.Acknowledge), 1)
	return stream.Acknowledgement{Key: key, LeaderEpoch: epoch, DurableOffset: offset}.Append(head)
}

func (p scriptedPeer) readResponse() (partitions []stream.PartitionResponse) {
	for range binary.BigEndian.Uint32(p.read(stream.CountSize)) {
		response := stream.ReadPartitionResponse(p.read(stream.PartitionResponseSize))
		p.read(int(response.PayloadSize))
		partitions = append(partitions, response)
	}
	return partitions
}

// acceptFollower makes broker 2 the leader that broker 1 has dialled, and answers fetches until they
// have named the given number of partitions. It leaves a fetch outstanding.
func (b *loneBroker) acceptFollower(partitions int) scriptedPeer {
	p := scriptedPeer{b.t, <-b.dialled, formatOf(b.stream)}
	p.read(stream.HelloSize)
	named := map[metadata.TopicIDPartition]bool{}
	for {
		for _, request := range p.readFetch() {
			named[request.Key] = true
		}
		if len(named) == partitions {
			return p
		}
		p.respondEmpty()
	}
}

func (p scriptedPeer) respondEmpty() { p.write(make([]byte, stream.CountSize)) }

func (p scriptedPeer) readCount() int32 {
	return int32(binary.BigEndian.Uint32(p.read(stream.CountSize)))
}

func (p scriptedPeer) readAcknowledgements() (all []stream.Acknowledgement) {
	for range p.readCount() {
		all = append(all, stream.ReadAcknowledgement(p.read(stream.AcknowledgementSize)))
	}
	return all
}

// readFetch skips interrupts and acknowledgements.
func (p scriptedPeer) readFetch() (partitions []stream.FetchPartition) {
	count := p.readCount()
	for ; count < 0; count = p.readCount() {
		if count == stream.Acknowledge {
			p.readAcknowledgements()
		}
	}
	for range count {
		partitions = append(partitions, stream.ReadFetchPartition(p.read(p.format.FetchPartitionSize()), p.format))
	}
	if p.format != stream.V1 {
		p.readAcknowledgements()
	}
	return partitions
}

// respond answers the outstanding fetch for one partition, with a record at each of the offsets, and
// returns the next fetch.
func (p scriptedPeer) respond(response stream.PartitionResponse, offsets ...int64) []stream.FetchPartition {
	response.CleanedOffset = -1 // This leader has removed no tombstone.
	var payload []byte
	for _, offset := range offsets {
		b := record("k", "v")
		b.AssignOffsets(offset, response.LeaderEpoch)
		payload = append(payload, b...)
	}
	if response.PayloadSize = int32(len(payload)); response.Kind == stream.Records && len(offsets) > 0 {
		response.EndOffset = offsets[0]
	}
	p.write(append(response.Append(kbin.AppendInt32(nil, 1)), payload...))
	return p.readFetch()
}
