package api

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/fetchsession"
	"github.com/ikada-io/ikada/broker/internal/metrics"
	"github.com/ikada-io/ikada/broker/internal/quota"
	"github.com/ikada-io/ikada/broker/internal/share"
	"github.com/ikada-io/ikada/broker/internal/wire"
	"github.com/ikada-io/ikada/internal/zerocopy"
)

// connection is the state that one client's connection keeps from request to request. It belongs to
// the goroutine that reads the connection, except for the parts of producerState that say otherwise.
type connection struct {
	caller
	sasl saslState
	// metrics is nil in a tunnel, so that looking at the console does not count as traffic.
	metrics *metrics.Registry

	// credentialsChecked is that of wire.Client. It is nil on the HTTP port.
	credentialsChecked func()
	fetchReservation   quota.Reservation

	producer      producerState
	fetchSessions fetchsession.Cache
	shareSessions share.Connection
}

// dispatcher implements wire.Handler for one connection, by passing each request to its handler.
type dispatcher struct {
	service *Service
	conn    connection
}

// begin precedes every request. It fails if the client should have authenticated again by now.
func (d *dispatcher) begin(request *wire.Request) error {
	d.conn.clientID, d.conn.request = request.ClientID, requestAudit{key: kmsg.Key(request.Body.Key())}
	return d.conn.checkLoginExpiry(kmsg.Key(request.Body.Key()))
}

func (d *dispatcher) Handle(ctx context.Context, request *wire.Request, reply *zerocopy.Message) error {
	if err := d.begin(request); err != nil {
		return err
	}
	key := kmsg.Key(request.Body.Key())
	defer d.conn.metrics.Request(key, time.Now())
	defer d.conn.stopTiming(key)
	if err := d.service.routes[key].handle(d.conn.startTiming(ctx, key), &d.conn, request.Body, reply); err != nil {
		return err
	}
	return d.conn.checkBeforeReply(key)
}

func (d *dispatcher) Produce(ctx context.Context, request *wire.Request) (wire.PendingProduce, error) {
	if err := d.begin(request); err != nil {
		return nil, err
	}
	return d.service.produce.produce(d.conn.startTiming(ctx, kmsg.Produce), &d.conn, request)
}

func (d *dispatcher) TryProduce(request *wire.Request) (wire.PendingProduce, error) {
	if d.begin(request) != nil {
		return nil, wire.ErrWouldWait
	}
	d.conn.startTiming(wire.Expired, kmsg.Produce)
	return d.service.produce.tryProduce(&d.conn, request)
}

func (d *dispatcher) WakeFollowers() { d.conn.producer.burst.Flush() }

func (d *dispatcher) TakeThrottle() (wait time.Duration) {
	wait, d.conn.throttling.wait = d.conn.throttling.wait, 0
	return wait
}

func (d *dispatcher) AuthState() wire.AuthState { return d.conn.sasl.state }

func (d *dispatcher) SASLToken(ctx context.Context, token []byte) ([]byte, error) {
	return d.conn.saslToken(ctx, token)
}

func (d *dispatcher) Close() {
	if !d.conn.inTunnel {
		d.service.metrics.Connections.Add(-1)
	}
	d.conn.fetchReservation.Cancel(d.service.quotas, time.Now())
	d.conn.endSession()
	d.conn.fetchSessions.Close()
	d.service.shares.Disconnect(&d.conn.shareSessions)
}
