package backup

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ikada-io/ikada/broker/internal/remote"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
)

// BackUpNow returns once all that was committed before the call is in the store.
func (s *Service) BackUpNow(ctx context.Context, _ struct{}) (admin.BackupRun, error) {
	return s.runTask(ctx, remote.Flush, forBackup, allPartitions)
}

// Sweep deletes from the store what nothing needs.
func (s *Service) Sweep(ctx context.Context, _ struct{}) (admin.BackupRun, error) {
	run, err := s.runTask(ctx, remote.FindGarbage, forSweep, allPartitions)
	if err != nil {
		return run, err
	}
	image, err := s.caughtUp(ctx)
	if err != nil {
		return run, err
	}
	return run, s.onLeaders(ctx, PeerRequest{Task: remote.DeleteGarbage}, allPartitions(image))
}

// Repair uploads again what the leaders have of some partitions, and has a new snapshot written.
func (s *Service) Repair(ctx context.Context, request admin.BackupRepair) (admin.BackupRun, error) {
	keys, err := parsePartitions(request.Partitions)
	if err != nil {
		return admin.BackupRun{}, err
	}
	return s.runTask(ctx, remote.Repair, forRepair, func(image *metadata.Image) []metadata.TopicIDPartition {
		return slices.DeleteFunc(keys, func(key metadata.TopicIDPartition) bool { return image.RemoteLog(key) == nil })
	})
}

func parsePartitions(partitions []admin.BackupPartition) (keys []metadata.TopicIDPartition, err error) {
	for _, p := range partitions {
		id, err := metadata.ParseTopicID(p.TopicID)
		if err != nil {
			return nil, refusal("%v", err)
		}
		keys = append(keys, metadata.TopicIDPartition{Topic: id, Partition: p.Partition})
	}
	slices.SortFunc(keys, metadata.TopicIDPartition.Compare)
	return slices.Compact(keys), nil
}

func allPartitions(image *metadata.Image) (keys []metadata.TopicIDPartition) {
	for topic := range image.Topics() {
		for partition := int32(0); partition < topic.PartitionCount && !internaltopic.Is(topic.Name); partition++ {
			keys = append(keys, metadata.TopicIDPartition{Topic: topic.ID, Partition: partition})
		}
	}
	return keys
}

// runTask has the leaders of some partitions do a task, and then the writer make a pass. The writer catches up first,
// so its snapshot has every record that the leaders have committed.
func (s *Service) runTask(ctx context.Context, task remote.Task, why cause, choose func(*metadata.Image) []metadata.TopicIDPartition) (admin.BackupRun, error) {
	image, err := s.caughtUp(ctx)
	if err != nil {
		return admin.BackupRun{}, err
	}
	store, err := writableStore(image)
	if err != nil {
		return admin.BackupRun{}, err
	}
	keys := choose(image)
	run := admin.BackupRun{Store: store.URL, Partitions: len(keys)}
	// The other partitions' work is worth a snapshot even if some fail.
	var failure error
	if why == forBackup {
		failure = s.awaitMarkers(ctx, image)
	}
	failure = cmp.Or(s.onLeaders(ctx, PeerRequest{Task: task}, keys), failure)
	reply, err := s.askController(ctx, PeerRequest{Snapshot: why})
	if failure != nil {
		return run, failure
	} else if err != nil {
		return run, err
	}
	run.Purged = reply.Purged
	if image, err = s.caughtUp(ctx); err == nil && image.OwnStore().ID != store.ID {
		err = refusal("the cluster has changed to the store %s meanwhile; run the command again", image.OwnStore().URL)
	}
	return run, err
}

// onLeaders sends a request to the partitions' leaders until it is done for each that still exists.
func (s *Service) onLeaders(ctx context.Context, request PeerRequest, keys []metadata.TopicIDPartition) error {
	progressAt := time.Now()
	for backoff := (notify.Backoff{Limit: maxPause}); ; {
		image := s.Cluster.Image()
		if keys = slices.DeleteFunc(keys, func(key metadata.TopicIDPartition) bool { return image.Partition(key) == nil }); len(keys) == 0 {
			return nil
		}
		byLeader := map[int32][]metadata.TopicIDPartition{}
		for _, key := range keys {
			leader := image.Partition(key).Leader
			byLeader[leader] = append(byLeader[leader], key)
		}
		delete(byLeader, metadata.NoBroker)
		done := map[metadata.TopicIDPartition]bool{}
		for _, a := range s.askEach(ctx, slices.Sorted(maps.Keys(byLeader)), func(id int32) PeerRequest {
			request := request
			request.Version, request.Partitions = image.Version(), byLeader[id]
			return request
		}) {
			if a.err != nil && !isUnavailable(a.err) && ctx.Err() == nil {
				return fmt.Errorf("on broker %d: %w", a.broker, a.err)
			}
			for _, key := range a.Done {
				done[key], progressAt = true, time.Now()
			}
		}
		if keys = slices.DeleteFunc(keys, func(key metadata.TopicIDPartition) bool { return done[key] }); len(keys) == 0 {
			return nil
		}
		if time.Since(progressAt) >= electionPatience || !backoff.Wait(ctx, nil) {
			return errUnfinished(image, keys)
		}
	}
}

func errUnfinished(image *metadata.Image, keys []metadata.TopicIDPartition) error {
	var names []string
	for _, key := range keys {
		state := "no leader"
		if leader := image.Partition(key).Leader; leader != metadata.NoBroker {
			state = fmt.Sprintf("led by broker %d", leader)
		}
		names = append(names, fmt.Sprintf("%s-%d (%s)", image.Topic(key.Topic).Name, key.Partition, state))
	}
	return refusal("%d partition(s) have not finished in time: %s; see 'ikada cluster health', and run the command again", len(keys), firstOf(names))
}
