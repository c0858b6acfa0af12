package api

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/quota"
	"github.com/ikada-io/ikada/internal/notify"
)

// Ready implements wire.PendingProduce.
func (p *pendingProduce) Ready() bool {
	for _, w := range p.writes {
		if !w.leader.Reached(w.end, p.acks) {
			return false
		}
	}
	return len(p.refusedByDisk) == 0 && !p.expansion.refused
}

// successorTimeout is how long after its arrival a write that a disk has refused waits for another leader.
const successorTimeout = 2 * time.Second

// redirectRefused sends the client to the new leaders of the partitions whose disks have refused a write. A
// client that was answered at once would look for them too early, and some wait seconds to look again.
func (p *pendingProduce) redirectRefused(ctx context.Context) {
	ctx, cancel := context.WithDeadline(ctx, p.began.Add(min(successorTimeout, p.deadline.Sub(p.began))))
	defer cancel()
	for i := range p.refusedByDisk {
		if w := &p.refusedByDisk[i]; w.leader.AwaitSuccessor(ctx) {
			w.result.ErrorCode = kerr.NotLeaderForPartition.Code
			p.hintLeader(w, kerr.NotLeaderForPartition)
		}
	}
}

// Response implements wire.PendingProduce.
func (p *pendingProduce) Response(ctx context.Context) kmsg.Response {
	for i := range p.writes {
		w := &p.writes[i]
		err := p.conn.producer.failures.inherited(p.position, w)
		if err == nil && !w.leader.Reached(w.end, p.acks) {
			err = p.conn.producer.replicaWaits.wait(ctx, p.deadline, func(ctx context.Context) error { return w.leader.Await(ctx, w.end, p.acks) })
			if errors.Is(err, context.DeadlineExceeded) {
				err = cmp.Or(w.leader.TimeoutError(), err)
			}
		}
		if err != nil {
			p.fail(w, err)
		}
	}
	if len(p.refusedByDisk) > 0 {
		p.redirectRefused(ctx)
	}
	if p.expansion.refused {
		p.conn.metrics.Throttled(quota.Expansion, p.expansion.refusalDelay())
		notify.Sleep(ctx, p.expansion.refusalDelay(), nil)
	}
	for _, broker := range p.hinted {
		p.response.Brokers = append(p.response.Brokers, kmsg.ProduceResponseBroker(broker))
	}
	p.conn.metrics.Request(kmsg.Produce, p.began)
	return &p.response
}
