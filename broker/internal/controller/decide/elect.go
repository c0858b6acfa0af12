package decide

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// ElectionRequest is the request of ElectLeaders.
type ElectionRequest struct {
	Partitions []TopicPartition `cbor:"1,keyasint,omitempty"`
	Unclean    bool             `cbor:"2,keyasint,omitempty"`

	// Queries is filled in by the controller for an unclean election. It is not sent.
	Queries LogEndQueries `cbor:"-"`
}

// UncleanElectionQueries returns the queries that an unclean election needs: one to the live
// replicas of each of the partitions that has no leader.
func UncleanElectionQueries(d *Draft, partitions []TopicPartition) LogEndQueries {
	queries := LogEndQueries{}
	for _, ref := range partitions {
		if partition, err := ref.find(d.image); err == nil && partition.Leader == metadata.NoBroker {
			queries[partition.Key] = LogEndQuery{partition, d.onlineReplicas(partition), map[int32]LogEndAnswer{}}
		}
	}
	return queries
}

// ElectLeaders holds preferred or unclean elections on the operator's request (KIP-460), and returns an
// error, or nil, for each partition.
func ElectLeaders(d *Draft, request ElectionRequest) ([]*kafkaerr.Error, error) {
	var changed partitionRecords
	refusals := make([]*kafkaerr.Error, len(request.Partitions))
	elected := map[TopicPartition]bool{}
	for i, ref := range request.Partitions {
		partition, err := ref.find(d.image)
		if refusals[i] = kafkaerr.Of(err); err != nil || elected[ref] {
			continue
		}
		c := changePartition(partition)
		if request.Unclean {
			refusals[i] = electUnclean(d, c, request.Queries[partition.Key])
		} else {
			refusals[i] = electPreferred(d, c)
		}
		if refusals[i] == nil {
			elected[ref] = true
			changed.add(c)
		}
	}
	d.write(changed...)
	return refusals, nil
}

func electPreferred(d *Draft, c *partitionChange) *kafkaerr.Error {
	if c.Leader == c.Replicas[0] {
		return kafkaerr.New(kerr.ElectionNotNeeded, "the preferred replica leads")
	}
	if !d.changeLeaderSafely(c, func() { c.electPreferred(d.isLive) }) {
		return kafkaerr.New(kerr.PreferredLeaderNotAvailable,
			"the preferred replica, on broker %d, has not confirmed in time that it has every acknowledged record; try again", c.Replicas[0])
	}
	if impairment := c.ImpairmentOf(c.Replicas[0]); c.Leader != c.Replicas[0] && impairment != metadata.Unimpaired {
		return kafkaerr.New(kerr.PreferredLeaderNotAvailable, "the preferred replica, on broker %d, is on a disk that is %s", c.Replicas[0], impairment.LogDirState())
	}
	if c.Leader != c.Replicas[0] {
		return kafkaerr.New(kerr.PreferredLeaderNotAvailable, "the preferred replica, on broker %d, is not live and in sync", c.Replicas[0])
	}
	return nil
}

// electUnclean elects the live replica with the longest log, whatever the others may hold.
func electUnclean(d *Draft, c *partitionChange, q LogEndQuery) *kafkaerr.Error {
	live := d.onlineReplicas(&c.Partition)
	switch {
	case c.Leader != metadata.NoBroker:
		return kafkaerr.New(kerr.ElectionNotNeeded, "the partition has a leader")
	case len(live) == 0 && len(c.OfflineReplicas) > 0:
		return kafkaerr.New(kerr.EligibleLeadersNotAvailable, "each of the brokers %v is down, or its replica is offline; 'ikada cluster health' says why", c.Replicas)
	case len(live) == 0:
		return kafkaerr.New(kerr.EligibleLeadersNotAvailable, "none of the brokers %v is live", c.Replicas)
	case q.Partition == nil || q.Partition.PartitionEpoch != c.PartitionEpoch || q.longest(d, q.withoutHung(live)) == metadata.NoBroker:
		return kafkaerr.New(kerr.EligibleLeadersNotAvailable, "not all of the live brokers %v have said how long their logs are; try again", live)
	}
	d.electFromAnswers(c, q.withoutHung(live), q)
	return nil
}
