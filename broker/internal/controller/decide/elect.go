package decide

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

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
			queries[partition.Key] = LogEndQuery{partition, filter(partition.Replicas, d.isLive), map[int32]LogEndAnswer{}}
		}
	}
	return queries
}

func ElectLeaders(d *Draft, request ElectionRequest) ([]*kafkaerr.Error, error) {
	var changed partitionRecords
	refusals := make([]*kafkaerr.Error, len(request.Partitions))
	elected := map[TopicPartition]bool{}
	for i, ref := range request.Partitions {
		partition, err := ref.find(d.image)
		if refusals[i] = kafkaerr.Of(err); err != nil || elected[ref] {
			continue
		}
		r := changePartition(partition)
		if request.Unclean {
			refusals[i] = electUnclean(d, r, request.Queries[partition.Key])
		} else {
			refusals[i] = electPreferred(d, r)
		}
		if refusals[i] == nil {
			elected[ref] = true
			changed.add(r)
		}
	}
	d.write(changed...)
	return refusals, nil
}

func electPreferred(d *Draft, r *partitionChange) *kafkaerr.Error {
	if r.Leader == r.Replicas[0] {
		return kafkaerr.New(kerr.ElectionNotNeeded, "the preferred replica leads")
	}
	if !d.changeLeaderSafely(r, func() { r.electPreferred(d.isLive) }) {
		return kafkaerr.New(kerr.PreferredLeaderNotAvailable,
			"the preferred replica, on broker %d, has not confirmed in time that it has every acknowledged record; try again", r.Replicas[0])
	}
	if r.Leader != r.Replicas[0] {
		return kafkaerr.New(kerr.PreferredLeaderNotAvailable, "the preferred replica, on broker %d, is not live and in sync", r.Replicas[0])
	}
	return nil
}

func electUnclean(d *Draft, r *partitionChange, q LogEndQuery) *kafkaerr.Error {
	live := filter(r.Replicas, d.isLive)
	switch {
	case r.Leader != metadata.NoBroker:
		return kafkaerr.New(kerr.ElectionNotNeeded, "the partition has a leader")
	case len(live) == 0:
		return kafkaerr.New(kerr.EligibleLeadersNotAvailable, "none of the brokers %v is live", r.Replicas)
	case q.Partition == nil || q.Partition.PartitionEpoch != r.PartitionEpoch || q.longest(d, live) == metadata.NoBroker:
		return kafkaerr.New(kerr.EligibleLeadersNotAvailable, "not all of the live brokers %v have said how long their logs are; try again", live)
	}
	r.electLongestLog(q.longest(d, live), q)
	return nil
}
