package decide

import (
	"iter"
	"slices"
	"time"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
)

// This file chooses the reassignments that the controller starts without being asked.

// Repair is one reason to reassign partitions, with the request from which Plan works them out.
type Repair struct {
	// Reason is a message for the log.
	Reason   string
	Request  PlanRequest
	Throttle int64
}

// Repairs yields what the cluster needs, most urgent first: emptying each draining broker, replacing
// the replicas of dead brokers, and raising replication factors. The caller stops at the first
// repair that starts a reassignment, so that each reassignment has its own repair's throttle.
// Starting it changes the Image, and the next call moves on to the next repair.
func Repairs(d *Draft, dead []int32) iter.Seq[Repair] {
	return func(yield func(Repair) bool) {
		evict := func(repair Repair) bool { return !hasReplicasToMove(d.image, repair.Request.Evict) || yield(repair) }
		for broker := range d.image.Brokers() {
			if broker.Draining && !evict(Repair{"draining a broker", PlanRequest{Evict: []int32{broker.ID}, Decommission: true}, broker.DrainThrottle}) {
				return
			}
		}
		settings := d.Settings()
		throttle := config.BalanceThrottle.Get(settings)
		if !evict(Repair{"replacing the replicas of dead brokers", PlanRequest{Evict: dead}, throttle}) {
			return
		}
		if factors := wantedReplicationFactors(d.image, settings); len(factors) > 0 {
			yield(Repair{"adding the replicas that topics lack", PlanRequest{ReplicationFactors: factors}, throttle})
		}
	}
}

// hasReplicasToMove reports whether some partition with a leader still has one of the brokers among
// its target replicas. It saves asking for log sizes and planning when there is nothing to do.
func hasReplicasToMove(image *metadata.Image, brokers []int32) bool {
	for _, id := range brokers {
		for partition := range image.PartitionsOn(id) {
			if partition.Leader != metadata.NoBroker && slices.Contains(partition.TargetReplicas(), id) {
				return true
			}
		}
	}
	return false
}

// DeadBrokers lists the fenced brokers that have sent no heartbeat for so long that their replicas
// are replaced automatically. It is empty unless cluster.balance.enable is set.
func DeadBrokers(d *Draft, sinceHeartbeat func(metadata.NodeID) time.Duration) []int32 {
	settings := d.Settings()
	if !config.BalanceEnable.Get(settings) {
		return nil
	}
	return brokerIDs(d.image, func(broker *metadata.Broker) bool {
		return broker.State == metadata.Fenced && sinceHeartbeat(broker.Node) >= config.BalanceDeadBroker.Get(settings)
	})
}

// ReadyToRebalance reports whether the cluster is stable enough for an automatic rebalance: no
// reassignment is in progress, no broker is draining, and each broker is either live or dead.
func ReadyToRebalance(image *metadata.Image, dead []int32) bool {
	for broker := range image.Brokers() {
		if broker.Draining || broker.State != metadata.Live && !slices.Contains(dead, broker.ID) {
			return false
		}
	}
	for range image.ReassigningPartitions() {
		return false
	}
	return true
}

// PlanAutomatic is Plan without the reassignments that should not start yet. It leaves out
// partitions with no leader to copy from, because an empty replica could only mislead an unclean
// election, and partitions whose current reassignment a drain has to wait for.
func PlanAutomatic(image *metadata.Image, sizes ReplicaSizes, request PlanRequest) []Reassignment {
	return slices.DeleteFunc(Plan(image, sizes, request), func(reassignment Reassignment) bool {
		partition, _ := reassignment.Partition.find(image)
		return partition.Leader == metadata.NoBroker || reassignment.mustWait(partition)
	})
}

// StartAutomatic starts reassignments that PlanAutomatic made from the Image plannedOn. It skips
// those whose partition has been reassigned since, and all of them if a decommissioning has begun or
// been cancelled since. The controller plans again for whatever is skipped.
func StartAutomatic(d *Draft, plannedOn *metadata.Image, reassignments []Reassignment, throttle int64) {
	if slices.Equal(NonDrainingBrokers(d.image), NonDrainingBrokers(plannedOn)) {
		_, _ = Reassign(d, ReassignRequest{Reassignments: reassignments, Throttle: throttle, automatic: true})
	}
}
