package machine

import (
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/topology"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

const (
	// maxMembers limits the size of a group, whatever the settings allow.
	maxMembers = config.MaxGroupMembers
	// maxNameBytes limits group, member, instance and rack IDs, and protocol names and types.
	maxNameBytes  = 4096
	maxRegexBytes = 8192
	// MaxGroupIDBytes lets those who keep a group's ID refuse one that no group can have.
	MaxGroupIDBytes = maxNameBytes
	// maxProtocols limits the assignment strategies that a classic member may list.
	maxProtocols = 100
	// maxMemberBytes limits one member's metadata, including its subscription.
	maxMemberBytes = 1 << 20
	// maxGroupBytes limits the metadata of all members together. A classic group is stored as one
	// record, and this leaves room for its assignments in a batch of 16 MiB.
	maxGroupBytes = 12 << 20
	// maxTopologyBytes limits a Streams group's topology, and maxTaskOffsets the offsets that its members
	// report together.
	maxTopologyBytes = 1 << 20
	maxTaskOffsets   = 1_000_000
	// maxOwnedTasks lets a member of a Streams group report every task in both roles.
	maxOwnedTasks = 2 * topology.MaxPartitions
	// maxStringBytes is the longest string that older message versions and record keys can hold.
	maxStringBytes = math.MaxInt16
)

func checkGroupID(id string) error {
	if id == "" {
		return kafkaerr.New(kerr.InvalidGroupID, "the group ID is empty")
	}
	return checkGroupIDLength(id)
}

// checkGroupIDLength is checkGroupID for the requests that store offsets, which accept an empty ID.
func checkGroupIDLength(id string) error {
	return checkLength(kerr.InvalidGroupID, "group ID", id, maxNameBytes)
}

func checkLength(kind *kerr.Error, what, text string, limit int) error {
	if len(text) > limit {
		return kafkaerr.New(kind, "the %s has %d bytes, and the limit is %d", what, len(text), limit)
	}
	return nil
}

// checkGroupLimit rejects a new group if the partition already has the most that it may.
func (s *Step) checkGroupLimit(id string) error {
	if groups := s.machine.groups; groups[id] == nil && len(groups) >= s.config.MaxGroups {
		return kafkaerr.New(kerr.PolicyViolation, "the group's partition of %s has %d groups (cluster.max.groups.per.partition)", internaltopic.Offsets, len(groups))
	}
	return nil
}

func checkMemberSize(size int) error {
	if size > maxMemberBytes {
		return kafkaerr.New(kerr.InvalidRequest,
			"the member's subscription and metadata have %d bytes, and the limit is %d", size, maxMemberBytes)
	}
	return nil
}

// checkCapacity rejects a member of the given size if the group has no room for it. replaced is the
// member whose place it takes, or nil.
func (ms *memberSet) checkCapacity(replaced *member, size, memberLimit int) error {
	if replaced != nil {
		size -= replaced.size
	} else if limit := min(memberLimit, maxMembers); ms.size() >= limit {
		return kafkaerr.New(kerr.GroupMaxSizeReached, "the group has reached its limit of %d members", limit)
	}
	if size > 0 && ms.bytes+size > maxGroupBytes {
		return kafkaerr.New(kerr.GroupMaxSizeReached,
			"the members' subscriptions and metadata would pass the group's limit of %d bytes", maxGroupBytes)
	}
	return nil
}
