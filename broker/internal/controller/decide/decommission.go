package decide

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// DecommissionRequest is the request of Decommission. Throttle limits the reassignments, in bytes per second.
type DecommissionRequest struct {
	Broker int32 `cbor:"1,keyasint"`
	// Node is the node that held the broker ID when the request was made. It lets a retry see that the
	// broker has been removed, and protects another node that has taken over the ID.
	Node       metadata.NodeID `cbor:"2,keyasint,omitempty"`
	Throttle   int64           `cbor:"3,keyasint,omitempty"`
	Cancel     bool            `cbor:"4,keyasint,omitempty"`
	AcceptLoss bool            `cbor:"5,keyasint,omitempty"`

	// Sizes is filled in by the controller for RemoveBroker, which plans reassignments. It is not sent.
	Sizes ReplicaSizes `cbor:"-"`
}

// findBroker returns the broker that the request is about. It returns nil and no error if the broker has
// already been removed.
func (r DecommissionRequest) findBroker(image *metadata.Image) (*metadata.Broker, error) {
	if err := checkThrottle(r.Throttle); err != nil {
		return nil, err
	}
	switch broker := image.Broker(r.Broker); {
	case broker == nil && image.RemovedBroker(r.Node) != nil && !r.Cancel:
		return nil, nil
	case broker == nil:
		return nil, notRegistered(r.Broker)
	case r.Node != "" && r.Node != broker.Node:
		return nil, kafkaerr.New(kerr.InvalidRequest, "another node has taken over broker ID %d since the request was made", r.Broker)
	default:
		return broker, nil
	}
}

// Decommission marks a broker as draining. The controller then reassigns its replicas (see Repairs) and
// removes it (see RemoveIfDrained). Repeating the request changes the throttle of those reassignments,
// and Cancel removes the mark and cancels them.
func Decommission(d *Draft, request DecommissionRequest) (None, error) {
	old, err := request.findBroker(d.image)
	if old == nil {
		return None{}, err
	}
	if request.Cancel && !old.Draining {
		return None{}, nil
	}
	if _, err := DrainRequest(d.image, []int32{old.ID}); err != nil && !request.Cancel {
		return None{}, err
	}
	broker := *old
	broker.Draining, broker.DrainThrottle = !request.Cancel, request.Throttle
	d.write(metadata.Record{Broker: &broker})
	r := newReassigner(d)
	d.updatePartitions(d.image.ReassigningPartitions(), func(partition *metadata.Partition) *metadata.Partition {
		if !startedByDrain(d.image, partition.Reassignment, old) {
			return nil
		}
		c, target := changePartition(partition), partition.TargetReplicas()
		if request.Cancel {
			target = partition.OriginalReplicas()
		}
		r.setTarget(c, target, reassignOptions{request.Throttle, partition.Reassignment.ElectPreferred, partition.Reassignment.Drain && !request.Cancel})
		return c.buildIfChanged()
	})
	return None{}, nil
}

// startedByDrain reports whether a reassignment, which may be nil, is part of a broker's decommissioning.
func startedByDrain(image *metadata.Image, reassignment *metadata.Reassignment, broker *metadata.Broker) bool {
	if reassignment == nil || !broker.Draining || !slices.Contains(reassignment.Removing, broker.ID) {
		return false
	}
	if image.Cluster().Level < version.LevelDrainFlag { // Without the flag, only the options tell.
		return reassignment.ElectPreferred && reassignment.Throttle == broker.DrainThrottle
	}
	return reassignment.Drain
}

// mayHoldUnreportedLog reports whether a broker may have a log of a partition although it is not a replica. After a
// quorum recovery, that is so for any broker which has not reported all of its logs.
func mayHoldUnreportedLog(broker *metadata.Broker, p *metadata.Partition) bool {
	return p.Recovering && (broker.PendingLogReport || broker.HasOfflineLogDir())
}

// checkLogsReported fails if a broker may have a log that a decommissioning would not copy, and so would lose.
func checkLogsReported(image *metadata.Image, broker *metadata.Broker) error {
	for p := range image.LeaderlessPartitions() {
		if mayHoldUnreportedLog(broker, p) {
			return kafkaerr.New(kerr.PolicyViolation, "after the quorum recovery, broker %d may hold the longest log of %s-%d or of another partition; "+
				"first start it with all of its log directories, or stop it and run 'ikada broker remove %[1]d --accept-loss'",
				broker.ID, image.Topic(p.Key.Topic).Name, p.Key.Partition)
		}
	}
	return nil
}

// unregister removes a broker that has no replicas, along with its dynamic settings. Deleted topics stop
// waiting for its confirmation.
func unregister(d *Draft, broker *metadata.Broker) {
	records := []metadata.Record{
		{RemovedBroker: &metadata.RemovedBroker{Node: broker.Node, ID: broker.ID}},
		{Config: &metadata.Config{Resource: brokerResource(broker.ID)}},
	}
	for deletion := range d.image.DeletedTopics() {
		if slices.Contains(deletion.Pending, broker.ID) {
			records = append(records, confirmOneDeletion(d, broker.ID, deletion.ID))
		}
	}
	d.write(records...)
}

// RemoveIfDrained ends a decommissioning by removing the broker, provided that it still has no
// replicas and that its ID has not passed to another node. The broker must not be a Raft voter.
func RemoveIfDrained(d *Draft, broker *metadata.Broker) {
	if current := d.image.Broker(broker.ID); IsDrained(d.image, current) && current.Node == broker.Node {
		unregister(d, current)
	}
}

// IsDrained reports whether a broker, which may be nil, is draining and has no replicas left.
func IsDrained(image *metadata.Image, broker *metadata.Broker) bool {
	return broker != nil && broker.Draining && image.Load(broker.ID).Replicas == 0
}
