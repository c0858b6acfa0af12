package record

import (
	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/assignment"
	"github.com/ikada-io/ikada/metadata"
)

// Share has the records of a share group's members and assignment (KIP-932).
var Share = &Schema[metadata.TopicIDPartition]{
	Group:       &Format[GroupEpoch]{KindShareGroupMetadata, appendShareGroup, readShareGroup},
	TargetEpoch: targetEpochFormat(KindShareTargetAssignmentMetadata),
	Member:      &Format[Member]{KindShareMemberMetadata, appendShareMember, readShareMember},
	Target:      &Format[assignment.Set]{KindShareTargetAssignmentMember, appendTargetPartitions, readTargetPartitions},
	Current:     &Format[CurrentPartitions]{KindShareCurrentAssignment, appendShareCurrent, readShareCurrent},
}

func appendShareGroup(dst []byte, e GroupEpoch) []byte {
	return appendNoTags(kbin.AppendInt64(kbin.AppendInt32(dst, e.Epoch), e.Hash))
}

func readShareGroup(in *kbin.Reader) GroupEpoch {
	return skipTags(in, GroupEpoch{Epoch: in.Int32(), Hash: in.Int64()})
}

func appendShareMember(dst []byte, m Member) []byte {
	dst = appendString(appendOptional(dst, m.RackID), m.ClientID)
	return appendNoTags(appendStrings(appendString(dst, m.ClientHost), m.Topics))
}

func readShareMember(in *kbin.Reader) Member {
	return skipTags(in, Member{RackID: readOptional(in), ClientID: in.CompactString(), ClientHost: in.CompactString(), Topics: readStrings(in)})
}

func appendShareCurrent(dst []byte, c CurrentPartitions) []byte {
	return appendNoTags(appendSet(appendEpochs(dst, c), c.Assigned, nil))
}

func readShareCurrent(in *kbin.Reader) CurrentPartitions {
	c := readEpochs[metadata.TopicIDPartition](in)
	c.Assigned = readSet(in, nil)
	return skipTags(in, c)
}
