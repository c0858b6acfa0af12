package admin

import "fmt"

// Problem is something wrong with a cluster, in an operator's words.
type Problem struct {
	What   string `json:"what"`
	Advice string `json:"advice"`
}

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
			problems = append(problems, Problem{
				fmt.Sprintf("broker %d is down", b.ID),
				fmt.Sprintf("start it, or an empty machine with --id %d; if it is gone for good, run 'ikada broker remove %[1]d'", b.ID),
			})
		}
	}
	count := func(partitions int, condition, advice string) {
		if partitions == 1 {
			problems = append(problems, Problem{"1 partition " + condition, advice})
		} else if partitions > 1 {
			problems = append(problems, Problem{fmt.Sprintf("%d partitions %s", partitions, condition), advice})
		}
	}
	count(s.Lost, fmt.Sprintf("offline because every complete copy is gone (first: %s)", s.FirstLost),
		"put a copy of the partition's directory back on its stopped broker, or accept the loss with 'ikada elect --unclean'")
	count(s.Offline-s.Lost, "without a leader, so not readable or writable",
		"start the brokers that hold the replicas; 'ikada elect --unclean' goes on without them, and may lose records")
	count(s.UnderMinISR-s.Lost, "below min.insync.replicas, so refusing writes with acks=all and holding back reads",
		"start the brokers that hold the missing replicas, and wait until they have caught up")
	count(s.UnderReplicated-s.Lost, "with a replica out of sync",
		"a running broker catches up by itself; if one does not, read its log, and check its disk and network")
	count(s.BelowTargetFactor, "with fewer replicas than the cluster now has room for",
		"they are being added; 'ikada cluster status' shows the progress")
	return problems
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
	if s.CorruptLogs > 0 {
		problems = append(problems, Problem{
			fmt.Sprintf("broker %d has %d damaged log(s) (first: %s)", s.AnsweredBy, s.CorruptLogs, s.FirstCorruptLog),
			"a log is repaired by itself from another replica; where there is none, consumers stop at the offset that the broker's log names",
		})
	}
	return problems
}
