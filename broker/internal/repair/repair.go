// Package repair runs `ikada topic repair` on a partition's leader. The leader's log does the work.
// This package keeps a repair going for longer than one request may last. It also carries the requests
// of any replica's repair to the other replicas, over the cluster port.
package repair

import (
	"context"
	"fmt"

	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
	"github.com/ikada-io/ikada/storage"
)

// Options are the parts of a broker that a Service uses. All are required.
type Options struct {
	Self     int32
	Image    func() *metadata.Image
	Replicas *replication.ReplicaManager
}

// Service runs a broker's repairs, at most one for each partition. It is safe for concurrent use.
type Service struct {
	options  Options
	ctx      context.Context // ends at Close
	cancel   context.CancelFunc
	routines sync.WaitGroup

	mu sync.Mutex
	// runs holds each partition's repair, until its outcome has been collected or another begins.
	runs map[metadata.TopicIDPartition]*run
}

// run is one repair. Its outcome is set before done is closed.
type run struct {
	id         int64
	acceptLoss bool
	done       chan struct{}
	result     storage.RepairResult
	err        error
}

// New returns a Service, which must be closed before the replicas are.
func New(options Options) *Service {
	s := &Service{options: options, runs: map[metadata.TopicIDPartition]*run{}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

// Close stops the repairs, and waits for them.
func (s *Service) Close() {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	s.routines.Wait()
}

// Repair starts or resumes the repair of a partition that this broker leads, and waits for it until
// ctx ends.
func (s *Service) Repair(ctx context.Context, request admin.RepairRequest) (admin.Repair, error) {
	defer notify.BeginWait(ctx).EndWait()
	partition, err := findPartition(s.options.Image(), request)
	if err != nil {
		return admin.Repair{}, err
	}
	leader, err := s.options.Replicas.Leader(ctx, partition.Key, -1)
	if err != nil {
		return admin.Repair{}, err
	}
	r, err := s.findOrStart(leader, partition, request)
	if err != nil {
		return admin.Repair{}, err
	}
	select {
	case <-ctx.Done():
		return admin.Repair{Running: r.id}, nil
	case <-r.done:
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.runs[partition.Key] == r {
		delete(s.runs, partition.Key)
	}
	return describe(s.options.Self, r.result), r.err
}

// findPartition also refuses a partition that cannot be repaired just now.
func findPartition(image *metadata.Image, request admin.RepairRequest) (*metadata.Partition, error) {
	if level := image.Cluster().Level; level < version.LevelRepair {
		return nil, kafkaerr.New(kerr.UnsupportedVersion, "%s", version.Refusal("repairs", version.LevelRepair, level))
	}
	var partition *metadata.Partition
	if topic := image.TopicNamed(request.Topic); topic != nil {
		partition = image.Partition(metadata.TopicIDPartition{Topic: topic.ID, Partition: request.Partition})
	}
	if partition == nil {
		return nil, kafkaerr.New(kerr.UnknownTopicOrPartition, "there is no partition %d of a topic %.300q", request.Partition, request.Topic)
	}
	if partition.Leader != metadata.NoBroker {
		return partition, nil
	}
	for _, id := range partition.Replicas {
		if err := checkPresent(image, partition, id); err != nil {
			return nil, kafkaerr.New(kerr.PolicyViolation, "the partition has no leader, and a replica that may hold the batches is away: %v", err)
		}
	}
	return nil, kafkaerr.New(kerr.LeaderNotAvailable, "the partition has no leader; 'ikada cluster health' says why")
}

// checkPresent returns an error, with the way out, if a broker's replica cannot be asked.
func checkPresent(image *metadata.Image, partition *metadata.Partition, id int32) error {
	if broker := image.Broker(id); broker == nil || broker.State == metadata.Fenced {
		return fmt.Errorf("broker %d is down; start it, or run 'ikada broker remove %[1]d' if it is gone for good", id)
	}
	if partition.IsOffline(id) {
		return fmt.Errorf("the replica on broker %d is offline; 'ikada cluster health' says why", id)
	}
	return nil
}

func (s *Service) findOrStart(leader *replication.Leader, partition *metadata.Partition, request admin.RepairRequest) (*run, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.ctx.Err(); err != nil {
		return nil, kerr.NotLeaderForPartition
	}
	if r := s.runs[partition.Key]; r != nil {
		select {
		case <-r.done:
			if r.id == request.Resume {
				return r, nil
			}
		default:
			if r.acceptLoss != request.AcceptLoss {
				return nil, kafkaerr.New(kerr.RequestTimedOut, "another repair of the partition is still running")
			}
			return r, nil
		}
	}
	r := &run{id: time.Now().UnixMicro(), acceptLoss: request.AcceptLoss, done: make(chan struct{})}
	s.runs[partition.Key] = r

	s.routines.Go(func() {
		defer close(r.done)
		r.result, r.err = leader.Repair(s.ctx, request.AcceptLoss)
	})
	return r, nil
}

func describe(leader int32, result storage.RepairResult) admin.Repair {
	inclusive := func(r storage.OffsetRange) admin.OffsetRange { return admin.OffsetRange{First: r.From, Last: r.To - 1} }
	repair := admin.Repair{Leader: leader, Applied: result.Applied, InDoubt: result.InDoubt}
	for _, restored := range result.Restored {
		repair.Restored = append(repair.Restored, inclusive(restored))
	}
	for _, lost := range result.Lost {
		repair.Lost = append(repair.Lost, admin.LostBatches{OffsetRange: inclusive(lost.OffsetRange), Cause: lost.Cause, SavedAs: lost.SavedAs})
	}
	return repair
}
