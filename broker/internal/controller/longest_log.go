package controller

import (
	"cmp"
	"slices"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
)

// LogEndQuery gathers the log ends of a partition that has neither a leader nor a live candidate.
type LogEndQuery struct {
	// Partition is the record at the time of asking. Any later change voids the answers.
	Partition *metadata.Partition
	Answers   map[int32]LogEndAnswer
}

type LogEndAnswer struct {
	BrokerEpoch int64
	End         metadata.LogEnd
}

// replicasToQuery lists the replicas whose answers settle a leaderless partition: all of them, or,
// if the topic would rather lose records than wait, the live ones. It is empty while the
// partition must wait.
func replicasToQuery(d *Draft, settings *config.Settings, partition *metadata.Partition) []int32 {
	if partition.Recovering && !d.everyBrokerLive() {
		return nil
	}
	live := filter(partition.Replicas, d.IsLive)
	if len(live) == 0 || len(live) == len(partition.Replicas) {
		return live
	}
	// Replicas that are only being added may be empty, and the others would be cut to match.
	if allowsUncleanElection(d, settings, partition) && slices.ContainsFunc(partition.OriginalReplicas(), d.IsLive) {
		return live
	}
	return nil
}

func allowsUncleanElection(d *Draft, settings *config.Settings, partition *metadata.Partition) bool {
	return settings.Topic(d.image.Overrides(topicResource(d.image.Topic(partition.Key.Topic).Name))).UncleanLeaderElection
}

// needsOperator reports whether an inquiry that has every answer must not end in an election.
func (q LogEndQuery) needsOperator(d *Draft, settings *config.Settings) bool {
	return q.CompleteLogsLost() && !allowsUncleanElection(d, settings, q.Partition)
}

// ElectLongestLogs settles the inquiries that have every answer they need.
func ElectLongestLogs(d *Draft, queries []LogEndQuery) {
	settings := d.Settings()
	var records []metadata.Record
	for _, q := range queries {
		partition := d.image.Partition(q.Partition.Key)
		if partition == nil || partition.PartitionEpoch != q.Partition.PartitionEpoch || partition.Leader != metadata.NoBroker {
			continue
		}
		if winner := q.longest(d, replicasToQuery(d, settings, partition)); winner != metadata.NoBroker && !q.needsOperator(d, settings) {
			r := changePartition(partition)
			r.electLongestLog(winner, q)
			records = append(records, metadata.Record{Partition: r.build()})
		}
	}
	d.write(records...)
}

// longest is metadata.NoBroker unless each witness has answered in its present registration.
func (q LogEndQuery) longest(d *Draft, witnesses []int32) int32 {
	winner := metadata.NoBroker
	for _, id := range witnesses {
		answer, answered := q.Answers[id]
		if !answered || !d.isCurrent(BrokerIDAndEpoch{id, answer.BrokerEpoch}) || answer.End.LeaderEpoch != q.Partition.LeaderEpoch {
			return metadata.NoBroker
		}
		if winner == metadata.NoBroker || compareLogs(answer.End, q.Answers[winner].End) > 0 {
			winner = id
		}
	}
	return winner
}

func compareLogs(a, b metadata.LogEnd) int {
	return cmp.Or(cmp.Compare(a.LastEpoch, b.LastEpoch), cmp.Compare(a.Offset, b.Offset), trueFirst(a.Corrupt, b.Corrupt), cmp.Compare(b.CorruptOffset, a.CorruptOffset))
}
