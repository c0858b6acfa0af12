package machine

import (
	"cmp"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/broker/internal/share/inflight"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// This file keeps the state of share partitions for their leaders. See package share.

// ShareStateRequest is one write of a broker for one share group. It names no partition twice.
type ShareStateRequest struct {
	Group string `cbor:"1,keyasint"`
	// Sequence rises with each of the broker's writes, so that one which arrives late is ignored.
	Sequence int64              `cbor:"2,keyasint"`
	Updates  []ShareStateUpdate `cbor:"3,keyasint"`
}

// ShareStateUpdate stores or claims the state of one share partition.
type ShareStateUpdate struct {
	Partition   metadata.TopicIDPartition `cbor:"1,keyasint"`
	LeaderEpoch int32                     `cbor:"2,keyasint"`
	// StateEpoch is the one that the leader's claim returned, or 0 in the claim.
	StateEpoch int64 `cbor:"3,keyasint,omitempty"`
	// Progress is what to store. A claim's counts only if there is no state yet, and its Next is
	// negative if the leader does not know where to start.
	Progress inflight.Progress `cbor:"4,keyasint"`
}

// IsClaim reports whether the update asks for the stored state and a new state epoch.
func (u ShareStateUpdate) IsClaim() bool { return u.StateEpoch == 0 }

// ShareStateResult answers a ShareStateUpdate. Only a claim gets more than Error.
type ShareStateResult struct {
	Error      *kafkaerr.Error   `cbor:"1,keyasint,omitempty"`
	StateEpoch int64             `cbor:"2,keyasint,omitempty"`
	Progress   inflight.Progress `cbor:"3,keyasint"`
	// LeaderEpoch is that of record.ShareState.
	LeaderEpoch int32 `cbor:"4,keyasint,omitempty"`
}

func (g *group) shareStateKey(p metadata.TopicIDPartition) record.Key {
	return record.Key{Kind: record.KindShareState, Group: g.id, Name: string(p.Topic[:]), Partition: p.Partition}
}

func (g *group) shareState(p metadata.TopicIDPartition) (state record.ShareState, found bool) {
	state, found = g.stored[g.shareStateKey(p)].(record.ShareState)
	return state, found
}

func (g *group) shareStates() map[metadata.TopicIDPartition]record.ShareState {
	states := map[metadata.TopicIDPartition]record.ShareState{}
	for key, value := range g.stored {
		if state, ok := value.(record.ShareState); ok {
			p := metadata.TopicIDPartition{Partition: key.Partition}
			copy(p.Topic[:], key.Name)
			states[p] = state
		}
	}
	return states
}

// writeShareState adds a record that sets a partition's state, or a tombstone if value is nil.
func (s *Step) writeShareState(p metadata.TopicIDPartition, value record.Value) {
	s.records = append(s.records, record.Record{Key: s.group.shareStateKey(p), Value: value})
}

// newStateEpoch returns an epoch that no leader of the state has had. The log's end serves for that, since
// it goes on rising when a state is deleted and created again.
func (s *Step) newStateEpoch(old record.ShareState) int64 { return max(old.Epoch, s.machine.end) + 1 }

// UpdateShareState returns a result for each of the request's updates.
func (s *Step) UpdateShareState(req ShareStateRequest) []ShareStateResult {
	s.readsOffsets = true
	g, groupErr := findAs[*shareGroup](s, req.Group)
	var creator *shareStateCreator
	results := make([]ShareStateResult, len(req.Updates))
	for i, update := range req.Updates {
		err := groupErr
		switch {
		case err != nil:
		case update.IsClaim():
			if creator == nil {
				creator = s.newShareStateCreator(g)
			}
			results[i], err = s.claimShareState(update, creator)
		default:
			err = s.storeShareState(update, req.Sequence)
		}
		results[i].Error = kafkaerr.Of(err)
	}
	return results
}

// storeShareState writes a record even if nothing has changed. Once that is committed, the leader knows
// that no other coordinator has given the state away.
func (s *Step) storeShareState(update ShareStateUpdate, sequence int64) error {
	state, _ := s.group.shareState(update.Partition)
	if state.Epoch != update.StateEpoch {
		return kafkaerr.New(kerr.FencedStateEpoch, "the share partition has been reset, or taken over by another leader")
	}
	if sequence > state.Sequence {
		state.Sequence, state.Progress, state.LeaderEpoch = sequence, update.Progress, max(state.LeaderEpoch, update.LeaderEpoch)
		s.writeShareState(update.Partition, state)
	}
	return nil
}

func (s *Step) claimShareState(claim ShareStateUpdate, creator *shareStateCreator) (result ShareStateResult, err error) {
	partition := s.Image.Partition(claim.Partition)
	if partition == nil {
		return result, kerr.UnknownTopicID
	}
	// The state knows of a newer leader first if this broker's metadata lags.
	state, found := s.group.shareState(claim.Partition)
	if claim.LeaderEpoch < max(partition.LeaderEpoch, state.LeaderEpoch) {
		return result, kafkaerr.New(kerr.FencedLeaderEpoch, "leader epoch %d is over", claim.LeaderEpoch)
	}
	if !found {
		if state, err = creator.create(s.Image.Topic(claim.Partition.Topic), claim); err != nil {
			return result, err
		}
	}
	state.Epoch, state.Sequence = s.newStateEpoch(state), 0
	s.writeShareState(claim.Partition, state)
	return ShareStateResult{StateEpoch: state.Epoch, Progress: state.Progress, LeaderEpoch: state.LeaderEpoch}, nil
}

// shareStateCreator makes the first state of a group's share partitions.
type shareStateCreator struct {
	subscribed           func(topic string) bool
	firstPartitionCounts map[metadata.TopicID]int32
}

func (s *Step) newShareStateCreator(g *shareGroup) *shareStateCreator {
	return &shareStateCreator{subscribed: g.subscribed(s), firstPartitionCounts: firstPartitionCounts(s.group.shareStates())}
}

// firstPartitionCounts returns, for each topic with state, its partition count when the group first read it.
func firstPartitionCounts(states map[metadata.TopicIDPartition]record.ShareState) map[metadata.TopicID]int32 {
	sizes := map[metadata.TopicID]int32{}
	for p, state := range states {
		sizes[p.Topic] = min(state.TopicPartitions, cmp.Or(sizes[p.Topic], state.TopicPartitions))
	}
	return sizes
}

func (c *shareStateCreator) create(topic *metadata.Topic, claim ShareStateUpdate) (record.ShareState, error) {
	state := record.ShareState{LeaderEpoch: claim.LeaderEpoch, TopicPartitions: topic.PartitionCount}
	switch size, known := c.firstPartitionCounts[topic.ID]; {
	case !c.subscribed(topic.Name):
		return state, kafkaerr.New(kerr.UnknownTopicOrPartition, "no member of the share group subscribes to this topic")
	case topic.AwaitsOffsets():
		return state, kerr.OffsetNotAvailable
	case known && claim.Partition.Partition >= size:
		// The partition was added while the group read the topic, so it starts at 0 and no record is skipped.
	case claim.Progress.Next < 0:
		return state, kerr.OffsetNotAvailable
	default:
		state.Progress = claim.Progress
	}
	return state, nil
}

// ShareStates returns the state of each of a group's share partitions. Other groups have none. It includes the
// added partitions that nobody has fetched from, since they are certain to start at 0.
func (s *Step) ShareStates(id string) map[metadata.TopicIDPartition]record.ShareState {
	s.readsOffsets = true
	g := s.find(id)
	if g == nil {
		return nil
	}
	states := g.shareStates()
	for topicID, size := range firstPartitionCounts(states) {
		for topic := s.Image.Topic(topicID); topic != nil && size < topic.PartitionCount; size++ {
			p := metadata.TopicIDPartition{Topic: topicID, Partition: size}
			if _, found := states[p]; !found {
				states[p] = record.ShareState{LeaderEpoch: -1}
			}
		}
	}
	return states
}

var errShareGroupNotEmpty = kafkaerr.New(kerr.NonEmptyGroup, "the share group has members; stop them first")

// ResetShareOffsets makes the given offsets the start offsets of an empty share group, which it creates if
// need be. All that was in flight is forgotten. A negative offset deletes the state.
func (s *Step) ResetShareOffsets(id string, offsets map[metadata.TopicIDPartition]int64) error {
	s.readsOffsets = true
	if _, err := s.findOrCreateShareGroup(id); err != nil {
		return err
	}
	if !s.group.empty() {
		return errShareGroupNotEmpty
	}
	for _, p := range slices.SortedFunc(maps.Keys(offsets), metadata.TopicIDPartition.Compare) {
		old, found := s.group.shareState(p)
		if topic := s.Image.Topic(p.Topic); topic != nil && offsets[p] >= 0 {
			s.writeShareState(p, record.ShareState{
				Epoch: s.newStateEpoch(old), LeaderEpoch: -1, TopicPartitions: topic.PartitionCount, Progress: inflight.Progress{Next: offsets[p]},
			})
		} else if found {
			s.writeShareState(p, nil)
		}
	}
	return nil
}

// DeleteShareOffsets deletes an empty share group's state of some topics, and returns those that had any.
func (s *Step) DeleteShareOffsets(id string, topics map[metadata.TopicID]bool) (map[metadata.TopicID]bool, error) {
	s.readsOffsets = true
	if err := checkGroupID(id); err != nil {
		return nil, err
	}
	if _, err := findAs[*shareGroup](s, id); err != nil {
		return nil, err
	}
	if !s.group.empty() {
		return nil, errShareGroupNotEmpty
	}
	return s.deleteShareStates(func(topic metadata.TopicID) bool { return topics[topic] }), nil
}

// deleteShareStates deletes the state of the topics that match, and returns those that had any.
func (s *Step) deleteShareStates(matches func(metadata.TopicID) bool) map[metadata.TopicID]bool {
	deleted := map[metadata.TopicID]bool{}
	for _, p := range slices.SortedFunc(maps.Keys(s.group.shareStates()), metadata.TopicIDPartition.Compare) {
		if matches(p.Topic) {
			s.writeShareState(p, nil)
			deleted[p.Topic] = true
		}
	}
	return deleted
}
