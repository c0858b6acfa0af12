package api

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/broker/internal/quota"
	"github.com/ikada-io/ikada/broker/internal/share"
	"github.com/ikada-io/ikada/broker/internal/share/inflight"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// shareHandler answers the requests about a share group's records and offsets. This file has what
// ShareFetch and ShareAcknowledge have in common.
type shareHandler struct {
	self     int32
	image    func() *metadata.Image
	settings func() *config.Settings
	shares   *share.Manager
	groups   *group.Coordinator
	quotas   *quota.Manager
}

const (
	// maxShareMemberID is Kafka's limit, which is the length of a UUID as text.
	maxShareMemberID = 36
	// maxAckRanges limits the ranges that a request acknowledges in one partition, since one byte on the wire can
	// make a range. It is more than a partition can have records in flight.
	maxAckRanges = 50_000
)

// authorizeShareGroup is the first check of every request.
func (h *shareHandler) authorizeShareGroup(c *caller, operation kmsg.ACLOperation, id string) error {
	if level := h.image().Cluster().Level; level < version.LevelShareGroups {
		return kafkaerr.New(kerr.UnsupportedVersion, "%s", version.Refusal("share groups", version.LevelShareGroups, level))
	}
	return c.authorize(operation, auth.Group(id))
}

// sessionOf checks who sends a request, and returns the update for its session, without partitions.
func (h *shareHandler) sessionOf(c *caller, groupID, memberID *string, epoch int32) (update share.SessionUpdate, err error) {
	if groupID == nil || *groupID == "" || len(*groupID) > group.MaxIDBytes {
		return update, kafkaerr.New(kerr.InvalidRequest, "a group ID has 1 to %d bytes", group.MaxIDBytes)
	}
	if err := h.authorizeShareGroup(c, opRead, *groupID); err != nil {
		return update, err
	}
	if memberID == nil || *memberID == "" || len(*memberID) > maxShareMemberID {
		return update, kafkaerr.New(kerr.InvalidRequest, "a member ID has 1 to %d bytes", maxShareMemberID)
	}
	return share.SessionUpdate{Group: *groupID, Member: *memberID, Epoch: epoch}, nil
}

// authorizeShareTopic fails unless the topic exists and the caller may read it.
func (h *shareHandler) authorizeShareTopic(c *caller, id metadata.TopicID) error {
	topic := h.image().Topic(id)
	if topic == nil {
		return kerr.UnknownTopicID
	}
	return c.authorize(opRead, auth.Topic(topic.Name))
}

type ackBatch = kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch

// partitionAcks is what a request says about one partition, and the error that it gets for that.
type partitionAcks struct {
	key     metadata.TopicIDPartition
	batches []ackBatch
	err     error
}

// acknowledge applies acknowledgements, without waiting for them to be durable. mayRenew is the request's
// IsRenewAck.
func (h *shareHandler) acknowledge(ctx context.Context, c *caller, r *share.Request, partitions []partitionAcks, mayRenew bool) {
	seen := make(map[metadata.TopicIDPartition]bool, len(partitions))
	for i := range partitions {
		p := &partitions[i]
		if seen[p.key] { // Each would take a pass over all of the partition's records in flight.
			p.err = kafkaerr.New(kerr.InvalidRequest, "the request acknowledges this partition more than once")
			continue
		}
		seen[p.key] = true
		acks, invalid := parseAcks(p.batches, mayRenew, r.Settings.RenewEnabled)
		if p.err = cmp.Or(h.authorizeShareTopic(c, p.key.Topic), invalid); p.err == nil && len(acks) > 0 {
			p.err = r.Acknowledge(ctx, p.key, acks)
		}
	}
}

// awaitAcknowledged waits until the acknowledgements are durable, and sets the errors of those that are not.
func awaitAcknowledged(ctx context.Context, r *share.Request, partitions []partitionAcks) {
	failed := r.Acknowledged(ctx)
	for i, p := range partitions {
		partitions[i].err = cmp.Or(p.err, failed[p.key])
	}
}

// parseAcks checks a partition's batches. Each has one type for all of its offsets, or one for each.
func parseAcks(batches []ackBatch, mayRenew, groupRenews bool) (acks []inflight.Ack, err error) {
	last := int64(-1)
	for _, b := range batches {
		types := int64(len(b.AcknowledgeTypes))
		if b.FirstOffset <= last || b.LastOffset < b.FirstOffset {
			return nil, kafkaerr.New(kerr.InvalidRequest, "the acknowledgement of offsets %d to %d is out of order", b.FirstOffset, b.LastOffset)
		}
		if types == 0 || types > 1 && types-1 != b.LastOffset-b.FirstOffset {
			return nil, kafkaerr.New(kerr.InvalidRequest, "the acknowledgement of offsets %d to %d has %d types", b.FirstOffset, b.LastOffset, types)
		}
		for i, number := range b.AcknowledgeTypes {
			ack := inflight.Ack{Span: inflight.Span{First: b.FirstOffset + int64(i), Last: b.LastOffset}, Type: inflight.AckType(number)}
			switch {
			case ack.Type < inflight.Gap || ack.Type > inflight.Renew:
				return nil, kafkaerr.New(kerr.InvalidRequest, "there is no acknowledgement type %d", number)
			case ack.Type == inflight.Renew && !mayRenew:
				return nil, kafkaerr.New(kerr.InvalidRequest, "a request that renews locks must have IsRenewAck set")
			case ack.Type == inflight.Renew && !groupRenews:
				return nil, kafkaerr.New(kerr.InvalidRecordState, "the group does not allow locks to be renewed (share.renew.acknowledge.enable)")
			case i == 0:
				acks = append(acks, ack)
			case number != b.AcknowledgeTypes[i-1]:
				acks[len(acks)-1].Last = ack.First - 1
				acks = append(acks, ack)
			}
			if len(acks) > maxAckRanges {
				return nil, kafkaerr.New(kerr.InvalidRequest, "the request acknowledges more than %d ranges of offsets in this partition", maxAckRanges)
			}
		}
		last = b.LastOffset
	}
	return acks, nil
}

// currentLeader returns the CurrentLeader field that goes with a partition's error, and adds that broker
// to the list.
func (h *shareHandler) currentLeader(c *caller, key metadata.TopicIDPartition, err error, brokers *[]kmsg.FetchResponseBroker) (id, epoch int32) {
	image := h.image()
	if hint := hintLeader(c, image, h.self, err, image.Topic(key.Topic), key.Partition); hint != nil {
		*brokers = hint.addTo(*brokers)
		return hint.broker.NodeID, hint.epoch
	}
	if code := kafkaerr.Code(err); code == kerr.NotLeaderForPartition.Code || code == kerr.FencedLeaderEpoch.Code {
		return -1, -1
	}
	return 0, 0 // Clients read the field only after those errors, and Kafka leaves it zero.
}

func (h *shareHandler) shareAcknowledge(ctx context.Context, c *connection, request *kmsg.ShareAcknowledgeRequest) *kmsg.ShareAcknowledgeResponse {
	update, err := h.sessionOf(&c.caller, request.GroupID, request.MemberID, request.ShareSessionEpoch)
	if err == nil && update.Epoch == share.OpeningEpoch {
		err = kafkaerr.New(kerr.InvalidShareSessionEpoch, "only a ShareFetch request opens a share session")
	}
	var r *share.Request
	if err == nil {
		r, err = h.shares.Begin(&c.shareSessions, update)
	}
	if err != nil {
		return &kmsg.ShareAcknowledgeResponse{ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err)}
	}
	defer r.End()

	var partitions []partitionAcks
	for _, topic := range request.Topics {
		for _, p := range topic.Partitions {
			partitions = append(partitions, partitionAcks{key: metadata.TopicIDPartition{Topic: topic.TopicID, Partition: p.Partition}, batches: p.AcknowledgementBatches})
		}
	}
	h.acknowledge(ctx, &c.caller, r, partitions, request.IsRenewAck)
	awaitAcknowledged(ctx, r, partitions)

	response := &kmsg.ShareAcknowledgeResponse{AcquisitionLockTimeoutMillis: int32(r.Settings.RecordLockDuration.Milliseconds())}
	var leaders []kmsg.FetchResponseBroker
	for i, p := range partitions {
		if i == 0 || p.key.Topic != partitions[i-1].key.Topic {
			response.Topics = append(response.Topics, kmsg.ShareAcknowledgeResponseTopic{TopicID: p.key.Topic})
		}
		result := kmsg.ShareAcknowledgeResponseTopicPartition{Partition: p.key.Partition, ErrorCode: kafkaerr.Code(p.err), ErrorMessage: kafkaerr.Message(p.err)}
		result.CurrentLeader.LeaderID, result.CurrentLeader.LeaderEpoch = h.currentLeader(&c.caller, p.key, p.err, &leaders)
		topic := &response.Topics[len(response.Topics)-1]
		topic.Partitions = append(topic.Partitions, result)
	}
	for _, b := range leaders {
		response.NodeEndpoints = append(response.NodeEndpoints, kmsg.ShareAcknowledgeResponseNodeEndpoint(b))
	}
	return response
}
