package api

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/quota"
	"github.com/ikada-io/ikada/broker/internal/share"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/zerocopy"
	"github.com/ikada-io/ikada/metadata"
)

// These are the values of ShareAcquireMode (KIP-1206).
const batchOptimized, recordLimit = 0, 1

// shareFetchResult is one partition of a ShareFetch response.
type shareFetchResult struct {
	share.Fetched
	ackErr error
}

// shareFetch encodes its response straight into reply, so that the records need not be copied.
func (h *shareHandler) shareFetch(ctx context.Context, c *connection, body kmsg.Request, reply *zerocopy.Message) error {
	request := body.(*kmsg.ShareFetchRequest)
	r, acks, err := h.beginShareFetch(c, request)
	if err != nil {
		c.metrics.Error(kmsg.ShareFetch, kafkaerr.Code(err))
		refusal := kmsg.ShareFetchResponse{Version: request.Version, ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err)}
		refusal.ThrottleMillis = c.chargeTime()
		reply.Bytes = refusal.AppendTo(reply.Bytes)
		return nil
	}
	defer r.End()
	h.acknowledge(ctx, &c.caller, r, acks, request.IsRenewAck)

	results, limit := map[metadata.TopicIDPartition]shareFetchResult{}, c.quotaLimit(h.image(), quota.Fetch)
	var bytes int
	if request.ShareSessionEpoch != share.ClosingEpoch && !request.IsRenewAck {
		for key := range r.Added {
			results[key] = shareFetchResult{}
		}
		for _, fetched := range h.acquire(ctx, c, r, request, limit) {
			results[fetched.Key], bytes = shareFetchResult{Fetched: fetched}, bytes+fetched.Records.Len()
		}
	}
	awaitAcknowledged(ctx, r, acks)
	for _, p := range acks {
		result := results[p.key]
		result.ackErr = cmp.Or(result.ackErr, p.err)
		results[p.key] = result
	}
	// The records are sent even past the quota, because they are acquired. The client waits afterwards.
	c.throttle(quota.Fetch, h.quotas.Record(limit, bytes, time.Now()))
	return h.encodeShareFetch(reply, c, c.chargeTime(), r.Settings.RecordLockDuration, results)
}

// beginShareFetch checks a request and updates its session. It also returns the request's acknowledgements.
func (h *shareHandler) beginShareFetch(c *connection, request *kmsg.ShareFetchRequest) (r *share.Request, acks []partitionAcks, err error) {
	update, err := h.sessionOf(&c.caller, request.GroupID, request.MemberID, request.ShareSessionEpoch)
	if err != nil {
		return nil, nil, err
	}
	for _, topic := range request.Topics {
		for _, p := range topic.Partitions {
			key := metadata.TopicIDPartition{Topic: topic.TopicID, Partition: p.Partition}
			update.Add = append(update.Add, key)
			var batches []ackBatch
			for _, b := range p.AcknowledgementBatches {
				batches = append(batches, ackBatch(b))
			}
			if len(batches) > 0 {
				acks = append(acks, partitionAcks{key: key, batches: batches})
			}
		}
	}
	for _, topic := range request.ForgottenTopicsData {
		for _, index := range topic.Partitions {
			update.Forget = append(update.Forget, metadata.TopicIDPartition{Topic: topic.TopicID, Partition: index})
		}
	}
	switch {
	case update.Epoch == share.OpeningEpoch && len(acks) > 0:
		return nil, nil, kafkaerr.New(kerr.InvalidRequest, "the request that opens a share session cannot acknowledge records")
	case request.IsRenewAck && request.MaxBytes|request.MinBytes|request.MaxRecords|request.MaxWaitMillis != 0:
		return nil, nil, kafkaerr.New(kerr.InvalidRequest, "a request that renews locks must have 0 for its bytes, records and wait")
	case request.ShareAcquireMode != batchOptimized && request.ShareAcquireMode != recordLimit:
		return nil, nil, kafkaerr.New(kerr.InvalidRequest, "there is no acquire mode %d", request.ShareAcquireMode)
	}
	if r, err = h.shares.Begin(&c.shareSessions, update); kafkaerr.Code(err) == kerr.ShareSessionLimitReached.Code {
		_ = c.warnIfOverLimit(kafkaerr.New(kerr.PolicyViolation, "%v", err))
	}
	return r, acks, err
}

// acquire fetches from those of the session's partitions that the caller may read, and refuses the others.
func (h *shareHandler) acquire(ctx context.Context, c *connection, r *share.Request, request *kmsg.ShareFetchRequest, limit quota.Limit) []share.Fetched {
	limits := share.Limits{
		MaxWait: time.Duration(request.MaxWaitMillis) * time.Millisecond, MinBytes: int(request.MinBytes),
		MaxBytes:   int(min(request.MaxBytes, config.FetchMaxBytes.Get(h.settings()))),
		MaxRecords: int64(request.MaxRecords), Strict: request.ShareAcquireMode == recordLimit,
	}
	if limit.Rate > 0 {
		limits.MaxBytes = min(limits.MaxBytes, max(1, h.quotas.Available(limit, time.Now())))
	}
	var refused []share.Fetched
	authorize := func(key metadata.TopicIDPartition) error { return h.authorizeShareTopic(&c.caller, key.Topic) }
	allowed := filterAllowed(slices.Clone(r.Partitions), authorize, func(key metadata.TopicIDPartition, err error) {
		refused, limits.MaxWait = append(refused, share.Fetched{Key: key, Err: err}), 0
	})
	return append(refused, r.Fetch(ctx, allowed, limits, authorize)...)
}

// encodeShareFetch appends a response to reply, which owns the records from then on, even after an error.
func (h *shareHandler) encodeShareFetch(
	reply *zerocopy.Message, c *connection, throttleMillis int32, lockDuration time.Duration, results map[metadata.TopicIDPartition]shareFetchResult,
) (err error) {
	var topics [][]metadata.TopicIDPartition
	for _, key := range slices.SortedFunc(maps.Keys(results), metadata.TopicIDPartition.Compare) {
		if n := len(topics); n == 0 || topics[n-1][0].Topic != key.Topic {
			topics = append(topics, nil)
		}
		topics[len(topics)-1] = append(topics[len(topics)-1], key)
	}
	e := fetchEncoder{Message: reply, flexible: true}
	e.Bytes = appendError(kbin.AppendInt32(e.Bytes, throttleMillis), nil)
	e.Bytes = kbin.AppendInt32(e.Bytes, int32(lockDuration.Milliseconds()))
	e.length(len(topics))
	var leaders []kmsg.FetchResponseBroker
	for _, keys := range topics {
		e.Bytes = kbin.AppendUuid(e.Bytes, keys[0].Topic)
		e.length(len(keys))
		for _, key := range keys {
			r := results[key]
			h.countShareFetch(c, key, r)
			id, epoch := h.currentLeader(&c.caller, key, cmp.Or(r.Err, r.ackErr), &leaders)
			e.Bytes = appendError(appendError(kbin.AppendInt32(e.Bytes, key.Partition), r.Err), r.ackErr)
			e.Bytes = kbin.AppendInt32(kbin.AppendInt32(e.Bytes, id), epoch)
			e.noTags()
			e.length(r.Records.Len())
			err = cmp.Or(err, zerocopy.AppendRecords(e.Message, r.Records))
			e.length(len(r.Acquired))
			for _, acquired := range r.Acquired {
				e.Bytes = kbin.AppendInt16(kbin.AppendInt64(kbin.AppendInt64(e.Bytes, acquired.First), acquired.Last), acquired.Deliveries)
				e.noTags()
			}
			e.noTags()
		}
		e.noTags()
	}
	e.Bytes = appendBrokers(e.Bytes, leaders)
	e.noTags()
	return err
}

func (h *shareHandler) countShareFetch(c *connection, key metadata.TopicIDPartition, r shareFetchResult) {
	c.metrics.Error(kmsg.ShareFetch, kafkaerr.Code(r.Err))
	c.metrics.Error(kmsg.ShareFetch, kafkaerr.Code(r.ackErr))
	if topic := h.image().Topic(key.Topic); topic != nil {
		c.metrics.Read(topic.Name, r.Records.Len())
	}
}

// appendError appends an error code and its message.
func appendError(dst []byte, err error) []byte {
	return kbin.AppendCompactNullableString(kbin.AppendInt16(dst, kafkaerr.Code(err)), kafkaerr.Message(err))
}
