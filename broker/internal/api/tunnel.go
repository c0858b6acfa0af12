package api

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/quota"
	"github.com/ikada-io/ikada/broker/internal/tunnel"
	"github.com/ikada-io/ikada/broker/internal/wire"
	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/internal/zerocopy"
)

// maxQuotaWait is how long a write in a tunnel may wait for its user's quota. Beyond that it is refused.
const maxQuotaWait = time.Second

// tunnelDispatcher implements tunnel.Handler.
type tunnelDispatcher struct{ *dispatcher }

// OpenTunnel returns the handler of a tunnel from a broker's HTTP port.
func (s *Service) OpenTunnel(principal tunnel.Principal) (tunnel.Handler, error) {
	if err := s.access.checkTunnel(principal); err != nil {
		return nil, err
	}
	c, err := s.access.tunnelCaller(principal)
	if err != nil {
		return nil, err
	}
	if !c.unchecked {
		c.throttling = throttleState{quotas: s.quotas, metrics: s.metrics}
	}
	d := s.newDispatcher(c, s.tunnelListener)
	d.conn.producer.received = func() int64 { return 0 } // No request is ever read ahead, so none inherits a failure.
	return tunnelDispatcher{d}, nil
}

func (d tunnelDispatcher) Handle(ctx context.Context, request *wire.Request, reply *zerocopy.Message) error {
	body, isProduce := request.Body.(*kmsg.ProduceRequest)
	switch {
	case !isProduce:
		return d.dispatcher.Handle(ctx, request, reply)
	case d.service.produce.image().Cluster().Level < version.LevelHTTPChanges:
		return fmt.Errorf("a tunnel serves Produce only from cluster level %d", version.LevelHTTPChanges)
	case body.Acks != -1 || body.TransactionID != nil:
		return errors.New("a tunnel serves Produce only with acks=all and outside transactions")
	}
	if err := d.begin(request); err != nil {
		return err
	}
	d.conn.metrics = d.service.metrics // These records are traffic, whoever writes them.
	defer func() { d.conn.metrics = nil }()
	response, err := d.produce(ctx, request, body)
	if err != nil {
		return err
	}
	return wire.AppendResponse(reply, response)
}

// produce has the steps of produceHandler.produce, and two more before the append: the quota and the audit trail.
func (d tunnelDispatcher) produce(ctx context.Context, request *wire.Request, body *kmsg.ProduceRequest) (kmsg.Response, error) {
	p := d.service.produce.newPending(&d.conn, request)
	p.validateAll(d.conn.startTiming(ctx, kmsg.Produce), body)
	refusal := p.awaitQuota(ctx)
	if refusal == nil {
		// The kind is that of the changes which applications make, so that a busy script cannot displace an administrator's.
		refusal = d.conn.beginChanges(ctx, audit.Offsets, p.auditEvents()...)
	}
	p.filter(func(*partitionWrite) error { return refusal })
	if refusal != nil {
		p.authorized = false // What was not written is not charged.
	}
	_, err := p.appendAll(body, request.Size)
	if d.WakeFollowers(); err != nil {
		return nil, err
	}
	response := p.Response(ctx)
	d.conn.recordResults(p.auditResults, true)
	return response, nil
}

// awaitQuota waits until the caller's earlier writes have been paid for. A listener throttles a connection after a
// write. That would not slow an HTTP client, because each of its requests opens new tunnels.
func (p *pendingProduce) awaitQuota(ctx context.Context) error {
	if len(p.writes) == 0 {
		return nil
	}
	limit := p.conn.quotaLimit(p.handler.image(), quota.Produce)
	wait, admitted := p.handler.quotas.Admit(limit, 0, maxQuotaWait, time.Now())
	if !admitted {
		return kafkaerr.New(kerr.ThrottlingQuotaExceeded, "the quota of %.0f bytes a second (producer_byte_rate) is used up; try again in %v", limit.Rate, wait)
	}
	if wait > 0 {
		p.conn.metrics.Throttled(quota.Produce, wait)
		notify.Sleep(ctx, wait, nil)
	}
	return ctx.Err()
}

// auditEvents say how many records go to each partition, and nothing of their contents.
func (p *pendingProduce) auditEvents() (events []audit.Event) {
	for _, w := range p.writes {
		events = addTopicChange(events, w.topic,
			audit.Change{Name: fmt.Sprintf("partition %d records", w.result.Partition), New: new(strconv.Itoa(int(w.batch.Count())))})
	}
	return events
}

// auditResults is the results of the finished request.
func (p *pendingProduce) auditResults(yield func(audit.Resource, int16) bool) {
	for _, topic := range p.response.Topics {
		resource := audit.Resource{Type: audit.Topic, Name: topic.Topic}
		if byID := p.handler.image().Topic(topic.TopicID); byID != nil {
			resource.Name = byID.Name
		}
		for _, partition := range topic.Partitions {
			if !yield(resource, partition.ErrorCode) {
				return
			}
		}
	}
}
