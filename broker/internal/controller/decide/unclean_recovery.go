package decide

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
)

// Unclean recovery (KIP-966) finds a leader for a partition that has no live replica in its ISR or
// ELR, as after a power failure of the whole cluster. The controller asks the replicas where their
// logs end, and elects the one with the longest log.

// LogEndQuery asks the replicas of one leaderless partition where their logs end.
type LogEndQuery struct {
	// Partition is the partition as it was when the query was made. Any later change to it makes the
	// answers invalid.
	Partition *metadata.Partition
	// Brokers lists the replicas to ask. It is empty while the partition must wait for more brokers.
	Brokers []int32
	// Answers is filled in by the caller, by broker ID.
	Answers map[int32]LogEndAnswer
}

// LogEndAnswer is one replica's answer to a LogEndQuery. It counts only as long as the process that
// gave it is registered, because the broker may lose records when it restarts.
type LogEndAnswer struct {
	BrokerEpoch int64
	End         metadata.LogEnd
}

// LogEndQueries holds at most one query for each partition.
type LogEndQueries map[metadata.TopicIDPartition]LogEndQuery

// RecoveryQueries returns the queries that unclean recovery needs for those of the partitions that
// have no leader.
func RecoveryQueries(d *Draft, keys iter.Seq[metadata.TopicIDPartition]) LogEndQueries {
	settings, queries := d.Settings(), LogEndQueries{}
	for key := range keys {
		if partition := d.image.Partition(key); partition != nil && partition.Leader == metadata.NoBroker {
			queries[key] = LogEndQuery{partition, replicasToQuery(d, settings, partition), map[int32]LogEndAnswer{}}
		}
	}
	return queries
}

// replicasToQuery lists the replicas that must answer before an election. That is all of them or, if
// the topic has unclean.leader.election.enable or canElectCrashed holds, the online ones. It is empty
// while some are missing.
func replicasToQuery(d *Draft, settings *config.Settings, partition *metadata.Partition) []int32 {
	if partition.Recovering && !EveryLogDirOnline(d.image) {
		return nil
	}
	live := d.onlineReplicas(partition)
	if len(live) == 0 || len(live) == len(partition.Replicas) || canElectCrashed(partition, live) {
		return live
	}
	// Replicas that a reassignment is still adding may be empty. If one of them were elected, the
	// original replicas would be truncated to match it.
	if allowsUncleanElection(d, settings, partition) && len(except(live, partition.AddingReplicas())) > 0 {
		return live
	}
	return nil
}

func allowsUncleanElection(d *Draft, settings *config.Settings, partition *metadata.Partition) bool {
	return settings.Topic(d.image.Overrides(topicResource(d.image.Topic(partition.Key.Topic).Name))).UncleanLeaderElection
}

// Unanswered reports whether some broker that was to be asked has given no valid answer. Asking again
// may help, since a broker answers only once it has learnt that the partition has no leader.
func (queries LogEndQueries) Unanswered(d *Draft) bool {
	for _, q := range queries {
		if len(q.Brokers) > 0 && q.longest(d, q.Brokers) == metadata.NoBroker {
			return true
		}
	}
	return false
}

// Answered sorts the queries that have all their answers into two groups. The electable ones are for
// ElectLongestLogs. The lost ones have lost every complete log, and stay offline until the operator
// asks for an unclean election.
func (queries LogEndQueries) Answered(d *Draft) (electable, lost []LogEndQuery) {
	settings := d.Settings()
	for _, key := range slices.SortedFunc(maps.Keys(queries), metadata.TopicIDPartition.Compare) {
		switch q := queries[key]; {
		case q.longest(d, q.required(q.Brokers)) == metadata.NoBroker:
		case q.needsOperator(d, settings):
			lost = append(lost, q)
		default:
			electable = append(electable, q)
		}
	}
	return electable, lost
}

// needsOperator reports whether an election would lose records that the topic does not allow to be
// lost. The query must have all its answers.
func (q LogEndQuery) needsOperator(d *Draft, settings *config.Settings) bool {
	return !HasOnlineELR(d.image, q.Partition) && q.completeLogsLost() && !allowsUncleanElection(d, settings, q.Partition)
}

// ElectLongestLogs elects a leader for each query whose answers are complete and still valid.
func ElectLongestLogs(d *Draft, queries []LogEndQuery) {
	settings := d.Settings()
	var records []metadata.Record
	for _, q := range queries {
		partition := d.image.Partition(q.Partition.Key)
		if partition == nil || partition.PartitionEpoch != q.Partition.PartitionEpoch || partition.Leader != metadata.NoBroker {
			continue
		}
		// Brokers may have been fenced or unfenced since the query was made, so q.Brokers is not used.
		if brokers := q.required(replicasToQuery(d, settings, partition)); q.longest(d, brokers) != metadata.NoBroker && !q.needsOperator(d, settings) {
			c := changePartition(partition)
			d.electFromAnswers(c, brokers, q)
			records = append(records, metadata.Record{Partition: c.build()})
		}
	}
	d.write(records...)
}

// longest returns the broker with the longest log. It returns metadata.NoBroker unless every one of
// the brokers has answered from its current process, in the partition's current leader epoch.
func (q LogEndQuery) longest(d *Draft, brokers []int32) int32 {
	winner := metadata.NoBroker
	for _, id := range brokers {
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

// compareLogs is positive if a is the better log to elect: by last epoch, and then by end offset. In
// a tie an intact log beats a corrupt one, and of two corrupt logs the one with the lower corrupt
// offset wins, because it can repair the other.
func compareLogs(a, b metadata.LogEnd) int {
	return cmp.Or(cmp.Compare(a.LastEpoch, b.LastEpoch), cmp.Compare(a.Offset, b.Offset), trueFirst(a.Corrupt, b.Corrupt), cmp.Compare(b.CorruptOffset, a.CorruptOffset))
}
