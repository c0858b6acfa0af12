package api

import (
	"cmp"
	"context"
	"hash/maphash"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// maxRememberedCommits bounds a commitHistory. The commits for any further partitions are all recorded.
const maxRememberedCommits = 1 << 16

// commitHistory tells an administrator's commits from those of a consumer that assigns its own partitions. Both send the
// same request, as no member of the group. But a consumer goes on committing the same partitions on one connection, only
// moves forward, and does not describe or list groups in between.
type commitHistory struct {
	// offsets holds what the connection has committed, by a hash of the group and the partition.
	offsets map[uint64]int64
	// inspected says that the connection has described or listed groups since its last commit.
	inspected bool
}

var commitSeed = maphash.MakeSeed()

func commitHash(id string, key metadata.TopicIDPartition) uint64 {
	return maphash.String(commitSeed, id) ^ maphash.Comparable(commitSeed, key)
}

// isProgress reports whether a commit only continues the connection's earlier ones.
func (h *commitHistory) isProgress(id string, offsets group.Offsets) bool {
	for key, offset := range offsets {
		if last, known := h.offsets[commitHash(id, key)]; !known || offset < last || h.inspected {
			return false
		}
	}
	return true
}

func (h *commitHistory) add(id string, offsets group.Offsets) {
	if h.inspected = false; h.offsets == nil {
		h.offsets = map[uint64]int64{}
	}
	for key, offset := range offsets {
		hash := commitHash(id, key)
		if _, known := h.offsets[hash]; known || len(h.offsets) < maxRememberedCommits {
			h.offsets[hash] = offset
		}
	}
}

// commitOffsets has the coordinator store offsets, and first records them if an administrator may be their source.
func (c *caller) commitOffsets(ctx context.Context, groups *group.Coordinator, request *kmsg.OffsetCommitRequest) *kmsg.OffsetCommitResponse {
	if !group.IsNonMemberCommit(request) || !c.access.audit.Active() {
		return groups.OffsetCommit(ctx, request)
	}
	var asked group.Offsets
	response := groups.ReviewedOffsetCommit(ctx, request, func(offsets group.Offsets, preview func() (group.Offsets, error)) error {
		if asked = offsets; c.commits.isProgress(request.Group, offsets) {
			return nil
		}
		before, err := preview()
		c.recordFailure(audit.Resource{Type: audit.Group, Name: request.Group}, kafkaerr.Code(err))
		if err != nil {
			return err
		}
		return c.beginGroupChanges(ctx, offsetsEvent(request.Group, c.access.image(), before, offsets))
	})
	// A commit that fails is not remembered, so that its repeat is recorded too.
	var failure int16
	kafkaerr.EachCode(response, func(code int16) {
		if code != kerr.UnknownTopicOrPartition.Code && code != kerr.UnknownTopicID.Code { // Those are not among asked.
			failure = cmp.Or(failure, code)
		}
	})
	if failure == 0 {
		c.commits.add(request.Group, asked)
	}
	return response
}
