package controller

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// TopicPartition names a partition as Kafka's clients do.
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

// Reassignment gives a partition a target, or cancels its move.
type Reassignment struct {
	Partition TopicPartition `cbor:"1,keyasint"`
	Target    []int32        `cbor:"2,keyasint,omitempty"`
	Cancel    bool           `cbor:"3,keyasint,omitempty"`
	// From is the target that a plan found. It is empty for a move that was not planned.
	From []int32 `cbor:"4,keyasint,omitempty"`

	// drain marks a move that empties a draining broker. Only the controller starts those, so it is not sent.
	drain bool
}

// waits reports whether a drain must let the partition's move in progress end first. Replacing that
// move would change its throttle, and would have it cancelled with the drain.
func (r Reassignment) waits(partition *metadata.Partition) bool {
	return r.drain && partition.Reassignment != nil
}

// manner keeps that of a move in progress whose target is only repeated, except for a plan's throttle.
func (r Reassignment) manner(image *metadata.Image, partition *metadata.Partition, throttle int64) manner {
	planned := len(r.From) > 0
	switch {
	case partition.Reassignment == nil || !slices.Equal(r.Target, partition.TargetReplicas()):
		return manner{throttle, planned, r.drain && image.Cluster().Level >= version.LevelDrainFlag}
	case planned:
		return manner{throttle, true, partition.Reassignment.Drain}
	}
	return mannerOf(partition.Reassignment)
}

type reassignRequest struct {
	Moves      []Reassignment `cbor:"1,keyasint,omitempty"`
	KeepFactor bool           `cbor:"2,keyasint,omitempty"`
	Throttle   int64          `cbor:"3,keyasint,omitempty"`

	// automatic is set for the moves that the controller starts unasked.
	automatic bool
}

var (
	reassignOp = define("reassign", everyBroker, reassign)
	executeOp  = define("execute-plan", everyBroker, execute)
)

// Reassign returns a refusal, or nil, for each move.
func (c *Client) Reassign(ctx context.Context, moves []Reassignment, keepFactor bool) ([]*kafkaerr.Error, error) {
	return reassignOp.call(ctx, c, reassignRequest{Moves: moves, KeepFactor: keepFactor})
}

// ExecutePlan starts all of a plan's moves, or none.
func (c *Client) ExecutePlan(ctx context.Context, moves []Reassignment, throttle int64) error {
	_, err := executeOp.call(ctx, c, reassignRequest{Moves: moves, Throttle: throttle})
	return err
}

func execute(d *draft, request reassignRequest) (none, error) {
	refusals, err := reassign(d, request)
	for i, refused := range refusals {
		if ref := request.Moves[i].Partition; refused != nil {
			return none{}, &kafkaerr.Error{Code: refused.Code, Message: fmt.Sprintf("cannot move %.300s-%d: %s", ref.Topic, ref.Partition, refused.Message)}
		}
	}
	return none{}, err
}

func reassign(d *draft, request reassignRequest) ([]*kafkaerr.Error, error) {
	if len(request.Moves) > maxClusterPartitions {
		return nil, kafkaerr.New(kerr.PolicyViolation, "one request moves at most %d partitions", maxClusterPartitions)
	}
	if err := checkThrottle(request.Throttle); err != nil {
		return nil, err
	}
	mentions := map[TopicPartition]int{}
	for _, move := range request.Moves {
		mentions[move.Partition]++
	}
	m := newMover(d)
	var revised revisions
	refusals := make([]*kafkaerr.Error, len(request.Moves))
	for i, move := range request.Moves {
		partition, err := move.Partition.find(d.image)
		if err == nil && mentions[move.Partition] > 1 {
			err = kafkaerr.New(kerr.InvalidRequest, "the request names this partition more than once")
		}
		if err == nil {
			err = checkMove(d, partition, move, request.KeepFactor)
		}
		if refusals[i] = kafkaerr.Of(err); err != nil {
			continue
		}
		if move.Cancel {
			move.Target = partition.OriginalReplicas()
		} else if !request.automatic && len(move.Target) != len(partition.TargetReplicas()) {
			fixFactor(d, partition.Key.Topic)
		}
		r := revise(partition)
		m.retarget(r, move.Target, move.manner(d.image, partition, request.Throttle))
		revised.add(r)
	}
	d.write(revised...)
	return refusals, nil
}

func checkThrottle(throttle int64) error {
	if throttle < 0 {
		return kafkaerr.New(kerr.InvalidRequest, "a throttle is a number of bytes per second, or 0 for none, not %d", throttle)
	}
	return nil
}

func checkMove(d *draft, partition *metadata.Partition, move Reassignment, keepFactor bool) error {
	current := partition.TargetReplicas()
	switch fault := replicasFault(d, move.Target, partition.Replicas); {
	case move.Cancel && partition.Reassignment == nil:
		return kafkaerr.New(kerr.NoReassignmentInProgress, "the partition is not being reassigned")
	case move.Cancel:
		return nil
	case move.waits(partition):
		return kafkaerr.New(kerr.ReassignmentInProgress, "it has begun to move since the plan was made")
	case fault != "":
		return kafkaerr.New(kerr.InvalidReplicaAssignment, "the partition %s", fault)
	case keepFactor && len(move.Target) != len(current):
		return kafkaerr.New(kerr.InvalidReplicationFactor, "the replication factor would change from %d to %d, which the request forbids", len(current), len(move.Target))
	case len(move.From) > 0 && !slices.Equal(current, move.From) && !slices.Equal(current, move.Target):
		return kafkaerr.New(kerr.ReassignmentInProgress, "it has been assigned to %v since the plan was made; plan again", current)
	}
	return nil
}
