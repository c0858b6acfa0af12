package admin

import (
	"fmt"
	"slices"
	"strings"
)

// Problem is something wrong with a cluster, in an operator's words.
type Problem struct {
	What   string `json:"what"`
	Advice string `json:"advice"`
}

// PartitionProblem is a Problem that counts partitions.
type PartitionProblem struct {
	Problem
	// Condition is one that all of those partitions have, or is empty.
	Condition string
}

// These are the faults by which partitions can be listed.
const (
	ConditionOffline         = "offline"
	ConditionUnderMinISR     = "under-min-isr"
	ConditionUnderReplicated = "under-replicated"
)

// Problems lists what is wrong with the cluster, the most serious first. It is empty for a healthy
// cluster.
func (s Status) Problems() []Problem {
	problems := s.LocalProblems()
	if s.Controller < 0 {
		problems = append(problems, Problem{
			"the cluster has no controller, so nothing can be created, changed or failed over",
			"start a majority of the voters; if they are lost for good, see 'ikada cluster recover --help'",
		})
	}
	for _, b := range s.Brokers {
		if b.State == "fenced" {
			problems = append(problems, Problem{fmt.Sprintf("broker %d is down", b.ID), s.adviceForFenced(b)})
		}
		if b.ID != s.AnsweredBy {
			problems = append(problems, b.diskProblems()...)
		}
	}
	for _, counted := range s.PartitionProblems() {
		problems = append(problems, counted.Problem)
	}
	return problems
}

// PartitionProblems are those of Problems that count partitions.
func (s Status) PartitionProblems() (problems []PartitionProblem) {
	var away []string
	for _, b := range s.Brokers {
		if b.State != "live" {
			away = append(away, fmt.Sprint("broker ", b.ID))
		}
		for _, dir := range b.LogDirs {
			if b.State == "live" && (dir.State == "failed" || dir.State == "missing") {
				away = append(away, fmt.Sprintf("%s on broker %d", dir.Path, b.ID))
			}
		}
	}
	count := func(partitions int, condition, what, advice string) {
		if partitions == 1 {
			problems = append(problems, PartitionProblem{Problem{"1 partition " + what, advice}, condition})
		} else if partitions > 1 {
			problems = append(problems, PartitionProblem{Problem{fmt.Sprintf("%d partitions %s", partitions, what), advice}, condition})
		}
	}
	count(s.Lost, ConditionOffline, fmt.Sprintf("offline because every complete copy is gone (first: %s)", s.FirstLost),
		"stop its broker, put a copy of the partition's directory in place of the empty one, and start the broker; or accept the loss with 'ikada elect --unclean'")
	count(s.AwaitingBrokers, ConditionOffline, "offline after a quorum recovery, until every broker is running or removed (waiting for "+strings.Join(away, ", ")+")",
		"start those brokers with all of their log directories, even if they seem to hold no replica: the recovered metadata may not know what they hold")
	count(s.AllReplicasOffline, ConditionOffline, "not readable or writable, because every replica is offline", "bring a replica back, as above")
	count(s.InSyncOnFullDisk, "", "refusing writes with acks=all, because too few replicas have room on their disks", "make room on the full disks, as above")
	count(s.CoordinatorsWithoutRoom, "", "of the internal topics refusing writes, so consumer groups and transactions there have stopped",
		"free space on the disks that have lost half of their reserve, as above")
	explained := s.Lost + s.AwaitingBrokers + s.AllReplicasOffline
	// Neither starting a broker nor waiting brings an offline replica back.
	var first string
	if slices.ContainsFunc(s.Brokers, func(b Broker) bool { return b.OfflineReplicas > 0 }) {
		first = "bring the offline replicas back, as above; for any others, "
	}
	count(s.Offline-explained, ConditionOffline, "without a leader, so not readable or writable",
		first+"start the brokers that hold the replicas; 'ikada elect --unclean' goes on without them, and may lose records")
	count(s.UnderMinISR, ConditionUnderMinISR, "below min.insync.replicas, so refusing writes with acks=all and holding back reads",
		first+"start the brokers that hold the missing replicas, and wait until they have caught up")
	count(s.UnderReplicated-s.Offline, ConditionUnderReplicated, "with a replica out of sync",
		first+"a running broker catches up by itself; if one does not, read its log, and check its disk and network")
	count(s.BelowTargetFactor, "", "with fewer replicas than the cluster now has room for",
		"they are being added; 'ikada cluster status' shows the progress")
	return problems
}

func (s Status) adviceForFenced(b Broker) string {
	if s.AwaitingBrokers > 0 {
		return fmt.Sprintf("start it; only if its data is gone for good, start an empty machine with --id %d or run 'ikada broker remove %[1]d --accept-loss'", b.ID)
	}
	return fmt.Sprintf("start it, or an empty machine with --id %d; if it is gone for good, run 'ikada broker remove %[1]d'", b.ID)
}

// Problem describes the link from the side of this cluster's broker, which is called self in the text.
func (o OtherCluster) Problem(self string) Problem {
	const merge = "--join cannot merge clusters. If the two are meant to be one, keep one of them, and restart the other's brokers " +
		"on empty data directories, which loses their topics. If they are meant to be apart, "
	if o.Seed == "" {
		return Problem{
			fmt.Sprintf("%s is a seed of the broker at %s, which belongs to another cluster (%s)", self, o.Address, o.ClusterID),
			merge + "correct --join (cluster.join) on the broker at " + o.Address + " and restart it",
		}
	}
	return Problem{
		fmt.Sprintf("%s has the seed %s, which belongs to another cluster (%s)", self, o.Seed, o.ClusterID),
		merge + "correct --join (cluster.join) on " + self + " and restart it",
	}
}

// LocalProblems are those of Problems that only the broker that answers may know of.
func (s Status) LocalProblems() []Problem {
	problems := []Problem{}
	for _, split := range s.Splits {
		problems = append(problems, Problem{
			"the cluster is split: clients may be writing to the broker at " + split,
			"stop the brokers of the side that you give up; 'A split cluster' in docs/guides/recovery.md says how they rejoin",
		})
	}
	for _, other := range s.OtherClusters {
		problems = append(problems, other.Problem(fmt.Sprint("broker ", s.AnsweredBy)))
	}
	for _, b := range s.Brokers {
		if b.ID == s.AnsweredBy {
			problems = append(problems, b.diskProblems()...)
		}
	}
	return append(problems, slices.Concat(s.corruptionProblems(), s.CoordinatorProblems, s.LinkProblems, s.BackupProblems, s.ShareProblems)...)
}
