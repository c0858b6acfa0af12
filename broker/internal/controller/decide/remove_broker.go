package decide

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// RemoveBrokerRequest is the request of RemoveBroker. It ignores Cancel. AcceptLoss removes the broker
// even if it may have records that no other broker has.
type RemoveBrokerRequest DecommissionRequest

// RemoveBroker removes a dead broker at once. Its replicas are dropped, and reassignments replace them on
// other brokers where possible.
func RemoveBroker(d *Draft, request RemoveBrokerRequest) (None, error) {
	return None{}, removeBroker(d, DecommissionRequest(request))
}

func removeBroker(d *Draft, request DecommissionRequest) error {
	broker, err := request.findBroker(d.image)
	if broker == nil {
		return err
	}
	// A fenced broker that still sends heartbeats is running: it is starting or catching up.
	if broker.State != metadata.Fenced || !d.expired[broker.Node] {
		return kafkaerr.New(kerr.InvalidRequest, "broker %d is running; decommission it, or stop it first", broker.ID)
	}
	// Its fencing may be unfinished, and what follows counts on it to lead nothing.
	leavePartitions(d, d.image.PartitionsInSyncOn(broker.ID), func(c *partitionChange) { c.leaveISR(broker.ID) })
	if err := checkNothingLost(d.image, broker.ID); err != nil && !request.AcceptLoss {
		return err
	}
	r := newReassigner(d)
	targets := map[metadata.TopicIDPartition][]int32{}
	for _, reassignment := range Plan(d.image, request.Sizes, PlanRequest{Evict: []int32{broker.ID}}) {
		partition, _ := reassignment.Partition.find(d.image)
		targets[partition.Key] = reassignment.Target
	}
	var changed partitionRecords
	for partition := range d.image.PartitionsOn(broker.ID) {
		target, replaced := targets[partition.Key]
		if !replaced {
			target = partition.TargetReplicas()
		}
		if target = survivingTarget(partition, target, broker.ID); len(target) == 0 {
			return kafkaerr.New(kerr.InvalidReplicaAssignment, "no live broker can take over topic %s", d.image.Topic(partition.Key.Topic).Name)
		}
		changed.add(r.replaceRemovedBroker(partition, broker.ID, target, request.Throttle))
	}
	d.write(changed...)
	unregister(d, broker)
	return nil
}

// survivingTarget takes the lost broker out of a target for which the plan found no replacement. If a
// reassignment was about to remove another replica, that one stays instead, so that the partition keeps
// its replication factor.
func survivingTarget(partition *metadata.Partition, target []int32, lost int32) []int32 {
	if !slices.Contains(target, lost) {
		return target
	}
	outgoing := except(partition.OriginalReplicas(), target)
	return slices.Concat(without(target, lost), outgoing[:min(len(outgoing), 1)])
}

// replaceRemovedBroker drops a replica at once and reassigns the partition to target. An ordinary
// reassignment would keep the replica until the target is in sync.
func (r reassigner) replaceRemovedBroker(partition *metadata.Partition, lost int32, target []int32, throttle int64) *partitionChange {
	c := changePartition(partition)
	c.removeReplicas([]int32{lost})
	c.RemovedReplicas = without(c.RemovedReplicas, lost)
	if len(c.OriginalReplicas()) == 0 { // No original replica is left, so there is nothing to cancel back to.
		c.Replicas, c.Reassignment = slices.Concat(target, except(c.Replicas, target)), nil
	}
	r.resetMinISR(c)
	options := reassignOptions{throttle: throttle, electPreferred: true}
	if reassignment := partition.Reassignment; reassignment != nil && slices.Equal(target, partition.TargetReplicas()) {
		options = optionsOf(reassignment) // The target is unchanged, so the reassignment keeps its options.
	} else if reassignment != nil {
		options.drain = reassignment.Drain && !slices.Contains(reassignment.Original, lost)
	}
	r.setTarget(c, target, options)
	if factor := len(partition.TargetReplicas()); len(target) < factor {
		c.TargetReplicationFactor = max(partition.TargetReplicationFactor, int32(factor))
	}
	return c
}

// checkNothingLost fails if the broker may have the only complete log of some leaderless partition.
func checkNothingLost(image *metadata.Image, id int32) error {
	atRisk := filter(slices.Collect(image.Partitions()), func(p *metadata.Partition) bool {
		mayHold := slices.Contains(p.Replicas, id) || mayHoldUnreportedLog(image.Broker(id), p)
		// An offline replica stays eligible, but its disk may well be gone for good.
		hasAll := func(other int32) bool { return other != id && !p.IsOffline(other) }
		return p.Leader == metadata.NoBroker && mayHold && !slices.ContainsFunc(p.ELR, hasAll)
	})
	if len(atRisk) == 0 {
		return nil
	}
	return kafkaerr.New(kerr.PolicyViolation, "broker %d may hold records that no other has, of %d partitions such as %s-%d; "+
		"bring it back, or accept their loss", id, len(atRisk), image.Topic(atRisk[0].Key.Topic).Name, atRisk[0].Key.Partition)
}
