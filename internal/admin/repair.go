package admin

import (
	"context"
	"fmt"
)

// maxCorruptListed limits Status.Corrupt, since a bad disk may corrupt thousands of logs.
const maxCorruptListed = 50

// CorruptReplica is a replica that is known to be corrupt.
type CorruptReplica struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Offset is the first one that cannot be trusted.
	Offset int64 `json:"offset"`
	// Unrepairable means that no replica in sync can replace it. Unless another replica has the
	// batches, it waits for the operator.
	Unrepairable bool `json:"unrepairable,omitempty"`
}

// AddCorrupt counts a corrupt replica of the broker that answers, and lists it if there is room.
func (s *Status) AddCorrupt(replica CorruptReplica) {
	if s.CorruptLogs++; s.CorruptLogs == 1 {
		s.FirstCorruptLog = fmt.Sprintf("%s-%d", replica.Topic, replica.Partition)
	}
	if len(s.Corrupt) < maxCorruptListed {
		s.Corrupt = append(s.Corrupt, replica)
	}
}

// corruptionProblems names the corrupt replicas of the broker that answers.
func (s Status) corruptionProblems() (problems []Problem) {
	for _, c := range s.Corrupt {
		problem := Problem{
			fmt.Sprintf("partition %d of topic %q is corrupt at offset %d on broker %d", c.Partition, c.Topic, c.Offset, s.AnsweredBy),
			"it is repaired by itself once the partition has a leader, if the other replicas have the batches; check the broker's disk",
		}
		if c.Unrepairable {
			problem.What += ", and no replica in sync can repair it, so consumers and followers stop there"
			problem.Advice = repairAdvice(c.Topic, c.Partition)
		}
		problems = append(problems, problem)
	}
	if unlisted := s.CorruptLogs - len(s.Corrupt); unlisted > 0 {
		problems = append(problems, Problem{
			fmt.Sprintf("broker %d has %d corrupt log(s) in all (first: %s)", s.AnsweredBy, s.CorruptLogs, s.FirstCorruptLog),
			"the broker's log names each with its offset; check its disk",
		})
	}
	return problems
}

// repairAdvice tells the operator how to get past corruption that no replica repairs by itself.
func repairAdvice(topic string, partition int32) string {
	return fmt.Sprintf("'ikada topic repair %s --partition %d' restores what any replica still has, and shows what would have to be given up", topic, partition)
}

// CorruptError is the error for a reader that has got CORRUPT_MESSAGE at an offset.
func CorruptError(topic string, partition int32, offset int64) error {
	return fmt.Errorf("partition %d of topic %q is corrupt at offset %d, and cannot be read past it; %s", partition, topic, offset, repairAdvice(topic, partition))
}

// RepairRequest asks a partition's leader to replace the corrupt batches in its log.
type RepairRequest struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// AcceptLoss allows giving up the batches that are sound on no replica.
	AcceptLoss bool `json:"acceptLoss"`
	// Resume is the Running of an earlier reply, or 0.
	Resume int64 `json:"resume,omitempty"`
}

// Repair is the outcome of a RepairRequest.
type Repair struct {
	// Running is not 0 if the repair outlasts the request. It goes on, and the other fields are not set.
	Running int64 `json:"running,omitempty"`
	Leader  int32 `json:"leader"`
	// Applied means that the log has been changed as the remaining fields say.
	Applied  bool          `json:"applied"`
	Restored []OffsetRange `json:"restored"`
	Lost     []LostBatches `json:"lost"`
	// InDoubt lists the producers that have a transaction aborted because its outcome is lost.
	InDoubt []int64 `json:"inDoubt"`
}

// OffsetRange includes both its offsets.
type OffsetRange struct {
	First int64 `json:"first"`
	Last  int64 `json:"last"`
}

// LostBatches are consecutive batches that are sound on no replica.
type LostBatches struct {
	OffsetRange
	Cause string `json:"cause"`
	// SavedAs is the file on the leader that keeps their bytes, if there is one.
	SavedAs string `json:"savedAs,omitempty"`
}

// Repair must be sent to the partition's leader. An error with a retriable code means that the request
// should be sent again, to whichever broker then leads.
func (c *Client) Repair(ctx context.Context, request RepairRequest) (Repair, error) {
	return call[Repair](ctx, c, OpRepair, request)
}
