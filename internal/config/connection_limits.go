package config

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// CheckReachable refuses overrides under which no client could connect to a broker, not even one to undo them.
// It counts on no broker's file, since the controller knows only its own. WithDynamic covers what a file adds.
func CheckReachable(clusterDefaults, broker map[string]string) error {
	s := Settings{layers: dynamicLayers(clusterDefaults, broker)}
	if s.evaluate(); !s.admitsClients() {
		return kafkaerr.New(kerr.InvalidRequest, "%s=0 would keep every client out; give some address a limit above 0 in %s, as a dynamic setting too",
			maxConnectionsPerIP.key(), maxConnectionsOverrides.key())
	}
	return nil
}

// MaxConnectionsFrom is max.connections.per.ip, or the override for this address.
func (s *Settings) MaxConnectionsFrom(address netip.Addr) int32 {
	for _, override := range maxConnectionsOverrides.Get(s) {
		if override.Address == address {
			return override.Limit
		}
	}
	return maxConnectionsPerIP.Get(s)
}

// admitsClients reports whether any address may connect.
func (s *Settings) admitsClients() bool {
	admits := func(override connectionLimit) bool { return override.Limit > 0 }
	return maxConnectionsPerIP.Get(s) > 0 || slices.ContainsFunc(maxConnectionsOverrides.Get(s), admits)
}

// connectionLimit is the most connections from one address.
type connectionLimit struct {
	Address netip.Addr
	Limit   int32
}

var addressLimit = kind[connectionLimit]{kmsg.ConfigTypeString, "IP-ADDRESS:COUNT", func(text string) (connectionLimit, string, bool) {
	at := max(0, strings.LastIndexByte(text, ':'))
	address, err := netip.ParseAddr(strings.Trim(text[:at], "[] "))
	limit, normal, ok := integer(0).parse(strings.TrimLeft(text[at:], ": "))
	return connectionLimit{address.Unmap(), limit}, address.String() + ":" + normal, ok && err == nil
}}
