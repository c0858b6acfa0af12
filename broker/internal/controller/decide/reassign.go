package decide

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// TopicPartition identifies a partition by its topic's name, as Kafka's clients do.
type TopicPartition struct {
	Topic     string `cbor:"1,keyasint"`
	Partition int32  `cbor:"2,keyasint"`
}

func (ref TopicPartition) find(image *metadata.Image) (*metadata.Partition, error) {
	topic, refused := findTopic(image, TopicRef{Name: ref.Topic})
	if refused != nil {
		return nil, refused
	}
	if partition := image.Partition(metadata.TopicIDPartition{Topic: topic.ID, Partition: ref.Partition}); partition != nil {
		return partition, nil
	}
	return nil, kafkaerr.New(kerr.UnknownTopicOrPartition, "topic %s has no partition %d", ref.Topic, ref.Partition)
}

// Reassignment asks to give a partition the Target replicas, or to cancel its reassignment (KIP-455).
type Reassignment struct {
	Partition TopicPartition `cbor:"1,keyasint"`
	Target    []int32        `cbor:"2,keyasint,omitempty"`
	Cancel    bool           `cbor:"3,keyasint,omitempty"`
	// From is set by Plan, to the replicas that the partition had or was being reassigned to. The request
	// is refused if they have changed since. It is empty in a request from a Kafka client.
	From []int32 `cbor:"4,keyasint,omitempty"`

	// drain marks a reassignment that empties a draining broker. Only the controller starts those, so the
	// field is never sent.
	drain bool
}

// mustWait reports whether this is a drain that must let the partition's current reassignment finish
// first. Replacing that reassignment would change its throttle, and cancelling the drain would then
// cancel it too.
func (r Reassignment) mustWait(partition *metadata.Partition) bool {
	return r.drain && partition.Reassignment != nil
}

// options returns the options that the reassignment runs with. A request that only repeats the current
// target keeps the current options, except that a plan applies its throttle and elects the preferred leader.
func (r Reassignment) options(image *metadata.Image, partition *metadata.Partition, throttle int64) reassignOptions {
	planned := len(r.From) > 0
	switch {
	case partition.Reassignment == nil || !slices.Equal(r.Target, partition.TargetReplicas()):
		return reassignOptions{throttle, planned, r.drain && image.Cluster().Level >= version.LevelDrainFlag}
	case planned:
		return reassignOptions{throttle, true, partition.Reassignment.Drain}
	}
	return optionsOf(partition.Reassignment)
}

// ReassignRequest is the request of Reassign and ExecutePlan. KeepFactor refuses any reassignment that
// would change the replication factor (KIP-860). Throttle is in bytes per second, or 0 for no limit.
type ReassignRequest struct {
	Reassignments []Reassignment `cbor:"1,keyasint,omitempty"`
	KeepFactor    bool           `cbor:"2,keyasint,omitempty"`
	Throttle      int64          `cbor:"3,keyasint,omitempty"`

	// automatic is set when the controller starts the reassignments itself. A new replication factor then
	// does not count as the operator's choice.
	automatic bool
}

// ExecutePlan is Reassign, except that the whole request fails if any reassignment is refused.
func ExecutePlan(d *Draft, request ReassignRequest) (None, error) {
	refusals, err := Reassign(d, request)
	for i, refused := range refusals {
		if ref := request.Reassignments[i].Partition; refused != nil {
			return None{}, &kafkaerr.Error{Code: refused.Code, Message: fmt.Sprintf("cannot reassign %.300s-%d: %s", ref.Topic, ref.Partition, refused.Message)}
		}
	}
	return None{}, err
}

// Reassign starts, replaces or cancels reassignments, and returns an error, or nil, for each.
func Reassign(d *Draft, request ReassignRequest) ([]*kafkaerr.Error, error) {
	if len(request.Reassignments) > maxReassignedPartitions {
		return nil, kafkaerr.New(kerr.PolicyViolation, "one request reassigns at most %d partitions", maxReassignedPartitions)
	}
	if err := checkThrottle(request.Throttle); err != nil {
		return nil, err
	}
	mentions := map[TopicPartition]int{}
	for _, reassignment := range request.Reassignments {
		mentions[reassignment.Partition]++
	}
	r := newReassigner(d)
	var changed partitionRecords
	refusals := make([]*kafkaerr.Error, len(request.Reassignments))
	for i, reassignment := range request.Reassignments {
		partition, err := reassignment.Partition.find(d.image)
		if err == nil && mentions[reassignment.Partition] > 1 {
			err = kafkaerr.New(kerr.InvalidRequest, "the request names this partition more than once")
		}
		if err == nil {
			err = checkReassignment(d, partition, reassignment, request.KeepFactor)
		}
		if err == nil && !request.automatic && !reassignment.Cancel {
			err = checkAuditTopicReplicas(d.image, partition, reassignment.Target)
		}
		if refusals[i] = kafkaerr.Of(err); err != nil {
			continue
		}
		if reassignment.Cancel {
			reassignment.Target = partition.OriginalReplicas()
		} else if !request.automatic && len(reassignment.Target) != len(partition.TargetReplicas()) {
			pinReplicationFactor(d, partition.Key.Topic)
		}
		c := changePartition(partition)
		r.setTarget(c, reassignment.Target, reassignment.options(d.image, partition, request.Throttle))
		changed.add(c)
	}
	d.write(changed...)
	return refusals, nil
}

func checkThrottle(throttle int64) error {
	if throttle < 0 {
		return kafkaerr.New(kerr.InvalidRequest, "a throttle is a number of bytes per second, or 0 for none, not %d", throttle)
	}
	return nil
}

func checkReassignment(d *Draft, partition *metadata.Partition, reassignment Reassignment, keepFactor bool) error {
	current := partition.TargetReplicas()
	switch problem := assignmentProblem(d, reassignment.Target, partition.Replicas); {
	case reassignment.Cancel && partition.Reassignment == nil:
		return kafkaerr.New(kerr.NoReassignmentInProgress, "the partition is not being reassigned")
	case reassignment.Cancel:
		return nil
	case reassignment.mustWait(partition):
		return kafkaerr.New(kerr.ReassignmentInProgress, "another reassignment of it has started since the plan was made")
	case problem != "":
		return kafkaerr.New(kerr.InvalidReplicaAssignment, "the partition %s", problem)
	case keepFactor && len(reassignment.Target) != len(current):
		return kafkaerr.New(kerr.InvalidReplicationFactor, "the replication factor would change from %d to %d, which the request forbids", len(current), len(reassignment.Target))
	case len(reassignment.From) > 0 && !slices.Equal(current, reassignment.From) && !slices.Equal(current, reassignment.Target):
		return kafkaerr.New(kerr.ReassignmentInProgress, "it has been assigned to %v since the plan was made; plan again", current)
	}
	return checkRoomForReassignment(d, except(reassignment.Target, partition.Replicas))
}
