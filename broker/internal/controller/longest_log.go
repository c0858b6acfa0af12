package controller

import (
	"cmp"
	"slices"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
)

// inquiry gathers the log ends of a partition that has neither a leader nor a live candidate.
type inquiry struct {
	// partition is the record at the time of asking. Any later change voids the answers.
	partition *metadata.Partition
	answers   map[int32]logAnswer
}

type logAnswer struct {
	brokerEpoch int64
	end         metadata.LogEnd
}

// witnesses lists the replicas whose answers settle a leaderless partition: all of them, or,
// if the topic would rather lose records than wait, the live ones. It is empty while the
// partition must wait.
func witnesses(d *draft, settings *config.Settings, partition *metadata.Partition) []int32 {
	if partition.Recovering && !d.everyBrokerLive() {
		return nil
	}
	live := filter(partition.Replicas, d.live)
	if len(live) == 0 || len(live) == len(partition.Replicas) {
		return live
	}
	// Replicas that are only being added may be empty, and the others would be cut to match.
	if prefersLoss(d, settings, partition) && slices.ContainsFunc(partition.OriginalReplicas(), d.live) {
		return live
	}
	return nil
}

func prefersLoss(d *draft, settings *config.Settings, partition *metadata.Partition) bool {
	return settings.Topic(d.image.Overrides(topicResource(d.image.Topic(partition.Key.Topic).Name))).UncleanLeaderElection
}

// needsOperator reports whether an inquiry that has every answer must not end in an election.
func (q inquiry) needsOperator(d *draft, settings *config.Settings) bool {
	return q.lost() && !prefersLoss(d, settings, q.partition)
}

// electLongestLogs settles the inquiries that have every answer they need.
func electLongestLogs(d *draft, inquiries []inquiry) {
	settings := d.settings()
	var records []metadata.Record
	for _, q := range inquiries {
		partition := d.image.Partition(q.partition.Key)
		if partition == nil || partition.PartitionEpoch != q.partition.PartitionEpoch || partition.Leader != metadata.NoBroker {
			continue
		}
		if winner := q.longest(d, witnesses(d, settings, partition)); winner != metadata.NoBroker && !q.needsOperator(d, settings) {
			r := revise(partition)
			r.electAlone(winner, q)
			records = append(records, metadata.Record{Partition: r.finish()})
		}
	}
	d.write(records...)
}

// longest is metadata.NoBroker unless each witness has answered in its present registration.
func (q inquiry) longest(d *draft, witnesses []int32) int32 {
	winner := metadata.NoBroker
	for _, id := range witnesses {
		answer, answered := q.answers[id]
		if !answered || !d.current(process{id, answer.brokerEpoch}) || answer.end.LeaderEpoch != q.partition.LeaderEpoch {
			return metadata.NoBroker
		}
		if winner == metadata.NoBroker || compareLogs(answer.end, q.answers[winner].end) > 0 {
			winner = id
		}
	}
	return winner
}

func compareLogs(a, b metadata.LogEnd) int {
	return cmp.Or(cmp.Compare(a.LastEpoch, b.LastEpoch), cmp.Compare(a.Offset, b.Offset), trueFirst(a.Corrupt, b.Corrupt), cmp.Compare(b.CorruptOffset, a.CorruptOffset))
}
