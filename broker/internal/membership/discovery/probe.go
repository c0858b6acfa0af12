// Package discovery finds the other nodes of a cluster, and keeps their addresses current.
//
// [Prober] asks who is at an address. [Gossip] spreads addresses with hashicorp/memberlist. [Redialer]
// probes the seeds, and whichever nodes gossip has lost or reports at a new address. A successful probe
// is a handshake, which is the only thing that changes the peer.AddressBook.
//
// Nothing here decides whether a broker is alive. Only the controller does, from heartbeats.
package discovery

import (
	"context"
	"net"
	"sync"

	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/peer"
)

// ProbeResult is the outcome of probing one address. If Err is set, the other fields mean nothing.
type ProbeResult struct {
	peer.Identity
	peer.ProbeReply
	Err error
}

// Prober probes addresses through the cluster port.
type Prober struct {
	Port    *peer.Port
	Network env.Network
}

// ProbeAll resolves each HOST:PORT name afresh and probes all its addresses, since one name may stand
// for many nodes. It calls report concurrently, once for each outcome, and returns after the last.
func (p Prober) ProbeAll(ctx context.Context, names []string, report func(name string, result ProbeResult)) {
	var probes sync.WaitGroup
	for _, name := range names {
		probes.Go(func() {
			addresses, err := Resolve(ctx, p.Network, name)
			if err != nil {
				report(name, ProbeResult{Err: err})
			}
			for _, address := range addresses {
				probes.Go(func() { report(name, p.probe(ctx, address)) })
			}
		})
	}
	probes.Wait()
}

func (p Prober) probe(ctx context.Context, address string) (result ProbeResult) {
	ctx, cancel := context.WithTimeout(ctx, peer.ProbeTimeout)
	defer cancel()
	result.Identity, result.Err = p.Port.ProbeAddress(ctx, address, struct{}{}, &result.ProbeReply)
	return result
}

// Resolve returns the IP:PORT addresses that a HOST:PORT name stands for.
func Resolve(ctx context.Context, network env.Network, name string) ([]string, error) {
	host, port, err := net.SplitHostPort(name)
	if err != nil {
		return nil, err
	}
	ips, err := network.LookupHost(ctx, host)
	addresses := make([]string, len(ips))
	for i, ip := range ips {
		addresses[i] = net.JoinHostPort(ip, port)
	}
	return addresses, err
}
