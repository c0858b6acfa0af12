// Package tunnel carries Kafka's protocol over the cluster port, for the JSON API.
//
// The API uses the cluster as an ordinary Kafka client would, so that the same ACLs and quotas apply to its
// user. It cannot use the client listeners, because it may have no credentials for them. A tunnel is
// therefore a connection between brokers that begins by naming a Principal, which the receiving broker
// trusts, and then carries requests one at a time. NewClient makes the calling end, and Serve runs the
// other. Produce is served from version.LevelHTTPChanges on.
package tunnel

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/wire"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/internal/zerocopy"
	"github.com/ikada-io/ikada/metadata"
)

const (
	hostPrefix      = "broker-"
	maxRequestBytes = 8 << 20
)

// Principal is the user on whose behalf a tunnel's requests are made.
type Principal struct {
	Principal string `cbor:"1,keyasint"`
	// Address is the user's IP:PORT, which ACLs may restrict.
	Address string `cbor:"2,keyasint"`
	// Unchecked is set if the broker makes the requests for itself. No ACL applies to them.
	Unchecked bool `cbor:"3,keyasint,omitempty"`
	// Groups is auth.Caller.Groups. It is sent from version.LevelGroupPrincipals on, before which no ACL names a group.
	Groups []string `cbor:"4,keyasint,omitempty"`
}

// Endpoint is the made-up address that responses in a tunnel give for a broker. The client of NewClient
// turns it back into the broker's ID.
func Endpoint(broker int32) metadata.Endpoint {
	return metadata.Endpoint{Host: hostPrefix + strconv.Itoa(int(broker)), Port: 1}
}

// Cluster is how a client finds and reaches the brokers.
type Cluster interface {
	Image() *metadata.Image
	Dial(ctx context.Context, node metadata.NodeID, stream peer.Stream) (net.Conn, error)
}

// NewClient returns a client that reaches every broker through a tunnel, beginning with the broker self.
// The caller must close it.
func NewClient(cluster Cluster, self int32, principal Principal, more ...kgo.Opt) (*kgo.Client, error) {
	if cluster.Image().Cluster().Level < version.LevelGroupPrincipals {
		principal.Groups = nil
	}
	dial := func(ctx context.Context, _, address string) (net.Conn, error) {
		id, err := strconv.ParseInt(strings.TrimSuffix(strings.TrimPrefix(address, hostPrefix), ":1"), 10, 32)
		broker := cluster.Image().Broker(int32(id))
		if err != nil || broker == nil {
			return nil, fmt.Errorf("there is no %s", address)
		}
		conn, err := cluster.Dial(ctx, broker.Node, peer.Tunnel)
		if err != nil {
			return nil, fmt.Errorf("broker %d cannot be reached: %w", id, err)
		}
		if err := frame.Write(conn, principal); err != nil {
			return nil, errors.Join(err, conn.Close())
		}
		return conn, nil
	}
	options := append(admin.ClientOptions(), kgo.SeedBrokers(Endpoint(self).Host+":1"), kgo.Dialer(dial),
		kgo.ClientID("ikada-console"), kgo.DisableClientMetrics(), kgo.RequestRetries(1))
	return kgo.NewClient(append(options, more...)...)
}

// Handler runs the requests of one tunnel. Its methods are those of wire.Handler, but Handle also runs Produce.
type Handler interface {
	Handle(ctx context.Context, request *wire.Request, reply *zerocopy.Message) error
	TakeThrottle() time.Duration
	Close()
}

// Serve answers a tunnel's requests with the handler that open returns for its principal. It always
// returns an error, if only because the other broker has closed the connection.
func Serve(ctx context.Context, conn net.Conn, versions map[kmsg.Key]wire.Versions, open func(Principal) (Handler, error)) error {
	var principal Principal
	if err := frame.Read(conn, maxRequestBytes, &principal); err != nil {
		return err
	}
	handler, err := open(principal)
	if err != nil {
		return err
	}
	defer handler.Close()
	for {
		throttledUntil := time.Now().Add(handler.TakeThrottle())
		// The wait follows the read, so that a tunnel which is closed meanwhile ends at once.
		var size uint32
		if err := binary.Read(conn, binary.BigEndian, &size); err != nil {
			return err
		}
		if wait := time.Until(throttledUntil); wait > 0 && !notify.Sleep(ctx, wait, nil) {
			return ctx.Err()
		}
		if err := serveRequest(ctx, conn, size, versions, handler); err != nil {
			return err
		}
	}
}

func serveRequest(ctx context.Context, conn net.Conn, size uint32, versions map[kmsg.Key]wire.Versions, handler Handler) error {
	if size > maxRequestBytes {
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
	switch served, known := versions[key]; {
	case key == kmsg.ApiVersions && version > served.Max:
		reply.Bytes = wire.UnsupportedAPIVersions(served).AppendTo(reply.Bytes)
	case !known || version < served.Min || version > served.Max:
		return fmt.Errorf("version %d of %s is not served in a tunnel", version, key.Name())
	default:
		body := wire.NewBody(key, version)
		if body.IsFlexible() {
			if kmsg.SkipTags(&r); key != kmsg.ApiVersions {
				reply.Bytes = append(reply.Bytes, 0) // The response's header has no tagged fields.
			}
		}
		if err := body.ReadFrom(r.Src); err != nil {
			return err
		}
		if err := handler.Handle(ctx, &wire.Request{Body: body, ClientID: clientID, Size: len(data)}, reply); err != nil {
			return err
		}
	}
	binary.BigEndian.PutUint32(reply.Bytes, uint32(reply.Len()-4))
	return reply.Send(conn)
}
