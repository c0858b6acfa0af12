package api

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/fetchsession"
	"github.com/ikada-io/ikada/broker/internal/quota"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/zerocopy"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
)

// fetchHandler answers consumers' Fetch requests. Followers do not send those, since they fetch over
// the cluster port.
type fetchHandler struct {
	self     int32
	rack     string
	image    func() *metadata.Image
	settings func() *config.Settings
	replicas *replication.ReplicaManager
	quotas   *quota.Manager
}

func isolationOf(level int8) replication.Isolation { return level == 1 }

// fetch encodes its response straight into reply, so that the records need not be copied.
func (h *fetchHandler) fetch(ctx context.Context, c *connection, body kmsg.Request, reply *zerocopy.Message) error {
	request := body.(*kmsg.FetchRequest)
	session, err := c.fetchSessions.Open(request)
	if err != nil {
		c.metrics.Error(kmsg.Fetch, kafkaerr.Code(err))
		return encodeFetch(reply, request, fetchHead{err: err, throttleMillis: c.chargeTime()}, nil, nil)
	}
	defer c.fetchSessions.Done(session)

	limit, maxBytes := c.quotaLimit(h.image(), quota.Fetch), int(min(request.MaxBytes, config.FetchMaxBytes.Get(h.settings())))
	if limit.Rate > 0 {
		maxBytes = min(maxBytes, c.fetchReservation.MaxBytes(h.quotas, limit, time.Now()))
	}
	h.awaitRecords(ctx, &c.caller, session, request, maxBytes)
	throttleMillis := c.chargeTime()
	if session.ID() != 0 && session.HasTooManyUnknown() {
		c.fetchSessions.Evict(session)
	}
	if limit.Rate > 0 {
		if wait := c.fetchReservation.Take(h.quotas, limit, session.RecordBytes(), time.Now()); wait > 0 {
			// A throttled response has no partitions. After a full fetch, clients take that to mean that
			// no session was created.
			if session.Discard(); session.Full() {
				c.fetchSessions.Evict(session)
			}
			return encodeFetch(reply, request, fetchHead{sessionID: session.ID(), throttleMillis: c.throttle(quota.Fetch, wait)}, nil, nil)
		}
	}

	partitions := session.ToSend()
	for _, p := range partitions {
		c.countFetched(&p.Result)
	}
	err = encodeFetch(reply, request, fetchHead{sessionID: session.ID(), throttleMillis: throttleMillis}, partitions, func(p *fetchsession.Partition) *leaderHint {
		image := h.image()
		return hintLeader(&c.caller, image, h.self, p.Result.Err, image.Topic(p.TopicID), p.Partition)
	})
	session.Sent()
	return err
}

// countFetched adds one partition of a response to the metrics.
func (c *connection) countFetched(r *fetchsession.Result) {
	c.metrics.Error(kmsg.Fetch, kafkaerr.Code(r.Err))
	c.metrics.Read(r.Topic, r.Records.Len())
	if r.FromFollower {
		c.metrics.ReadFromFollower(r.Records.Len())
	} else if r.Redirect != fetchsession.NoRedirect {
		c.metrics.Redirected(r.Redirect == fetchsession.ToLeader)
	}
}

// awaitRecords reads the session's partitions, and again whenever one changes, until there is enough
// for a response or the request's wait is over.
func (h *fetchHandler) awaitRecords(ctx context.Context, c *caller, session *fetchsession.Session, request *kmsg.FetchRequest, maxBytes int) {
	var timeout, sendBack <-chan time.Time
	for waiting := request.MaxWaitMillis > 0; !h.readActive(ctx, c, session, request, maxBytes) && waiting; {
		if timeout == nil {
			timeout = time.After(time.Duration(request.MaxWaitMillis) * time.Millisecond)
		}
		if sendBack == nil && session.SendsBack() {
			sendBack = time.After(sendBackDelay)
		}
		session.Discard() // A waiting fetch must not keep files open.
		parker := notify.ParkerOf(ctx)
		select {
		case <-parker.Park():
			session.ActivateHung()
		case <-session.Changed():
		case <-timeout:
			waiting = false
		case <-sendBack:
			waiting = false
		case <-ctx.Done():
			waiting = false
		}
		parker.Unpark()
	}
}

// readActive reads the session's active partitions, and reports whether the fetch should be answered now.
func (h *fetchHandler) readActive(ctx context.Context, c *caller, session *fetchsession.Session, request *kmsg.FetchRequest, maxBytes int) bool {
	total, urgent := 0, session.Len() == 0
	for _, p := range session.Active() {
		// The first batch of a response is sent whatever its size, or a consumer could be stuck (KIP-74).
		err := h.read(ctx, c, partitionRead{request, session, p, max(0, min(int(p.MaxBytes), maxBytes-total)), total == 0})
		if request.Version < 6 && errors.Is(err, kerr.KafkaStorageError) {
			err = kerr.NotLeaderForPartition // This is the retriable error that such clients know.
		}
		if err != nil {
			p.Result = fetchsession.Failed(err)
		}
		r := &p.Result
		total += r.Records.Len()
		// Waiting for more is pointless where a limit, or the end of a segment, cut the read short.
		cutShort := r.Records.Len() > 0 && r.Records.Next() < r.MaxReadable
		urgent = urgent || err != nil || r.Diverged || r.Redirect == fetchsession.ToFollower || cutShort
	}
	return urgent || total >= int(request.MinBytes)
}

// read sets the Result of one partition, unless it fails.
func (h *fetchHandler) read(ctx context.Context, c *caller, read partitionRead) (err error) {
	image, p, byID := h.image(), read.partition, read.request.Version >= fetchsession.FirstVersionByID
	topic, unknown := image.Topic(p.TopicID), kerr.UnknownTopicID
	if !byID {
		topic, unknown = image.TopicNamed(p.Topic), kerr.UnknownTopicOrPartition
	}
	if err := c.authorizeTopic(opRead, p.Topic, p.TopicID, byID); err != nil {
		return err
	}
	if topic == nil {
		return unknown
	}
	p.Result, err = h.readReplica(ctx, c, read, metadata.TopicIDPartition{Topic: topic.ID, Partition: p.Partition})
	p.Result.Topic = topic.Name
	return err
}
