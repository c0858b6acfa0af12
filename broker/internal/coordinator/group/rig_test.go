package group

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// memoryLog is a Log whose replicas and disk a test controls through set.
type memoryLog struct {
	mu        sync.Mutex
	changed   chan struct{}
	batches   []batch.Batch
	end       int64
	committed int64

	// stalled keeps the high watermark where it is.
	stalled bool
	// refusal fails appends, and readFailure reads.
	refusal, readFailure error
	refused              int
}

func (l *memoryLog) set(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	if !l.stalled {
		l.committed = l.end
	}
	close(l.changed)
	l.changed = make(chan struct{})
}

func (l *memoryLog) Append(b batch.Batch) (end int64, err error) {
	l.set(func() {
		if err = l.refusal; err != nil {
			l.refused++
			return
		}
		b.AssignOffsets(l.end, 0)
		l.batches, l.end = append(l.batches, b), b.LastOffset()+1
		end = l.end
	})
	return end, err
}

func (l *memoryLog) AppendTransactional(b batch.Batch, _ int64) (int64, error) { return l.Append(b) }

func (l *memoryLog) LeaderEpoch() int32 { return 0 }

func (l *memoryLog) AwaitHighWatermark(ctx context.Context, end int64) error {
	for {
		l.mu.Lock()
		committed, changed := l.committed, l.changed
		l.mu.Unlock()
		if committed >= end {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (l *memoryLog) Bounds() (start, end int64) {
	l.set(func() { end = l.end })
	return 0, end
}

func (l *memoryLog) Read(offset int64, _ int) (data []byte, err error) {
	l.set(func() {
		i := slices.IndexFunc(l.batches, func(b batch.Batch) bool { return b.LastOffset() >= offset })
		data, err = slices.Concat(l.batches[i:min(i+3, len(l.batches))]...), l.readFailure
	})
	return data, err
}

// rig is a coordinator on a fake clock. It leads the one partition of the offsets topic, and
// topic "t" has four partitions.
type rig struct {
	*Coordinator
	t   testing.TB
	log *memoryLog
	// creationRefusal fails the creation of a Streams group's topics.
	creationRefusal error

	mu      sync.Mutex
	current *metadata.Image
}

const (
	session   = 10 * time.Second
	rebalance = 30 * time.Second
)

var testClient = Client{ID: "client", Host: "/127.0.0.1"}

func withRig(t *testing.T, settings map[string]string, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) { test(newRig(t, settings)) })
}

func newRig(t testing.TB, overrides map[string]string) *rig {
	settings, err := config.Load(config.Sources{Overrides: overrides})
	require.NoError(t, err)
	r := &rig{t: t, log: &memoryLog{changed: make(chan struct{})}, current: metadata.NewImage()}
	r.Coordinator = New(Options{Settings: settings, Logger: zap.NewNop(), Rand: env.SeededRand(1), Image: func() *metadata.Image {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.current
	}})
	t.Cleanup(r.Close)
	r.applyMetadata(metadata.Record{Cluster: &metadata.Cluster{Level: version.MaxLevel}})
	r.putTopic(internaltopic.Offsets, 1)
	r.putTopic("t", 4)
	r.OnElection(0, r.log)
	return r
}

func (r *rig) applyMetadata(record metadata.Record) {
	r.mu.Lock()
	image, change := r.current.Apply(r.current.Version()+1, []metadata.Record{record})
	r.current = image
	r.mu.Unlock()
	r.MetadataChanged(image, change)
}

// putTopic creates a topic or grows it.
func (r *rig) putTopic(name string, partitions int32) {
	n := r.image().Version() + 1
	topic := &metadata.Topic{ID: metadata.TopicID{byte(n >> 8), byte(n)}, Name: name, PartitionCount: partitions}
	if old := r.image().TopicNamed(name); old != nil {
		topic.ID = old.ID
	}
	r.applyMetadata(metadata.Record{Topic: topic})
}

func (r *rig) createTopics(topics []kmsg.TopicInfo) error {
	for i := 0; i < len(topics) && r.creationRefusal == nil; i++ {
		r.putTopic(topics[i].Topic, topics[i].NumPartitions)
	}
	return r.creationRefusal
}

// configure replaces the settings of group "g".
func (r *rig) configure(overrides map[string]string) {
	r.applyMetadata(metadata.Record{Config: &metadata.Config{Resource: metadata.Resource{Kind: metadata.GroupResource, Name: "g"}, Values: overrides}})
}

func (r *rig) topicID(name string) metadata.TopicID { return r.image().TopicNamed(name).ID }

func (r *rig) deleteTopic(name string) {
	r.applyMetadata(metadata.Record{DeletedTopic: &metadata.DeletedTopic{ID: r.topicID(name)}})
}

// failOver loads a new shard from the log, as another broker would.
func (r *rig) failOver() { r.OnElection(0, r.log) }

func (r *rig) pass(span time.Duration) {
	time.Sleep(span)
	synctest.Wait()
}

// send passes a request and its response through their encodings, and overwrites the request's
// buffer afterwards as a connection does.
func send[Response kmsg.Response](r *rig, req kmsg.Request) Response {
	buffer := req.AppendTo(nil)
	defer clear(buffer)
	decoded := kmsg.RequestForKey(req.Key())
	decoded.SetVersion(req.GetVersion())
	require.NoError(r.t, decoded.ReadFrom(buffer))
	resp := req.ResponseKind()
	require.NoError(r.t, resp.ReadFrom(r.serve(decoded).AppendTo(nil)))
	return resp.(Response)
}

// start sends a request that has to wait, and returns once it does.
func start[Response kmsg.Response](r *rig, req kmsg.Request) <-chan Response {
	done := make(chan Response, 1)
	go func() { done <- send[Response](r, req) }()
	synctest.Wait()
	return done
}

func (r *rig) serve(request kmsg.Request) kmsg.Response {
	ctx := r.t.Context()
	switch req := request.(type) {
	case *kmsg.JoinGroupRequest:
		return r.JoinGroup(ctx, testClient, req)
	case *kmsg.SyncGroupRequest:
		return r.SyncGroup(ctx, req)
	case *kmsg.HeartbeatRequest:
		return r.Heartbeat(ctx, req)
	case *kmsg.LeaveGroupRequest:
		return r.LeaveGroup(ctx, req)
	case *kmsg.ConsumerGroupHeartbeatRequest:
		return r.ConsumerGroupHeartbeat(ctx, testClient, req)
	case *kmsg.ShareGroupHeartbeatRequest:
		return r.ShareGroupHeartbeat(ctx, testClient, req)
	case *kmsg.ShareGroupDescribeRequest:
		return r.ShareGroupDescribe(ctx, req)
	case *kmsg.StreamsGroupHeartbeatRequest:
		return r.StreamsGroupHeartbeat(ctx, testClient, req, r.createTopics)
	case *kmsg.StreamsGroupDescribeRequest:
		return r.StreamsGroupDescribe(ctx, req)
	case *kmsg.OffsetCommitRequest:
		return r.OffsetCommit(ctx, req)
	case *kmsg.OffsetFetchRequest:
		return r.OffsetFetch(ctx, req, allowAll)
	case *kmsg.OffsetDeleteRequest:
		return r.OffsetDelete(ctx, req)
	case *kmsg.ListGroupsRequest:
		return r.ListGroups(ctx, req)
	case *kmsg.DescribeGroupsRequest:
		return r.DescribeGroups(ctx, req)
	case *kmsg.ConsumerGroupDescribeRequest:
		return r.ConsumerGroupDescribe(ctx, req)
	}
	return r.DeleteGroups(ctx, request.(*kmsg.DeleteGroupsRequest))
}

// expect compares an error code with an error, or with success for nil.
func (r *rig) expect(want *kerr.Error, code int16, context ...any) {
	r.t.Helper()
	require.Equal(r.t, want, kerr.TypedErrorForCode(code), context...)
}

var allowAll = OffsetAuthorizer{
	Group: func(string) error { return nil }, Topic: func(string, metadata.TopicID) error { return nil }, Hides: func(string) bool { return false },
}
