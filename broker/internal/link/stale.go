package link

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
)

// A partition that stays behind for longer than delete.retention.ms may miss a tombstone, and then keeps a key that its
// source has deleted. Only copying it again would mend that, and the source may be lost meanwhile. So the partition keeps
// its records and goes on, and the metadata marks it until a comparison finds no difference, or the operator has it emptied.

const (
	// minTombstoneLifetime keeps the ordinary pauses between fetches from counting as interruptions.
	minTombstoneLifetime = 5 * time.Second
	// minCatchUpTime is how long a partition that copies all along may stay behind, however short-lived its tombstones are.
	minCatchUpTime = time.Hour
)

func tombstoneLifetime(leader *replication.Leader) time.Duration {
	millis := min(leader.Settings().DeleteRetentionMs, math.MaxInt64/int64(time.Millisecond))
	return max(time.Duration(millis)*time.Millisecond, minTombstoneLifetime)
}

var (
	errMayBeStale = errors.New("it was behind for longer than delete.retention.ms, so it may have keys that the source has deleted; " +
		"'ikada link verify' ends this report if it finds no difference, and otherwise run 'ikada link resume --copy-again'")
	errMayLackMarker = errors.New("it was behind for longer than delete.retention.ms with a transaction open, whose marker the source may have removed; " +
		"it keeps its records, and copies no more until you run 'ikada link resume --copy-again'")
)

// checkTombstones holds back batches from which compaction has removed records, if the mirror has been behind for so long
// that those may include the tombstone of a key that it holds, or the marker of a transaction. The gaps count
// whatever the mirror's cleanup.policy is: the source's may have changed meanwhile, or be hidden from the link.
func (f *fetcher) checkTombstones(p *partition, data []byte) error {
	isEmpty, lifetime := p.leader.LogEndOffset() == p.leader.LogStartOffset(), tombstoneLifetime(p.leader)
	f.runner.mu.Lock()
	if isEmpty || p.skipping {
		p.contactAt, p.completeAt, p.interrupted = time.Now(), time.Now(), false
	}
	contactAt, completeAt := p.times()
	f.runner.mu.Unlock()
	markedAt := p.leader.Mirror().StaleAt
	tooSlow := p.leader.Settings().Compact && min(time.Since(completeAt), time.Since(time.UnixMilli(markedAt))) > max(lifetime, minCatchUpTime)
	if p.interrupted = p.interrupted || tooSlow || time.Since(contactAt) > lifetime; !p.interrupted || !lacksRecords(data, p.leader.LogEndOffset()) {
		return nil
	}
	// Each interruption gets a mark of its own, which a comparison that began before it cannot remove.
	if p.staleAt == 0 {
		p.staleAt = max(time.Now().UnixMilli(), markedAt+1)
	}
	switch {
	case markedAt != p.staleAt:
		return errMayBeStale
	case len(p.leader.OpenTransactions()) > 0: // The producer's next marker could commit records that were aborted.
		return errMayLackMarker
	}
	f.runner.mu.Lock()
	defer f.runner.mu.Unlock()
	p.contactAt, p.interrupted, p.staleAt = time.Now(), false, 0
	return nil
}

// lacksRecords reports whether any offset from next up to the end of the batches has no record.
func lacksRecords(data []byte, next int64) bool {
	for b := batch.Batch(data); len(b) > 0; b = b[b.Size():] {
		if int64(b.Count()) < b.LastOffset()+1-next {
			return true
		}
		next = b.LastOffset() + 1
	}
	return false
}

// reportVerified removes the mark of a partition in which a comparison has found no difference. before is its state from
// before the comparison.
func (r *runner) reportVerified(ctx context.Context, leader *replication.Leader, before *metadata.PartitionMirror) error {
	if !before.CopiesButMayBeStale() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	report := decide.MirrorReport{Key: leader.Key(), LeaderEpoch: leader.Epoch(), Event: decide.MirrorVerified, At: before.StaleAt}
	if err := r.service.Controller.ReportMirrors(ctx, r.service.Self.ID, r.service.Self.Epoch, []decide.MirrorReport{report}); err != nil {
		return fmt.Errorf("nothing differs, but that cannot be recorded, so it still counts as one that may be stale: %w", err)
	}
	return nil
}

// topicsToCopyAgain returns a link's topics with copying partitions that may be stale. It fails unless the source can give
// each of those partitions at present, as far as the mirror has it.
func (s *Service) topicsToCopyAgain(ctx context.Context, link string) ([]metadata.TopicID, error) {
	r, err := s.awaitUsableRunner(ctx, link)
	if err != nil {
		return nil, err
	}
	status, topics := s.gatherStatus(ctx, link, nil), map[string]*metadata.Topic{}
	var stale []topicPartition
	for topic := range status.image.TopicsOfLink(link) {
		for p := range status.image.PartitionsOf(topic.ID) {
			if p.Mirror.CopiesButMayBeStale() {
				topics[topic.Name], stale = topic, append(stale, topicPartition{topic.Name, p.Key.Partition})
			}
		}
	}
	if len(stale) == 0 {
		return nil, kafkaerr.New(kerr.InvalidRequest, "no copying partition of link %s may be stale; to have any other mirror copied afresh, delete its topic here", link)
	}
	names := slices.Sorted(maps.Keys(topics))
	located, err := r.source.topics(ctx, names)
	if err != nil {
		return nil, refusal(fmt.Errorf("nothing has been emptied, because %w", err))
	}
	ends := r.source.offsets(ctx, stale, logEnd)
	for _, name := range stale {
		here, answered := status.partitions[name]
		switch _, err = located[name.topic].locate(name.partition, topics[name.topic].Mirror.SourceID); {
		case err != nil:
		case ends[name].err != nil:
			err = ends[name].err
		case !answered:
			err = errors.New("its leader here does not answer")
		case ends[name].offset < here.End:
			err = errors.New("the mirror has records that the source lacks")
		}
		if err != nil {
			return nil, refusal(fmt.Errorf("nothing has been emptied, because of %s: %w", name, err))
		}
	}
	ids := make([]metadata.TopicID, len(names))
	for i, name := range names {
		ids[i] = topics[name].ID
	}
	return ids, nil
}
