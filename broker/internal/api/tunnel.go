package api

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/wire"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/zerocopy"
	"github.com/ikada-io/ikada/metadata"
)

const (
	tunnelHostPrefix = "broker-"
	maxTunnelRequest = 8 << 20
)

func tunnelEndpoint(broker int32) metadata.Endpoint {
	return metadata.Endpoint{Host: tunnelHostPrefix + strconv.Itoa(int(broker)), Port: 1}
}

// ClientFor returns a client of the whole cluster, which the caller must close.
func (s *Service) ClientFor(principal ConsolePrincipal) (*kgo.Client, error) {
	dial := func(ctx context.Context, _, address string) (net.Conn, error) {
		id, err := strconv.ParseInt(strings.TrimSuffix(strings.TrimPrefix(address, tunnelHostPrefix), ":1"), 10, 32)
		broker := s.Node.Image().Broker(int32(id))
		if err != nil || broker == nil {
			return nil, fmt.Errorf("there is no %s", address)
		}
		conn, err := s.Node.Dial(ctx, broker.Node, peer.Tunnel)
		if err != nil {
			return nil, fmt.Errorf("broker %d cannot be reached: %w", id, err)
		}
		if err := frame.Write(conn, principal); err != nil {
			return nil, errors.Join(err, conn.Close())
		}
		return conn, nil
	}
	return kgo.NewClient(append(admin.ClientOptions(), kgo.SeedBrokers(tunnelEndpoint(s.Self.ID).Host+":1"), kgo.Dialer(dial),
		kgo.ClientID("ikada-console"), kgo.DisableClientMetrics(), kgo.RequestRetries(1))...)
}

// ServeTunnel answers until the other broker hangs up.
func (s *Service) ServeTunnel(ctx context.Context, conn net.Conn) error {
	var principal ConsolePrincipal
	if err := frame.Read(conn, maxTunnelRequest, &principal); err != nil {
		return err
	}
	address, err := netip.ParseAddrPort(principal.Address)
	if err != nil {
		return err
	}
	tunnel := s.visit(address)
	tunnel.caller.Principal, tunnel.unchecked = principal.Principal, principal.Unchecked
	defer tunnel.Close()
	for err == nil {
		err = tunnel.answerInTunnel(ctx, conn)
	}
	return err
}

func (s *connection) answerInTunnel(ctx context.Context, conn net.Conn) error {
	var size uint32
	if err := binary.Read(conn, binary.BigEndian, &size); err != nil {
		return err
	}
	if size > maxTunnelRequest {
		return fmt.Errorf("a request of %d bytes is too large for a tunnel", size)
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(conn, data); err != nil {
		return err
	}
	r := kbin.Reader{Src: data}
	key, version, correlationID := kmsg.Key(r.Int16()), r.Int16(), r.Int32()
	clientID := string(r.Span(max(int(r.Int16()), 0)))
	reply := zerocopy.New()
	defer reply.Release()
	reply.Bytes = kbin.AppendInt32(kbin.AppendInt32(reply.Bytes, 0), correlationID)
	switch route := routes[key]; {
	case key == kmsg.ApiVersions && version > route.max:
		reply.Bytes = wire.UnsupportedApiVersions(wire.Versions{Min: route.min, Max: route.max}).AppendTo(reply.Bytes)
	case route.answer == nil || version < route.min || version > route.max:
		return fmt.Errorf("version %d of %s is not served in a tunnel", version, key.Name())
	default:
		body := wire.NewBody(key, version)
		if body.IsFlexible() {
			if kmsg.SkipTags(&r); key != kmsg.ApiVersions {
				reply.Bytes = append(reply.Bytes, 0)
			}
		}
		if err := body.ReadFrom(r.Src); err != nil {
			return err
		}
		if err := s.Handle(ctx, &wire.Request{Body: body, ClientID: clientID}, reply); err != nil {
			return err
		}
	}
	binary.BigEndian.PutUint32(reply.Bytes, uint32(reply.Len()-4))
	return reply.Send(conn)
}
