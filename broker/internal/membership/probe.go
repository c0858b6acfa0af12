package membership

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/ikada-io/ikada/internal/peer"
)

const probeTimeout = time.Second

// probeResult is the outcome of probing one address.
type probeResult struct {
	peer.Identity
	peer.ProbeReply
	err error
}

func (n *Node) answerProbe(context.Context, struct{}) peer.ProbeReply {
	return peer.ProbeReply{Seeds: n.seeds, IsController: n.log.LeaderTerm() != 0}
}

// probeAll probes every address that each name resolves to now, since one name may stand for
// many nodes. It calls seen for each outcome, concurrently.
func (n *Node) probeAll(names []string, seen func(name string, s probeResult)) {
	var probes sync.WaitGroup
	for _, name := range names {
		probes.Go(func() {
			addresses, err := n.resolve(n.ctx, name)
			if err != nil {
				seen(name, probeResult{err: err})
			}
			for _, address := range addresses {
				probes.Go(func() { seen(name, n.probe(address)) })
			}
		})
	}
	probes.Wait()
}

func (n *Node) probe(address string) (s probeResult) {
	ctx, cancel := context.WithTimeout(n.ctx, probeTimeout)
	defer cancel()
	s.Identity, s.err = n.port.ProbeAddress(ctx, address, struct{}{}, &s.ProbeReply)
	return s
}

func (n *Node) resolve(ctx context.Context, name string) ([]string, error) {
	host, port, err := net.SplitHostPort(name)
	if err != nil {
		return nil, err
	}
	addresses, err := n.options.Env.Network.LookupHost(ctx, host)
	for i, address := range addresses {
		addresses[i] = net.JoinHostPort(address, port)
	}
	return addresses, err
}
