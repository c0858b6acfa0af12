package link

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
)

// minLocatePause bounds the rate of Metadata requests to the source.
const minLocatePause = 50 * time.Millisecond

// keepLocating gives each partition that waits for it to the fetcher of its leader at the source.
func (r *runner) keepLocating() {
	for pause := time.Duration(0); notify.Sleep(r.ctx, pause, r.locateSoon); {
		var due []*partition
		if due, pause = r.duePartitions(); len(due) > 0 {
			r.locate(due)
			pause = 0
			notify.Sleep(r.ctx, minLocatePause, nil)
		}
	}
}

// duePartitions returns the partitions that are to be located now, and how long it is until the next may be. One that
// the operator has resumed is found by looking.
func (r *runner) duePartitions() (due []*partition, pause time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now, pause := time.Now(), superviseInterval
	for _, p := range r.partitions {
		switch {
		case p.fetcher != nil || !p.wantsFetching():
		case p.retryAt.After(now):
			pause = min(pause, max(p.retryAt.Sub(now), minLocatePause))
		default:
			due = append(due, p)
		}
	}
	return due, pause
}

func (r *runner) locate(due []*partition) {
	topics := byTopic(due, func(p *partition) string { return p.topic })
	found, err := r.fetching.topics(r.ctx, slices.Sorted(maps.Keys(topics)))
	if err == nil {
		r.service.reserveDescriptors()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range due {
		at, problem := found[p.topic].locate(p.partition, p.sourceID)
		switch reason, mustHalt := errors.AsType[divergence](problem); {
		case mustHalt:
			r.halt(p, reason)
		case problem != nil:
			r.unassign(p, cmp.Or(err, problem))
		default:
			r.assign(p, at.Leader, at.LeaderEpoch)
		}
	}
}

// sourceTopic is a topic in the source's metadata, with its partitions by number. The zero value is one that is not there.
type sourceTopic struct {
	*kmsg.MetadataResponseTopic
	partitions map[int32]*kmsg.MetadataResponseTopicPartition
}

func indexTopics(response *kmsg.MetadataResponse) map[string]sourceTopic {
	topics := map[string]sourceTopic{}
	for i, topic := range response.Topics {
		indexed := sourceTopic{&response.Topics[i], map[int32]*kmsg.MetadataResponseTopicPartition{}}
		for j, p := range topic.Partitions {
			indexed.partitions[p.Partition] = &topic.Partitions[j]
		}
		if topic.Topic != nil {
			topics[*topic.Topic] = indexed
		}
	}
	return topics
}

// locate returns a partition that has a leader. The error is a divergence if the topic is not the one with the ID.
func (t sourceTopic) locate(partition int32, id metadata.TopicID) (*kmsg.MetadataResponseTopicPartition, error) {
	var none metadata.TopicID
	switch p := t.partitions[partition]; {
	case t.MetadataResponseTopic == nil || t.ErrorCode == kerr.UnknownTopicOrPartition.Code:
		return nil, errors.New("the topic does not exist at the source any more; the mirror keeps its records")
	case t.ErrorCode != 0:
		return nil, sourceError(t.ErrorCode)
	case id != none && t.TopicID != none && t.TopicID != id:
		return nil, diverged("the topic was deleted and created again at the source, where its ID is now %s and was %s", metadata.TopicID(t.TopicID), id)
	case p == nil:
		return nil, errors.New("the source's topic has no such partition")
	case p.Leader < 0:
		return nil, errors.New("the partition has no leader at the source")
	default:
		return p, nil
	}
}

// sourceError puts an error code that the source gave for a topic or partition in an operator's words.
func sourceError(code int16) error {
	if code == kerr.TopicAuthorizationFailed.Code {
		return errors.New("the link's user may not read the topic at the source; allow it Read on the topic there")
	}
	return fmt.Errorf("the source answers %w", kerr.ErrorForCode(code))
}
